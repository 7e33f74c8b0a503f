"""Where the kernels keep each weight of a chain's states, and the tokens as lists of those places."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.features import ClassFeatures
from maxent_fast.kernels import attributes
from maxent_fast.layouts.chains.counting import Sequences
from maxent_fast.layouts.matrix import MAX_COLUMNS, Matrix

# Rows are whole vectors in every build.
WIDEST_VECTOR = 8
# A pair that goes by itself costs as much as this many numbers of a row.
NUMBERS_PER_PAIR = 10


@dataclass(frozen=True, eq=False)
class Packing:
    """An attribute with many labels has a row of `stride` numbers. Other pairs have a place each, after the rows.

    `places` has that of each flat weight, and `labels` the label of each place. `by_row` lists each token's rows,
    and `by_place` its single places.
    """

    stride: int
    places: Array
    labels: Array
    by_row: Matrix
    by_place: Matrix

    @classmethod
    def of(cls, data: Sequences, states: ClassFeatures) -> Self:
        (starts, labels), stride = states.listed(), states.n_labels + -states.n_labels % WIDEST_VECTOR
        sizes = np.diff(starts)
        has_row = sizes * NUMBERS_PER_PAIR >= stride + WIDEST_VECTOR / 2
        rows, n_rows, singles = np.cumsum(has_row) - 1, int(has_row.sum()), np.where(has_row, 0, sizes)
        firsts = np.where(has_row, rows * stride, n_rows * stride + np.cumsum(singles) - singles)
        if (size := n_rows * stride + int(singles.sum())) > MAX_COLUMNS:
            raise ValueError(f"The model needs {size:,} numbers; the limit is {MAX_COLUMNS:,}. Raise min_freq.")
        within = np.where(np.repeat(has_row, sizes), labels, np.arange(len(labels)) - np.repeat(starts[:-1], sizes))
        places, place_labels = (np.repeat(firsts, sizes) + within).astype(np.int32), np.zeros(size, np.int32)
        place_labels[places] = labels
        return cls(
            stride, places, place_labels, _spread(data, rows, has_row, n_rows), _spread(data, firsts, singles, size)
        )


def _spread(data: Sequences, firsts: Array, lengths: Array, n_columns: int) -> Matrix:
    """The matrix with a run of columns in place of each attribute."""
    runs, (starts, _, values) = np.column_stack([firsts, lengths]).astype(np.int32), data.entries
    n_entries = attributes.spread(*data.entries, runs, None, None, None)
    arrays = np.empty_like(starts), np.empty(n_entries, np.int32), None if values is None else np.empty(n_entries)
    attributes.spread(*data.entries, runs, *arrays)
    return Matrix((data.matrix.shape[0], n_columns), *arrays)
