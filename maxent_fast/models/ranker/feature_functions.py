"""From the textbook's feature functions f(x, y) to a ranker's rows."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.tables.cells import Cells, Form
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
    rows = evaluated_rows(inputs, candidates, features, chosen)
    if not isinstance(rows.X, Cells):
        return rows
    names, table = list(map(str, rows.X.keys)), rows.X.matrix.to_scipy().tolist()
    return rows._replace(X=[OrderedRow(zip(names, values, strict=True)) for values in table])


def evaluated_rows(
    inputs: Iterable[Any], candidates: Any, features: Any, chosen: Iterable[Any] | None
) -> CandidateRows:
    """As `candidate_rows`, but the values of several functions stay in one matrix, with no dict for each row."""
    inputs, outcomes = list(inputs), None if chosen is None else list(chosen)
    if outcomes is not None and len(outcomes) != len(inputs):
        raise ValueError(f"chosen has {len(outcomes):,} outcomes for {len(inputs):,} inputs.")
    sets = [list(candidates(x)) for x in inputs] if callable(candidates) else [list(candidates)] * len(inputs)
    sizes = list(map(len, sets))
    if 0 in sizes:
        raise ValueError(f"Input {sizes.index(0)}, {inputs[sizes.index(0)]!r}, has no candidates.")
    groups, ys = np.repeat(np.arange(len(inputs)), sizes), list(chain.from_iterable(sets))
    xs = list(map(inputs.__getitem__, groups.tolist()))
    counts = None
    if outcomes is not None:
        counts = np.fromiter(chain.from_iterable(map(_counts, outcomes, sets, count())), float)
    X = list(map(features, xs, ys)) if callable(features) else _cells(_by_name(features), xs, ys)
    return CandidateRows(X, counts, groups, ys)


def _by_name(features: Any) -> Mapping[str, FeatureFunction]:
    if isinstance(features, Mapping):
        return features
    functions = list(features)
    names = [getattr(function, "__name__", "<lambda>") for function in functions]
    if "<lambda>" in names or len(set(names)) < len(names):
        # Padded, so that the names sort as they were given.
        names = [f"f{number:0{len(str(len(names) - 1))}}" for number in range(len(names))]
    return dict(zip(names, functions, strict=True))


def _cells(features: Mapping[str, FeatureFunction], xs: list[Any], ys: list[Any]) -> Cells:
    table = np.empty((len(xs), len(features)))
    for column, (name, function) in zip(table.T, features.items(), strict=True):
        values = list(map(function, xs, ys))
        are_numbers = all(issubclass(kind, numbers.Real | np.bool_) for kind in set(map(type, values)))
        column[:] = values if are_numbers else np.nan
        if not np.isfinite(column).all():
            x, y, value = next(row for row in zip(xs, ys, values, strict=True) if not _is_finite(row[2]))
            raise ValueError(
                f"The feature {name!r} gave {value!r} for x={x!r}, y={y!r}; expected a finite number or bool."
            )
    return Cells(Matrix.viewing(table), list(map(str, features)), Form.RECORDS, is_ordered=True)


def _is_finite(value: Any) -> bool:
    return isinstance(value, numbers.Real | np.bool_) and math.isfinite(value)


def _counts(outcome: Any, rivals: list[Any], number: int) -> list[float]:
    is_tally = isinstance(outcome, Mapping) and not isinstance(rivals[0], Mapping)
    counts = [0.0] * len(rivals)
    for candidate, times in outcome.items() if is_tally else [(outcome, 1.0)]:
        if candidate not in rivals:
            raise ValueError(f"The outcome {candidate!r} of input {number} is not among its candidates.")
        counts[rivals.index(candidate)] += times
    return counts
