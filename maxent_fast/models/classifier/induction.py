"""Growing a model feature by feature (Berger, Della Pietra and Della Pietra 1996).

A round refits the model on the columns chosen so far, and finds the features of greatest gain. After each pick it
applies that feature's weight and measures the next best again, so that a near copy of the pick falls behind.
"""

import heapq
from collections.abc import Iterator

import numpy as np
from scipy import sparse, special

from maxent_fast.arrays import Array, Vector, require_memory
from maxent_fast.base.backends import COMPILED
from maxent_fast.features import ClassFeatures
from maxent_fast.kernels import gains as gain_kernels
from maxent_fast.layouts.classes import Output, predict
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.events import Events
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import minimise

REFIT_TOL = 1e-5
# How many features a round keeps in view for each that it will pick.
CONTENDERS_PER_PICK = 4
# A gain below this fraction of the rows' total weight is rounding.
MIN_GAIN = 1e-12
# A round holds eight tables of features and four of rows × labels.
BYTES_PER_FEATURE = 64
BYTES_PER_CELL = 32


class Induction:
    """Only `candidates`, a rising list of columns, can be chosen."""

    def __init__(self, events: Events, candidates: Array, C: float, n_threads: int) -> None:
        n_rows, self._n_labels = len(events.labels), len(events.classes)
        require_memory(
            self._n_labels * (BYTES_PER_FEATURE * len(candidates) + BYTES_PER_CELL * n_rows),
            f"Choosing among {len(candidates):,} columns for {self._n_labels:,} labels",
            "Use a larger min_count.",
        )
        self._candidates, self._l2, self._n_threads = candidates, 1 / C, n_threads
        self._labels, self._row_weights = events.labels.astype(np.int32), np.ascontiguousarray(events.weights)
        self._X = X = _centred(sparse.csc_array(events.matrix.to_csr(), dtype=np.float64)[:, candidates], events)
        self._squares, self._largest = X.power(2), abs(X).max(axis=0).toarray().reshape(-1, 1)
        # With two labels, a weight for the first is minus a weight for the second.
        self._width = ClassFeatures(0, self._n_labels, True).width
        self._first_label = self._n_labels - self._width
        proportions = np.bincount(self._labels, self._row_weights) / self._row_weights.sum()
        self._probabilities = np.repeat(proportions[:, None], n_rows, axis=1)
        self._intercepts = np.log(proportions if self._width > 1 else proportions[1:] / proportions[0])
        self._chosen: dict[int, Vector] = {}
        columns = (X.indptr.astype(np.int64), X.indices.astype(np.int32), X.data)
        self._gains = gain_kernels.Gains(
            *columns, self._labels, self._row_weights, self._probabilities, self._l2, n_threads
        )

    def picks(self, growth: float, min_gain: float) -> Iterator[tuple[int, float]]:
        """Columns and their gains, with a refit whenever the model has grown by the fraction `growth`."""
        min_gain = max(min_gain, MIN_GAIN * self._row_weights.sum())
        while True:
            n_before = len(self._chosen)
            yield from self._round(max(1, int(growth * n_before)), min_gain)
            if len(self._chosen) == n_before:
                return
            self._refit()

    def _round(self, n_picks: int, min_gain: float) -> Iterator[tuple[int, float]]:
        heap, least = self._contenders(CONTENDERS_PER_PICK * n_picks, min_gain)
        while heap and n_picks:
            _, column, label = heapq.heappop(heap)
            if column in self._chosen:
                continue
            gain, weight = self._gains.of_one(column, label)
            if gain < least:
                continue
            if heap and gain < -heap[0][0]:
                heapq.heappush(heap, (-gain, column, label))
                continue
            self._add(column, label, weight)
            n_picks -= 1
            yield int(self._candidates[column]), gain

    def _contenders(self, count: int, least: float) -> tuple[list[tuple[float, int, int]], float]:
        """A heap of the features of greatest gain, and a gain that no other exceeds."""
        upper_bounds = self._upper_bounds()
        likeliest = np.argpartition(upper_bounds, -min(2 * count, len(upper_bounds)))[-2 * count :]
        least = max(least, _nth_largest(self._measure(likeliest[upper_bounds[likeliest] >= least])[0], count))
        gains, columns, labels = self._measure(np.flatnonzero(upper_bounds >= least))
        least = max(least, _nth_largest(gains, count))
        kept = gains >= least
        return sorted(zip((-gains[kept]).tolist(), columns[kept].tolist(), labels[kept].tolist(), strict=True)), least

    def _measure(self, features: Array) -> tuple[Vector, Array, Array]:
        columns, labels = np.divmod(features.astype(np.int64), self._width)
        labels += self._first_label
        gains = np.empty(len(features))
        self._gains.of_many(columns, labels, gains)
        return gains, columns, labels

    def _upper_bounds(self) -> Vector:
        """A bound on each feature's gain from its gradient and curvature at zero, which spares measuring nearly all.

        The prior's curvature is constant. The loss's falls no faster than exp(−|weight| · the column's largest value).
        """
        probabilities, row_weights = self._probabilities[self._first_label :].T, self._row_weights[:, None]
        is_own = self._labels[:, None] == np.arange(self._first_label, self._n_labels)
        gradients = np.abs(self._X.T @ (row_weights * (is_own - probabilities)))
        curvatures = self._squares.T @ (row_weights * probabilities * (1 - probabilities))
        exponents = gradients * self._largest
        bounded = exponents < curvatures
        t = exponents[bounded] / curvatures[bounded]
        # This is at least 2 · (t + (1 − t) · log(1 − t)) / t², and loses no digits for a small t.
        widening = 1 + t / 3 + 2 * t**2 / 3
        least_curvatures = np.full_like(gradients, self._l2)
        least_curvatures[bounded] = np.maximum(curvatures[bounded] / widening, self._l2)
        upper_bounds = np.square(gradients) * ((0.5 + 1e-6) / least_curvatures)
        upper_bounds[list(self._chosen)] = -np.inf
        return upper_bounds.reshape(-1)

    def _add(self, column: int, label: int, weight: float) -> None:
        self._chosen[column] = weight * (np.arange(self._first_label, self._n_labels) == label)
        entries = slice(*self._X.indptr[column : column + 2])
        rows = self._X.indices[entries]
        scores = np.log(np.maximum(self._probabilities[:, rows], 1e-300))
        scores[label] += weight * self._X.data[entries]
        self._probabilities[:, rows] = special.softmax(scores, axis=0)

    def _refit(self) -> None:
        matrix = Matrix.of(self._X[:, list(self._chosen)].tocsr())
        features = ClassFeatures(len(self._chosen), self._n_labels, True)
        problem = COMPILED.classes(matrix, self._labels, self._row_weights, features, self._n_threads)
        penalty = Penalty(features.n_pairs, self._l2, n_threads=self._n_threads)
        start = np.concatenate([*self._chosen.values(), self._intercepts])
        weights, result = minimise(problem, penalty, start, tol=REFIT_TOL)
        result.raise_if_interrupted()
        table = weights.reshape(-1, self._width)
        self._chosen, self._intercepts = dict(zip(self._chosen, table[:-1], strict=True)), table[-1]
        self._probabilities.T[:] = predict(
            matrix, table[:-1].T, self._intercepts, self._n_labels, Output.PROBABILITIES, self._n_threads
        )


def _centred(X: sparse.csc_array, events: Events) -> sparse.csc_array:
    """Move each column without zeros to its mean, in place. With the intercepts fixed, an offset hides its gain."""
    lengths = np.diff(X.indptr)
    means = np.where(lengths == X.shape[0], events.weights @ X / events.weights.sum(), 0)
    X.data -= np.repeat(means, lengths)
    return X


def _nth_largest(values: Vector, n: int) -> float:
    return float(np.partition(values, -n)[-n]) if len(values) >= n else -np.inf
