"""The features of a species model. Each is scaled to run from 0 to 1 over the background.

Points are an array with a row for each variable and a last row of ones, so that a linear feature is a product too.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.kernels import hinges
from maxent_fast.kernels.hinges import Kind

CLASSES = {"l": "linear", "q": "quadratic", "p": "product", "h": "hinge", "t": "threshold"}
# The fewest presences with which Maxent uses each class by default.
DEFAULT_FROM = {"l": 1, "q": 10, "h": 15, "p": 80}
# No feature is narrower than this, so that the square of its width does not vanish.
MIN_WIDTH = 1e-120


def classes_for(features: Any, n_presences: int) -> str:
    """The letters of the classes that the setting asks for."""
    if isinstance(features, str) and features == "auto":
        return "".join(letter for letter in CLASSES if n_presences >= DEFAULT_FROM.get(letter, np.inf))
    is_name = isinstance(features, str) and features.lower() in CLASSES.values()
    given = [features] if is_name else list(features) if isinstance(features, str | list | tuple | set) else []
    names = {CLASSES.get(str(name).lower(), str(name).lower()) for name in given}
    if not names or not names <= set(CLASSES.values()):
        raise ValueError(
            f"features must be 'auto', some of the letters lqpht, or a list of {', '.join(CLASSES.values())}; "
            f"got {features!r}."
        )
    return "".join(letter for letter, name in CLASSES.items() if name in names)


class Features(NamedTuple):
    """With r the product of the `firsts` and `seconds` variables, a feature is, by its kind:

    PRODUCT (r − low) / (high − low); FORWARD the same, but not below 0; REVERSE (high − r) / (high − low), not below 0;
    THRESHOLD r > low; LEVEL r = low.
    """

    kinds: Array
    firsts: Array
    seconds: Array
    lows: Vector
    highs: Vector

    def values(self, points: Array, n_threads: int = 1, *, clamps: bool = True) -> Array:
        """Features × points."""
        values = np.zeros((len(self.kinds), points.shape[1]))
        hinges.Columns(self, points, clamps).values(values, n_threads)
        return values

    def scores(self, weights: Vector, points: Array, n_threads: int = 1, *, clamps: bool = True) -> Vector:
        scores = np.zeros(points.shape[1])
        hinges.Columns(self, points, clamps).scores(weights, scores, n_threads)
        return scores


@dataclass(frozen=True, eq=False)
class Ranked:
    """Points, with each variable's distinct values in order, from `starts[v]`, and each point's place among them."""

    points: Array
    values: Vector
    starts: Array
    ranks: Array

    @classmethod
    def of(cls, points: Array) -> Self:
        distinct, ranks = zip(*(np.unique(row, return_inverse=True) for row in points[:-1]), strict=True)
        starts = run_starts(np.array(list(map(len, distinct))))
        return cls(points, np.concatenate(distinct), starts, np.array(ranks, np.int32))

    def distinct(self, variable: int) -> Vector:
        return self.values[self.starts[variable] : self.starts[variable + 1]]

    @cached_property
    def ranges(self) -> tuple[Vector, Vector]:
        """The least and the greatest value of each variable."""
        return self.values[self.starts[:-1]], self.values[self.starts[1:] - 1]


@dataclass(frozen=True, eq=False)
class Runs:
    """All of a model's features, in runs that differ only in their knots or levels. A product is a run by itself.

    Run r has the weights from `starts[r]`, and the `knots` from `knot_starts[r]`. The products come first.
    """

    kinds: Array
    firsts: Array
    seconds: Array
    lows: Vector
    highs: Vector
    starts: Array
    knot_starts: Array
    knots: Vector

    @classmethod
    def of(cls, background: Ranked, presences: Array, is_category: Array, classes: str, most_knots: int | None) -> Self:
        """With `most_knots`, each variable keeps about so many of its own, evenly by rank."""
        points, ones, (lows, highs) = background.points, len(is_category), background.ranges
        varying = np.flatnonzero((highs > lows) & ~is_category).tolist()
        pairs = [(v, ones) for v in varying if "l" in classes] + [(v, v) for v in varying if "q" in classes]
        pairs += itertools.combinations(varying, 2) if "p" in classes else ()
        products = ((u, v, points[u] * points[v]) for u, v in pairs)
        runs = [(Kind.PRODUCT, u, v, product.min(), product.max(), 1, 0) for u, v, product in products]
        runs, knots, n_knots = [run for run in runs if run[4] - run[3] > MIN_WIDTH], [np.zeros(1)], 1
        for v in np.flatnonzero(highs > lows).tolist():
            own = values = background.distinct(v)
            if is_category[v]:
                runs.append((Kind.LEVEL, v, ones, 0, 1, len(own), n_knots))
            else:
                own = (values[:-1] + values[1:]) / 2
                # The midpoint of two neighbouring floats is one of them.
                own = own[np.minimum(own - lows[v], highs[v] - own) > MIN_WIDTH]
                own = own[:: 1 + len(own) // most_knots if most_knots else 1]
                for kind in (Kind.FORWARD, Kind.REVERSE) if "h" in classes and len(own) else ():
                    runs.append((kind, v, ones, lows[v], highs[v], len(own), n_knots))
                first, end = own.searchsorted([presences[v].min(), presences[v].max()])
                if "t" in classes and end > first:
                    runs.append((Kind.THRESHOLD, v, ones, lows[v], highs[v], end - first, n_knots + first))
            knots.append(own)
            n_knots += len(own)
        table = np.array(runs, np.float64).reshape(-1, 7).T.copy()
        sizes, knot_starts = table[5:].astype(np.int64)
        kinds, firsts, seconds = table[:3].astype(np.int32)
        return cls(kinds, firsts, seconds, table[3], table[4], run_starts(sizes), knot_starts, np.concatenate(knots))

    @property
    def n_features(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def n_products(self) -> int:
        return int(np.count_nonzero(self.kinds == Kind.PRODUCT))

    def at(self, places: Array) -> Features:
        runs = self.starts.searchsorted(places, "right") - 1
        kinds, knots = self.kinds[runs], self.knots[self.knot_starts[runs] + places - self.starts[runs]]
        lows = np.where((kinds == Kind.PRODUCT) | (kinds == Kind.REVERSE), self.lows[runs], knots)
        highs = np.where(kinds == Kind.REVERSE, knots, self.highs[runs])
        return Features(kinds, self.firsts[runs], self.seconds[runs], lows, highs)

    def places_of(self, features: Features) -> Array:
        """Of features that are among these."""
        keys = zip(self.kinds.tolist(), self.firsts.tolist(), self.seconds.tolist(), strict=True)
        runs, places = {key: run for run, key in enumerate(keys)}, []
        for kind, first, second, low, high in zip(*(column.tolist() for column in features), strict=True):
            run = runs[kind, first, second]
            knots = self.knots[self.knot_starts[run] :][: self.starts[run + 1] - self.starts[run]]
            step = 0 if kind == Kind.PRODUCT else knots.searchsorted(high if kind == Kind.REVERSE else low)
            places.append(self.starts[run] + step)
        return np.array(places, np.int64)

    def expectations(self, ranked: Ranked, probabilities: Vector, power: int, out: Vector, n_threads: int) -> None:
        """Store Σ p · feature^power for all but the products."""
        hinges.expectations(self, ranked, probabilities, power, np.empty(len(ranked.values)), out, n_threads)
