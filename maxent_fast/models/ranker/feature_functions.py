"""From the textbook's feature functions f(x, y) to a ranker's rows."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.tables.records import OrderedRow

FeatureFunction = Callable[[Any, Any], Any]


class CandidateRows(NamedTuple):
    """A row for each pair of an input and one of its candidates. `groups` holds the input's position."""

    X: Any
    y: Vector | None
    groups: Array
    candidates: list[Any]


def candidate_rows(
    inputs: Iterable[Any],
    candidates: Callable[[Any], Iterable[Any]] | Iterable[Any],
    features: Mapping[str, FeatureFunction] | Iterable[FeatureFunction] | FeatureFunction,
    chosen: Iterable[Any] | None = None,
) -> CandidateRows:
    """Evaluate feature functions f(x, y) on each input x and each of its candidates y, for `MaxEntRanker`.

    Parameters
    ----------
    inputs : iterable
        The inputs x.
    candidates : callable or iterable
        A function from an input to its candidates, or one list for all inputs.
    features : dict, list or callable
        A dict of functions f(x, y) by name, a list of them, or one function that returns a dict of values or a list of
        names. A dict or list of functions gives the weights in its own order.
    chosen : iterable or None, default=None
        Each input's outcome, or a dict from its candidates to their counts.

    Returns
    -------
    CandidateRows
        A named tuple of `X`, `y`, `groups` and `candidates`, with a row for each pair.

    References
    ----------
    Berger, Della Pietra and Della Pietra (1996). A maximum entropy approach to natural language processing.
    Computational Linguistics 22(1).

    Examples
    --------
    >>> from maxent_fast import candidate_rows
    >>> rows = candidate_rows(["in"], ["dans", "en"], {"length": lambda x, y: len(y)}, ["en"])
    >>> rows.X, rows.y.tolist()
    ([{'length': 4.0}, {'length': 2.0}], [0.0, 1.0])
    """
    inputs, describe = list(inputs), _row_function(features)
    outcomes = None if chosen is None else list(chosen)
    if outcomes is not None and len(outcomes) != len(inputs):
        raise ValueError(f"chosen has {len(outcomes):,} outcomes for {len(inputs):,} inputs.")
    common = [] if callable(candidates) else list(candidates)
    rows, counts, groups, listed = [], [], [], []
    for number, x in enumerate(inputs):
        rivals = list(candidates(x)) if callable(candidates) else common
        if not rivals:
            raise ValueError(f"Input {number}, {x!r}, has no candidates.")
        rows += [describe(x, y) for y in rivals]
        groups += [number] * len(rivals)
        listed += rivals
        if outcomes is not None:
            counts += _counts(outcomes[number], rivals, number)
    return CandidateRows(rows, None if outcomes is None else np.array(counts, float), np.array(groups, int), listed)


def _row_function(features: Any) -> FeatureFunction:
    if callable(features):
        return features
    if not isinstance(features, Mapping):
        functions = list(features)
        names = [getattr(function, "__name__", "<lambda>") for function in functions]
        if "<lambda>" in names or len(set(names)) < len(names):
            # Padded, so that the names sort as they were given.
            names = [f"f{number:0{len(str(len(names) - 1))}}" for number in range(len(names))]
        features = dict(zip(names, functions, strict=True))

    def row(x: Any, y: Any) -> dict[str, Any]:
        return OrderedRow({name: _value(name, function(x, y), x, y) for name, function in features.items()})

    return row


def _value(name: str, value: Any, x: Any, y: Any) -> float:
    if not (isinstance(value, numbers.Real | np.bool_) and math.isfinite(value)):
        raise ValueError(f"The feature {name!r} gave {value!r} for x={x!r}, y={y!r}; expected a finite number or bool.")
    return float(value)


def _counts(outcome: Any, rivals: list[Any], number: int) -> list[float]:
    is_tally = isinstance(outcome, Mapping) and not isinstance(rivals[0], Mapping)
    counts = [0.0] * len(rivals)
    for candidate, count in outcome.items() if is_tally else [(outcome, 1.0)]:
        if candidate not in rivals:
            raise ValueError(f"The outcome {candidate!r} of input {number} is not among its candidates.")
        counts[rivals.index(candidate)] += count
    return counts
