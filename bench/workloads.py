"""The classification problems that the benchmark fits."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from bench import datasets, generated
from bench.generated import Data
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes import ClassProblem
from maxent_fast.layouts.matrix import Matrix


@dataclass(frozen=True)
class Workload:
    build: Callable[[], Data]
    C: float = 1.0
    l1_ratio: float = 0.0

    def load(self) -> tuple[Any, np.ndarray]:
        """X in double precision, dense or as CSR with sorted 32-bit indices, and labels from 0 up."""
        X, y = self.build()
        if sparse.issparse(X):
            X = sparse.csr_matrix(X, dtype=np.float64).sorted_indices()
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return X, np.unique(y, return_inverse=True)[1]


def _indicators(rows: list[list[str]]) -> Any:
    return CountVectorizer(analyzer=list, binary=True).fit_transform(rows)


def _mnist() -> Data:
    images, digits = datasets.mnist()
    return sparse.csr_matrix(images > 128), digits


def _mnist_grey() -> Data:
    images, digits = datasets.mnist()
    return images / 255.0, digits


def _mnist_blurred() -> Data:
    """Images without zeros, whose neighbouring pixels correlate as in photographs."""
    images, digits = datasets.mnist()
    blurred = ndimage.gaussian_filter(images[:30_000].reshape(-1, 28, 28) / 255.0, (0, 1, 1))
    return (blurred + np.random.default_rng(0).normal(0.2, 0.03, blurred.shape)).reshape(-1, 784), digits[:30_000]


@functools.cache
def _news_counts() -> Data:
    posts, groups = datasets.newsgroups()
    return CountVectorizer().fit_transform(posts), groups


def _news() -> Data:
    counts, groups = _news_counts()
    return TfidfTransformer().fit_transform(counts), groups


def _window(name: str, values: list[str], position: int) -> list[str]:
    return [f"{name}{d}={values[position + d] if 0 <= position + d < len(values) else ''}" for d in range(-2, 3)]


def _history(tags: list[str], position: int) -> list[str]:
    before = ["", "", *tags[:position]]
    return [f"t={before[-1]}", f"tt={before[-2]} {before[-1]}"]


def _pos() -> Data:
    rows, labels = [], []
    for sentence in datasets.column_sentences("ud_english_ewt/en_ewt-ud-train.conllu.gz", "\t"):
        words, tags = ([token[column] for token in sentence if token[0].isdigit()] for column in (1, 4))
        for i, word in enumerate(words):
            affixes = [affix for n in range(1, 5) for affix in (f"p{n}={word[:n]}", f"s{n}={word[-n:]}")]
            rows.append(_window("w", words, i) + _history(tags, i) + affixes)
        labels += tags
    return _indicators(rows), labels


def _chunks() -> Data:
    rows, labels = [], []
    for sentence in datasets.column_sentences("conll2000/train.txt.gz", " "):
        words, tags, chunks = map(list, zip(*sentence, strict=True))
        rows += [_window("w", words, i) + _window("p", tags, i) + _history(chunks, i) for i in range(len(words))]
        labels += chunks
    return _indicators(rows), labels


def word_tuples(heads: list[str]) -> list[str]:
    """The 15 non-empty subsets of the four head words."""
    subsets = itertools.chain.from_iterable(itertools.combinations(range(4), size) for size in range(1, 5))
    return [" ".join(f"{i}={heads[i]}" for i in subset) for subset in subsets]


def _pp_attachment() -> Data:
    heads, attachments = datasets.pp_attachment()
    return _indicators([word_tuples(row) for row in heads]), attachments


WORKLOADS = {
    "mnist": Workload(_mnist),
    "news": Workload(_news, C=10),
    "pos": Workload(_pos),
    "mnist-grey": Workload(_mnist_grey),
    "mnist-blurred": Workload(_mnist_blurred),
    "news-counts": Workload(_news_counts),
    "chunks": Workload(_chunks),
    "synthetic": Workload(generated.synthetic, C=10),
    "a9a": Workload(datasets.a9a),
    "ppattach": Workload(_pp_attachment, C=8),
    "news-l1": Workload(_news, C=10, l1_ratio=1),
    "pos-l1": Workload(_pos, l1_ratio=1),
}


def relabelled(name: str, is_positive: Callable[[Any], Any]) -> Data:
    X, y = WORKLOADS[name].load()
    return X, is_positive(y)


# The lasso is raced on these.
TWO_LABELS = {
    "genes": Workload(generated.expression, 0.3),
    "few-genes": Workload(functools.partial(generated.expression, 60, 7000)),
    "news-computers": Workload(functools.partial(relabelled, "news", lambda group: (group >= 1) & (group <= 5)), 10),
    "ppattach": replace(WORKLOADS["ppattach"], C=1),
    "clicks": Workload(generated.click_log, 0.3),
    "a9a": WORKLOADS["a9a"],
    "mnist-odd": Workload(functools.partial(relabelled, "mnist-grey", lambda digit: digit % 2), 0.1),
}
MANY_LABELS = {
    "mnist": replace(WORKLOADS["mnist"], C=0.01),
    "cells": Workload(generated.single_cells, 0.1),
    "news": replace(WORKLOADS["news"], C=1),
}


def available(*names: str) -> Iterator[tuple[str, Any, np.ndarray]]:
    """The name, X and labels of each of these workloads whose data can be had."""
    for name in names:
        try:
            X, y = WORKLOADS[name].load()
        except OSError as error:
            print(f"{name} is skipped: {error}", file=sys.stderr)
        else:
            yield name, X, y


def problem_of(X: Any, y: np.ndarray, n_threads: int) -> ClassProblem:
    features = ClassFeatures(X.shape[1], int(y.max()) + 1, True)
    return ClassProblem(Matrix.of(X, n_threads), y, np.ones(len(y)), features, n_threads)
