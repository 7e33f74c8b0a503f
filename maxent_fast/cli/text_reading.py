"""How the text commands read a file: its format and columns, and the signs that it has another layout."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, dropwhile
from typing import Any, Self

from maxent_fast.cli.options import given
from maxent_fast.io.reading import DAMAGED_RECORD
from maxent_fast.io.source import composed, display_name, error_at, quoted
from maxent_fast.messages import warn
from maxent_fast.text.corpus import Column, Corpus
from maxent_fast.text.formats import COMMENTS_CURE, FORMATS, Row, is_named_conllu

# Fewer sentences may be equally long by chance.
MIN_COLUMN_LINES = 20
_QUOTED_MARKS = {'""""': '"', '","': ","}
_is_quoted = re.compile(r'".+"').fullmatch
_has_tag = re.compile(r".+/[A-Za-z]+").fullmatch


@dataclass(frozen=True)
class TextReading:
    """Each field is the command-line option of the same name. None leaves the choice to the format."""

    format: str | None = None
    columns: tuple[Column, ...] | None = None
    tag_column: Column | None = None

    @classmethod
    def remembered(cls, model: Any) -> Self:
        """How the model's training file was read; the defaults if it was fitted in Python."""
        match getattr(model, "reading_", None):
            case None:
                return cls()
            case {"format": str(format), "columns": tuple(columns), "tag_column": str() | int() as tag_column} if (
                format in FORMATS and all(isinstance(column, str | int) for column in columns)
            ):
                return cls(format, columns, tag_column)
        raise ValueError(DAMAGED_RECORD)

    def in_format(self, format: str | None) -> Self:
        """The columns of one format say nothing about another."""
        return self if format in (None, self.format) else type(self)(format)

    def with_options(self, options: argparse.Namespace, path: str) -> Self:
        format = getattr(options, "format", None) or ("conllu" if is_named_conllu(path) else None)
        return replace(self.in_format(format), **given(options, "columns", "tag_column"))

    @property
    def tags_at(self) -> Column:
        if self.tag_column is not None:
            return self.tag_column
        return "upos" if self.format == "conllu" else -1

    def settled(self, corpus: Corpus) -> Self:
        """For training. In columns, the inputs are by default all those before the tags."""
        place = corpus.place_of(self.tags_at)
        tag_column = self.tags_at if self.format == "conllu" else place + 1
        return replace(self, columns=self._inputs(corpus, place), tag_column=tag_column)

    def tokens(self, corpus: Corpus, n_columns: int) -> list[list[Any]]:
        """For a model that takes this many columns."""
        columns = self._inputs(corpus, n_columns)
        if len(columns) != n_columns:
            cure = "Name them with --columns, in a --format that has that many."
            raise ValueError(f"The model reads {n_columns} column(s), not {len(columns)}. {cure}")
        return corpus.tokens(*columns)

    def tags(self, corpus: Corpus, n_columns: int) -> list[list[str]]:
        if corpus.sentences and corpus.place_of(self.tags_at) in map(corpus.place_of, self._inputs(corpus, n_columns)):
            raise error_at(corpus.path, None, "it has no column of tags apart from the inputs. See --tag-column.")
        return corpus.labels(self.tags_at)

    def _inputs(self, corpus: Corpus, n_columns: int) -> tuple[Column, ...]:
        leading = tuple(range(1, n_columns + 1)) if self.format == "columns" else ()
        return self.columns or leading or (corpus.format.word_column,)


def read_corpus(path: str, format: str | None, options: argparse.Namespace) -> Corpus:
    corpus = Corpus.read(path, format, options.encoding, comments=options.comments)
    if not corpus.sentences:
        raise error_at(path, None, "it has no words.")
    _refuse_quoted_cells(corpus)
    _warn_of_comments(corpus)
    return corpus


