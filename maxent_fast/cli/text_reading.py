"""Which columns of a file a tagger or a parser reads."""

import argparse
from dataclasses import dataclass, replace
from typing import Any, Self

from maxent_fast.cli.options import given
from maxent_fast.io.reading import DAMAGED_RECORD
from maxent_fast.io.source import error_at
from maxent_fast.text.corpus import Column, Corpus
from maxent_fast.text.formats import FORMATS, is_named_conllu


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
        if not corpus.sentences:
            raise error_at(corpus.path, None, "it has no words.")
        place = corpus.place_of(self.tags_at)
        tag_column = self.tags_at if self.format == "conllu" else place + 1
        return replace(self, columns=self._inputs(corpus, place), tag_column=tag_column)

    def tokens(self, corpus: Corpus, n_columns: int) -> list[list[Any]]:
        """For a model that takes this many columns."""
        columns = self._inputs(corpus, n_columns)
        if len(columns) != n_columns:
            raise ValueError(f"The model reads {n_columns} column(s), not {len(columns)}. Name them with --columns.")
        return corpus.tokens(*columns)

    def tags(self, corpus: Corpus, n_columns: int) -> list[list[str]]:
        if corpus.sentences and corpus.place_of(self.tags_at) in map(corpus.place_of, self._inputs(corpus, n_columns)):
            raise error_at(corpus.path, None, "it has no column of tags apart from the inputs. See --tag-column.")
        return corpus.labels(self.tags_at)

    def _inputs(self, corpus: Corpus, n_columns: int) -> tuple[Column, ...]:
        leading = tuple(range(1, n_columns + 1)) if self.format == "columns" else ()
        return self.columns or leading or (corpus.format.word_column,)
