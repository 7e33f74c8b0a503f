"""GIS and IIS on shards. Expectations add up bucket by bucket, once the shards agree on the buckets' totals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Vector
from maxent_fast.layouts.buckets import Buckets, BucketScaler
from maxent_fast.penalty import Penalty
from maxent_fast.sharded.shard import Shard
from maxent_fast.sharded.shards import Shards

# A shard's entries sorted into buckets, with its table of probabilities, take about this many times its memory.
BUCKET_SIZE = 3


class ShardedScaler:
    def __init__(self, shards: Shards, own_totals: bool) -> None:
        self._shards = shards.map(_Bucketed, own_totals)
        self._found = np.unique(np.concatenate(self._shards.collect(_totals)))
        # GIS takes the largest total of all shards, where each has used its own.
        self._totals = self._found if own_totals else np.sign(self._found) * np.abs(self._found).max(initial=0)
        self._observed = np.array(shards.sum(_observed))

    def evaluate(self, weights: Vector, gradient_out: Vector) -> float:
        loss, sums = self._shards.sum(_bucket_sums, weights, self._found)
        buckets = Buckets(sums.indptr.astype(np.int64), self._totals[sums.indices])
        self._scaler = BucketScaler(buckets, lambda _: (loss, np.array(sums.data)[:, None]), self._observed)
        return self._scaler.evaluate(weights, gradient_out)

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        return self._scaler.update(weights, penalty)


@dataclass(eq=False)
class _Bucketed:
    """A shard with its buckets, which it sorts again after a move or a spill."""

    shard: Shard
    own_totals: bool

    @cached_property
    def scaler(self) -> Any:
        return self.shard.problem().simultaneous_scaler(own_totals=self.own_totals)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.shard, self.own_totals)

    def __sizeof__(self) -> int:
        return BUCKET_SIZE * self.shard.__sizeof__()


def _totals(bucketed: _Bucketed) -> Vector:
    return np.unique(bucketed.scaler.buckets.totals)


def _observed(shard: Shard) -> Any:
    return shard.problem().observed


def _bucket_sums(bucketed: _Bucketed, weights: Vector, found: Vector) -> tuple[float, Any]:
    """The loss, and the expectations with a row per feature and a column per total found in any shard."""
    buckets, width = bucketed.scaler.buckets, bucketed.scaler.width
    loss, sums = bucketed.scaler.bucket_sums(weights)
    firsts = np.repeat(np.arange(0, len(weights), width), np.diff(buckets.starts))
    features = (firsts[:, None] + np.arange(width)).reshape(-1)
    columns = np.repeat(np.searchsorted(found, buckets.totals), width)
    shape = (len(weights), len(found))
    return loss, sparse.csr_array((sums[:, :width].reshape(-1), (features, columns)), shape=shape)
