"""The layouts of sentences in a file: CoNLL-U, CoNLL columns, `word/TAG` text and plain text."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from maxent_fast.files import FilePath
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, numbered_lines, quoted

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
BLANK = "_"
DOCUMENT_START = "-DOCSTART-"
COMMENTS_CURE = "If lines that start with # before a sentence are comments, give --comments."
# Other spaces, such as the no-break space in 10 000, belong to the word.
_SPACES = " \t"
_pieces = re.compile(r"[^ \t]+").findall
_is_metadata = re.compile(r"# +[\w.-]+( [\w.-]+)? =(\s|$)").match
_is_range_or_empty_node = re.compile(r"[0-9]+[-.][0-9]+").fullmatch


class Row(NamedTuple):
    """One word, and the number of the line that it stands on."""

    cells: list[str]
    separator: str
    line: int | None = None


Line = str | list[Row]
"""The words on a line, or the text of a line that has none."""


class Format:
    """A word a line, and an empty line after each sentence."""

    name = "columns"
    word_column = 1
    has_sentence_lines = False

    def rows(self, text: str, line: int, n_before: int) -> list[Row]:
        """The words on a line that is not blank, after so many of the same sentence."""
        if not n_before and _is_metadata(text):
            return []
        if "\t" in text.rstrip(_SPACES):
            word, *others = text.rstrip(_SPACES).split("\t")
            # Some tokenisers make a word of white space.
            row = Row([word.strip(" ") or word, *(cell.strip(" ") for cell in others)], "\t", line)
        else:
            row = Row(_pieces(text), " ", line)
        if "" in row.cells:
            raise ValueError(f"column {row.cells.index('') + 1} is empty.")
        return [] if row.cells[0] == DOCUMENT_START else [row]

    def blank_rows(self, n_words: int) -> list[Row]:
        return [Row([BLANK], "\t") for _ in range(n_words)]

    def lines_of(self, rows: list[Row]) -> list[Line]:
        return [rows] if self.has_sentence_lines else [*([row] for row in rows), ""]

    def can_hold(self, text: str, place: int, separator: str) -> bool:
        return bool(text.strip(" ")) and not any(mark in text for mark in f"\t\n\r{separator}")

    def written(self, line: Line) -> str:
        return line if isinstance(line, str) else " ".join([row.separator.join(row.cells) for row in line])


class _ConllU(Format):
    name = "conllu"
    word_column = 2

    def rows(self, text: str, line: int, n_before: int) -> list[Row]:
        if text.startswith("#"):
            return []
        cells = text.rstrip(_SPACES).split("\t")
        if len(cells) != len(FIELDS):
            raise ValueError(f"CoNLL-U has {len(FIELDS)} fields with tabs between them; this line has {len(cells)}.")
        if "" in cells:
            raise ValueError(f"{FIELDS[cells.index('')].upper()} is empty; CoNLL-U writes {BLANK} for no value.")
        number = cells[0].strip()
        if number == str(n_before + 1):
            return [Row(cells, "\t", line)]
        if _is_range_or_empty_node(number):
            return []
        cure = " An empty line must end each sentence." if number == "1" else ""
        raise ValueError(f"the ID is {quoted(number)}, where word {n_before + 1} belongs.{cure}")

    def blank_rows(self, n_words: int) -> list[Row]:
        return [Row([str(word + 1), *[BLANK] * (len(FIELDS) - 1)], "\t") for word in range(n_words)]


class _Plain(Format):
    name = "plain"
    has_sentence_lines = True

    def rows(self, text: str, line: int, n_before: int) -> list[Row]:
        return [Row([word], "/", line) for word in _pieces(text)]

    def blank_rows(self, n_words: int) -> list[Row]:
        return [Row([BLANK], "/") for _ in range(n_words)]

    def can_hold(self, text: str, place: int, separator: str) -> bool:
        return super().can_hold(text, place, " /" if place else " ")


class _Tagged(_Plain):
    name = "tagged"

    def rows(self, text: str, line: int, n_before: int) -> list[Row]:
        rows = [Row(piece.rsplit("/", 1), "/", line) for piece in _pieces(text)]
        for row in rows:
            if len(row.cells) < 2 or "" in row.cells:
                raise ValueError(f"{quoted('/'.join(row.cells))} is not of the form word/TAG.")
        return rows


FORMATS = {format.name: format for format in (_ConllU(), Format(), _Tagged(), _Plain())}


def is_named_conllu(path: FilePath) -> bool:
    return os.fspath(path).lower().removesuffix(".gz").endswith(".conllu")


def format_named(name: str | None, path: FilePath) -> Format:
    if name is None and not is_named_conllu(path):
        cure = f"give its --format (format= in Python): {', '.join(FORMATS)}."
        raise error_at(path, None, f"its name does not end in .conllu, so {cure}")
    if name is not None and name not in FORMATS:
        raise ValueError(f"The format must be one of {', '.join(FORMATS)}; got {name!r}.")
    return FORMATS[name or "conllu"]


def sentence_blocks(
    path: FilePath, format: Format, encoding: str, comments: bool
) -> Iterator[tuple[list[Line], list[Row]]]:
    """Each sentence's lines and its words. A run of lines without words comes as a sentence with none."""
    lines: list[Line] = []
    sentence: list[Row] = []
    first: Row | None = None
    for number, text in text_lines(path, encoding):
        is_blank = not text.strip(_SPACES)
        is_comment = comments and not sentence and text.startswith("#")
        try:
            rows = [] if is_blank or is_comment else format.rows(text, number, len(sentence))
        except ValueError as error:
            raise error_at(path, number, str(error)) from None
        first = first or next(iter(rows), None)
        if rows and first and len(rows[0].cells) != len(first.cells):
            cause = f"it has {len(rows[0].cells)} column(s), but line {first.line} has {len(first.cells)}."
            raise error_at(path, number, f"{cause} {_cure_for_width(text, rows[0], first)}")
        lines.append("" if is_blank else rows or text)
        sentence += rows
        if is_blank or format.has_sentence_lines:
            yield lines, sentence
            lines, sentence = [], []
    if lines:
        yield [*lines, ""] if sentence else lines, sentence


def _cure_for_width(text: str, row: Row, first: Row) -> str:
    if any(either.cells[0].startswith("#") for either in (row, first)):
        return COMMENTS_CURE
    if text.startswith(" ") and len(row.cells) == len(first.cells) - 1:
        return "If its word is a space, put tabs between the columns."
    if row.separator == "\t":
        return "Each word needs the same columns."
    return "If the file has a sentence a line, give --format plain, or --format tagged for word/TAG."


def text_lines(path: FilePath, encoding: str) -> Iterator[tuple[int, str]]:
    """The file's last line break starts no line."""
    waiting = None
    for number, text in numbered_lines(path, Reading(encoding=encoding)):
        if waiting:
            yield waiting
        # Files that were joined end to end keep their byte-order marks.
        waiting = number, text.removeprefix("\ufeff")
    if waiting and waiting[1]:
        yield waiting
