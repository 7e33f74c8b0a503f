"""What a second thread gains on the whole fit, and costs when the cores are busy: python -m bench.threads"""

import subprocess
import sys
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


def workloads() -> Iterator[tuple[str, Any, Any, float]]:
    chosen = {name: WORKLOADS[name] for name in ("mnist", "mnist-blurred", "news", "pos", "a9a")}
    for name, workload in (chosen | {name: TWO_LABELS[name] for name in ("mnist-odd", "clicks")}).items():
        yield name, *workload.load(), workload.C
    yield "embeddings", *generated.embeddings(), 0.3


@contextmanager
def busy_cores() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(N_THREADS):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        yield


def one_and_all(X: Any, y: Any, C: float) -> np.ndarray:
    fits = [partial(MaxEntClassifier(C, n_threads=n_threads).fit, X, y) for n_threads in (1, N_THREADS)]
    return np.median([[seconds_of(fit, 1) for fit in fits] for _ in range(3)], axis=0)


def rows() -> Iterator[Row]:
    for name, *data in workloads():
        one, two = one_and_all(*data)
        with busy_cores():
            busy_one, busy_two = one_and_all(*data)
        yield [f"`{name}`", f"{one:.3g}", f"{two:.3g}", f"{one / two:.2f}×", f"{busy_two / busy_one:.2f}×"]


if __name__ == "__main__":
    print(markdown(["Workload", "One thread", "Two", "Gain", "Two over one, with both cores busy"], rows()))
