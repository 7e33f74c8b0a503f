"""Learning a schema from the training cells."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.messages import warn
from maxent_fast.tables.cells import Cells, Form, Key, Origin, column_of, dates_refused, level_name
from maxent_fast.tables.schema import Schema, indicator_name
from maxent_fast.tables.text import TextEncoder

# A column is suspected of not being categories if this fraction of its cells are distinct.
MIN_DISTINCT = 0.9
# The fewest distinct cells that raise this suspicion: if they read like sentences, and otherwise.
MIN_SENTENCES = 4
MIN_IDENTIFIERS = 50
# A level of this many words is a sentence. In a script without spaces, two characters count as a word.
SENTENCE_WORDS = 3

_DAY = r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4})"
is_date = re.compile(_DAY + r"(?:[T ,]+\d\d?:\d\d[\d:.,]*\s?(?:[AP]M|Z|UTC|[-+]\d\d:?\d\d)?)?").fullmatch
_is_numeral = re.compile(r"\s*[-+]?(?:\d+(\.\d*)?|(\.\d+))(?:[eE][-+]?\d+)?\s*").fullmatch


@dataclass(frozen=True, eq=False)
class Census:
    """What learning needs of some cells. Those of several files can be merged."""

    keys: Sequence[Key]
    tallies: Array
    """A row each for the keys' numbers of values, their numbers of missing cells, and their sums."""
    n_rows: int
    form: Form
    origin: Origin
    columns: Sequence[str]
    categorical: Collection[str]
    is_ordered: bool
    analysed: dict[str, Any]
    """The cells' own `analysed` dict, where learning leaves the features of their texts."""

    @classmethod
    def of(cls, cells: Cells, rows: Array | None = None) -> Self:
        """Of all rows, or of those that a mask chooses."""
        for error in cells.refused.values():
            raise error
        matrix = cells.matrix if rows is None else cells.matrix.viewing(cells.matrix.to_scipy()[rows])
        tallies, (n_rows, n_keys) = np.zeros((3, len(cells.keys))), matrix.shape
        if cells.form is not Form.NAMES:
            tallies[2] = matrix.column_sums()
            if len(gaps := np.flatnonzero(np.isnan(tallies[2]))):
                _, columns, values = replace(cells, matrix=matrix).entries()
                is_missing = np.isnan(values)
                tallies[1] = np.bincount(columns[is_missing], minlength=n_keys)
                tallies[2, gaps] = np.bincount(columns, np.where(is_missing, 0, values))[gaps]
            tallies[0] = matrix.column_counts - tallies[1]
        outline = cells.form, cells.origin, cells.columns, cells.categorical, cells.is_ordered, cells.analysed
        return cls(cells.keys, tallies, n_rows, *outline)

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        places: dict[Key, int] = {}
        whole, tallies, n_rows = None, np.zeros((3, 0)), 0
        for part in parts:
            own = [places.setdefault(key, len(places)) for key in part.keys]
            tallies = np.pad(tallies, ((0, 0), (0, len(places) - tallies.shape[1])))
            np.add.at(tallies.T, own, part.tallies.T)
            whole, n_rows = whole or part, n_rows + part.n_rows
        assert whole is not None
        return replace(whole, keys=list(places), tallies=tallies, n_rows=n_rows, analysed={})


