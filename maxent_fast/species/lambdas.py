"""Maxent's .lambdas file: a line of `name, weight, min, max` for each feature, and then four constants."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from maxent_fast.files import FilePath, write_text
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, filled_lines, quoted
from maxent_fast.kernels.hinges import Kind
from maxent_fast.species.features import Features
from maxent_fast.species.suitability import Suitability
from maxent_fast.species.variables import LARGEST_VALUE, Variables
from maxent_fast.tables.cells import level_name

CONSTANTS = ("linearPredictorNormalizer", "densityNormalizer", "numBackgroundPoints", "entropy")
_RESERVED = re.compile(r"[,*^<=\n\r]|^[('`\s]|\s$|^$")
_Line = tuple[Kind, str, str | None, float | str, float]
"""The kind, the variables, and the low and high ends. A level stands in for the low end."""


def _feature_names(model: Suitability) -> Iterator[str]:
    names, levels = model.variables.names, model.variables.levels
    for kind, first, second, low, _ in zip(*(column.tolist() for column in model.features), strict=True):
        name = names[first]
        if kind == Kind.LEVEL:
            level = levels[name][int(low)]
            yield f"({name}={level}{'.0' * level.lstrip('-').isdecimal()})"
        elif kind == Kind.PRODUCT:
            yield name if second == len(names) else f"{name}^2" if second == first else f"{name}*{names[second]}"
        else:
            yield {Kind.FORWARD: f"'{name}", Kind.REVERSE: f"`{name}", Kind.THRESHOLD: f"({low!r}<{name})"}[kind]


def feature_lines(model: Suitability) -> list[tuple[str, float, float, float]]:
    kinds, _, _, lows, highs = model.features
    ends = np.where(kinds >= Kind.THRESHOLD, [[0.0], [1.0]], [lows, highs]).tolist()
    return list(zip(_feature_names(model), model.weights.tolist(), ends[0], ends[1], strict=True))


def is_lambdas_file(path: FilePath) -> bool:
    with suppress(ValueError):
        return read_lambdas(path) is not None
    return False


def write_lambdas(model: Suitability, path: FilePath) -> None:
    names, levels = model.variables.names, model.variables.levels
    for name in [
        *filter(_RESERVED.search, names),
        *(level for own in levels.values() for level in own if "\n" in level),
    ]:
        raise ValueError(f"A .lambdas file cannot hold the name {name!r}. Rename it, and fit again.")
    ranges = zip(names, model.lows.tolist(), model.highs.tolist(), strict=True)
    # Linear features are listed even without a weight, since they hold the ranges for clamping.
    linear = {name: (name, 0.0, low, high) for name, low, high in ranges if name not in levels and high > low}
    weighted = feature_lines(model)
    linear |= {line[0]: line for line in weighted if line[0] in linear}
    lines: list[tuple[object, ...]] = [*linear.values(), *(line for line in weighted if line[0] not in linear)]
    lines += zip(CONSTANTS, (model.log_normaliser, 1.0, model.n_background, model.entropy), strict=True)
    write_text(path, [", ".join(map(str, line)) + "\n" for line in lines])


def read_lambdas(path: FilePath) -> Suitability:
    constants, lines, weights = {}, [], []
    for number, text in filled_lines(path, Reading()):
        name, *numbers = (part.strip() for part in text.rsplit(",", 3))
        values = _numbers(numbers)
        if name in CONSTANTS and len(values) == 1:
            constants[name] = values[0]
        elif len(values) == 3 and (line := _parsed(name, values[1], values[2])) is not None:
            # Maxent lists a constant variable with no weight.
            if line[0] >= Kind.THRESHOLD or values[2] > values[1]:
                lines.append(line)
                weights.append(values[0])
            elif values[0]:
                raise error_at(path, number, "the feature has a weight, but its min is not below its max.")
        else:
            raise error_at(path, number, f"expected a feature's name, weight, min and max, but found {quoted(text)}.")
    if absent := [name for name in CONSTANTS if name not in constants]:
        raise error_at(path, None, f"it lacks the line for {absent[0]}. It may be cut off.")
    if not lines or constants["densityNormalizer"] <= 0:
        raise error_at(path, None, "it has no feature, or its densityNormalizer is not positive.")
    try:
        return _model(lines, np.array(weights), constants)
    except ValueError as error:
        raise error_at(path, None, str(error)) from None


def _numbers(texts: list[str]) -> list[float]:
    with suppress(ValueError):
        if all(abs(float(text)) <= LARGEST_VALUE**2 for text in texts):
            return list(map(float, texts))
    return []


def _parsed(name: str, low: float, high: float) -> _Line | None:
    if match := re.fullmatch(r"\(([^=<]+)=(.+)\)", name):
        return Kind.LEVEL, match[1], None, level_name(match[2]), 1.0
    if match := re.fullmatch(r"\(([^=<]+)<(.+)\)", name):
        return next(((Kind.THRESHOLD, match[2], None, knot, 1.0) for knot in _numbers([match[1]])), None)
    kind = {"'": Kind.FORWARD, "`": Kind.REVERSE}.get(name[:1], Kind.PRODUCT)
    factors = [name[1:]] if kind != Kind.PRODUCT else [name[:-2]] * 2 if name.endswith("^2") else name.split("*", 1)
    return (
        None
        if any(map(_RESERVED.search, factors))
        else (kind, factors[0], factors[1] if factors[1:] else None, low, high)
    )


def _model(lines: list[_Line], weights: np.ndarray, constants: dict[str, float]) -> Suitability:
    places = {name: None for line in lines for name in line[1:3] if name is not None}
    numbers: dict[str | None, int] = {name: place for place, name in enumerate([*places, None])}
    levels: dict[str, dict[str, int]] = {}
    (lows, highs), rows = np.outer([-LARGEST_VALUE, LARGEST_VALUE], np.ones(len(places))), []
    for kind, first, second, low, high in lines:
        if isinstance(low, str):
            own = levels.setdefault(first, {})
            low = own.setdefault(low, len(own))
        elif kind == Kind.PRODUCT and second is None:
            lows[numbers[first]], highs[numbers[first]] = low, high
        rows.append((kind, numbers[first], numbers[second], low, high))
    if any(name in levels for line in lines if line[0] != Kind.LEVEL for name in line[1:3]):
        raise ValueError("a variable is used both as a category and as a number.")
    variables, is_used = (
        Variables(tuple(places), {name: tuple(own) for name, own in levels.items()}, False),
        weights != 0,
    )
    table = np.array(rows, float)[is_used].T.copy()
    kinds, firsts, seconds = table[:3].astype(np.int32)
    typical = np.where(variables.is_category, 0, (lows + highs) / 2)
    log_normaliser = constants["linearPredictorNormalizer"] + math.log(constants["densityNormalizer"])
    facts = log_normaliser, constants["entropy"], int(constants["numBackgroundPoints"])
    return Suitability(
        variables, lows, highs, typical, Features(kinds, firsts, seconds, table[3], table[4]), weights[is_used], *facts
    )
