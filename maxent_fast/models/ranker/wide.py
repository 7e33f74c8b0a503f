"""From a row for each choice, with columns for every alternative, to a row for each alternative on offer."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.labels import as_labels, factorise
from maxent_fast.messages import first_few
from maxent_fast.models.ranker.feature_functions import CandidateRows
from maxent_fast.tables.frames import Frame, Kind, is_frame

MAX_LISTED = 10


def wide_to_long(
    frame: Any,
    choice: Any,
    alternatives: Any,
    attributes: Mapping[str, Any],
    *,
    available: Any = None,
    constants: bool = True,
) -> CandidateRows:
    """A table with a row for each choice, as the rows that `MaxEntRanker` takes.

    Parameters
    ----------
    frame : data frame
        Of pandas, polars or Arrow.
    choice : str or None
        The column that says which alternative was chosen. None, for prediction, gives no `y`.
    alternatives : list or dict
        The values of that column, or a dict from each to the alternative's name.
    attributes : dict
        From each feature to its columns: a pattern such as "{}_cost", which takes each alternative's name, or a dict
        from names to columns or numbers. An alternative that such a dict leaves out gets 0.
    available : str, dict or None, default=None
        Columns of 1 and 0, given like an attribute's. An alternative that a dict leaves out is always on offer.
    constants : bool, default=True
        Give every alternative but the first a constant of its own, under its name.

    Returns
    -------
    CandidateRows
        A named tuple of `X`, `y`, `groups` and `candidates`. `X` is a frame, and `groups` holds positions in `frame`.

    Examples
    --------
    >>> import pandas as pd
    >>> from maxent_fast import wide_to_long
    >>> trips = pd.DataFrame({"mode": ["bus", "car"], "bus_cost": [2, 3], "car_cost": [5, 4], "has_car": [0, 1]})
    >>> rows = wide_to_long(trips, "mode", ["bus", "car"], {"cost": "{}_cost"}, available={"car": "has_car"})
    >>> rows.X.to_dict("list"), rows.y.tolist(), rows.groups.tolist()
    ({'car': [0.0, 0.0, 1.0], 'cost': [2.0, 3.0, 4.0]}, [1.0, 0.0, 1.0], [0, 1, 1])
    """
    if not is_frame(frame):
        raise ValueError(f"frame must be a data frame; got a {type(frame).__name__}.")
    if not isinstance(attributes, Mapping):
        raise ValueError("attributes must be a dict from each feature to its columns, such as {'cost': '{}_cost'}.")
    table, (codes, names) = Frame(frame), _codes_and_names(alternatives)
    offers = _by_alternative(table, names, "available", {} if available is None else available, 1.0)
    if not (is_clear := np.isin(offers, (0, 1))).all():
        row, place = np.argwhere(~is_clear)[0]
        raise ValueError(f"In row {row}, the availability of {names[place]!r} is {offers[row, place]}, not 1 or 0.")
    if not (has_offer := offers.any(axis=1)).all():
        raise ValueError(f"In row {np.argmin(has_offer)}, no alternative is available. Drop the row.")
    groups, places = np.nonzero(offers)
    columns = {str(name): 1.0 * (places == place) for place, name in enumerate(names) if place and constants}
    for feature, sources in attributes.items():
        if str(feature) in columns:
            raise ValueError(f"The attribute {feature!r} has the name of an alternative's constant. Rename one.")
        columns[str(feature)] = _by_alternative(table, names, f"The attribute {feature!r}", sources, 0.0)[
            groups, places
        ]
    y = None if choice is None else 1.0 * (_chosen(table, choice, codes, offers)[groups] == places)
    X = nw.from_dict(columns, backend=nw.get_native_namespace(frame)).to_native()
    return CandidateRows(X, y, groups, np.fromiter(names, object)[places].tolist())


def _codes_and_names(alternatives: Any) -> tuple[list[Any], list[Any]]:
    codes = list(alternatives) if isinstance(alternatives, Iterable) and not isinstance(alternatives, str) else []
    names = list(alternatives.values()) if isinstance(alternatives, Mapping) else codes
    if not 2 <= len(names) == len(set(map(str, names))):
        raise ValueError(f"alternatives must list two or more, each with a name of its own; got {alternatives!r}.")
    return codes, names


def _by_alternative(table: Frame, names: list[Any], what: str, sources: Any, default: float) -> Array:
    """A column of numbers for each alternative."""
    if isinstance(sources, str) and "{}" in sources:
        sources = {name: sources.replace("{}", str(name)) for name in names}
    if not isinstance(sources, Mapping):
        raise ValueError(
            f"{what} must be a pattern with {{}} for the alternative's name, or a dict by alternative; got {sources!r}."
        )
    if unknown := [name for name in sources if name not in names]:
        raise ValueError(f"{what} names {unknown[0]!r}, but the alternatives are {first_few(names, MAX_LISTED, repr)}.")
    values = np.full((table.n_rows, len(names)), default)
    for name, source in sources.items():
        if isinstance(source, Real):
            values[:, names.index(name)] = source
            continue
        place = _place_of(table, source, f"{what} needs it for {name!r}. A dict can leave an alternative out.")
        if table.kinds[place] is not Kind.NUMBER:
            raise ValueError(f"The column {source!r} holds {table.kinds[place].value}; expected numbers.")
        values[:, names.index(name)] = table.numbers([place])[:, 0]
    return values


def _place_of(table: Frame, column: Any, purpose: str) -> int:
    if not isinstance(column, str) or column not in table.names:
        raise ValueError(f"The frame has no column {column!r}. {purpose}")
    return table.names.index(column)


def _chosen(table: Frame, choice: Any, codes: list[Any], offers: Array) -> Array:
    """Each row's place among the alternatives."""
    column = table.column(_place_of(table, choice, "choice must name the column of the chosen alternatives."))
    found, rows = factorise(as_labels(column, choice), choice)
    if unknown := [place for place, code in enumerate(found) if code not in codes]:
        raise ValueError(
            f"In row {np.argmax(rows == unknown[0])}, {choice} is {found[unknown[0]]!r}, but the alternatives are "
            f"{first_few(codes, MAX_LISTED, repr)}. Add it, or drop such rows."
        )
    chosen = np.array([codes.index(code) for code in found], int)[rows]
    if not (is_offered := offers[np.arange(len(chosen)), chosen] > 0).all():
        raise ValueError(f"In row {np.argmin(is_offered)}, the chosen alternative is not available.")
    return chosen
