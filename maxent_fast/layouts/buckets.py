"""GIS and IIS for any layout: expectations in buckets by signed feature total, and the update that they give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import updates
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.problem import round_up_totals


@dataclass(frozen=True)
class Buckets:
    """The buckets of column j run from `starts[j]` to `starts[j + 1]`, and each has one signed feature total."""

    starts: Array
    totals: Vector

    @classmethod
    def one_each(cls, n_columns: int, total: float) -> "Buckets":
        """For GIS on features that are never negative."""
        return cls(np.arange(n_columns + 1, dtype=np.int64), np.full(n_columns, total))


def sort_into_buckets(cells: Any, *, own_totals: bool) -> tuple[Buckets, Matrix]:
    """Split each column of a CSR array of cells by sign and, with `own_totals`, by the cell's feature total.

    The matrix has a row per bucket and a column per cell, so its product with the cells' masses gives the sums.
    """
    n_cells, n_columns = cells.shape
    totals = abs(cells).sum(axis=1)
    totals = round_up_totals(totals) if own_totals else np.full(n_cells, totals.max(initial=0))
    by_total = np.argsort(totals, kind="stable").astype(np.int32)
    ordered = cells[by_total]
    signed_columns = 2 * ordered.indices.astype(np.int64) + (ordered.data < 0)
    # Transposing keeps the order of the cells, so each bucket comes out as one run.
    signed = sparse.csr_array((ordered.data, signed_columns, ordered.indptr), shape=(n_cells, 2 * n_columns)).tocsc()
    entry_cells = by_total[signed.indices]
    entry_totals = np.where(signed.data < 0, -totals[entry_cells], totals[entry_cells])
    opens = np.ones(signed.nnz + 1, bool)
    opens[1:-1] = entry_totals[1:] != entry_totals[:-1]
    opens[signed.indptr] = True
    firsts = np.flatnonzero(opens).astype(np.int64)
    buckets = Buckets(np.searchsorted(firsts, signed.indptr[::2]).astype(np.int64), entry_totals[firsts[:-1]])
    values = None if (signed.data == 1).all() else signed.data.astype(np.float64, copy=False)
    return buckets, Matrix((len(firsts) - 1, n_cells), firsts, entry_cells, values)


class BucketScaler:
    """A `Scaler` for a layout whose `bucket_sums(weights)` returns the loss and a row of sums per bucket.

    Where runs of `width` features share their buckets, each of them has a column of the sums.
    """

    def __init__(
        self,
        buckets: Buckets,
        bucket_sums: Callable[[Vector], tuple[float, Array]],
        observed: Vector,
        n_threads: int = 1,
        width: int = 1,
    ) -> None:
        self.buckets, self.bucket_sums, self._observed, self.width = buckets, bucket_sums, observed, width
        self._n_threads = n_threads

    def evaluate(self, weights: Vector, gradient_out: Vector) -> float:
        loss, self._sums = self.bucket_sums(weights)
        starts = self.buckets.starts
        updates.bucket_gradient(starts, self._sums, self.width, self._observed, gradient_out, self._n_threads)
        return loss

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        starts, totals, updated = self.buckets.starts, self.buckets.totals, np.empty_like(weights)
        updates.scale_weights(penalty, starts, totals, self._sums, self.width, self._observed, weights, updated)
        return updated
