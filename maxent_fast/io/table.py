"""The columns of a CSV or TSV file as text or as numbers, through pandas."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.files import FilePath
from maxent_fast.io.numerals import MISSING, NA_CURE, NOT_AVAILABLE, looks_numeric, parse_numbers
from maxent_fast.io.reading import Reading
from maxent_fast.io.records import folded, listed, read_records
from maxent_fast.io.source import error_at, quoted
from maxent_fast.tables.learning import is_date

try:
    import pandas as pd
except ImportError as error:
    raise ImportError("Reading CSV and TSV needs pandas: pip install pandas") from error

TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
# Before 3.1, the default parser counts leading zeros among its 17 digits. From then on the option is deprecated.
EXACT_FLOATS = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


class Table:
    """Columns are known by their place. Those named in `as_text` keep their spelling, such as the zeros of 007."""

    def __init__(self, path: FilePath, reading: Reading, wanted: Collection[str], as_text: Collection[str]) -> None:
        records = read_records(path, reading, wanted)
        self.path, self.header, self.lines = path, records.header, records.lines
        self.separator, self.decimal, self._na_is_text = records.separator, reading.decimal, reading.na_is_text
        self._records = records
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self.header):
            self._places.setdefault(folded(name), []).append(place)
        # Semicolons go with decimal commas, and there pandas would take 1.234 for a little over one.
        self._usual_decimal = None if self.separator == ";" else "."
        is_plain = (self.decimal or self._usual_decimal) == "."
        texts = {place: object for name in as_text for place in self._places.get(folded(name), [])}
        try:
            self._frame = self._parsed(texts if is_plain else object)
        except OverflowError:
            # pandas 3.0 fails on a whole number beyond the range of floats. As text, it is named with its line.
            self._frame = self._parsed(object)
        if len(self._frame) != len(self.lines):
            raise error_at(path, None, "its quotes can be read in two ways. If they are plain text, use --no-quotes.")

    def _parsed(self, dtype: Any) -> Any:
        self._records.body.seek(0)
        options = {"header": None, "na_filter": False, "low_memory": False, **EXACT_FLOATS, **self._records.dialect}
        return pd.read_csv(self._records.body, usecols=range(len(self.header)), dtype=dtype, **options)

    def rows(self) -> Iterator[list[str]]:
        """Each row's cells as they were written."""
        lines = io.StringIO(self._records.body.getvalue().decode())
        return (cells[: len(self.header)] for cells in csv.reader(lines, **self._records.dialect))

    @property
    def decimal_mark(self) -> str:
        """For numbers that are written beside this table's."""
        return self.decimal or ("," if self.separator == ";" else ".")

    def has(self, name: str) -> bool:
        return folded(name) in self._places

    def place_of(self, name: str) -> int:
        places = self._places.get(folded(name), [])
        if len(places) > 1:
            places = [place for place in places if self.header[place] == name]
        if not places:
            raise error_at(
                self.path, self._records.header_line, f"no column is named {quoted(name)}: {listed(self.header)}."
            )
        return places[0]

    def error_in(self, place: int, row: Any, cause: str) -> ValueError:
        return error_at(self.path, self.lines[row], f"in column {quoted(self.header[place] or place + 1)}, {cause}")

    def levels(self, place: int) -> tuple[list[str], Array]:
        """The column's distinct texts in the order of first appearance, and each row's place among them."""
        codes, distinct = pd.factorize(self._frame[place])
        numbers: dict[str, int] = {}
        merged = np.array([numbers.setdefault(str(text).strip(), len(numbers)) for text in distinct.tolist()])
        return list(numbers), merged[codes]

    def filled_levels(self, place: int, excused: Any = False) -> tuple[list[str], Array]:
        levels, codes = self.levels(place)
        if "" in levels and (is_empty := (codes == levels.index("")) & ~np.asarray(excused)).any():
            raise self.error_in(place, np.argmax(is_empty), "the cell is empty.")
        for code, level in enumerate(levels):
            if level in NOT_AVAILABLE and not self._na_is_text:
                raise self.error_in(place, np.argmax(codes == code), f"{quoted(level)} marks a missing cell. {NA_CURE}")
        return levels, codes

    def texts(self, place: int) -> Array:
        """A string for each row, which must not be empty."""
        levels, codes = self.filled_levels(place)
        return np.array(levels, object)[codes]

    def drop_percent_signs(self, place: int, is_chosen: Sequence[bool]) -> None:
        """For rows among which only the ratios matter. A mixture of percentages and counts is left to be refused."""
        levels, codes = self.levels(place)
        cells, rows = np.array(levels, object)[codes], np.flatnonzero(is_chosen)
        if all(cell.endswith("%") for cell in cells[rows]):
            cells[rows] = [cell[:-1] for cell in cells[rows]]
            self._frame[place] = cells

    def is_numeric(self, place: int) -> bool:
        """Whether most filled cells are numbers. A few mistyped ones must not turn the column into categories."""
        if self._frame[place].dtype.kind in "fiu":
            return True
        levels, codes = self.levels(place)
        if {text.lower() for text in levels} - MISSING in ({"true"}, {"false"}, {"true", "false"}):
            return True
        votes = np.array([0 if text.lower() in MISSING else 1 if _is_amount(text) else -1 for text in levels])
        return bool(votes[codes].any() and votes[codes].sum() >= 0)

    def numbers(
        self, places: Sequence[int], cure: str = "", *, may_be_missing: Collection[int] = (), offsets: int | None = None
    ) -> list[Vector]:
        """The columns are read together, since one decimal mark holds for them all. Yes and true count as 1.

        A missing cell gives NaN, in the columns that may have any. The column of `offsets` may hold -inf.
        """
        columns = {p: self._frame[p].to_numpy(np.float64) for p in places if self._frame[p].dtype.kind in "fiub"}
        for place, column in columns.items():
            is_allowed = np.isfinite(column) | (np.isnan(column) & (place in may_be_missing))
            if not (is_allowed := is_allowed | ((column == -np.inf) & (place == offsets))).all():
                raise self.error_in(place, np.argmin(is_allowed), "a number is NaN or infinite.")
        worded = [(place, *self.levels(place)) for place in places if place not in columns]
        texts: list[str] = []
        specials: dict[int, float] = {}
        for place, levels, _ in worded:
            for text in levels:
                lower = text.lower()
                if (lower in MISSING and place in may_be_missing) or (lower == "-inf" and place == offsets):
                    specials[len(texts)], text = np.nan if lower in MISSING else -np.inf, "0"
                texts.append(TRUTHS.get(lower, text))
        starts = run_starts(np.array([len(levels) for _, levels, _ in worded], int))

        def error_in_text(index: int, cause: str) -> ValueError:
            which = np.searchsorted(starts, index, "right") - 1
            place, _, codes = worded[which]
            if texts[index].lower() in MISSING:
                cause = f"a number is missing ({quoted(texts[index])}). Fill it in or delete the row."
            row = np.argmax(codes == index - starts[which])
            return self.error_in(place, row, cause if "--decimal" in cause else f"{cause} {cure}".strip())

        values, self.decimal = parse_numbers(texts, self.decimal, self._usual_decimal, error_in_text)
        values[list(specials)] = list(specials.values())
        pointed = [place for place in columns if self._frame[place].dtype.kind == "f"]
        if self.decimal == "," and pointed:
            cause = f"column {quoted(self.header[pointed[0]])} has points, but other numbers have decimal commas."
            raise error_at(self.path, None, f"{cause} If the points mark thousands, use --decimal ,")
        columns |= {place: values[start + codes] for (place, _, codes), start in zip(worded, starts, strict=False)}
        return [columns[place] for place in places]


def _is_amount(text: str) -> bool:
    return bool(looks_numeric(text)) and not is_date(text)
