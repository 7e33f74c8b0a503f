"""Sequences of tokens, each a dict of features or a list of names, as rows of attributes."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.labels import factorise
from maxent_fast.kernels.attributes import Encoder, Names
from maxent_fast.layouts.chains import Sequences
from maxent_fast.layouts.matrix import Matrix

# The transitions of this many labels take 32 MB in each table, and a token a millisecond in each pass.
MAX_LABELS = 2000
_ABSENT = object()


def new_names() -> Names:
    return Names(secrets.randbits(64))


def encode(X: Iterable[Any], names: Names, *, learns: bool) -> tuple[Matrix, Array]:
    """A row for each token, and where each sequence starts. Unless it `learns`, a last column has the unknown names."""
    encoder, starts = Encoder(names, learns), [0]
    for number, tokens in enumerate(_sequences(X, "X")):
        if isinstance(tokens, Mapping | str) or not isinstance(tokens, Iterable):
            raise ValueError(
                f"Sequence {number} of X is a {type(tokens).__name__}. X must be a list of sequences, each a list of "
                "tokens. For one sequence, use the methods that end in _single."
            )
        try:
            encoder.add_sequence(tokens)
        except ValueError as error:
            raise ValueError(f"Sequence {number}, token {encoder.n_tokens - starts[-1]}: {error}") from None
        starts.append(encoder.n_tokens)
    entries = encoder.finish()
    return Matrix((starts[-1], len(names) + (not learns)), *entries), np.array(starts, np.int64)


def training_sequences(X: Iterable[Any], y: Iterable[Any]) -> tuple[Sequences, Names, list[Any]]:
    """With the attributes' names, and the labels in the order of their first tokens."""
    names = new_names()
    matrix, starts = encode(X, names, learns=True)
    classes, labels = factorise(np.fromiter(aligned_labels(y, starts), object), "y")
    if not classes:
        raise ValueError("There are no tokens to train on.")
    if len(classes) > MAX_LABELS:
        raise ValueError(f"y has {len(classes):,} different labels; the limit is {MAX_LABELS:,}.")
    classes = [label.item() if isinstance(label, np.generic) else label for label in classes]
    return Sequences(matrix, starts, labels.astype(np.int32), len(classes)), names, classes


def aligned_labels(y: Iterable[Any], starts: Array) -> list[Any]:
    """All of them, once each sequence is known to have as many as it has tokens."""
    labels: list[Any] = []
    for number, (own, end) in enumerate(zip_longest(_sequences(y, "y"), starts[1:].tolist(), fillvalue=_ABSENT)):
        if own is _ABSENT or end is _ABSENT:
            found = f"{number:,}" if own is _ABSENT else "more"
            raise ValueError(f"X has {len(starts) - 1:,} sequences, and y has {found}.")
        if not isinstance(own, Iterable):
            raise ValueError(f"y must hold a list of labels for each sequence; got {own!r}.")
        labels.extend(own)
        if len(labels) != end:
            start = starts[number]
            raise ValueError(
                f"Sequence {number} has {starts[number + 1] - start:,} tokens and {len(labels) - start:,} labels."
            )
    return labels


def _sequences(values: Any, name: str) -> Iterator[Any]:
    if isinstance(values, Mapping | str) or hasattr(values, "columns") or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list of sequences; got a {type(values).__name__}.")
    return iter(values)
