"""Sentences, from lists or from a file, as numbered words."""

import functools
import io
import lzma
import os
import sys
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.files import LONGEST_LINE, FilePath, check_encoding, compressor_for

Sentences = FilePath | Iterable[Sequence[str]]

END, UNKNOWN, START = "</s>", "<unk>", "<s>"
END_ID, UNKNOWN_ID, _START_ID = range(3)
_MARKERS = (END, UNKNOWN, START)
_CHUNK_SENTENCES = 5000
_ENCODING_OPTION = "--encoding (encoding= in Python)"


class Corpus(NamedTuple):
    """`numbers` holds every sentence's places in `words`, without sentence markers. `words` opens with the markers."""

    words: list[str]
    numbers: Array
    lengths: Array

    def vocabulary(self, min_count: int, max_words: int | None) -> dict[str, int]:
        """The sentence end, the unknown word, and then the commonest words; those that tie, in sorted order."""
        counts = np.bincount(self.numbers, minlength=len(self.words)).tolist()
        kept = [n for n in range(len(_MARKERS), len(self.words)) if counts[n] >= min_count]
        kept.sort(key=self.words.__getitem__)
        kept.sort(key=counts.__getitem__, reverse=True)
        return {word: n for n, word in enumerate([END, UNKNOWN, *(self.words[n] for n in kept[:max_words])])}

    def tokens(self, vocabulary: Mapping[str, int]) -> Array:
        """The sentences end to end, each between the number `len(vocabulary)` and the sentence end."""
        ids = np.array([vocabulary.get(word, UNKNOWN_ID) for word in self.words], np.int32)
        starts = run_starts(self.lengths + 2)
        tokens, is_word = np.full(starts[-1], END_ID, np.int32), np.ones(starts[-1], bool)
        tokens[starts[:-1]] = len(vocabulary)
        is_word[starts[:-1]] = is_word[starts[1:] - 1] = False
        tokens[is_word] = ids[self.numbers]
        return tokens

    def respelled(self, spelling: Callable[[str], str]) -> "Corpus":
        """Words that get the same spelling become one."""
        places: dict[str, int] = {}
        merged = np.array([places.setdefault(spelling(word), len(places)) for word in self.words], np.int32)
        return Corpus(list(places), merged[self.numbers], self.lengths)

    def without_blanks(self) -> "Corpus":
        if not self.lengths.any():
            raise ValueError("The text has no words.")
        return self._replace(lengths=self.lengths[self.lengths > 0])