def learn_schema(
    census: Census, *, missing: str = "error", text: Any = (), min_count: int = 1, named: Iterable[Any] = ()
) -> Schema:
    """`named` are features that a prior names. They get a place even if these rows lack them."""
    text_columns = [text] if isinstance(text, str) else list(text)
    named = [name for name in named if isinstance(name, str)]
    if census.form is Form.NAMES:
        if text_columns:
            raise census.origin.error(None, f"there is no column {text_columns[0]!r}, since the rows are only names.")
        names = [*map(_name_of, census.keys), *named]
        return Schema(_numbered(dict.fromkeys(names if census.origin.is_file else sorted(names))))
    numbers, levels = _by_column(census)
    texts = {column: _learn_text(census, column, levels.pop(column, None), min_count) for column in text_columns}
    for column, counts in levels.items():
        if counts and column not in census.categorical:
            _question_categories(census, column, counts)
    is_table = census.form is Form.TABLE
    filled = [column for column, place in numbers.items() if census.tallies[0, place] >= census.n_rows]
    filled += [column for column, counts in levels.items() if counts.total() >= census.n_rows]
    schema = Schema({}, tuple(census.columns), tuple(levels), texts, None, (*filled, *texts))
    names = list(numbers)
    names += [f"{column}={name}" for column, counts in levels.items() for name in sorted({*map(level_name, counts)})]
    if is_table and len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise census.origin.error(None, f"two columns both give the feature {repeated!r}. Rename one.")
    names += [name for name in named if not is_table or schema.split(name)]
    names = names if is_table or census.is_ordered else sorted(names)
    if missing == "indicator":
        _, gaps, sums = census.tallies.tolist()
        means = {column: sums[place] / max(census.n_rows - gaps[place], 1) for column, place in numbers.items()}
        schema = replace(schema, means=means)
        names = [*names, *(indicator_name(column) for column, place in numbers.items() if gaps[place])]
    terms = dict.fromkeys(name for column, encoder in texts.items() for name in encoder.feature_names(column))
    return replace(schema, vocabulary=_numbered([*dict.fromkeys(name for name in names if name not in terms), *terms]))


def _name_of(key: Key) -> str:
    return key if isinstance(key, str) else f"{key[0]}={level_name(key[1])}"


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


def _by_column(census: Census) -> tuple[dict[str, int], dict[str, Counter[str]]]:
    """The key of each number column, and the count of each level of the others. A column's first value decides."""
    numbers: dict[str, int] = {}
    levels: dict[str, Counter[str]] = {}
    for place, (key, count) in enumerate(zip(census.keys, census.tallies[0].tolist(), strict=True)):
        if isinstance(key, str):
            if count and key not in levels:
                numbers[key] = place
        elif key[1] and key[0] not in numbers:
            (levels.get(key[0]) or levels.setdefault(key[0], Counter()))[key[1]] += int(count)
    if census.form is Form.TABLE:
        places = {key: place for place, key in enumerate(census.keys) if isinstance(key, str)}
        numbers = {name: places[name] for name in census.columns if name in places and name not in levels}
        levels = {name: levels.get(name, Counter()) for name in census.columns if name not in numbers}
    return numbers, levels


def _learn_text(census: Census, column: str, counts: Counter[str] | None, min_count: int) -> TextEncoder:
    if not counts:
        fault = "holds no text" if column in map(column_of, census.keys) else "does not exist"
        raise census.origin.error(None, f"the column {column!r}, which is to give words, {fault}.")
    encoder, rows = TextEncoder.learn(list(counts), np.array(list(counts.values()), float), min_count)
    census.analysed[column] = list(counts), rows
    return encoder


def _question_categories(census: Census, column: str, counts: Counter[str]) -> None:
    """Dates, numbers and sentences would be fitted as categories without complaint, and predict nothing."""
    origin, n_levels, place = census.origin, len(counts), census.origin.place(None)
    is_distinct, advice = n_levels >= MIN_DISTINCT * counts.total(), None
    if all(map(is_date, counts)):
        if origin.is_file:
            raise origin.error(None, dates_refused(column, origin))
        advice = dates_refused(column, origin)
    elif all(map(_is_numeral, counts)):
        if origin.is_file:
            cure = "Drop the quotes, or for categories use --categorical."
            raise origin.error(None, f"{column!r} has only numbers in quotes. {cure}")
        if any("." in level for level in counts) or (is_distinct and n_levels >= MIN_IDENTIFIERS):
            advice = f"the column {column!r} holds numbers as text, so each is a category. Convert them to numbers."
    elif is_distinct and n_levels >= MIN_SENTENCES:
        is_prose = 2 * sum(map(_is_sentence, counts)) > n_levels
        if is_prose or (n_levels >= MIN_IDENTIFIERS and census.form is Form.TABLE):
            words = origin.cure(f"set text={column!r} (--text on the command line)", f"give --text {column}")
            advice = (
                f"nearly every cell of the column {column!r} is different, so as categories they predict nothing. "
                f"To use their words, {words}. If they are identifiers, {origin.cure('drop it', 'give --ignore')}."
            )
    if advice:
        warn(f"{place}: {advice}")


def _is_sentence(text: str) -> bool:
    return len(text.split()) >= SENTENCE_WORDS or sum(character >= "\u0e00" for character in text) >= 2 * SENTENCE_WORDS
