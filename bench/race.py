"""The time that each contender needs to bring a task within a gap of its optimum."""

import functools
import math
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bench.measure import isolated
from bench.task import N_THREADS, Peer, Task
from maxent_fast import MaxEntClassifier

# The search for a peer's fewest iterations ends within this fraction, and the peer gets the benefit of the doubt.
BRACKET = 0.2
MAX_GROWTH = 6
# Every ratio and every time limit rests on the time of `auto`, so it is repeated for longer.
AUTO_REPEAT_SECONDS, REPEAT_SECONDS = 4.0, 0.25


class Finish(NamedTuple):
    """If not `reached`, the contender was still short of the gap after these seconds."""

    seconds: float
    reached: bool
    added_bytes: int = 0


@dataclass
class Entry:
    library: str
    solver: str
    finishes: dict[str, Finish] = field(default_factory=dict)


def _fit(task: Task, tol: float, **settings: Any) -> MaxEntClassifier:
    settings |= {"l1_ratio": task.l1_ratio, "fit_intercept": task.has_intercept, "n_threads": N_THREADS}
    return MaxEntClassifier(task.C, tol=tol, **settings).fit(task.X, task.y)


def _score(task: Task, model: MaxEntClassifier) -> float:
    return task.objective((model.coef_, model.intercept_))


def find_optimum(task: Task, tol: float) -> float:
    """An objective within `tol` of the optimum. Any excess makes a peer's gap look smaller than it is."""
    measured = isolated(lambda: _fit(task, tol), lambda model: _score(task, model), 3600)
    assert measured is not None
    return measured.score


def run_ours(task: Task, optimum: float, caps: dict[float, float], name: str, **settings: Any) -> Entry:
    """A whole fit for each gap, stopped by its own rule. A fit that ends short of the gap does not count."""
    entry = Entry("maxent_fast", name)
    for gap, cap in caps.items():
        measured = isolated(
            lambda gap=gap: _fit(task, gap, **settings),
            lambda model: _score(task, model) / optimum - 1,
            cap,
            AUTO_REPEAT_SECONDS if name == "auto" else REPEAT_SECONDS,
        )
        if measured is None:
            entry.finishes[f"{gap:g}"] = Finish(cap, False)
            break
        entry.finishes[f"{gap:g}"] = Finish(measured.seconds, measured.score <= gap, measured.added_bytes)
    return entry


def run_ours_alone(task: Task, gap: float) -> tuple[float, Entry]:
    """For where a tighter fit would take too long: this one's objective stands for the optimum, which favours peers."""
    measured = isolated(lambda: _fit(task, gap), lambda model: (_score(task, model), model.result_.converged), 3600)
    assert measured is not None
    objective, is_proven = measured.score
    return objective, Entry(
        "maxent_fast", "auto", {f"{gap:g}": Finish(measured.seconds, is_proven, measured.added_bytes)}
    )


class PeerSearch:
    """Whole fits of one solver with more or fewer iterations. The peer pays for no stopping rule."""

    def __init__(self, task: Task, optimum: float, peer: Peer, entry: Entry) -> None:
        self._task, self._optimum, self._peer, self.entry = task, optimum, peer, entry
        self._runs: dict[int, tuple[float, float, int]] = {}

    def reach(self, gap: float, cap: float) -> Finish:
        too_many, waited = math.inf, 0.0
        while (iterations := self._next_try(gap, cap)) is not None:
            if iterations >= too_many:
                short, enough = self._bracket(gap)
                if enough is not None or too_many - short <= 1:
                    break
                iterations = (short + int(too_many)) // 2
            measured = isolated(
                functools.partial(self._peer, iterations), self._task.objective, 1.3 * cap, REPEAT_SECONDS
            )
            if measured is None:
                too_many, waited = iterations, 1.3 * cap
                continue
            found = measured.score / self._optimum - 1
            self._runs[iterations] = measured.seconds, max(found, 1e-16) if found < 1e9 else 1e9, measured.added_bytes
        self.entry.finishes[f"{gap:g}"] = finish = self._finish(
            gap, waited if too_many == self._bracket(gap)[0] + 1 else 0.0
        )
        return finish

    def _bracket(self, gap: float) -> tuple[int, int | None]:
        enough = min((count for count, run in self._runs.items() if run[1] <= gap), default=None)
        return max((count for count in self._runs if enough is None or count < enough), default=0), enough

    def _next_try(self, gap: float, cap: float) -> int | None:
        short, enough = self._bracket(gap)
        if enough is not None:
            margin = max(1, int(BRACKET * enough))
            if enough - short <= margin or (short and self._runs[short][0] > cap):
                return None
            guess = self._crossing(short, enough, gap) if short else enough / 2
            return int(np.clip(math.ceil(guess), short + max(1, margin // 2), enough - margin))
        if len(self._runs) < 2:
            return None if short and self._runs[short][0] >= cap else 3 * short + 1
        earlier = max(count for count in self._runs if count < short)
        (before, _, _), (seconds, _, _) = self._runs[earlier], self._runs[short]
        if seconds >= 0.93 * cap or short > 1e6:
            return None
        pace = max(seconds - before, 0.2 * seconds * (1 - earlier / short)) / (short - earlier)
        guess = min(1.05 * self._crossing(earlier, short, gap), MAX_GROWTH * short, short + (cap - seconds) / pace)
        return max(math.ceil(guess), short + max(1, int(BRACKET * short)))

    def _crossing(self, first: int, second: int, gap: float) -> float:
        """Where the gap is reached if its logarithm falls with the root of the iterations."""
        fall = math.log(self._runs[first][1] / self._runs[second][1])
        if fall <= 0:
            return math.inf
        share = math.log(self._runs[first][1] / gap) / fall
        return (math.sqrt(first) + share * (math.sqrt(second) - math.sqrt(first))) ** 2

    def _finish(self, gap: float, waited: float) -> Finish:
        short, enough = self._bracket(gap)
        if enough is None:
            return Finish(max([waited, *(run[0] for run in self._runs.values())]), False)
        seconds, _, added_bytes = self._runs[enough]
        if short:
            seconds = min(seconds, float(np.interp(short + 1, [short, enough], [self._runs[short][0], seconds])))
        return Finish(seconds, True, added_bytes)


def run_peer(
    task: Task, optimum: float, caps: dict[float, float], library: str, solvers: dict[str, Peer]
) -> list[Entry]:
    """Each solver runs until the cap, or until it can no longer be this peer's best.

    The one that does best at a gap goes on to the next.
    """
    searches = [PeerSearch(task, optimum, peer, Entry(library, name)) for name, peer in solvers.items()]
    running = searches
    for gap, cap in caps.items():
        leader = None
        for search in running:
            try:
                finish = search.reach(gap, cap)
            except EOFError:
                print(f"{library}'s {search.entry.solver} crashed, and is left out", file=sys.stderr)
                continue
            if finish.reached and (leader is None or finish.seconds < cap):
                leader, cap = search, min(cap, finish.seconds)
        running = [leader] if leader else []
    return [search.entry for search in searches]