def composed(label: Any) -> Any:
    """One spelling for é, which macOS may store as two characters. A topic may also be a number."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


class Spellings:
    """Finds a model's own spelling of a word or topic. The model's may be either form, if it came from a file."""

    def __init__(self, known: Collection[Any]) -> None:
        self._known = known
        self._decomposed = {composed(label): label for label in known if composed(label) not in known}

    def __call__(self, label: Any) -> Any:
        return label if label in self._known else self._decomposed.get(composed(label), composed(label))


def read_lines(path: FilePath, encoding: str = "utf-8") -> Iterator[str]:
    name = os.fspath(path)
    not_text = f"{name} is not {encoding} text. Name its encoding, such as utf-16 or cp1252, with {_ENCODING_OPTION}."
    check_encoding(encoding)
    with (
        nullcontext(sys.stdin.buffer) if name == "-" else open(path, "rb") as raw,
        compressor_for(path)(raw, "rb") as unpacked,
        io.TextIOWrapper(unpacked, encoding) as file,
    ):
        try:
            for number, line in enumerate(iter(functools.partial(file.readline, LONGEST_LINE + 2), ""), 1):
                if len(line) > LONGEST_LINE + 1:
                    raise ValueError(f"{name}, line {number}: a line can have at most {LONGEST_LINE:,} characters.")
                # UTF-16 without a byte-order mark is valid UTF-8, with a zero beside each letter.
                if "\0" in line:
                    raise ValueError(not_text)
                # Files that were joined end to end keep their byte-order marks.
                yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise ValueError(not_text) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"{name} cannot be read to its end: {error}") from None


def read_corpus(sentences: Sentences, encoding: str = "utf-8", name: str = "sentences") -> Corpus:
    """Read once, a chunk at a time. A file has a sentence a line, and white space between words."""
    remaining: Iterator[Sequence[str]]
    if isinstance(sentences, str | os.PathLike):
        remaining = map(str.split, read_lines(sentences, encoding))
    elif isinstance(sentences, Iterable):
        remaining = iter(sentences)
    else:
        raise ValueError(f"{name} must be lists of strings, or a path; got {type(sentences).__name__}.")
    places: defaultdict[str, int] = defaultdict(None, {marker: n for n, marker in enumerate(_MARKERS)})
    places.default_factory = places.__len__
    numbers, lengths = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    while chunk := list(islice(remaining, _CHUNK_SENTENCES)):
        for kind in set(map(type, chunk)):
            if not issubclass(kind, Sequence | np.ndarray) or issubclass(kind, str | bytes):
                raise ValueError(f"A sentence is a {kind.__name__}. Give each as a list of words, like text.split().")
        lengths.append(np.fromiter(map(len, chunk), np.int64, len(chunk)))
        try:
            numbers.append(np.fromiter(map(places.__getitem__, chain.from_iterable(chunk)), np.int32))
        except TypeError as error:
            raise ValueError(f"A sentence holds something that is no string: {error}.") from None
    words = list(places)
    for word in words:
        if not isinstance(word, str):
            raise ValueError(f"A sentence holds {word!r}, which is no string.")
    return _without_markers(Corpus(words, np.concatenate(numbers), np.concatenate(lengths)))


def _without_markers(corpus: Corpus) -> Corpus:
    """Drop <s> where it opens a sentence and </s> where it closes one. Markers may be in capitals."""
    words, numbers, lengths = corpus
    for number, word in enumerate(words[len(_MARKERS) :], len(_MARKERS)):
        if word[:1] == "<" and word.lower() in _MARKERS:
            numbers[numbers == number] = _MARKERS.index(word.lower())
    marked, starts = np.flatnonzero((numbers == _START_ID) | (numbers == END_ID)), run_starts(lengths)
    if not len(marked):
        return corpus
    owners = np.searchsorted(starts, marked, side="right") - 1
    misplaced = marked != np.where(numbers[marked] == _START_ID, starts[owners], starts[owners + 1] - 1)
    if misplaced.any():
        first = np.argmax(misplaced)
        raise ValueError(
            f"Sentence {owners[first] + 1:,} holds {words[numbers[marked[first]]]} among its words. {START} may only "
            f"open a sentence and {END} close one: put each sentence on a line, or in a list, of its own."
        )
    return Corpus(words, np.delete(numbers, marked), lengths - np.bincount(owners, minlength=len(lengths)))


def topic_labels(topics: Any, is_used: Array, encoding: str) -> list[Any]:
    """The labels of the sentences that are used, from one per sentence or a file with one a line."""
    if isinstance(topics, str | os.PathLike):
        topics = map(str.strip, read_lines(topics, encoding))
    if not isinstance(topics, Iterable):
        raise ValueError(f"topics must hold a label for each sentence, or be a path; got {topics!r}.")
    labels = [label.item() if isinstance(label, np.generic) else label for label in topics]
    # Files may differ in the blank lines at their ends.
    while len(labels) > len(is_used) and labels[-1] == "":
        labels.pop()
    if len(labels) > len(is_used) or is_used[len(labels) :].any():
        raise ValueError(f"There are {len(labels):,} topic labels for {len(is_used):,} sentences, blank ones included.")
    used = np.flatnonzero(is_used).tolist()
    for number in used:
        if not isinstance(labels[number], str | int) or labels[number] == "":
            raise ValueError(
                f"Sentence {number + 1:,} has the topic {labels[number]!r}; expected a name or an integer."
            )
    return [labels[number] for number in used]
