"""Labels of any type as numbers."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.inputs import require_unmasked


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


def factorise(labels: Array, name: str) -> tuple[list[Any], Array]:
    """The distinct labels, and the place of each label among them."""
    if labels.dtype.kind in "iub" and len(labels) and int(labels.max()) - int(labels.min()) < len(labels):
        # Counting is many times faster than sorting.
        steps = np.subtract(labels, labels.min(), dtype=np.int64, casting="unsafe")
        is_present = np.bincount(steps) > 0
        distinct = np.flatnonzero(is_present).astype(labels.dtype) + labels.min()
        return distinct.tolist(), (np.cumsum(is_present) - 1)[steps]
    if labels.dtype.kind in "iubfmM":
        distinct, codes = np.unique(labels, return_inverse=True)
        levels = list(distinct) if labels.dtype.kind in "mM" else distinct.tolist()
    else:
        values = labels.tolist()
        try:
            levels = list(dict.fromkeys(values))
        except TypeError as error:
            raise ValueError(f"{name} holds a value that cannot be a label: {error}.") from None
        places = dict(zip(levels, range(len(levels)), strict=True))
        codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    if labels.dtype.kind not in "iubUS":
        for place, level in enumerate(levels):
            if _is_missing(level):
                raise ValueError(
                    f"{name} is missing ({level}) in row {np.argmax(codes == place)}. Fill it in or drop it."
                )
    return levels, codes


def _is_missing(label: Any) -> bool:
    # pandas's NA is neither equal nor unequal to itself.
    is_itself = label == label
    return label is None or not (is_itself is True or is_itself is np.True_)


def encode_labels(y: Array) -> tuple[Array, Array]:
    """The distinct labels in order, and each row's place among them."""
    if y.dtype.kind in "iu" and 0 <= y.min() <= y.max() < len(y):
        is_present = np.bincount(y.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(is_present).astype(y.dtype), (np.cumsum(is_present, dtype=np.int32) - 1)[y]
    if y.dtype == object:
        distinct = set(y)
        if all(isinstance(label, str) for label in distinct):
            places = {label: place for place, label in enumerate(sorted(distinct))}
            return np.array(list(places), object), np.fromiter(map(places.__getitem__, y), np.int32, len(y))
        if not all(isinstance(label, numbers.Real | np.bool_) for label in distinct):
            kinds = ", ".join(sorted({type(label).__name__ for label in distinct}))
            raise ValueError(
                f"Unknown label type: y has missing labels, mixes strings with other values, or holds neither strings "
                f"nor numbers. Its types are {kinds}."
            )
        y = np.array(y.tolist())
    if y.dtype.kind == "c" or (y.dtype.kind in "fmM" and not np.isfinite(y).all()):
        raise ValueError("y contains NaN, infinity or complex numbers.")
    classes, labels = np.unique(y, return_inverse=True)
    if y.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise ValueError(
            "Unknown label type: continuous. Give labels, or for soft labels a column of shares per label."
        )
    return classes, labels
