"""Seeded stand-ins for kinds of data that have no small public example. Each returns X and labels."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

Data = tuple[Any, Any]
SET_SIZE, N_FEATURES = 5, 20


def synthetic(n_rows: int = 30_000, n_words: int = 30_000, n_labels: int = 100, length: int = 40) -> Data:
    """Seeded documents of Zipf-distributed words, a fifth of them drawn from their label's own ranking."""
    random = np.random.default_rng(0)
    labels = random.integers(n_labels, size=n_rows)
    ranks = (n_words ** random.random((n_rows, length))).astype(np.int64) - 1
    topical = (ranks + 97 * (labels[:, None] + 1)) % n_words
    words = np.where(random.random(ranks.shape) < 0.2, topical, ranks)
    counts = sparse.csr_matrix((np.ones(words.size), words.ravel(), np.arange(n_rows + 1) * length), (n_rows, n_words))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), labels


def expression(n_samples: int = 600, n_genes: int = 20_000) -> Data:
    """Dense levels of genes that vary together in pathways of 50, and a diagnosis that depends on 30 of them."""
    random = np.random.default_rng(0)
    pathways = random.normal(size=(n_samples, n_genes // 50))
    X = (pathways[:, np.arange(n_genes) // 50] + random.normal(size=(n_samples, n_genes))) / np.sqrt(2)
    causes = random.choice(n_genes, 30, replace=False)
    return X, X[:, causes] @ random.normal(size=30) > random.logistic(size=n_samples)


def single_cells(n_cells: int = 6000, n_genes: int = 12_000, n_types: int = 12) -> Data:
    """Logarithms of sparse, overdispersed counts, in types of cell that differ in one gene in 50."""
    random = np.random.default_rng(0)
    types = random.choice(n_types, n_cells, p=random.dirichlet(np.full(n_types, 3.0)))
    changes = random.normal(0, 0.6, (n_types, n_genes)) * (random.random((n_types, n_genes)) < 0.02)
    rates = np.exp(random.normal(-3.5, 1.8, n_genes) + changes)[types] * random.lognormal(0, 0.4, (n_cells, 1))
    return sparse.csr_matrix(np.log1p(random.negative_binomial(2, 2 / (2 + rates)))), types


def click_log(n_rows: int = 500_000, n_fields: int = 20) -> Data:
    """Indicators of fields with 4 to 100,000 levels that follow Zipf's law, and a rare click."""
    random, fields = np.random.default_rng(0), []
    for n_levels in np.geomspace(4, 100_000, n_fields).astype(int):
        levels = (n_levels ** random.random(n_rows)).astype(np.int32) - 1
        fields.append(sparse.csr_array((np.ones(n_rows), levels, np.arange(n_rows + 1)), (n_rows, n_levels)))
    X = sparse.hstack(fields, "csr")
    return X, X @ random.normal(0, 0.35, X.shape[1]) - 2 > random.logistic(size=n_rows)


def embeddings(n_rows: int = 40_000, n_columns: int = 512, n_labels: int = 200) -> Data:
    """Single-precision vectors whose variance falls off along random axes, in classes that overlap."""
    random = np.random.default_rng(0)
    labels, axes = random.integers(n_labels, size=n_rows), np.linalg.qr(random.normal(size=(n_columns, n_columns)))[0]
    latent = random.normal(0, 0.3, (n_labels, n_columns))[labels] + random.normal(size=(n_rows, n_columns))
    return ((4 * latent / np.sqrt(1 + np.arange(n_columns))) @ axes + 0.3).astype(np.float32), labels


def choices(n_sets: int) -> tuple[Any, Any, Any]:
    """Normal features, choices drawn from a conditional logit, and the sets' labels."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_sets * SET_SIZE, N_FEATURES))
    utilities = (X @ random.normal(0, 0.5, N_FEATURES) + random.gumbel(size=len(X))).reshape(n_sets, SET_SIZE)
    y = (utilities == utilities.max(axis=1, keepdims=True)).reshape(-1).astype(np.int64)
    return X, y, np.repeat(np.arange(n_sets), SET_SIZE)
