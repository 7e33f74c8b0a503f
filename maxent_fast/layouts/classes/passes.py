"""Weighted rows bound to the kernels of one precision."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector, aligned_zeros, require_memory, run_starts
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.matrix import Matrix

if TYPE_CHECKING:
    from maxent_fast.kernels import classes_baseline_64

# Above this many weights, a padded copy costs more than the padding saves.
MAX_PADDED_DOUBLES = 250_000
# Each thread gets its own copy of the sums up to this size. Past it, each owns a range of predicates.
MAX_PRIVATE_BYTES = 2 << 20
# Or while sparse rows have this many entries for each sum of each copy, since owners must all read every entry.
MIN_ENTRIES_PER_SUM = 8
# A predicate that comes back only after this many bytes of others has left a core's own cache.
CACHED_BYTES = 1 << 20
# It then costs this many times more.
UNCACHED_COST = 3


class Passes:
    """The kernels' view of the data, and the conversion between flat weights and the kernels' padded ones."""

    def __init__(
        self, matrix: Matrix, features: ClassFeatures, weights: Array, n_threads: int, bits: int, padded: bool = False
    ) -> None:
        self.kernel = kernels.classes(bits)
        self.dtype = np.dtype(f"float{bits}")
        self.matrix = matrix if bits == 64 else matrix.astype(self.dtype)
        """Passes in double precision read values of either, so they need no copy."""
        self.features, self.n_threads = features, n_threads
        self.row_weights = weights.astype(self.dtype, copy=False)
        self.pitch = features.width
        worth_padding = padded or bits == 32 or matrix.starts is None or features.n_weights <= MAX_PADDED_DOUBLES
        if worth_padding and features.pair_starts is None and features.width > 1:
            self.pitch += -features.width % self.kernel.N_LANES
        self._is_flat = bits == 64 and self.pitch == features.width
        self.rows = self.rows_of(self.matrix)

    def rows_of(self, matrix: Matrix) -> "classes_baseline_64.ClassRows":
        features = self.features
        n_sums = features.n_weights / features.width * self.pitch
        is_wide = n_sums * self.dtype.itemsize > MAX_PRIVATE_BYTES
        is_wide &= n_sums * self.n_threads * MIN_ENTRIES_PER_SUM > matrix.n_entries or matrix.starts is None
        return self.kernel.ClassRows(
            matrix,
            features.width,
            pitch=self.pitch,
            n_threads=self.n_threads,
            has_intercept=features.has_intercept,
            pair_starts=features.pair_starts,
            pair_labels=features.pair_labels,
            owner_starts=self._owner_starts if is_wide else None,
        )

    @cached_property
    def _owner_starts(self) -> Array:
        """Cut the predicates into a range for each thread, of about equal work."""
        counts, matrix = self.matrix.column_counts, self.matrix
        is_cached = counts * CACHED_BYTES > matrix.n_entries * self.pitch * self.dtype.itemsize
        work = run_starts(np.where(is_cached, counts, UNCACHED_COST * counts))
        cuts = np.searchsorted(work, np.linspace(0, work[-1], self.n_threads + 1))
        cuts[-1] = matrix.shape[1]
        return cuts.astype(np.int64)

    def new_weights(self) -> Array:
        return aligned_zeros(self.rows.size, self.dtype)

    @property
    def table_memory(self) -> int:
        """The bytes to allow for `new_table`: its own, and as many again."""
        return 2 * self.matrix.shape[0] * self.rows.stride * self.dtype.itemsize

    def new_table(self) -> Array:
        """A padded row of numbers for each row of the data, end to end."""
        require_memory(self.table_memory, "This solver's table of rows × labels", "Use solver='lbfgs'.")
        return aligned_zeros(self.matrix.shape[0] * self.rows.stride, self.dtype)

    @cached_property
    def _packed(self) -> Array:
        return self.new_weights()

    @cached_property
    def _sums(self) -> Array:
        return self.new_weights()

    def unpadded(self, packed: Array) -> Array:
        """A view of the real weights, as a table if they are padded."""
        width = self.features.width
        return packed if self.pitch == width else packed.reshape(-1, self.pitch)[:, :width]

    def pack(self, weights: Vector) -> Array:
        """The weights as the kernels read them, valid until the next call."""
        if self._is_flat:
            return weights
        target = self.unpadded(self._packed)
        target[...] = weights.reshape(target.shape)
        return self._packed

    def sums_for(self, out: Vector) -> Array:
        """Where a kernel should put sums that `unpack` will move to `out`."""
        return out if self._is_flat else self._sums

    def unpack(self, packed: Array, out: Vector) -> Vector:
        if packed is not out:
            source = self.unpadded(packed)
            out.reshape(source.shape)[...] = source
        return out

    def squares(self) -> Matrix:
        return self.matrix.squared(self.dtype)

    def variance_sums(self, weights: Vector, values: Matrix) -> Vector:
        """Σ s · p · (1 − p) · value for each feature, with the values of a matrix shaped like the data."""
        out = np.empty_like(weights)
        sums = self.sums_for(out)
        self.kernel.variances(self.rows, self.row_weights, self.pack(weights), self.rows_of(values), sums)
        return self.unpack(sums, out)

    @cached_property
    def curvature_at_zero(self) -> Vector:
        return self.variance_sums(np.zeros(self.features.n_weights), self.squares())
