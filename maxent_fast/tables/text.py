"""Free text as tf-idf features of words and of character n-grams, by scikit-learn's analysers."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from maxent_fast.arrays import Vector
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.tables.records import read_names

# A saved model depends on these. Single characters and pairs are what serve a script without spaces.
ANALYSERS: dict[str, dict[str, Any]] = {
    "word": {"analyzer": "word"},
    "chars": {"analyzer": "char_wb", "ngram_range": (1, 3)},
}


@dataclass(frozen=True, eq=False)
class TextEncoder:
    """For each analyser, its terms and their inverse document frequencies. Its part of a row has length 1."""

    terms: dict[str, list[str]]
    idfs: dict[str, Vector]

    @classmethod
    def learn(cls, texts: Sequence[str], repeats: Vector, min_count: int) -> tuple[Self, Any]:
        """`repeats` says how many rows have each text. It also returns what `encode` would, at no further cost."""
        terms, idfs, blocks = {}, {}, []
        for kind, counts, found in _count_terms(texts):
            n_rows = np.bincount(counts.indices, np.repeat(repeats, np.diff(counts.indptr)), len(found))
            kept = sorted(np.flatnonzero(n_rows >= min_count).tolist(), key=found.__getitem__)
            terms[kind], idfs[kind] = [found[j] for j in kept], 1 + np.log((1 + repeats.sum()) / (1 + n_rows[kept]))
            blocks.append(_tf_idf(counts[:, kept], idfs[kind]))
        return cls(terms, idfs), sparse.hstack(blocks, format="csr")

    def feature_names(self, column: str) -> list[str]:
        return [f"{column}:{kind}={term}" for kind, terms in self.terms.items() for term in terms]

    def first_name(self, column: str) -> str:
        return next(f"{column}:{kind}={terms[0]}" for kind, terms in self.terms.items() if terms)

    def encode(self, texts: Sequence[str]) -> Any:
        """A sparse row for each text, with a column for each of `feature_names`."""
        blocks = []
        for kind, counts, found in _count_terms(texts):
            places = np.fromiter(map(self._places[kind].get, found, repeat(-1)), np.int32, len(found))
            shape = len(texts), len(self.terms[kind])
            known = Matrix(shape, counts.indptr, places[counts.indices], counts.data).without_negative_columns()
            blocks.append(_tf_idf(known.to_scipy(), self.idfs[kind]))
        return sparse.hstack(blocks, format="csr")

    @cached_property
    def _places(self) -> dict[str, dict[str, int]]:
        return {kind: {term: place for place, term in enumerate(terms)} for kind, terms in self.terms.items()}


def _count_terms(texts: Sequence[str]) -> Iterator[tuple[str, Any, Sequence[Any]]]:
    """For each analyser, the counts of texts × terms, and the terms.

    No term spans a space, so each piece between spaces is analysed once, however often it occurs.
    """
    pieces = read_names(unicodedata.normalize("NFC", text).lower().split() for text in texts)
    for kind, options in ANALYSERS.items():
        analyse = CountVectorizer(lowercase=False, **options).build_analyzer()
        terms = read_names(map(analyse, pieces.keys))
        yield kind, pieces.matrix.to_scipy() @ terms.matrix.to_scipy(), terms.keys


def _tf_idf(counts: Any, idfs: Vector) -> Any:
    counts.data = (1 + np.log(counts.data)) * idfs[counts.indices]
    return normalize(counts, copy=False) if counts.nnz else counts
