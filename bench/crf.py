"""The CRF beside sklearn-crfsuite, from dicts to a fitted model and from dicts to labels: python -m bench.crf

CRFsuite makes 100 iterations. A first fit of ours shows how many it needs for the same objective, and a second, which
is timed, stops there. Each fit runs in a process of its own, which shows its memory.
"""

import argparse
import ctypes
import gc
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sklearn_crfsuite

from bench.crf_data import load
from bench.measure import in_new_process, timed
from bench.tables import Row, markdown
from maxent_fast.crfsuite import CRF

TASKS = {
    "chunks": "CoNLL-2000, 22 labels",
    "upos": "EWT, 17 tags",
    "xpos": "EWT, 49 tags",
    "dense": "100 numbers a token",
}
PRIORS = {"L2": {"c1": 0, "c2": 1}, "L1 and L2": {"c1": 0.1, "c2": 0.1}}
ITERATIONS = 100
COPIES = 10


class Run(NamedTuple):
    seconds: float
    megabytes: float
    objectives: list[float]
    prediction_seconds: float
    accuracy: float


def sequences(task: str, part: str, copies: int = 1) -> tuple[list[Any], list[Any]]:
    """Each further copy has words of its own, so that the model grows with the text."""
    if task == "dense":
        return noisy_vectors(load("upos", "test" if part == "train" else "dev")[1])
    X, y = load(task, part)
    for copy in range(1, copies):
        own = [
            [{key: f"{value}{copy}" if "word" in key else value for key, value in token.items()} for token in tokens]
            for tokens in X[: len(y) // copy]
        ]
        X, y = X + own, y + y[: len(own)]
    return X, y


def noisy_vectors(y: list[list[str]]) -> tuple[list[Any], list[Any]]:
    random, keys = np.random.default_rng(len(y)), [f"v{j}" for j in range(100)]
    means = {tag: np.random.default_rng(list(tag.encode())).normal(0, 0.3, 100) for tags in y for tag in tags}
    return [[dict(zip(keys, random.normal(means[tag]).tolist(), strict=True)) for tag in tags] for tags in y], y


def run(is_ours: bool, task: str, settings: dict[str, Any], copies: int = 1) -> Run:
    (X, y), test = sequences(task, "train", copies), sequences(task, "test")
    model = (CRF if is_ours else sklearn_crfsuite.CRF)(**settings)
    # So that memory which loading has freed is not counted for or against the fit.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, began = high_water_mark(), time.perf_counter()
    model.fit(X, y)
    seconds, added = time.perf_counter() - began, high_water_mark() - before
    objectives = [step["loss"] for step in model.training_log_.iterations]
    return Run(seconds, added / 1e6, objectives, timed(lambda: model.predict(test[0]), 5)[0], model.score(*test))


def high_water_mark() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def rows(tasks: list[str]) -> Iterator[Row]:
    for task in tasks:
        for name, prior in PRIORS.items():
            theirs, whole = (
                in_new_process(run, ours, task, prior | {"max_iterations": ITERATIONS}) for ours in (False, True)
            )
            # CRFsuite's log has six decimals.
            needed = np.flatnonzero(np.array(whole.objectives) <= theirs.objectives[-1] + 1e-6)
            ours = (
                in_new_process(run, True, task, prior | {"max_iterations": int(needed[0]) + 1}) if len(needed) else None
            )
            yield [
                f"{TASKS[task]}; {name}",
                f"{theirs.seconds:.3g}",
                f"{ours.seconds:.3g} ({theirs.seconds / ours.seconds:.0f}×)" if ours else "not reached",
                f"{whole.seconds:.3g} ({theirs.seconds / whole.seconds:.0f}×)",
                f"{theirs.prediction_seconds / whole.prediction_seconds:.1f}×",
                f"{whole.megabytes:.0f}, {theirs.megabytes:.0f}",
                f"{100 * whole.accuracy:.2f}, {100 * theirs.accuracy:.2f}",
            ]


def growth() -> str:
    once, often = (in_new_process(run, True, "upos", {"max_iterations": 30}, copies) for copies in (1, COPIES))
    seconds, megabytes = often.seconds / once.seconds, often.megabytes / once.megabytes
    return f"At {COPIES} times the text: {seconds:.1f} times the time, {megabytes:.1f} times the memory."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*TASKS, "growth"], action="append", help="may be repeated")
    chosen = parser.parse_args().only or [*TASKS, "growth"]
    header = ["Data and prior", "CRFsuite, seconds", "Ours to its objective", "Our 100 iterations", "Prediction"]
    print(
        markdown(
            [*header, "MB: ours, theirs", "Accuracy: ours, theirs"], rows([task for task in chosen if task in TASKS])
        )
    )
    if "growth" in chosen:
        print(growth())
