"""Timing and weighing a call."""

import gc
import multiprocessing
import os
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.problem import Problem

Answer = TypeVar("Answer")

MAX_REPEATS = 5
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Measurement(NamedTuple):
    seconds: float
    added_bytes: int
    score: Any


def seconds_of(call: Callable[[], object], repeats: int = 7, number: int = 1) -> float:
    """The median time of one call, over some runs of `number` calls."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        for _ in range(number):
            call()
        times.append((time.perf_counter() - began) / number)
    return statistics.median(times)


def timed(call: Callable[[], Answer], repeats: int = 1, collects_garbage: bool = True) -> tuple[float, Answer]:
    """The least time of some calls, and the last one's answer."""
    times = []
    if not collects_garbage:
        gc.disable()
    try:
        for _ in range(repeats):
            began = time.perf_counter()
            answer = call()
            times.append(time.perf_counter() - began)
    finally:
        gc.enable()
    return min(times), answer


def pass_seconds(problem: Problem, weights: Vector, repeats: int = 7) -> float:
    """The median time for the loss and its gradient, after one pass to warm up.

    The weights change from pass to pass, so that no answer is remembered.
    """
    weights, gradient, times = weights.copy(), np.empty_like(weights), []
    for _ in range(1 + repeats):
        weights *= 0.999
        times.append(seconds_of(partial(problem.evaluate, weights, gradient), 1))
    return statistics.median(times[1:])


def in_new_process(function: Callable[..., Answer], *arguments: Any, start: str = "forkserver") -> Answer:
    """For a peak memory of its own once this process has run threads, after which a fork is unsafe."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(function, *arguments).result()


def isolated(
    call: Callable[[], Any], score: Callable[[Any], Any], cap: float, repeat_seconds: float = 0.0
) -> Measurement | None:
    """Run the call in a child process, where its peak memory is its own. None if it takes over `cap` seconds.

    The call is repeated while that fits in `repeat_seconds`, and its time is the median. If it dies, EOFError.
    """
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_measure, args=(call, score, repeat_seconds, sender))
    child.start()
    sender.close()
    try:
        # The slack is for the child to start.
        if not receiver.poll(cap + 0.1):
            return None
        receiver.recv()
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT


def _measure(call: Callable[[], Any], score: Callable[[Any], Any], repeat_seconds: float, sender: Connection) -> None:
    warnings.simplefilter("ignore")
    # Some peers print from C, into the tables.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    before, began = peak_bytes(), time.perf_counter()
    answer = call()
    times, added = [time.perf_counter() - began], peak_bytes() - before
    sender.send("finished once")
    while sum(times) + times[-1] < repeat_seconds and len(times) < MAX_REPEATS:
        times.append(seconds_of(call, 1))
    sender.send(Measurement(statistics.median_low(times), added, score(answer)))
