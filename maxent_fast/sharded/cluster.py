"""A cluster on this machine alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster

LOOPBACK = "127.0.0.1"
# What a worker takes before it holds any data: Python, Dask, SciPy and scikit-learn.
IDLE_BYTES = 200_000_000
MIN_BYTES = 300_000_000
# Dask's profiler and its clock wake every process many times a second, for a dashboard that this cluster lacks.
QUIET = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}


@contextmanager
def local_client(n_workers: int, memory_per_worker: int, **settings: Any) -> Iterator[Any]:
    """Start Dask workers on this machine, with one thread each. No other machine can reach any of their ports.

    Parameters
    ----------
    n_workers : int
        The number of worker processes.
    memory_per_worker : int
        In bytes, at least 300,000,000. Data that does not fit goes to disk.
    **settings : dict
        Further settings of `distributed.LocalCluster`.

    Returns
    -------
    context manager
        It gives the `distributed.Client`, which fits use until the block ends.

    Examples
    --------
    >>> from maxent_fast.sharded.cluster import local_client
    >>> with local_client(1, 1_000_000_000) as client:
    ...     len(client.nthreads())
    1
    """
    with (
        dask.config.set(QUIET | _memory_settings(memory_per_worker)),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            processes=True,
            memory_limit=memory_per_worker,
            host=LOOPBACK,
            dashboard_address=None,
            # Even without a dashboard the scheduler serves HTTP, by default on a fixed port that may be taken.
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            **settings,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _memory_settings(limit: int) -> dict[str, Any]:
    return {
        # Shards may fill 40% of what is free. The rest is for reading and preparing the next one.
        "distributed.worker.memory.target": 0.4 * (1 - IDLE_BYTES / limit),
        "distributed.worker.memory.spill": 0.85,
        # A paused worker with nothing left to spill would wait for ever. One that overflows is restarted instead.
        "distributed.worker.memory.pause": False,
    }
