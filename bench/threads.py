"""What a second thread gains on the whole fit, and costs when the cores are busy: python -m bench.threads"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

from bench import generated
from bench.measure import seconds_of
from bench.tables import Row, markdown
from bench.task import N_THREADS
from bench.workloads import TWO_LABELS, WORKLOADS
from maxent_fast import MaxEntClassifier

NAMES = ("mnist", "mnist-blurred", "news", "pos", "a9a", "mnist-odd", "clicks", "embeddings")


def load(name: str) -> tuple[Any, Any, float]:
    if name == "embeddings":
        return *generated.embeddings(), 0.3
    workload = (TWO_LABELS | WORKLOADS)[name]
    return *workload.load(), workload.C


@contextmanager
def busy_cores() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(N_THREADS):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        yield


def one_and_all(X: Any, y: Any, C: float) -> np.ndarray:
    fits = [partial(MaxEntClassifier(C, n_threads=n_threads).fit, X, y) for n_threads in (1, N_THREADS)]
    return np.median([[seconds_of(fit, 1) for fit in fits] for _ in range(3)], axis=0)


def serial_seconds(name: str) -> float:
    """Of a fit on two threads, the time in which only one works: twice the clock's time less the processor's.

    That needs threads which sleep while they wait, and OpenMP reads its setting only as a process starts.
    """
    command = [sys.executable, "-m", "bench.threads", name]
    return float(subprocess.check_output(command, env=os.environ | {"OMP_WAIT_POLICY": "passive"}))


def time_asleep(X: Any, y: Any, C: float) -> float:
    clock, processor = time.perf_counter(), time.process_time()
    MaxEntClassifier(C, n_threads=2).fit(X, y)
    return 2 * (time.perf_counter() - clock) - (time.process_time() - processor)


def rows() -> Iterator[Row]:
    for name in NAMES:
        data = load(name)
        one, two = one_and_all(*data)
        with busy_cores():
            busy_one, busy_two = one_and_all(*data)
        serial = min(serial_seconds(name) / one, 1)
        ratios = [f"{one / two:.2f}×", f"{100 * serial:.0f} %", f"{1 / (serial + (1 - serial) / 8):.1f}×"]
        yield [f"`{name}`", f"{one:.3g}", f"{two:.3g}", *ratios, f"{busy_two / busy_one:.2f}×"]


if __name__ == "__main__":
    if sys.argv[1:]:
        chosen = load(sys.argv[1])
        print(np.median([time_asleep(*chosen) for _ in range(3)]))
    else:
        titles = [
            "Workload",
            "One thread, seconds",
            "Two",
            "Gain",
            "Serial",
            "At best on 8",
            "Two over one, cores busy",
        ]
        print(markdown(titles, rows()))
