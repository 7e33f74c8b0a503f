"""A ranker's answers for a file that arrives in pieces. Only the scores of the sets that are still open are kept."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.groups import Groups
from maxent_fast.cli.applying import Task
from maxent_fast.layouts.candidates.rows import normalise
from maxent_fast.models.ranker.choices import checked_offsets


class Scored(NamedTuple):
    """Candidates in the order of the file. `sets` numbers their sets in order of first appearance."""

    scores: Vector
    sets: Array
    names: Array | None

    def distributions(self) -> tuple[Vector, list[Array]]:
        """Each candidate's probability, and the rows of each set."""
        sets = Groups.of(self.sets, len(self.sets))
        scores = checked_offsets(self.scores, sets)
        assert scores is not None
        probabilities = normalise(scores.copy(), sets.starts, 1)
        return sets.scattered(probabilities), np.split(sets.gathered(np.arange(len(scores))), sets.starts[1:-1])


def whole_sets(tasks: Iterable[Task], are_adjacent: bool) -> Iterator[Scored]:
    """Sets that are named by a column end only with the file or, if their rows are adjacent, where the next begins."""
    numbers: dict[Any, int] = {}
    n_sets, waiting = 0, []
    for task in tasks:
        data = task.data
        assert data.groups is not None
        scores = task.model.decision_function(task.rows(), data.offsets)
        if data.set_names is None:
            yield Scored(scores, n_sets + data.groups, data.candidates)
            n_sets += data.groups.max() + 1
        elif not are_adjacent:
            own = np.array([numbers.setdefault(name, len(numbers)) for name in data.set_names])
            waiting.append((scores, own[data.groups]))
        else:
            if (is_back := np.diff(data.groups) < 0).any():
                raise data.error_in_row(is_back.argmax() + 1, "this set has had rows before. Leave out --adjacent.")
            sets = data.groups + numbers.get(data.set_names[0], n_sets)
            numbers, n_sets, last = {data.set_names[-1]: sets[-1]}, sets[-1] + 1, sets.searchsorted(sets[-1])
            if last or (waiting and waiting[0][1][0] != sets[-1]):
                yield _joined([*waiting, (scores[:last], sets[:last])])
                waiting = []
            waiting.append((scores[last:], sets[last:]))
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[tuple[Vector, Array]]) -> Scored:
    scores, sets = map(np.concatenate, zip(*parts, strict=True))
    return Scored(scores, sets, None)
