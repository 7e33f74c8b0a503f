"""Free text as tf-idf features of words and of character n-grams, by scikit-learn's analysers."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from maxent_fast.arrays import Vector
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
    def learn(cls, texts: Sequence[str], repeats: Vector, min_count: int) -> Self:
        """`repeats` says how many rows have each text."""
        tokens, pieces = _split(texts)
        terms, idfs = {}, {}
        for kind, options in ANALYSERS.items():
            analysed = read_names(list(map(CountVectorizer(**options).build_analyzer(), pieces)))
            n_rows = repeats @ (tokens @ analysed.matrix.to_scipy()).sign()
            kept = sorted(np.flatnonzero(n_rows >= min_count).tolist(), key=analysed.keys.__getitem__)
            terms[kind] = [str(analysed.keys[place]) for place in kept]
            idfs[kind] = 1 + np.log((1 + repeats.sum()) / (1 + n_rows[kept]))
        return cls(terms, idfs)

    def feature_names(self, column: str) -> list[str]:
        return [f"{column}:{kind}={term}" for kind, terms in self.terms.items() for term in terms]

    def first_name(self, column: str) -> str:
        return next(f"{column}:{kind}={terms[0]}" for kind, terms in self.terms.items() if terms)

    def encode(self, texts: Sequence[str]) -> Any:
        """A sparse row for each text, with a column for each of `feature_names`."""
        tokens, pieces = _split(texts)
        blocks = [sparse.csr_array((len(texts), 0))]
        for kind, vectoriser in self._vectorisers.items():
            counts = tokens @ sparse.csr_array(vectoriser.transform(pieces))
            counts.data = (1 + np.log(counts.data)) * self.idfs[kind][counts.indices]
            blocks.append(normalize(counts, copy=False))
        return sparse.hstack(blocks, format="csr")

    @cached_property
    def _vectorisers(self) -> dict[str, Any]:
        return {
            kind: CountVectorizer(vocabulary=terms, **ANALYSERS[kind]) for kind, terms in self.terms.items() if terms
        }


def _split(texts: Sequence[str]) -> tuple[Any, Sequence[Any]]:
    """The counts of each text's pieces between spaces, and the distinct pieces.

    No term spans a space, so each piece is analysed once, however often it occurs.
    """
    cells = read_names([unicodedata.normalize("NFC", text).lower().split() for text in texts])
    counts = cells.matrix.to_scipy()
    counts.sum_duplicates()
    return counts, cells.keys
