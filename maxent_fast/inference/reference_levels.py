"""Each category against a reference level.

A column of categories has a weight for every level, and one number added to them all changes nothing that an intercept
cannot undo. So only the differences between levels are identified.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.messages import first_few
from maxent_fast.tables.cells import level_name
from maxent_fast.tables.schema import Schema

LEVELS_SHOWN = 10


class Coding(NamedTuple):
    """Row j of `contrasts` gives the estimate for feature j from the features' weights. A reference's row is empty."""

    contrasts: Any
    references: list[int]
    incomplete: list[str]
    """The columns whose levels stand against the rows that have none."""


def treatment_coding(
    schema: Schema | None,
    n_features: int,
    constant: list[int] | None,
    changes_nothing: Callable[[Array, Vector], bool],
    chosen: Any,
    is_sound: Array,
) -> Coding:
    """`constant` has the intercept's place, is empty where constants cancel, and is None without an intercept.

    `changes_nothing` tells whether some features, times some amounts, add up to nothing that matters. `chosen` is the
    user's dict from columns to their reference levels. By default it is the first, of those that `is_sound` marks.
    """
    levels = {} if schema is None else {column: _in_order(names) for column, names in schema.levels.items() if names}
    wanted = _checked_choice(chosen, levels)
    contrasts, references, incomplete = sparse.eye_array(n_features, format="lil"), [], []
    # Groups of features that add up to the same in every row. Without an intercept, the first column is one.
    wholes = [] if constant is None else [constant]
    for column in [] if schema is None else filter(levels.__contains__, schema.inputs):
        assert schema is not None
        places = [schema.vocabulary[f"{column}={level}"] for level in levels[column]]
        for whole in wholes:
            if changes_nothing(np.array(places + whole, int), np.repeat([1.0, -1.0], [len(places), len(whole)])):
                reference = places[wanted.get(column, int(is_sound[places].argmax()))]
                contrasts[places, reference], contrasts[reference, reference] = -1, 0
                contrasts[whole, reference] = 1
                references.append(reference)
                break
        else:
            if column in wanted:
                raise ValueError(
                    f"{column!r} can have no reference level: each of its levels has a weight of its own, since some "
                    "rows have none of them, some are fixed, or there is no intercept."
                )
            incomplete += [column] if wholes else []
            wholes.append(places)
    return Coding(contrasts.tocsr(), references, incomplete)


def _in_order(levels: list[str]) -> list[str]:
    """Codes go by their size, so that 2 comes before 10."""
    try:
        return sorted(levels, key=float)
    except ValueError:
        return levels


def _checked_choice(chosen: Any, levels: dict[str, list[str]]) -> dict[str, int]:
    if not isinstance(chosen, Mapping | None):
        raise ValueError(f"reference must be a dict from a column to one of its levels; got {chosen!r}.")
    places = {}
    for column, level in (chosen or {}).items():
        if str(column) not in levels:
            raise ValueError(f"reference names {column!r}, which is not one of the model's columns of categories.")
        if level_name(level) not in (known := levels[str(column)]):
            listed = first_few(known, LEVELS_SHOWN, repr)
            raise ValueError(f"{column!r} has no level {level!r} to be its reference. It has {listed}.")
        places[str(column)] = known.index(level_name(level))
    return places
