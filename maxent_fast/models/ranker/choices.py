"""A ranker's training data, checked and with each set's rows together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.base.groups import Groups
from maxent_fast.base.inputs import LARGEST_WEIGHT, checked_weights, require_unmasked
from maxent_fast.base.labels import factorise
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.messages import warn


@dataclass(frozen=True, eq=False)
class Choices:
    """`counts` is y times the weight of its set. `set_weights` is None for ones, and `clusters` numbers each set's."""

    matrix: Matrix
    starts: Array
    counts: Vector
    offsets: Vector | None
    set_weights: Vector | None
    clusters: Array | None
    has_proportions: bool

    @property
    def arrays(self) -> tuple[Matrix, Array, Vector, Vector | None]:
        """What the layout of candidate sets is made from."""
        return self.matrix, self.starts, self.counts, self.offsets

    def problem(self, n_threads: int) -> CandidateProblem:
        return CandidateProblem(*self.arrays, n_threads)

    def first_rivals(self, rows: Array) -> Array:
        """The first row of each row's set."""
        return self.starts[self.starts.searchsorted(rows, "right") - 1]

    def sample(self, stride: int) -> "Choices":
        """One set in every `stride`, standing in for the others too."""
        sizes = np.diff(self.starts)[::stride]
        starts = run_starts(sizes)
        rows = np.arange(starts[-1]) + np.repeat(self.starts[:-1:stride] - starts[:-1], sizes)
        offsets = None if self.offsets is None else self.offsets[rows]
        return Choices(_rows_of(self.matrix, rows), starts, stride * self.counts[rows], offsets, None, None, True)


def to_choices(
    matrix: Matrix, y: Any, groups: Any, offset: Any = None, sample_weight: Any = None, clusters: Any = None
) -> Choices:
    sets = Groups.of(groups, matrix.shape[0])
    counts, offsets = sets.gathered(checked_counts(y, matrix.shape[0])), checked_offsets(offset, sets)
    has_proportions = getattr(getattr(y, "dtype", None), "kind", "f") not in "iub" and bool(
        (counts != np.floor(counts)).any()
    )
    set_weights = checked_set_weights(sample_weight, sets)
    if set_weights is not None:
        counts = counts * np.repeat(set_weights, sets.sizes)
    if clusters is not None:
        clusters = factorise(sets.per_set(clusters, "clusters"), "clusters")[1]
    rows, starts = sets.order, sets.starts
    if offsets is not None and not (is_offered := offsets > -np.inf).all():
        if (impossible := np.add.reduceat(counts * ~is_offered, starts[:-1]) > 0).any():
            raise ValueError(
                f"In the set {sets.name(np.argmax(impossible))}, a chosen candidate has an offset of -inf."
            )
        rows, starts = sets.gathered(np.arange(len(counts)))[is_offered], run_starts(is_offered)[starts]
        counts, offsets = counts[is_offered], offsets[is_offered]
    return Choices(
        matrix if rows is None else _rows_of(matrix, rows),
        starts,
        counts,
        offsets,
        set_weights,
        clusters,
        has_proportions,
    )


def require_a_choice(choices: Choices) -> None:
    has_rivals = np.diff(choices.starts) > 1
    contested = choices.counts if has_rivals.all() else choices.counts[np.repeat(has_rivals, np.diff(choices.starts))]
    if not contested.any():
        raise ValueError(
            "No set has both a chosen candidate and a rival, so there is nothing to learn. "
            "Candidates that compete must share their label in groups."
        )


def warn_of_several_chosen(choices: Choices) -> None:
    """Where y is only ever yes or no, two in one set are seldom meant as two draws from it."""
    counts, firsts = choices.counts, choices.starts[:-1]
    if choices.set_weights is not None:
        counts = counts / np.repeat(np.where(choices.set_weights > 0, choices.set_weights, 1), np.diff(choices.starts))
    if (
        not choices.has_proportions
        and counts.max() == 1
        and (n_sets := np.count_nonzero(np.add.reduceat(counts, firsts) > 1))
    ):
        warn(
            f"{n_sets:,} of the {len(firsts):,} sets have several chosen candidates, which are fitted as repeated "
            "draws from the set. If each set is one choice, name the sets by more columns. Matched cases and controls "
            "need the exact conditional likelihood, which is another model."
        )


def checked_counts(y: Any, n_rows: int) -> Vector:
    counts = _numbers(y, "y", "a count or proportion", n_rows)
    if not 0 <= counts.min(initial=0) <= counts.max(initial=0) <= LARGEST_WEIGHT:
        row = np.argmin((counts >= 0) & (counts <= LARGEST_WEIGHT))
        raise ValueError(
            f"y is {counts[row]} in row {row}; expected a count or proportion, from 0 to {LARGEST_WEIGHT:g}."
        )
    return counts


def checked_offsets(offset: Any, sets: Groups) -> Vector | None:
    """In the sets' order. Minus infinity marks a candidate that is not on offer."""
    if offset is None:
        return None
    offsets: Vector = sets.gathered(offset_values(offset, sets.starts[-1]))
    if (is_empty := np.maximum.reduceat(offsets, sets.starts[:-1]) == -np.inf).any():
        raise ValueError(f"Every candidate of the set {sets.name(np.argmax(is_empty))} has an offset of -inf.")
    return offsets


def unavailable(offset: Any) -> Callable[[int], Array | None] | None:
    """For `training_matrix`: a candidate that is not on offer may lack its numbers."""

    def mask(n_rows: int) -> Array | None:
        is_ruled_out = offset_values(offset, n_rows) == -np.inf
        return is_ruled_out if is_ruled_out.any() else None

    return None if offset is None else mask


def offset_values(offset: Any, n_rows: int) -> Vector:
    if np.asarray(offset).dtype == bool:
        raise ValueError(
            "offset is a mask of True and False, which would add 1 and 0 to the scores. For the candidates that are "
            "on offer, give np.where(mask, 0, -np.inf)."
        )
    offsets = _numbers(offset, "offset", "a number", n_rows)
    if not ((np.abs(offsets) <= LARGEST_WEIGHT) | (offsets == -np.inf)).all():
        raise ValueError(f"offset contains NaN, +inf or a finite value larger in size than {LARGEST_WEIGHT:g}.")
    return offsets


def checked_set_weights(sample_weight: Any, sets: Groups) -> Vector | None:
    if sample_weight is None:
        return None
    per_set = sample_weight if np.isscalar(sample_weight) else sets.per_set(sample_weight, "sample_weight")
    return checked_weights(per_set, len(sets.labels))


def weighted_counts(y: Any, sample_weight: Any, sets: Groups) -> Vector:
    """In the sets' order."""
    counts, set_weights = sets.gathered(checked_counts(y, sets.starts[-1])), checked_set_weights(sample_weight, sets)
    return counts if set_weights is None else counts * np.repeat(set_weights, sets.sizes)


def _numbers(values: Any, name: str, expected: str, n_rows: int) -> Vector:
    require_unmasked(values, name)
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold {expected} for each candidate: {error}.") from None
    if numbers.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"{name} has shape {numbers.shape}; expected {expected} for each of the {n_rows:,} rows of X.")
    return numbers.reshape(-1)


def _rows_of(matrix: Matrix, rows: Array) -> Matrix:
    X = matrix.to_scipy()
    return Matrix.viewing(X.take(rows, axis=0)) if matrix.starts is None else Matrix.of(X[rows])