def read_parts(path: str, format: str | None, options: argparse.Namespace, n_words: int) -> Iterator[Corpus]:
    for part in Corpus.read_in_parts(path, format, options.encoding, n_words, comments=options.comments):
        _refuse_quoted_cells(part)
        _warn_of_comments(part)
        yield part


def read_words(path: str, options: argparse.Namespace) -> list[list[str]]:
    """Segmented text. Any white space parts words, since some Chinese corpora use the ideographic space."""
    format = options.format or ("conllu" if is_named_conllu(path) else "plain")
    sentences = [" ".join(words).split() for words in read_corpus(path, format, options).tokens()]
    if not options.format and 2 * sum(bool(_has_tag(word)) for s in sentences for word in s) > sum(map(len, sentences)):
        raise error_at(path, None, "its words have tags, as in word/TAG. Give --format tagged.")
    if all(len(words) < 2 for words in sentences):
        raise error_at(path, None, "no sentence has two words. Give text with spaces between its words.")
    if format == "columns" and all(len(word) == 1 for word in chain(*sentences)):
        raise error_at(path, None, "it has a character a line. Join them into words, or use the tagger command.")
    [(width, n_lines)] = Counter(map(len, sentences)).most_common(1)
    if format == "plain" and not options.format and n_lines > max(MIN_COLUMN_LINES, 0.75 * len(sentences)):
        message = f"most lines have {width} words. If they are columns, give --format columns or --format conllu."
        warn(f"{display_name(path)}: {message}")
    return sentences


def check_is_columns(corpus: Corpus, tagger: Any, options: argparse.Namespace) -> None:
    """Plain text passes for the columns that a model remembers, if its sentences are equally long.

    The sign is that there are more columns than the model reads, and none of them holds its tags.
    """
    rows = [row for rows in corpus.sentences for row in rows]
    if options.format or corpus.format.name != "columns" or corpus.n_columns <= tagger.n_columns_:
        return
    # A tag such as "." is also a word.
    tags = {tag for tag in map(composed, map(str, tagger.classes_)) if any(map(str.isalnum, tag))}
    if any(row.separator == "\t" or not tags.isdisjoint(map(composed, row.cells[1:])) for row in rows):
        return
    cause = (
        "it is read as columns, as the training file was, so each line is one word. For a sentence a line, give "
        "--format plain; for columns, --format columns."
    )
    if len(rows) == len(corpus.sentences):
        raise error_at(corpus.path, None, cause)
    warn(f"{display_name(corpus.path)}: {cause}")


def _refuse_quoted_cells(corpus: Corpus) -> None:
    """A spreadsheet quotes every word, or those with a comma or a quotation mark. It then leaves no such mark bare."""
    if corpus.format.has_sentence_lines:
        return
    words: dict[str, int | None] = {}
    for row in chain(*corpus.sentences):
        words.setdefault(row.cells[corpus.format.word_column - 1], row.line)
    suspects = [word for word in words if _is_quoted(word)]
    if len(suspects) < len(words):
        suspects = [
            word for word, bare in _QUOTED_MARKS.items() if word in words and words.keys().isdisjoint(['"', bare])
        ]
    if suspects:
        cause = f"the word {quoted(suspects[0])} is in a spreadsheet's quotation marks. Save the file without quoting."
        raise error_at(corpus.path, words[suspects[0]], cause)


def _warn_of_comments(corpus: Corpus) -> None:
    """A comment may happen to be as wide as the columns. As a word, # would also stand inside sentences."""
    if corpus.format.name == "columns":
        marks = [rows[0] for rows in corpus.sentences if _is_marked(rows[0])]
        if marks and not any(_is_marked(row) for rows in corpus.sentences for row in dropwhile(_is_marked, rows)):
            message = f"{display_name(corpus.path)}, line {marks[0].line}: it is read as a word. {COMMENTS_CURE}"
            warn(message)


def _is_marked(row: Row) -> bool:
    return row.cells[0].startswith("#")
