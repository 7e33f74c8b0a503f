"""How well a model does on labelled data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.cli.applying import Task
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.source import composed, error_at, quoted
from maxent_fast.messages import warn


def classifier_scores(task: Task) -> dict[str, Any]:
    """A row whose label the model lacks counts as wrong, and is left out of the log loss."""
    data, classes = task.data, task.model.classes_.tolist()
    assert data.labels is not None
    texts, weights, X = data.labels, _checked_total(data, data.weights), task.X
    if data.probabilities is not None:
        # Each row counts for both labels, by their probabilities.
        texts, weights = (
            np.tile(np.array(["0", "1"], object), len(texts)),
            (weights[:, None] * data.soft_labels()).ravel(),
        )
        task = replace(task, X=X[np.arange(len(texts)) // 2])
    labels, truths = numbered_labels(texts, classes)
    is_known = truths < len(classes)
    answers, losses = np.empty(len(truths), np.intp), np.empty(len(truths))
    for rows in task.batches():
        logs = task.model.predict_log_proba(task.rows(rows))
        answers[rows] = logs.argmax(axis=1)
        losses[rows] = -logs[np.arange(len(logs)), np.where(is_known[rows], truths[rows], 0)]
    if not is_known.all():
        warn(
            f"{np.count_nonzero(~is_known):,} rows have a label that the model lacks, such as "
            f"{quoted(labels[len(classes)])}. They count as wrong, and are left out of the log loss.",
        )
    support, answered = (np.bincount(places, weights, len(labels)) for places in (truths, answers))
    right = np.bincount(truths, weights * (answers == truths), len(labels))
    columns = {
        "label": labels,
        "precision": _ratios(right, answered),
        "recall": _ratios(right, support),
        "f1": _ratios(2 * right, support + answered),
        "support": support,
    }
    return {
        "rows": X.shape[0],
        "accuracy": right.sum() / support.sum(),
        "log_loss": _ratios(weights[is_known] @ losses[is_known], weights[is_known].sum()),
        "classes": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }


def ranker_scores(task: Task) -> dict[str, Any]:
    """Accuracy is the proportion of the choices that went to the most probable candidate. Tied candidates split it."""
    data, logs = task.data, task.candidate_log_probabilities()
    assert data.groups is not None
    assert data.labels is not None
    counts = _checked_total(data, data.labels if data.weights is None else data.labels * data.weights)
    log_likelihood = counts[counts > 0] @ logs[counts > 0]
    tops = np.full(data.groups.max() + 1, -np.inf)
    np.maximum.at(tops, data.groups, logs)
    is_top = logs == tops[data.groups]
    credit = is_top / np.bincount(data.groups, is_top)[data.groups]
    return {
        "sets": len(tops),
        "accuracy": counts @ credit / counts.sum(),
        "log_loss": -log_likelihood / counts.sum(),
        "log_likelihood": log_likelihood,
    }


def numbered_labels(texts: Array, classes: Sequence[Any]) -> tuple[list[Any], Array]:
    """The model's labels followed by the file's others, and each row's place among them."""
    labels, places = list(classes), {}
    known = {key: place for place, label in enumerate(classes) for key in (composed(str(label)), label)}
    for text in sorted(set(texts)):
        key: Any = text
        if text not in known:
            with suppress(ValueError):
                key = float({"true": 1, "false": 0}.get(text.lower(), text))
        places[text] = known.get(key, len(labels))
        labels += [] if key in known else [text]
    return labels, np.fromiter(map(places.__getitem__, texts), np.intp, len(texts))


def _checked_total(data: Dataset, weights: Vector | None) -> Vector:
    if weights is not None and not weights.any():
        raise error_at(data.path, None, "every weight or count is zero.")
    return np.ones(len(data.lines)) if weights is None else weights


def _ratios(parts: Any, wholes: Any) -> Any:
    """NaN where there is no whole."""
    return parts / np.where(wholes > 0, wholes, np.nan)
