"""scikit-learn's metrics for sequences of labels. Each `flat_` one joins the sequences, and passes on its options."""

from collections.abc import Callable, Iterable
from typing import Any

from sklearn import metrics

Sequences = Iterable[Iterable[Any]]


def _paired(y_true: Sequences, y_pred: Sequences) -> list[tuple[list[Any], list[Any]]]:
    right, found = list(map(list, y_true)), list(map(list, y_pred))
    if list(map(len, right)) != list(map(len, found)):
        raise ValueError("y_true and y_pred must have equally many sequences, of the same lengths.")
    return list(zip(right, found, strict=True))


def _on_tokens(metric: Callable[..., Any], y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    pairs = _paired(y_true, y_pred)
    return metric(*([label for pair in pairs for label in pair[side]] for side in (0, 1)), **options)


def flat_accuracy_score(y_true: Sequences, y_pred: Sequences) -> Any:
    """The proportion of tokens that have the right label."""
    return _on_tokens(metrics.accuracy_score, y_true, y_pred)


def flat_precision_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """As `sklearn.metrics.precision_score`."""
    return _on_tokens(metrics.precision_score, y_true, y_pred, **options)


def flat_recall_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """As `sklearn.metrics.recall_score`."""
    return _on_tokens(metrics.recall_score, y_true, y_pred, **options)


def flat_f1_score(y_true: Sequences, y_pred: Sequences, **options: Any) -> Any:
    """As `sklearn.metrics.f1_score`."""
    return _on_tokens(metrics.f1_score, y_true, y_pred, **options)


def flat_fbeta_score(y_true: Sequences, y_pred: Sequences, beta: float, **options: Any) -> Any:
    """As `sklearn.metrics.fbeta_score`."""
    return _on_tokens(metrics.fbeta_score, y_true, y_pred, beta=beta, **options)


def flat_classification_report(y_true: Sequences, y_pred: Sequences, labels: Any = None, **options: Any) -> Any:
    """As `sklearn.metrics.classification_report`."""
    return _on_tokens(metrics.classification_report, y_true, y_pred, labels=labels, **options)


def sequence_accuracy_score(y_true: Sequences, y_pred: Sequences) -> float:
    """The proportion of sequences that are right throughout."""
    pairs = _paired(y_true, y_pred)
    return sum(right == found for right, found in pairs) / max(len(pairs), 1)
