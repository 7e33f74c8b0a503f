"""The sets that group labels make of rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.base.labels import as_labels, crossed_labels, factorise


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
        has_columns = hasattr(groups, "shape") and len(groups.shape) == 2 and groups.shape[1] > 1
        labels = crossed_labels(groups) if has_columns else as_labels(groups, "groups")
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
