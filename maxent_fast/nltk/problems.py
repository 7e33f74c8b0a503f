"""Labelled featuresets and their encoding, as a problem for the solvers."""

from array import array
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.layouts.classes import ClassProblem, Output
from maxent_fast.layouts.classes.two_labels import TwoLabelProblem
from maxent_fast.layouts.matrix import LARGEST_VALUE, Matrix
from maxent_fast.nltk.pairs import LabelledFeaturesets, Pairs, Tokens, in_tie_order, label_numbers
from maxent_fast.problem import Problem


class Task(NamedTuple):
    problem: Problem
    n_tokens: int
    places: Array
    """Where each of the problem's weights lies among the encoding's."""
    accuracy: Callable[[Vector], float]


def standard_task(tokens: Tokens, encoding: Any, n_threads: int) -> Task:
    """A classifier with observed pairs, for which `encode` is never called."""
    pairs, n_tokens = Pairs(encoding, tokens.columns), len(tokens.answers)
    answers, n_columns = label_numbers(tokens.answers, pairs.label_names), len(pairs.starts) - 1
    starts, entries = tokens.starts, tokens.entries
    if pairs.is_always_on:
        starts, entries = starts + np.arange(n_tokens + 1), np.insert(entries, starts[1:], n_columns - 1)
    matrix = Matrix.of(sparse.csr_array((np.ones(len(entries), np.float32), entries, starts), (n_tokens, n_columns)))
    features = ClassFeatures(n_columns, len(pairs.label_names), False, pairs.starts, pairs.labels)
    layout = TwoLabelProblem if features.n_labels == 2 else ClassProblem
    problem, best = layout(matrix, answers, np.ones(n_tokens), features, n_threads), np.empty((n_tokens, 1))

    def accuracy(weights: Vector) -> float:
        passes = problem.exact
        passes.kernel.predict(passes.rows, passes.pack(weights), None, Output.BEST_LABELS, best)
        return np.count_nonzero(best[:, 0] == answers) / n_tokens

    return Task(problem, n_tokens, pairs.places, accuracy)


def custom_task(train_toks: LabelledFeaturesets, encoding: Any, n_threads: int) -> Task:
    """A set of candidates for each token, for which `encode` is called once a label."""
    labels, given, lengths, numbers = in_tie_order(encoding.labels()), [], array("q"), array("d")
    for featureset, answer in train_toks:
        given.append(answer)
        for label in labels:
            vector = list(encoding.encode(featureset, label))
            lengths.append(len(vector))
            numbers.extend(chain.from_iterable(vector))
    answers, n_tokens = label_numbers(given, labels), len(given)
    matrix = _candidates(np.array(numbers), run_starts(np.array(lengths)), encoding.length())
    counts = (answers[:, None] == np.arange(len(labels))).astype(np.float64).reshape(-1)
    problem = CandidateProblem(matrix, np.arange(n_tokens + 1) * len(labels), counts, n_threads=n_threads)

    def accuracy(weights: Vector) -> float:
        return np.count_nonzero(problem.scores(weights).reshape(n_tokens, -1).argmax(axis=1) == answers) / n_tokens

    return Task(problem, n_tokens, np.arange(problem.n_weights), accuracy)


def _candidates(numbers: Vector, starts: Array, length: int) -> Matrix:
    """`numbers` are indices and values in turn."""
    if len(numbers) != 2 * starts[-1]:
        raise ValueError("The encoding's `encode` must return (index, value) pairs.")
    indices, values = numbers[::2], numbers[1::2]
    if len(wrong := indices[(indices < 0) | (indices >= length) | (indices != np.floor(indices))]):
        raise ValueError(f"The encoding gave the feature index {wrong[0]:g}, but its length is {length}.")
    if len(wrong := values[~(np.abs(values) <= LARGEST_VALUE)]):
        raise ValueError(f"The encoding gave the value {wrong[0]:g}. Values must be at most {LARGEST_VALUE:g} in size.")
    return Matrix.of(sparse.csr_array((values.copy(), indices.astype(np.int64), starts), (len(starts) - 1, length)))
