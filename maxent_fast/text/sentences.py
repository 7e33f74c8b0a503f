"""Lists of sentences, checked and numbered."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.base.labels import in_order
from maxent_fast.kernels import text_32 as kernel

Sentences = Iterable[Any]
"""Sequences of tokens. A token is a word, or a tuple of a word and its other columns."""


@dataclass(frozen=True, eq=False)
class Numbered:
    """Sentences end to end, with each item given as an index into `distinct`."""

    starts: Array
    numbers: Array
    distinct: list[Any]

    @classmethod
    def of(cls, sentences: list[Any], name: str) -> Self:
        starts = run_starts(lengths_of(sentences))
        numbers = np.empty(starts[-1], np.int32)
        try:
            return cls(starts, numbers, kernel.number_tokens(sentences, numbers))
        except TypeError as error:
            raise ValueError(f"{name} must hold strings: {error}.") from None

    def in_order(self, name: str) -> tuple[list[Any], Array]:
        """The distinct labels sorted, and each item's index among them."""
        if all(isinstance(label, str) for label in self.distinct):
            labels: list[Any] = list(map(str, self.distinct))
        elif all(isinstance(label, int | np.integer) for label in self.distinct):
            labels = list(map(int, self.distinct))
        else:
            odd = next(label for label in self.distinct if not isinstance(label, str))
            raise ValueError(f"{name} must be all strings or all whole numbers; found {odd!r}.")
        classes, codes = in_order(np.array(labels, object), self.numbers)
        return classes.tolist(), codes


def as_sentences(sentences: Sentences, name: str) -> list[Any]:
    """A list of sequences. A string in place of either is a mistake that would otherwise pass, letter by letter."""
    if isinstance(sentences, str | bytes) or not isinstance(sentences, Iterable):
        raise ValueError(f"{name} must be a list with a list for each sentence; got {type(sentences).__name__}.")
    listed = list(sentences)
    for kind in set(map(type, listed)):
        if issubclass(kind, str | bytes | Set | Mapping) or not issubclass(kind, Sized):
            raise ValueError(
                f"{name} must be a list with a list for each sentence, such as [['One', 'sentence']]; "
                f"found a {kind.__name__} in place of a sentence."
            )
    return listed


def aligned(sentences: list[Any], annotations: Sentences, name: str) -> list[Any]:
    """The annotations, once it is sure that there is one for each word."""
    listed = as_sentences(annotations, name)
    if len(listed) != len(sentences):
        raise ValueError(f"There are {len(sentences):,} sentences but {len(listed):,} lists of {name}.")
    for s in np.flatnonzero(lengths_of(sentences) != lengths_of(listed))[:1]:
        raise ValueError(f"The sentence at index {s} has {len(sentences[s]):,} words but {len(listed[s]):,} {name}.")
    return listed


def lengths_of(sentences: list[Any]) -> Array:
    return np.fromiter(map(len, sentences), np.int64, len(sentences))


def columns_of(tokens: list[Any], n_columns: int | None = None) -> list[list[str]]:
    """Each column of these tokens. All must have `n_columns`, or by default as many as the first."""
    if n_columns in (1, None) and set(map(type, tokens)) <= {str}:
        return [tokens]
    rows = [token if isinstance(token, tuple) else (token,) for token in tokens]
    n_columns = n_columns or max(len(rows[0]), 1)
    for token, row in zip(tokens, rows, strict=True):
        if not all(isinstance(cell, str) for cell in row):
            raise ValueError(f"A token must be a string or a tuple of strings; found {token!r}.")
        if len(row) != n_columns:
            raise ValueError(f"Every token must have {n_columns} column(s) for this model; {token!r} has {len(row)}.")
    return [[row[column] for row in rows] for column in range(n_columns)]


def batches(sentences: list[Any], n_words: int) -> Iterator[slice]:
    """Runs of sentences with about this many words."""
    if sum(map(len, sentences)) <= n_words:
        return iter([slice(None)])
    cuts = np.flatnonzero(np.diff(run_starts(lengths_of(sentences))[:-1] // n_words)) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(sentences)]))


def nested(items: Any, starts: Array) -> list[Any]:
    """Cut items that lie end to end back into sentences."""
    return [items[start:end] for start, end in pairwise(starts.tolist())]


def tagged_types(
    types: Array, columns: list[list[str]], tags: Array, tag_names: Sequence[Any]
) -> tuple[Array, list[list[str]]]:
    """Number the distinct pairs of a type and a tag. Return each token's pair, and their columns with the tag last."""
    pairs, numbers = np.unique(types.astype(np.int64) * len(tag_names) + tags, return_inverse=True)
    type_of_pair, tag_of_pair = (part.tolist() for part in np.divmod(pairs, len(tag_names)))
    kept = [[column[place] for place in type_of_pair] for column in columns]
    return numbers.astype(np.int32), [*kept, [str(tag_names[tag]) for tag in tag_of_pair]]
