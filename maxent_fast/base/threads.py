"""How many threads the kernels get, and keeping BLAS from competing with them."""

import functools
import threading
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from maxent_fast.kernels import machine


def thread_count(n_threads: int | None) -> int:
    """By default, what OpenMP allows now (so threadpoolctl's limits apply), within the container's limit on cores."""
    if n_threads is not None:
        return int(n_threads)
    return min(_this_thread.limits[0] if _this_thread.limits else machine.default_threads(), _usable_cores())


@functools.cache
def _usable_cores() -> int:
    return int(joblib.cpu_count())


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.limits: list[int] = []
        """OpenMP's limit as each open `single_threaded_blas` found it."""


class _SingleThreadedBlas:
    """BLAS's idle threads spin against OpenMP's, and its results depend on their number.

    Most libraries have one limit for the whole process, so the last of several concurrent fits lifts it. An OpenMP
    build of OpenBLAS follows OpenMP's own limit instead. That belongs to the calling thread, and the kernels, which
    are told their number of threads, ignore it.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @functools.cached_property
    def _libraries(self) -> Any:
        found = ThreadpoolController().select(user_api="blas")
        own = [
            info
            for info in found.info()
            if (info["internal_api"], info.get("threading_layer")) != ("openblas", "openmp")
        ]
        return found.select(filepath=[info["filepath"] for info in own])

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._libraries.limit(limits=1)
                self._let_go()
            self._users += 1
        _this_thread.limits.append(machine.default_threads())
        machine.set_default_threads(1)

    def __exit__(self, *_: object) -> None:
        machine.set_default_threads(_this_thread.limits.pop())
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()
                self._let_go()

    def _let_go(self) -> None:
        """Once a thread has set OpenBLAS's limit, threadpoolctl ignores the others until it has left a `with` block."""
        with self._libraries.limit():
            pass


_this_thread = _ThisThread()
single_threaded_blas = _SingleThreadedBlas()
