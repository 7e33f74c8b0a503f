"""A classifier's loss, with every extra that a solver can ask for."""

from functools import cached_property

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, weight_range
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes import planes, prediction, scaling
from maxent_fast.layouts.classes.cells import CellSampler
from maxent_fast.layouts.classes.dual import ClassDual
from maxent_fast.layouts.classes.hessian import ClassHessian
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Cells, Plane, Scaler

PROBE_ROWS = 32


class ClassProblem:
    """Rows of predicates, each with a label from 0 up and a positive weight."""

    description = "a classifier's rows"

    def __init__(
        self,
        matrix: Matrix,
        labels: Array,
        row_weights: Vector,
        features: ClassFeatures,
        n_threads: int = 1,
        sources: Array | None = None,
    ) -> None:
        """With soft labels, several of these rows are one of the user's. `sources` then says which."""
        n_rows, n_predicates = matrix.shape
        if not len(labels) == len(row_weights) == n_rows or n_predicates != features.n_predicates:
            raise ValueError("The matrix, labels, row weights and features disagree in size.")
        if n_rows and not 0 <= labels.min() <= labels.max() < features.n_labels:
            raise ValueError(f"Labels must lie in 0 … {features.n_labels - 1}.")
        if features.pair_starts is not None and matrix.starts is None:
            matrix = Matrix.of(matrix.to_csr())
        self.matrix, self.features, self.n_threads = matrix, features, n_threads
        self.labels = np.ascontiguousarray(labels, np.int32)
        self.row_weights = np.ascontiguousarray(row_weights, np.float64)
        self.n_weights, self._sources = features.n_weights, sources

    @cached_property
    def exact(self) -> Passes:
        return Passes(self.matrix, self.features, self.row_weights, self.n_threads, 64)

    @cached_property
    def rough_bits(self) -> int:
        """Single precision, unless squares of the values or sums of the weights would leave its range."""
        sizes = np.abs([max(np.abs(self.matrix.value_range)), self.row_weights.min(initial=1), self.row_weights.sum()])
        return 32 if ((sizes > 1e-9) & (sizes < 1e9)).all() else 64

    @cached_property
    def rough(self) -> Passes:
        if self.rough_bits == 64:
            return self.exact
        return Passes(self.matrix, self.features, self.row_weights, self.n_threads, 32)

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, rough: bool = False) -> float:
        return self.expectations(self.rough if rough else self.exact, weights, gradient_out, minus_observed=True)

    def expectations(
        self, passes: Passes, weights: Vector, out: Vector | None, *, minus_observed: bool, table: Array | None = None
    ) -> float:
        sums = None if out is None else passes.sums_for(out)
        loss: float = passes.kernel.expectations(
            passes.rows, self.labels, passes.row_weights, passes.pack(weights), sums, minus_observed, table
        )
        if out is not None and sums is not None:
            passes.unpack(sums, out)
        return loss

    @cached_property
    def observed(self) -> Vector:
        passes, totals = self.exact, np.empty(self.n_weights)
        sums = passes.sums_for(totals)
        passes.kernel.observed(passes.rows, self.labels, passes.row_weights, sums)
        return passes.unpack(sums, totals)

    def hessian_diagonal(self, weights: Vector) -> Vector:
        return ClassHessian(self.rough, weights).diagonal()

    @cached_property
    def pass_work(self) -> float:
        features, matrix = self.features, self.matrix
        if features.pair_starts is None:
            products = matrix.n_entries * features.width
        else:
            products = int(matrix.column_counts @ np.diff(features.pair_starts))
        # Fetching an entry costs about as much as a vector of eight products, and an exponential as ten.
        return 2.0 * (products + 8 * matrix.n_entries) + 10.0 * matrix.shape[0] * (features.width + 8)

    @cached_property
    def matrix_work(self) -> float:
        return ClassHessian.matrix_work(self.matrix, self.features, self.pass_work)

    def hessian(self, weights: Vector, *, rough: bool = False) -> ClassHessian:
        return ClassHessian(self.rough if rough else self.exact, weights)

    def score_range(self, direction: Vector) -> float:
        return prediction.score_range(self.exact, direction)

    @cached_property
    def row_weight_range(self) -> tuple[float, float]:
        return weight_range(self.row_weights if self._sources is None else np.bincount(self._sources, self.row_weights))

    def column_units(self) -> Vector:
        sizes = np.append(self.matrix.column_sizes(), np.ones(int(self.features.has_intercept)))
        return np.repeat(sizes, np.diff(self.features.listed()[0]))

    def evenly_weighted(self) -> "ClassProblem":
        return ClassProblem(self.matrix, self.labels, np.ones(len(self.labels)), self.features, self.n_threads)

    def level_plane(self, weights: Vector) -> Plane | None:
        return planes.level_plane(self.exact, self.labels, weights=weights)

    def centre(self, weights: Vector, penalty: Penalty) -> None:
        self.features.centre(weights, penalty)

    def remove_rounding(self, gradient: Vector, curvatures: Vector) -> None:
        self.features.remove_rounding(gradient, curvatures)

    def simultaneous_scaler(self, *, own_totals: bool) -> Scaler:
        return scaling.simultaneous_scaler(self, own_totals)

    def sequential_scaler(self) -> Scaler:
        return scaling.SequentialScaler(self)

    def cells(self, weights: Vector, features: Array, rare: float) -> Cells:
        return self._cell_sampler.sample(weights, features, rare)

    @cached_property
    def _cell_sampler(self) -> CellSampler:
        return CellSampler(self.rough)

    @property
    def n_cells(self) -> int:
        return self.matrix.shape[0] * self.features.width

    @property
    def scores_per_row(self) -> int:
        return self.features.width

    def unevenness(self) -> float:
        matrix = self.matrix
        if matrix.values is None:
            return 1.0
        sample = sparse.coo_array(matrix.to_scipy()[:: max(1, matrix.shape[0] // PROBE_ROWS)])
        sample.eliminate_zeros()
        if not sample.nnz:
            return 1.0
        squares, columns = np.square(sample.data, dtype=np.float64), np.unique(sample.col, return_inverse=True)[1]
        unit = np.median(np.bincount(columns, squares) / np.bincount(columns))
        lengths = np.bincount(sample.row)
        return float(np.median(np.bincount(sample.row, squares)[lengths > 0] / lengths[lengths > 0]) / (unit + 1e-100))

    def dual(self, *, rough: bool) -> ClassDual:
        return ClassDual(self, rough)
