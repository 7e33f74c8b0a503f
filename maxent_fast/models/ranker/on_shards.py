"""A ranker on Dask input: its training data on the workers, and its answers block by block."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.groups import Groups
from maxent_fast.base.inputs import dense
from maxent_fast.inference.evidence import Evidence, membership
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.models.ranker.choices import Choices, require_a_choice, to_choices
from maxent_fast.models.ranker.evidence import gather_evidence
from maxent_fast.sharded.blocks import RowBlocks
from maxent_fast.sharded.groups import count_parts, keys_of, parts_of, whole_sets
from maxent_fast.sharded.inputs import block_matrix, for_blocks, with_sizes
from maxent_fast.sharded.problem import ShardedProblem
from maxent_fast.sharded.shard import Shard


class ShardedChoices:
    """What `to_choices` and `gather_evidence` do in memory."""

    def __init__(self, X: Any, n_threads: int, **beside: Any) -> None:
        """`beside` has y, groups, offset, sample_weight and clusters, in that order."""
        blocks = whole_sets(X, **beside).to_shards(functools.partial(_read, X.shape[1], n_threads))
        surveys = blocks.collect(_survey)
        refusals = [survey.refusal for survey in surveys if survey.size]
        if not refusals:
            raise ValueError("X has no rows, or none with a count in y and a weight in sample_weight.")
        if all(refusals):
            raise ValueError(refusals[0])
        self._has_proportions = any(survey.has_proportions for survey in surveys)
        self._most_clusters = sum(survey.n_clusters for survey in surveys)
        self.problem = ShardedProblem(with_sizes(blocks, [survey.size for survey in surveys]), X.shape[1])

    def evidence(self, weights: Vector) -> Evidence:
        shards = self.problem.shards
        evidence: Evidence = shards.sum(_evidence, weights, self._has_proportions)
        if not self._most_clusters:
            return evidence
        # A cluster may span blocks, so its gradient is added up over all of them before it is squared.
        width = len(evidence.information)
        n_clusters, scatter = 0, np.zeros((width, width))
        for part in range(n_parts := count_parts(8 * (width + 2) * self._most_clusters)):
            keys, gradients = shards.sum(_cluster_gradients, weights, width, part, n_parts, merge=_by_cluster)
            n_clusters += len(keys)
            scatter += gradients.T @ gradients
        return replace(evidence, n_clusters=n_clusters, clustered=scatter)


def lazy_answers(method: Callable[..., Array], model: Any, X: Any, dtype: type, **beside: Any) -> Any:
    """The Dask array of a ranker's method that answers each row."""
    model = for_blocks(model, X)
    blocks = whole_sets(X, **beside) if "groups" in beside else RowBlocks(X, **beside)
    return blocks.to_array(functools.partial(method, model), np.empty(0, dtype))


def summed_answers(
    method: Callable[..., Any], model: Any, X: Any, y: Any, groups: Any, offset: Any, weights: Any
) -> Any:
    """The sum over the blocks of a ranker's method that takes these arguments."""
    model = for_blocks(model, X)
    blocks = whole_sets(X, y=y, groups=groups, offset=offset, sample_weight=weights)
    if not (answers := blocks.to_list(functools.partial(_if_weighted, method, model))):
        raise ValueError("X has no rows, or sample_weight is zero everywhere.")
    return sum(answers)


def _if_weighted(method: Callable[..., Any], model: Any, X: Any, y: Any, groups: Any, offset: Any, weights: Any) -> Any:
    return None if _lacks_weight(weights, groups) else method(model, X, y, groups, offset, weights)


def _lacks_weight(sample_weight: Any, groups: Any) -> bool:
    """A mistake in all the data, but not in one block."""
    if hasattr(sample_weight, "keys"):
        sample_weight = Groups.of(groups, len(groups)).per_set(sample_weight, "sample_weight")
    return sample_weight is not None and bool((np.asarray(sample_weight) == 0).all())


@dataclass(eq=False)
class _ChoiceShard(Shard):
    choices: Choices
    cluster_keys: Array | None
    """The key of each set's cluster."""
    n_threads: int = field(compare=False)

    def problem(self) -> CandidateProblem:
        return self.choices.problem(self.n_threads)

    def evenly_weighted(self) -> "_ChoiceShard":
        even = self.problem().evenly_weighted()
        return _ChoiceShard(
            Choices(even.matrix, even.starts, even.counts, None, None, None, False), None, self.n_threads
        )

    @property
    def gains_from_single_precision(self) -> bool:
        return False


def _read(
    n_columns: int, n_threads: int, X: Any, y: Any, groups: Any, offset: Any, sample_weight: Any, clusters: Any
) -> _ChoiceShard | None:
    matrix = block_matrix(X, n_columns).astype(np.float64)
    if _lacks_weight(sample_weight, groups):
        return None
    choices = to_choices(matrix, y, groups, offset, sample_weight, clusters)
    keys = None if clusters is None else keys_of(Groups.of(groups, len(groups)).per_set(clusters, "clusters"))
    return _ChoiceShard(replace(choices, clusters=None), keys, n_threads)


class _Survey(NamedTuple):
    size: int = 0
    has_proportions: bool = False
    n_clusters: int = 0
    refusal: str = ""
    """Why this block alone could not be fitted."""


def _survey(shard: _ChoiceShard | None) -> _Survey:
    if shard is None or not shard.choices.counts.any():
        return _Survey()
    n_clusters = 0 if shard.cluster_keys is None else len(np.unique(shard.cluster_keys))
    survey = _Survey(shard.__sizeof__(), shard.choices.has_proportions, n_clusters)
    try:
        require_a_choice(shard.choices)
    except ValueError as error:
        return survey._replace(refusal=str(error))
    return survey


def _evidence(shard: _ChoiceShard, weights: Vector, has_proportions: bool) -> Evidence:
    return gather_evidence(replace(shard.choices, has_proportions=has_proportions), shard.problem(), weights)


def _cluster_gradients(
    shard: _ChoiceShard, weights: Vector, width: int, part: int, n_parts: int
) -> tuple[Array, Array]:
    """The keys and gradients of this part's clusters that have weight. With a width of 0, only the keys matter."""
    problem, keys = shard.problem(), shard.cluster_keys
    assert keys is not None
    sets = np.flatnonzero((parts_of(keys, n_parts) == part) & (problem.set_totals > 0))
    return _added_by_key(keys[sets], problem.set_gradients(weights)[sets] if width else np.empty((len(sets), 0)))


def _by_cluster(parts: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    return _added_by_key(*map(np.concatenate, zip(*parts, strict=True)))


def _added_by_key(keys: Array, rows: Any) -> tuple[Array, Array]:
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, dense(membership(places) @ rows)
