"""Labels of any type as numbers, and the sets that group labels make of rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.estimators.inputs import require_unmasked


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


@dataclass(frozen=True, eq=False)
class Groups:
    """Set i has the rows `order[starts[i]:starts[i + 1]]`, where None for `order` means the rows as they stand.

    Sets come in the order of their first rows.
    """

    labels: Array
    starts: Array
    order: Array | None

    @classmethod
    def of(cls, groups: Any, n_rows: int) -> Self:
        labels = as_labels(groups, "groups")
        if len(labels) != n_rows:
            raise ValueError(f"groups has {len(labels):,} labels, and X has {n_rows:,} rows.")
        codes = labels if labels.dtype.kind in "iu" else factorise(labels, "groups")[1]
        opens = np.ones(n_rows + 1, bool)
        np.not_equal(codes[1:], codes[:-1], out=opens[1:-1])
        starts = np.flatnonzero(opens).astype(np.int64, copy=False)
        heads = codes[starts[:-1]]
        if not (heads[1:] > heads[:-1]).all():
            _, firsts, places = np.unique(heads, return_index=True, return_inverse=True)
            if len(firsts) < len(heads):
                sets = np.repeat(np.argsort(np.argsort(firsts))[places], np.diff(starts))
                order, starts = np.argsort(sets, kind="stable"), run_starts(np.bincount(sets))
                return cls(labels[order[starts[:-1]]], starts, order)
        return cls(labels[starts[:-1]], starts, None)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    def name(self, number: Any) -> str:
        return repr(self.labels[number : number + 1].tolist()[0])

    def gathered(self, values: Any) -> Any:
        """The rows' values, set by set."""
        return values if self.order is None else values[self.order]

    def scattered(self, values: Array) -> Array:
        """Back in the order in which the rows came."""
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def per_set(self, values: Any, name: str) -> Array:
        """From a value for each row, one for each set, or a mapping from group labels."""
        n_rows, n_sets = self.starts[-1], len(self.labels)
        if hasattr(values, "keys") and not (hasattr(values, "__array__") and len(values) == n_rows):
            by_label = dict(values.items())
            try:
                return np.fromiter(map(by_label.__getitem__, self.labels.tolist()), object)
            except KeyError as error:
                raise ValueError(f"{name} has no entry for the set {error}.") from None
        values = as_labels(values, name)
        if len(values) != n_rows:
            if len(values) != n_sets:
                raise ValueError(f"{name} has {len(values):,} entries for {n_rows:,} rows in {n_sets:,} sets.")
            return values
        codes = self.gathered(values if values.dtype.kind in "iu" else factorise(values, name)[1])
        differs = codes != np.repeat(codes[self.starts[:-1]], self.sizes)
        if differs.any():
            number = np.searchsorted(self.starts, np.argmax(differs), "right") - 1
            raise ValueError(f"{name} varies within the set {self.name(number)}. It takes one value for each set.")
        return self.gathered(values)[self.starts[:-1]]
