"""Maxent's CSV files: the species, x and y, and then any variables, with −9999 for a missing value."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.files import FilePath
from maxent_fast.io.numerals import MISSING
from maxent_fast.io.reading import Reading, format_by_name
from maxent_fast.io.source import error_at
from maxent_fast.io.table import Table

# Any of these marks the header.
USUAL_NAMES = ("species", "spid", "taxon", "name", "x", "y", "lon", "long", "longitude", "lat", "latitude")
N_LEADING = 3


@dataclass(frozen=True, eq=False)
class Samples:
    table: Table
    categorical: Collection[str]

    @classmethod
    def read(
        cls, path: FilePath, reading: Reading, categorical: Collection[str], expected: Collection[str] = ()
    ) -> Self:
        table = Table(
            path,
            replace(reading, format=format_by_name(path)),
            [*USUAL_NAMES, *expected],
            [*USUAL_NAMES[:4], *categorical],
        )
        return cls(table, categorical)

    @property
    def _places(self) -> list[int]:
        """Without R's column of row names."""
        places = [place for place, name in enumerate(self.table.header) if name or place]
        if len(places) < N_LEADING:
            raise error_at(self.table.path, None, "its first three columns must be the species, x and y.")
        return places

    @property
    def species(self) -> Array:
        return self.table.texts(self._places[0])

    @property
    def coordinates(self) -> Array:
        return np.column_stack(self.table.numbers(self._places[1:N_LEADING]))

    @property
    def variables(self) -> list[str]:
        return [self.table.header[place] for place in self._places[N_LEADING:]]

    def columns(self, names: Collection[str], known: Mapping[str, Collection[str]] | None = None) -> dict[str, Array]:
        """A level is spelt as the `known` level of its column that differs from it only in letter case."""
        table, places = self.table, {name: self.table.place_of(name) for name in names}
        worded = {table.place_of(name) for name in self.categorical if table.has(name)}
        numeric = {name: place for name, place in places.items() if place not in worded}
        cure = "For a category, give --categorical."
        columns = dict(
            zip(numeric, table.numbers(list(numeric.values()), cure, may_be_missing=numeric.values()), strict=True)
        )
        for name in places.keys() - numeric.keys():
            levels, codes = table.levels(places[name])
            levels = [re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", own) if table.decimal_mark == "," else own for own in levels]
            levels = _spelt_as(levels, (known or {}).get(name, ()))
            columns[name] = np.array(
                ["" if level.lower() in MISSING - {"none"} else level for level in levels], object
            )[codes]
        return {name: columns[name] for name in names}


def _spelt_as(levels: list[str], known: Collection[str]) -> list[str]:
    spellings = {level.casefold(): level for level in sorted(known)}
    return [level if level in known else spellings.get(level.casefold(), level) for level in levels]
