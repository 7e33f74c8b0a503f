"""A checked matrix in the form that the kernels read."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from maxent_fast.arrays import Array, run_starts
from maxent_fast.kernels import matrices

MAX_COLUMNS = 2**31 - 1
# The square of a value, summed over any number of rows, must stay finite.
LARGEST_VALUE = 1e100
# Up to this fraction of non-zeros, CSR beats dense tiles. It is judged on so many rows.
SPARSE_DENSITY = 0.3
PROBED_ROWS = 30
MISSING_CURE = 'Fill in or drop the missing values, or train with missing="indicator".'


@dataclass(frozen=True, eq=False)
class Matrix:
    """CSR with no repeated entry, where None for `values` means ones; or dense, where `starts` is None.

    Dense rows lie end to end in `values`, and `columns` is 0, 1, 2, … The arrays may be the caller's: never write them.
    """

    shape: tuple[int, int]
    starts: Array | None
    columns: Array
    values: Array | None
    known_counts: Array | None = None
    known_range: tuple[float, float] | None = None

    @classmethod
    def of(cls, X: Any, n_threads: int = 1) -> Self:
        """Check a two-dimensional array or a SciPy sparse matrix, and store it in the form that suits it."""
        matrix = cls._of_sparse(X, n_threads) if sparse.issparse(X) else cls._of_dense(X, n_threads)
        lowest, highest = matrix._find_range(n_threads)
        if np.isnan(lowest):
            raise ValueError(f"X contains NaN in column {matrix.first_nan()}. {MISSING_CURE}")
        if max(-lowest, highest) > LARGEST_VALUE:
            raise ValueError(f"X contains infinity or a value larger in size than {LARGEST_VALUE:g}.")
        is_binary = matrix.starts is not None and lowest == highest == 1
        return replace(matrix, values=None if is_binary else matrix.values, known_range=(lowest, highest))

    @classmethod
    def viewing(cls, X: Any) -> Self:
        """Wrap a dense array or a CSR matrix. Only its indices are checked: entries may repeat or be NaN."""
        if X.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has {X.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
        if isinstance(X, np.ndarray):
            return cls(X.shape, None, _all_columns(X.shape[1]), _floats(X).reshape(-1))
        starts, columns = np.ascontiguousarray(X.indptr, np.int64), X.indices
        if columns.dtype != np.int32:
            # Clipped, so that a wild index cannot wrap round to a valid one.
            columns = np.clip(columns, -1, MAX_COLUMNS, out=np.empty(len(columns), np.int32), casting="unsafe")
        columns = np.ascontiguousarray(columns)
        if (
            len(starts) != X.shape[0] + 1
            or len(X.data) != len(columns)
            or not matrices.indices_in_range(starts, columns, X.shape[1])
        ):
            raise ValueError(f"X is a damaged sparse matrix: an index is out of range for its shape, {X.shape}.")
        return cls(X.shape, starts, columns, _floats(X.data))

    @classmethod
    def _of_sparse(cls, X: Any, n_threads: int) -> Self:
        matrix = cls.viewing(checked_csr(X))
        counts = np.zeros(X.shape[1], np.int64)
        assert matrix.starts is not None
        if matrices.count_columns(matrix.starts, matrix.columns, counts, n_threads):
            merged = matrix.to_scipy().copy()
            merged.sum_duplicates()
            return cls._of_sparse(merged, n_threads)
        return replace(matrix, known_counts=counts)

    @classmethod
    def _of_dense(cls, X: Array, n_threads: int) -> Self:
        X = np.ascontiguousarray(X).view(np.uint8) if X.dtype in (bool, np.uint8) else _floats(X)
        probe = X[:: max(1, len(X) // PROBED_ROWS)]
        if np.count_nonzero(probe) > SPARSE_DENSITY * probe.size:
            return cls.viewing(X)
        counts = np.empty(len(X), np.int64)
        matrices.count_nonzeros(X, counts, n_threads)
        starts = run_starts(counts)
        columns = np.empty(starts[-1], np.int32)
        values = np.empty(starts[-1], np.promote_types(X.dtype, np.float32))
        matrices.compress(X, starts, columns, values, n_threads)
        return cls((X.shape[0], X.shape[1]), starts, columns, values)

    @property
    def n_entries(self) -> int:
        return self.shape[0] * self.shape[1] if self.starts is None else len(self.columns)

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The least and greatest stored value."""
        return self.known_range or self._find_range(1)

    def _find_range(self, n_threads: int) -> tuple[float, float]:
        if self.values is None or not self.values.size:
            return 1.0, 1.0
        return matrices.value_range(self.values, n_threads)

    @cached_property
    def column_counts(self) -> Array:
        """The stored entries of each column."""
        if self.known_counts is not None:
            return self.known_counts
        if self.starts is None:
            return np.full(self.shape[1], self.shape[0])
        counts = np.zeros(self.shape[1], np.int64)
        matrices.count_columns(self.starts, self.columns, counts)
        return counts

    def column_sizes(self) -> Array:
        """The largest absolute value in each column."""
        if self.values is None:
            return np.minimum(self.column_counts, 1.0)
        if self.starts is None:
            X = self.to_scipy()
            return np.maximum(X.max(axis=0, initial=0), -X.min(axis=0, initial=0), dtype=np.float64)
        sizes = np.zeros(self.shape[1], self.values.dtype)
        np.maximum.at(sizes, self.columns, np.abs(self.values))
        return sizes.astype(np.float64)

    def column_sums(self) -> Array:
        if self.values is None:
            return self.column_counts
        if self.starts is None:
            with np.errstate(all="ignore"):
                return np.einsum("ij->j", self.to_scipy(), dtype=np.float64)
        return np.ones(self.shape[0]) @ self.to_scipy()

    def is_finite(self) -> bool:
        return all(map(math.isfinite, self.known_range or self._find_range(1)))

    def places_of(self, entries: Array) -> tuple[Array, Array]:
        """The rows and columns of some stored values."""
        if self.starts is None:
            return np.divmod(entries, self.shape[1])
        return self.starts.searchsorted(entries, "right") - 1, self.columns[entries]

    def checked(self, n_threads: int = 1) -> Self:
        """As `of`, for a matrix whose indices are sound."""
        if self.starts is not None and self.values is None:
            counts = np.zeros(self.shape[1], np.int64)
            if not matrices.count_columns(self.starts, self.columns, counts, n_threads):
                return replace(self, known_counts=counts, known_range=(1.0, 1.0))
        return self.of(self.to_scipy(), n_threads)

    def first_nan(self) -> int:
        """Its column."""
        assert self.values is not None
        return int(self.places_of(np.array([np.isnan(self.values).argmax()]))[1][0])

    def without_negative_columns(self) -> Self:
        """For sparse rows in which a negative column marks an entry to drop."""
        assert self.starts is not None
        if self.columns.min(initial=0) >= 0:
            return self
        is_kept = self.columns >= 0
        values = None if self.values is None else self.values[is_kept]
        return type(self)(self.shape, run_starts(is_kept)[self.starts], self.columns[is_kept], values)

    def take(self, rows: Array) -> Self:
        """Some rows, by index or by mask, stored as these are."""
        taken = self.viewing(self.to_scipy()[rows])
        return taken if self.values is not None else replace(taken, values=None)

    def astype(self, dtype: DTypeLike) -> Self:
        if self.values is None or self.values.dtype == dtype:
            return self
        return self.with_values(self.values.astype(dtype))

    def squared(self, dtype: DTypeLike | None = None) -> Self:
        return self if self.values is None else self.with_values(np.square(self.values, dtype=dtype))

    def with_values(self, values: Array) -> Self:
        return replace(self, values=values, known_range=None)

    def to_csr(self) -> Any:
        return sparse.csr_array(self.to_scipy())

    def to_scipy(self) -> Any:
        """A CSR array, or a NumPy array if dense. It shares this matrix's memory."""
        values = np.ones(len(self.columns)) if self.values is None else self.values
        if self.starts is None:
            return values.reshape(self.shape)
        starts = self.starts.astype(np.int32) if self.starts[-1] <= MAX_COLUMNS else self.starts
        return sparse.csr_array((values, self.columns, starts), shape=self.shape)


def checked_csr(X: Any) -> Any:
    """Convert to CSR, first checking the indices that SciPy's conversions would follow blindly."""
    if X.format == "csc":
        Matrix.viewing(X.T)
    elif X.format == "bsr":
        X = X.copy()
        X.check_format(full_check=True)
    elif X.format == "coo":
        X = sparse.coo_array((X.data, X.coords), shape=X.shape)
    return X.tocsr()


@lru_cache(maxsize=1)
def _all_columns(count: int) -> Array:
    """Kept, since making it would take a tenth of the time of predicting one row."""
    return np.arange(count, dtype=np.int32)


def _floats(values: Array) -> Array:
    """Contiguous, and in single precision only where that loses nothing."""
    if values.dtype.char in "fd" and values.dtype.isnative and values.flags.carray and type(values) is np.ndarray:
        # The rest would take a tenth of the time of predicting one row.
        return values
    exact = np.can_cast(values.dtype, np.float32)
    return np.require(values, np.float32 if exact else np.float64, ("C", "A", "E"))
