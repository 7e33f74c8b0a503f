"""Random linear chains, and the same problems by brute force over every labelling."""

import itertools

import numpy as np
from scipy import sparse

from maxent_fast import reference
from maxent_fast.arrays import run_starts
from maxent_fast.layouts.chains import Sequences, observed_features
from maxent_fast.layouts.matrix import Matrix


def random_chains(lengths, n_labels, is_valued, seed=0):
    """Some attributes occur with every label, and some with one or two. Some transitions have no weight."""
    random, starts = np.random.default_rng(seed), run_starts(np.array(lengths))
    labels = random.integers(n_labels, size=starts[-1]).astype(np.int32)
    columns = np.column_stack(
        [
            random.integers(3, size=(len(labels), 2)),
            3 + (labels + random.integers(2, size=len(labels))) % 7,
            10 + labels,
        ]
    )
    columns[random.random(len(labels)) < 0.7, 3] = 0
    values = random.normal(0.5, 1, columns.size) if is_valued else None
    matrix = Matrix(
        (len(labels), 10 + n_labels), np.arange(len(labels) + 1) * 4, columns.astype(np.int32).ravel(), values
    )
    data = Sequences(matrix, starts, labels, n_labels)
    features = observed_features(data, -np.inf, False, False)
    features.transitions[0, -1] = False
    return data, features


def labellings(length, n_labels):
    return np.array(list(itertools.product(range(n_labels), repeat=length)), int).reshape(n_labels**length, length)


def every_labelling(data, features):
    """A set for each sequence, with a candidate for each way to label it."""
    n, rows, counts = data.n_labels, [], []
    states = features.states.expand(data.matrix.to_scipy().toarray()).toarray().reshape(len(data.labels), n, -1)
    for start, end in itertools.pairwise(data.starts):
        paths = labellings(end - start, n)
        pairs = np.eye(n * n)[n * paths[:, :-1] + paths[:, 1:]].sum(axis=1)[:, features.transitions.ravel()]
        rows.append(np.hstack([states[np.arange(start, end), paths].sum(axis=1), pairs]))
        counts.append((paths == data.labels[start:end]).all(axis=1))
    starts = run_starts(np.array(list(map(len, counts))))
    return reference.CandidateProblem(sparse.csr_array(np.vstack(rows)), starts, 1.0 * np.concatenate(counts))
