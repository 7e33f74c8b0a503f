"""Objects that stay on Dask's workers, and calls that visit them all."""

import functools
import uuid
from collections.abc import Callable, Sequence
from typing import Any, Self

import dask
import numpy as np
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from distributed import get_client

from maxent_fast.sharded.stored import aligned

# Wider merges make fewer tasks, and hold more partial sums in memory.
FAN_IN = 4


def current_client() -> Any:
    try:
        return get_client()
    except ValueError:
        raise ValueError(
            "Fitting on Dask input needs a cluster. Create a dask.distributed.Client first, or for data that fits in "
            "memory pass X.compute()."
        ) from None


def large_graphs_allowed() -> Any:
    """Weights and labels travel in the graph by design, so Dask's advice against that does not apply."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})


def add(parts: Sequence[Any]) -> Any:
    """The sum, in order, of numbers or arrays, or of tuples of them. None stays None."""
    if isinstance(parts[0], tuple):
        return tuple(add(column) for column in zip(*parts, strict=True))
    return None if parts[0] is None else sum(parts[1:], parts[0])


class Shards:
    """A future for each shard. Dask spills a shard to disk if it must, and makes it anew if its worker dies.

    Each worker is home to a run of neighbouring shards of about equal total size, so most merges stay on one worker.
    """

    def __init__(self, client: Any, futures: Sequence[Any], sizes: Sequence[float] | None = None) -> None:
        self.client, self.futures = client, list(futures)
        self.sizes = np.ones(len(futures)) if sizes is None else np.array(sizes, np.float64)
        self._workers: list[str] = []

    def __len__(self) -> int:
        return len(self.futures)

    def map(self, function: Callable[..., Any], *shared: Any, each: Sequence[Any] | None = None) -> Self:
        """New shards: function(shard, *shared), or function(shard, its entry of `each`, *shared)."""
        graph, keys, homes = self._visits(function, shared, each)
        mapped = type(self)(self.client, self._submit(graph, keys, homes), self.sizes.tolist())
        mapped._workers = self._workers
        return mapped

    def collect(self, function: Callable[..., Any], *shared: Any) -> list[Any]:
        """Each shard's answer, which should be small."""
        return list(self.client.gather(self.map(function, *shared).futures))

    def sum(
        self,
        function: Callable[..., Any],
        *shared: Any,
        each: Sequence[Any] | None = None,
        merge: Callable[[Sequence[Any]], Any] = add,
    ) -> Any:
        """The shards' answers, merged on the workers. The tree depends only on their number, so the bits repeat."""
        graph, keys, homes = self._visits(function, shared, each)
        name = f"merge-{uuid.uuid4().hex}"
        while len(keys) > 1:
            runs, keys = [keys[first : first + FAN_IN] for first in range(0, len(keys), FAN_IN)], []
            for run in runs:
                keys.append(run[0] if len(run) == 1 else (name, len(graph)))
                if len(run) > 1:
                    graph[keys[-1]], homes[keys[-1]] = (merge, run), homes[run[0]]
        return self._submit(graph, keys, homes)[0].result()

    def _visits(
        self, function: Callable[..., Any], shared: tuple[Any, ...], each: Sequence[Any] | None
    ) -> tuple[dict[Any, Any], list[Any], dict[Any, Any]]:
        """A task for each shard, their keys, and where each should run."""
        token = uuid.uuid4().hex
        # The shared arguments go out once, as a task: unlike scattered data, that outlives the worker that holds it.
        call = f"arguments-{token}"
        graph: dict[Any, Any] = {call: (_constant(shared),)}
        keys = [(f"{function.__name__.strip('_')}-{token}", number) for number in range(len(self))]
        for number, key in enumerate(keys):
            own = () if each is None else (each[number],)
            graph[key] = (functools.partial(_visit, function, own), self.futures[number], call)
        homes = self._homes()
        return graph, keys, {call: homes[0], **dict(zip(keys, homes, strict=True))}

    def _homes(self) -> list[list[str]]:
        """A worker that has died leaves its place to a new one. Until then the scheduler chooses."""
        alive = self.client.nthreads()
        spare = sorted(set(alive).difference(self._workers), reverse=True)
        self._workers = [spare.pop() if spare and worker not in alive else worker for worker in self._workers]
        self._workers += spare[::-1]
        if not self._workers:
            return [[]] * len(self)
        middles = (np.cumsum(self.sizes) - self.sizes / 2) / self.sizes.sum()
        return [[self._workers[place]] for place in (middles * len(self._workers)).astype(int)]

    def _submit(self, graph: dict[Any, Any], keys: list[Any], homes: dict[Any, Any]) -> list[Any]:
        layer = MaterializedLayer(graph, annotations={"workers": homes.get, "allow_other_workers": True})
        name = f"shards-{uuid.uuid4().hex}"
        with large_graphs_allowed():
            return list(self.client.get(HighLevelGraph({name: layer}, {name: set()}), keys, sync=False))


def _constant(values: tuple[Any, ...]) -> Callable[[], tuple[Any, ...]]:
    """Wrapped, so that Dask looks for no keys or tasks among the values."""
    return functools.partial(tuple, values)


def _visit(function: Callable[..., Any], own: tuple[Any, ...], shard: Any, shared: tuple[Any, ...]) -> Any:
    return function(shard, *own, *map(aligned, shared))
