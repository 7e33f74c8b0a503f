"""A cluster on this machine alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distributed import Client, LocalCluster

LOOPBACK = "127.0.0.1"


@contextmanager
def local_client(n_workers: int, memory_per_worker: int | str = "auto", **settings: Any) -> Iterator[Any]:
    """The client of worker processes with one thread each. No other machine can reach any of their ports."""
    with (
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
