"""A file that holds a long fit's latest weights, so that a fit of the same problem can go on from them."""

import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.files import FilePath
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Problem
from maxent_fast.solvers import Callback, FitResult, Record, Status, minimise
from maxent_fast.storage import State, read_state, write_state

KIND = "checkpoint"
DIFFERENCES = {
    "data": "other data (or other weights, blocks or choices of features)",
    "prior": "another prior (C, l1_ratio, prior_mean, prior_strength or bounds)",
    "solver": "another solver",
}


def digest(*parts: Any) -> str:
    """A fingerprint of arrays of numbers, plain values, and tuples and dataclasses of those (their compared fields)."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(repr((part.dtype.str, part.shape)).encode())
            state.update(np.ascontiguousarray(part).data)
        elif is_dataclass(part):
            state.update(digest(*(getattr(part, field.name) for field in fields(part) if field.compare)).encode())
        elif isinstance(part, tuple):
            state.update(digest(*part).encode())
        else:
            state.update(f"{part.item() if isinstance(part, np.generic) else part!r},".encode())
    return state.hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """`data` is a digest of all that the loss depends on."""

    path: FilePath
    seconds: float
    data: str

    @classmethod
    def of(cls, model: Any, fingerprint: Callable[[], str]) -> Self | None:
        """What the model's `checkpoint` and `checkpoint_seconds` ask for. Only then is the fingerprint taken."""
        return None if model.checkpoint is None else cls(model.checkpoint, model.checkpoint_seconds, fingerprint())

    def minimise(
        self,
        problem: Problem,
        penalty: Penalty,
        start: Vector | None,
        *,
        solver: str,
        tol: float,
        max_iter: int | None,
        callback: Callback | None,
    ) -> tuple[Vector, FitResult]:
        """As `solvers.minimise`. Iterations, and with them `max_iter`, count on from those in the file."""
        identity = {"data": self.data, "prior": digest(penalty.n_penalised, penalty.table), "solver": solver}
        done, start = self._resume(identity, problem.n_weights, max_iter) or (0, start)
        # The first iterate is written at once, so that a path that cannot be written shows before the long wait.
        due = -np.inf

        def write(iteration: int, weights: Vector, is_finished: bool) -> None:
            state = {**identity, "iteration": done + iteration, "weights": weights, "is_finished": is_finished}
            write_state(self.path, KIND, state)

        def counted_on(record: Record) -> Record:
            return record._replace(iteration=done + record.iteration)

        def follow(record: Record, weights: Callable[[], Vector]) -> None:
            nonlocal due
            if time.monotonic() >= due:
                write(record.iteration, weights(), is_finished=False)
                due = time.monotonic() + self.seconds
            if callback is not None:
                callback(counted_on(record), weights)

        remaining = None if max_iter is None else max_iter - done
        weights, result = minimise(problem, penalty, start, solver=solver, tol=tol, max_iter=remaining, callback=follow)
        write(result.n_iter, weights, is_finished=result.status is not Status.INTERRUPTED)
        return weights, replace(result, n_iter=done + result.n_iter, history=list(map(counted_on, result.history)))

    def _resume(self, identity: State, n_weights: int, max_iter: int | None) -> tuple[int, Vector] | None:
        """The file's iteration and weights. Another fit's file is never used, and is replaced only once it ended."""
        if not os.path.exists(self.path):
            if not os.path.isdir(folder := os.path.dirname(self.path) or "."):
                raise FileNotFoundError(f"The checkpoint's folder, {folder}, does not exist.")
            return None
        state = self._read()
        differences = [words for name, words in DIFFERENCES.items() if state.get(name) != identity[name]]
        if not differences and len(state["weights"]) != n_weights:
            differences.append("another number of weights")
        if max_iter is not None and state["iteration"] > max_iter:
            differences.append(f"{state['iteration']:,} iterations, which is more than max_iter")
        if differences and not state.get("is_finished"):
            raise ValueError(
                f"The checkpoint {os.fspath(self.path)} is from an unfinished fit with {' and '.join(differences)}. "
                "Repeat that fit to go on from it; to start afresh, delete the file or name another."
            )
        return None if differences else (state["iteration"], state["weights"])

    def _read(self) -> State:
        try:
            kind, state = read_state(self.path)
            weights, iteration = state["weights"], state["iteration"]
            is_whole = weights.ndim == 1 and np.isfinite(weights).all() and type(iteration) is int and iteration >= 0
        except (ValueError, KeyError, TypeError, AttributeError):
            kind, is_whole = None, False
        if kind != KIND or not is_whole:
            raise ValueError(
                f"{os.fspath(self.path)} is not a checkpoint, or is damaged, so it is neither used nor overwritten. "
                "Delete it or name another file."
            )
        return state
