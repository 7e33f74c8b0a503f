"""Labels of any type as numbers."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.inputs import require_unmasked
from maxent_fast.tables.frames import Frame, is_frame


def as_labels(labels: Any, name: str) -> Array:
    """A vector of labels. Those of a plain sequence keep their types, so 1 is not "1" and a tuple is one label."""
    require_unmasked(labels, name)
    if hasattr(labels, "__array__"):
        labels = np.asarray(labels)
        if labels.ndim == 1 or labels.shape[1:] == (1,):
            return labels.reshape(-1)
        raise ValueError(f"{name} has shape {labels.shape}; expected one label for each row.")
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise ValueError(f"{name} must hold one label for each row; got {labels!r}.")
    return np.fromiter(labels, object)


def crossed_labels(table: Any) -> Array:
    """A tuple for each row of a table whose columns together are its label."""
    if is_frame(table):
        frame = Frame(table)
        columns = [np.asarray(frame.column(place)) for place in range(len(frame.names))]
    else:
        columns = list(np.asarray(table).T)
    for column in columns:
        factorise(column, "groups")
    return np.fromiter(zip(*(column.tolist() for column in columns), strict=True), object)


def factorise(labels: Array, name: str) -> tuple[list[Any], Array]:
    """The distinct labels, and the place of each label among them. They may be of any type, but not missing."""
    distinct, codes = number_labels(labels, name)
    levels = list(distinct) if labels.dtype.kind in "mM" else distinct.tolist()
    if labels.dtype.kind not in "iubUS":
        for place, level in enumerate(levels):
            if _is_missing(level):
                raise ValueError(
                    f"{name} is missing ({level}) in row {np.argmax(codes == place)}. Fill it in or drop it."
                )
    return levels, codes


def number_labels(labels: Array, name: str) -> tuple[Array, Array]:
    """Numbers and dates come out sorted, and other labels in the order of their first rows."""
    if labels.dtype.kind in "iub" and len(labels) and int(labels.max()) - int(least := labels.min()) < len(labels):
        # Counting is many times faster than sorting.
        steps = np.subtract(labels, least, dtype=np.int64, casting="unsafe")
        is_present = np.bincount(steps) > 0
        return np.flatnonzero(is_present).astype(labels.dtype) + least, (np.cumsum(is_present) - 1)[steps]
    if labels.dtype.kind in "iubfmM":
        distinct, codes = np.unique(labels, return_inverse=True)
        return distinct, codes
    values = labels.tolist()
    try:
        places = {label: place for place, label in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise ValueError(f"{name} holds a value that cannot be a label: {error}.") from None
    return np.fromiter(places, object), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def numbered_by_appearance(keys: Array) -> Array:
    """A number for each key, counting the distinct ones from 0 in the order in which they first appear."""
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[places]


def in_order(distinct: Array, codes: Array) -> tuple[Array, Array]:
    """The labels sorted, and the codes changed to match."""
    classes, ranks = np.unique(distinct, return_inverse=True)
    is_sorted = (ranks == np.arange(len(ranks))).all()
    return classes, codes.astype(np.int32) if is_sorted else ranks.astype(np.int32)[codes]


def _is_missing(label: Any) -> bool:
    # pandas's NA is neither equal nor unequal to itself.
    is_itself = label == label
    return label is None or not (is_itself is True or is_itself is np.True_)


def encode_labels(y: Array) -> tuple[Array, Array]:
    """A classifier's labels in order, and each row's place among them. They must be strings or whole numbers."""
    distinct, codes = number_labels(y, "y")
    if y.dtype != object:
        distinct = distinct.astype(y.dtype)
    elif all(isinstance(label, numbers.Real | np.bool_) for label in distinct):
        distinct = np.array(distinct.tolist())
    elif not all(isinstance(label, str) for label in distinct):
        kinds = ", ".join(sorted({type(label).__name__ for label in distinct}))
        raise ValueError(
            f"Unknown label type: y has missing labels, mixes strings with other values, or holds neither strings "
            f"nor numbers. Its types are {kinds}."
        )
    if distinct.dtype.kind == "c" or (distinct.dtype.kind in "fmM" and not np.isfinite(distinct).all()):
        raise ValueError("y contains NaN, infinity or complex numbers.")
    if distinct.dtype.kind == "f" and (distinct != np.round(distinct)).any():
        raise ValueError(
            "Unknown label type: continuous. Give labels, or for soft labels a column of proportions per label."
        )
    return in_order(distinct, codes)
