"""Files of sentences. Whatever is not replaced is written back as it was read."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

from maxent_fast.files import FilePath, write_text
from maxent_fast.io.source import composed, error_at, quoted
from maxent_fast.text.evaluation import OUTSIDE
from maxent_fast.text.formats import BLANK, DOCUMENT_START, FIELDS, Format, Line, Row, format_named, sentence_blocks
from maxent_fast.text.sentences import Sentences, aligned, as_sentences
from maxent_fast.text.trees import checked_tree

Column = str | int
"""A number from 1, or from −1 for the last; in CoNLL-U also a field's name, such as "upos"."""

# In the other fields, such as FEATS, a blank is an answer.
NEVER_BLANK = ("upos", "head", "deprel")


@dataclass(eq=False)
class Corpus:
    """Sentences of words with columns, and the lines between them. Get one from `read` or `of`.

    A column is given by its number from 1, or from −1 for the last; in CoNLL-U also by its name, such as "upos".

    Parameters
    ----------
    path : path
        What error messages call the corpus.
    format : Format
        The layout of its lines.
    lines : list, optional
        Every line, comments and empty lines too.
    sentences : list of lists of Row, optional
        The words of those lines.

    Examples
    --------
    >>> from maxent_fast.text.corpus import Corpus
    >>> corpus = Corpus.of([["Dogs", "bark"]])
    >>> corpus.set_tags([["NOUN", "VERB"]])
    >>> corpus.write("dogs.conllu")
    >>> Corpus.read("dogs.conllu").tokens("form", "upos")
    [[('Dogs', 'NOUN'), ('bark', 'VERB')]]
    """

    path: FilePath
    format: Format
    lines: list[Line] = field(default_factory=list, repr=False)
    sentences: list[list[Row]] = field(default_factory=list, repr=False)

    @classmethod
    def read(
        cls, path: FilePath, format: str | None = None, encoding: str = "utf-8", *, comments: bool = False
    ) -> Self:
        """Read a whole file.

        Parameters
        ----------
        path : path
            The file. `-` is standard input, and a name that ends in .gz is unpacked.
        format : {"conllu", "columns", "tagged", "plain"} or None, default=None
            A name that ends in .conllu needs none.
        encoding : str, default="utf-8"
            The file's encoding.
        comments : bool, default=False
            Take every line that starts with # before a sentence for a comment, not only those like "# id = 1".

        Returns
        -------
        Corpus
            The file's sentences.
        """
        return next(cls.read_in_parts(path, format, encoding, sys.maxsize, comments=comments))

    @classmethod
    def read_in_parts(
        cls, path: FilePath, format: str | None, encoding: str, n_words: int, *, comments: bool = False
    ) -> Iterator[Self]:
        """Read a large file in runs of whole sentences.

        Parameters
        ----------
        path : path
            The file. `-` is standard input, and a name that ends in .gz is unpacked.
        format : str or None
            As for `read`.
        encoding : str
            The file's encoding.
        n_words : int
            About how many words a part has.
        comments : bool, default=False
            As for `read`.

        Returns
        -------
        iterator of Corpus
            At least one part, which may be empty.
        """
        part, size = cls(path, format_named(format, path)), 0
        for lines, rows in sentence_blocks(path, part.format, encoding, comments):
            if size >= n_words:
                yield part
                part, size = cls(path, part.format), 0
            part.lines += lines
            part.sentences += [rows] if rows else []
            size += len(rows)
        yield part

    @classmethod
    def of(cls, sentences: Sentences, format: str = "conllu", first_id: int = 1) -> Self:
        """A corpus of these words, with no other column filled.

        Parameters
        ----------
        sentences : list of lists of str
            The words of each sentence.
        format : {"conllu", "columns", "tagged", "plain"}, default="conllu"
            In CoNLL-U each sentence gets its number and its text as comments.
        first_id : int, default=1
            The number of the first sentence.

        Returns
        -------
        Corpus
            Ready for `set_tags` and `set_arcs`.
        """
        corpus = cls("The corpus", format_named(format, ""))
        sentences = as_sentences(sentences, "sentences")
        for index, words in enumerate(sentences):
            if not len(words):
                raise ValueError(f"The sentence at index {index} is empty, which a file cannot show.")
            rows = corpus.format.blank_rows(len(words))
            corpus.sentences.append(rows)
            if corpus.format.name == "conllu":
                corpus.lines += [f"# sent_id = {first_id + index}", f"# text = {' '.join(map(str, words))}"]
            corpus.lines += corpus.format.lines_of(rows)
        corpus.set_column(corpus.format.word_column, sentences)
        return corpus

    @property
    def n_columns(self) -> int:
        """How many columns each word has."""
        return len(self.sentences[0][0].cells) if self.sentences else 0

    def column(self, column: Column) -> list[list[str]]:
        """One column, without the white space around its cells.

        Parameters
        ----------
        column : int or str
            Its number from 1, or from -1 backwards, or its name in CoNLL-U.

        Returns
        -------
        list of lists of str
            A cell for each word of each sentence.
        """
        place = self.place_of(column)
        return [[row.cells[place].strip() or row.cells[place] for row in rows] for rows in self.sentences]

    def tokens(self, *columns: Column) -> list[list[Any]]:
        """The sentences as the models take them.

        Parameters
        ----------
        *columns : int or str
            The columns to take, by number from 1 or by name in CoNLL-U. By default only the words.

        Returns
        -------
        list of lists
            A string for each word, or a tuple if there are several columns.
        """
        if len(columns) < 2:
            return self.column(columns[0] if columns else self.format.word_column)
        return [list(zip(*cells, strict=True)) for cells in zip(*map(self.column, columns), strict=True)]

    def labels(self, column: Column) -> list[list[str]]:
        """A column of right answers, which must have been filled in.

        Parameters
        ----------
        column : int or str
            Its number from 1, or from -1 backwards, or its name in CoNLL-U.

        Returns
        -------
        list of lists of str
            A label for each word, in Unicode's composed form, NFC.
        """
        labels, place = [list(map(composed, cells)) for cells in self.column(column)], self.place_of(column)
        if self.format.name == "conllu":
            blanks = [row for rows in self.sentences for row in rows if row.cells[place].strip() in (BLANK, "")]
            if blanks and (FIELDS[place] in NEVER_BLANK or len(blanks) == sum(map(len, labels))):
                raise error_at(self.path, blanks[0].line, f"{FIELDS[place].upper()} is needed here, but is blank.")
        return labels

    def heads(self) -> list[list[int]]:
        """The HEAD field of CoNLL-U, once it is sure that each sentence is a tree.

        Returns
        -------
        list of lists of int
            Each word's head, counted from 1 with 0 for the root.
        """
        trees = []
        for rows, cells in zip(self.sentences, self.labels("head"), strict=True):
            trees.append([int(cell) if re.fullmatch("[0-9]{1,9}", cell) else cell for cell in cells])
            try:
                checked_tree(trees[-1])
            except ValueError as error:
                raise error_at(self.path, rows[0].line, f"the heads of this sentence are no tree: {error}.") from None
        return trees  # type: ignore[return-value]

    def set_column(self, column: Column, values: Sentences) -> None:
        """Replace a column.

        Parameters
        ----------
        column : int or str
            Its number from 1, or from -1 backwards, or its name in CoNLL-U.
        values : list of lists
            A value for each word of each sentence.
        """
        place = self.place_of(column)
        for row, text in self._cells(values, place):
            row.cells[place] = text

    def set_tags(self, tags: Sentences, column: Column = "upos") -> None:
        """Store tags. In CoNLL-U they fill a field, in columns a new last one, and in text they follow a slash.

        Parameters
        ----------
        tags : list of lists
            A tag for each word of each sentence.
        column : int or str, default="upos"
            The field of CoNLL-U.
        """
        if self.format.name == "conllu":
            return self.set_column(column, tags)
        place = self.n_columns if self.format.name == "columns" else 1
        for row, text in self._cells(tags, place):
            row.cells[place:] = [text]
        # A line that starts a document gains a column too, or the CoNLL scorer would refuse the file.
        for number, line in enumerate(self.lines):
            if isinstance(line, str) and line.lstrip().startswith(DOCUMENT_START):
                self.lines[number] = line + ("\t" if "\t" in line else " ") + OUTSIDE

    def set_arcs(self, arcs: Sentences) -> None:
        """Fill HEAD and DEPREL.

        Parameters
        ----------
        arcs : list of lists of tuples
            A (head, relation) for each word, as from `MaxEntParser.predict`.
        """
        arcs = as_sentences(arcs, "arcs")
        self.set_column("head", [[head for head, _ in sentence] for sentence in arcs])
        self.set_column("deprel", [[relation for _, relation in sentence] for sentence in arcs])

    def write(self, path: FilePath) -> None:
        """Write the corpus as UTF-8.

        Parameters
        ----------
        path : path
            The file. `-` is standard output, and a name that ends in .gz is packed.
        """
        write_parts(path, [self])

    def text(self) -> str:
        """What `write` writes.

        Returns
        -------
        str
            Every line, each with a line feed.
        """
        return "".join([f"{self.format.written(line)}\n" for line in self.lines])

    def place_of(self, column: Column) -> int:
        """Where a column lies in a row.

        Parameters
        ----------
        column : int or str
            Its number from 1, or from -1 backwards, or its name in CoNLL-U.

        Returns
        -------
        int
            Its index, from 0.
        """
        if isinstance(column, str):
            if self.format.name != "conllu":
                raise error_at(self.path, None, f"only CoNLL-U has named columns; give a number for {quoted(column)}.")
            if column.lower() not in FIELDS:
                raise ValueError(f"CoNLL-U has no field {quoted(column)}; its fields are {', '.join(FIELDS)}.")
            return FIELDS.index(column.lower())
        if not isinstance(column, Integral):
            raise ValueError(f"A column is a number or a name; got {column!r}. Give several apart, as in tokens(1, 2).")
        if self.sentences and not 1 <= abs(column) <= self.n_columns:
            raise error_at(self.path, None, f"it has no column {column}; its columns are 1 to {self.n_columns}.")
        return column - 1 if column > 0 else self.n_columns + column

    def _cells(self, values: Sentences, place: int) -> list[tuple[Row, str]]:
        cells = [
            (row, str(value))
            for rows, sentence in zip(self.sentences, aligned(self.sentences, values, "values"), strict=True)
            for row, value in zip(rows, sentence, strict=True)
        ]
        for separator, text in dict.fromkeys((row.separator, text) for row, text in cells):
            if not self.format.can_hold(text, place, separator):
                raise ValueError(f"{quoted(text)} cannot be written in the format {self.format.name}.")
        return cells


def write_parts(path: FilePath, parts: Iterable[Corpus]) -> None:
    write_text(path, map(Corpus.text, parts))
