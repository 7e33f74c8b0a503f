"""A classifier's training data as weighted events: a row, one label and a positive weight."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import checked_weights, require_unmasked
from maxent_fast.base.labels import encode_labels
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.absent_labels import LabelPresence, OneLabelLeft
from maxent_fast.tables.frames import Frame, Kind, is_frame


@dataclass(frozen=True)
class Events:
    """`labels` index `classes`, each of which has some weight."""

    matrix: Matrix
    labels: Array
    weights: Vector
    classes: Array
    rows: Array | None
    """The user's row behind each event, or None if they are the same."""
    presence: LabelPresence | None = None
    """Where `classes` lie among all the labels of y."""

    def column_counts(self) -> Array:
        """In how many of the user's rows, among those with weight, each column is not zero."""
        X = self.matrix.to_scipy()
        if self.rows is not None:
            X = X[np.unique(self.rows, return_index=True)[1]]
        if sparse.issparse(X):
            return np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
        return np.count_nonzero(X, axis=0)


def to_events(matrix: Matrix, y: Any, sample_weight: Any, class_weight: Any, n_threads: int) -> Events:
    """y holds a label per row, or a row of proportions with a column per label."""
    targets = read_targets(y, sample_weight, matrix.shape[0])
    return targets.events(matrix, weigh_classes(targets.classes, targets.totals(), class_weight), n_threads)


class Labelling(NamedTuple):
    """The model's classes and, for each label found in y, its place among them and its class weight, if any."""

    classes: Array
    places: Array
    factors: Vector | None
    presence: LabelPresence


@dataclass(frozen=True)
class Targets:
    """Events as y and sample_weight give them, before class weights. Some events and classes may have no weight."""

    labels: Array
    weights: Vector
    classes: Array
    rows: Array | None

    def totals(self) -> Array:
        return np.bincount(self.labels, self.weights, len(self.classes))

    def events(self, matrix: Matrix, labelling: Labelling, n_threads: int) -> Events:
        labels, weights, rows = self.labels, self.weights, self.rows
        if labelling.factors is not None:
            weights = weights * labelling.factors[labels]
        if not weights.all():
            kept = np.flatnonzero(weights)
            rows, labels, weights = kept if rows is None else rows[kept], labels[kept], weights[kept]
        if rows is not None:
            matrix = Matrix.of(matrix.to_scipy()[rows], n_threads)
        if not np.array_equal(labelling.places, np.arange(len(self.classes))):
            labels = labelling.places[labels]
        return Events(matrix, labels, weights, labelling.classes, rows, labelling.presence)


def read_targets(y: Any, sample_weight: Any, n_rows: int, *, may_be_zero: bool = False) -> Targets:
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    targets = as_targets(y := in_label_order(y))
    if targets.ndim == 0 or len(targets) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows, and y of shape {targets.shape}."
        )
    weights = checked_weights(sample_weight, n_rows, may_be_zero=may_be_zero)
    if targets.ndim == 2 and targets.shape[1] > 1:
        proportions = _checked_proportions(targets)
        rows, labels = np.nonzero(proportions)
        names = label_columns(y) or list(range(proportions.shape[1]))
        classes = np.array(names, object if isinstance(names[0], str) else None)
        return Targets(labels, weights[rows] * proportions[rows, labels], classes, rows)
    classes, labels = encode_labels(column_or_1d(targets, warn=True) if targets.ndim > 1 else targets)
    return Targets(labels, weights, classes, None)


def weigh_classes(found: Array, totals: Vector, class_weight: Any) -> Labelling:
    """`totals` has the weight of each label found in all the data."""
    factors = None if class_weight is None else class_weights(class_weight, found, totals)
    presence = LabelPresence(found, has_weight := (totals if factors is None else totals * factors) > 0)
    if len(found) > 1 and has_weight.sum() == 1:
        raise OneLabelLeft(presence)
    if has_weight.sum() < 2:
        raise ValueError(f"A classifier needs rows with weight in at least 2 classes; y has {has_weight.sum()} class.")
    return Labelling(found[has_weight], np.cumsum(has_weight, dtype=np.int32) - 1, factors, presence)


def label_columns(y: Any) -> list[Any]:
    """The names of the columns, if y is a data frame."""
    return list(getattr(y, "column_names", None) or getattr(y, "columns", ()))


def in_label_order(y: Any) -> Any:
    """A data frame of proportions with its columns sorted, since scikit-learn's metrics take `classes_` to be."""
    names = label_columns(y)
    if len(set(names)) < len(names):
        raise ValueError("y has two columns of proportions with the same name. Add them up, or rename one.")
    try:
        ordered = sorted(names)
    except TypeError:
        raise ValueError("The columns of y mix strings with other names, so the labels have no order.") from None
    return y if ordered == names else y.select(ordered) if hasattr(type(y), "select") else y[ordered]


def as_targets(y: Any) -> Array:
    if sparse.issparse(y):
        raise ValueError("y is sparse. Give a label per row, or a dense table of proportions.")
    require_unmasked(y, "y")
    if is_frame(y) and len((frame := Frame(y)).names) > 1 and set(frame.kinds) == {Kind.NUMBER}:
        return frame.numbers(range(len(frame.names)))
    targets = np.asarray(y)
    if targets.dtype.kind == "U" and isinstance(y, list | tuple) and targets.ndim == 1:
        # NumPy has turned a NaN or a number among strings into text.
        return targets if all(isinstance(label, str) for label in set(y)) else np.array(y, object)
    return targets


def _checked_proportions(targets: Array) -> Array:
    proportions = targets.astype(np.float64) if targets.dtype.kind in "fiub" else None
    if proportions is None or not (
        (proportions >= 0).all() and np.allclose(proportions.sum(axis=1), 1, rtol=0, atol=1e-5)
    ):
        raise ValueError(
            "y has several columns, so it is read as soft labels: proportions that are not negative and add up to 1 in "
            "each row. For counts, divide by each row's total and pass that as sample_weight. If a row can "
            "have several labels at once, wrap the model in scikit-learn's OneVsRestClassifier."
        )
    return proportions


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Vector:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict from label to weight; got {class_weight!r}.")
    names = classes.tolist()
    # A fold may lack a label that the dict has, but if labels are missing both ways they are misspelt.
    if set(class_weight) - set(names) and (missing := [name for name in names if name not in class_weight]):
        raise ValueError(f"class_weight has labels that y lacks, and lacks y's labels {missing}.")
    return checked_weights([class_weight.get(name, 1.0) for name in names], len(names), "class_weight")
