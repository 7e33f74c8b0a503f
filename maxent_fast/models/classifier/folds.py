"""One fold of a cross-validation: its rows, prepared once, and its scores along a path of priors."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.classes import Output, predict
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.estimator import MaxEntClassifier
from maxent_fast.models.classifier.events import Events, to_events
from maxent_fast.solvers import Callback, FitResult

Scorer = Callable[..., float]


class NothingToScore(Exception):
    """The fold's rows cannot tell one prior from another."""


class Fold:
    """`model` has the settings and the features' names. `events` have no class weights yet."""

    def __init__(self, model: MaxEntClassifier, events: Events, train: Array, test: Array, n_threads: int) -> None:
        self._model, self._n_threads = copy.copy(model), n_threads
        self._held_out = _part(events, test, n_threads)
        self._training = training = _training_part(events, train, model.class_weight, n_threads)
        places = {label: place for place, label in enumerate(training.classes.tolist())}
        labels = np.array([places.get(label, -1) for label in events.classes.tolist()])[self._held_out.labels]
        # A label that training lacks costs an infinite loss under every prior.
        self._scored_rows = np.flatnonzero(labels >= 0)
        self._scored_labels = labels[self._scored_rows]
        if not len(self._scored_rows):
            raise NothingToScore

    def path(self, Cs: Vector, l1_ratio: float, callback: Callback) -> Iterator[tuple[Any, Vector, FitResult]]:
        """`coef_`, `intercept_` and the result at each C, in rising order."""
        self._model.l1_ratio = l1_ratio
        return self._model._path_of(self._training, Cs, self._n_threads, callback)

    def score(self, coef: Any, intercept: Vector, scorer: Scorer | None) -> float:
        """By a scikit-learn scorer or, for None, as the mean log-probability."""
        held_out, classes = self._held_out, self._training.classes
        if scorer is None:
            rows, n_labels = self._scored_rows, len(classes)
            logs = predict(held_out.matrix, coef, intercept, n_labels, Output.LOG_PROBABILITIES, self._n_threads)
            return float(np.average(logs[rows, self._scored_labels], weights=held_out.weights[rows]))
        model = MaxEntClassifier(**{**self._model.get_params(), "n_threads": self._n_threads})
        model.classes_, model.coef_, model.intercept_ = classes, coef, intercept
        model.n_features_in_, model.schema_ = coef.shape[1], None
        options = {} if (held_out.weights == 1).all() else {"sample_weight": held_out.weights}
        return float(scorer(model, held_out.matrix.to_scipy(), held_out.classes[held_out.labels], **options))


def _part(events: Events, rows: Array, n_threads: int) -> Events:
    """The events of these rows of the user's. A row that is listed twice counts twice."""
    sources = np.arange(len(events.labels)) if events.rows is None else events.rows
    repeats = np.bincount(rows, minlength=sources.max() + 1)[sources]
    kept = np.flatnonzero(repeats)
    if not len(kept):
        raise NothingToScore
    matrix = Matrix.of(events.matrix.to_scipy()[kept], n_threads)
    kept_rows = None if events.rows is None else events.rows[kept]
    return Events(matrix, events.labels[kept], events.weights[kept] * repeats[kept], events.classes, kept_rows)


def _training_part(events: Events, rows: Array, class_weight: Any, n_threads: int) -> Events:
    """With only the labels that these rows have, and with their class weights."""
    part = _part(events, rows, n_threads)
    present = np.unique(part.labels)
    if isinstance(class_weight, Mapping):
        names = part.classes.tolist()
        class_weight = {label: class_weight.get(names[label], 1.0) for label in present.tolist()}
        present = present[[weight > 0 for weight in class_weight.values()]]
    if len(present) < 2:
        raise NothingToScore
    weighted = to_events(part.matrix, part.labels, part.weights, class_weight, n_threads)
    sources = part.rows if part.rows is None or weighted.rows is None else part.rows[weighted.rows]
    return replace(weighted, classes=part.classes[weighted.classes], rows=sources)
