"""What a fitted model has learnt, and why it gave one answer."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.groups import Groups
from maxent_fast.base.inputs import dense, feature_names, prediction_matrix
from maxent_fast.display import aligned, table_cell
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.messages import check_count
from maxent_fast.models.classifier.linear import LinearClassifier
from maxent_fast.models.crf.estimator import CRF
from maxent_fast.models.ranker.choices import checked_offsets, unavailable
from maxent_fast.models.ranker.estimator import MaxEntRanker
from maxent_fast.tables.frames import is_frame

RANKER_OUTCOMES = ("not chosen", "chosen")
LABELS_SHOWN = 4
FEATURES_SHOWN = 20


class Feature(NamedTuple):
    name: str
    weight: float


@dataclass(frozen=True, eq=False)
class Contributions:
    """One prediction taken apart. The softmax of `baseline + shares.sum(axis=0)` is `probabilities`.

    `labels` start with the most probable; a ranker's are its candidates' positions. `features` start with the one
    that most separates the labels. `values` and `shares` have a row per feature and a column per label. `shares` holds
    the contributions, value × weight. `baseline` holds a classifier's intercepts, or a ranker's offsets.
    """

    labels: list[Any]
    probabilities: Vector
    features: list[str]
    values: Array
    shares: Array
    baseline: Vector

    def table(self, n_features: int = FEATURES_SHOWN, n_labels: int = LABELS_SHOWN) -> str:
        """The leading features and labels as text. The other features are added up in one line."""
        lines = list(zip(map(table_cell, self.features[:n_features]), self.shares, strict=False))
        if len(self.features) > n_features:
            lines.append((f"({len(self.features) - n_features:,} more)", self.shares[n_features:].sum(axis=0)))
        if self.baseline.any():
            lines.append(("(baseline)", self.baseline))
        lines += [("score", self.baseline + self.shares.sum(axis=0)), ("probability", self.probabilities)]
        cells = [["", *map(table_cell, self.labels[:n_labels])]]
        cells += [[name, *(f"{number + 0:.3f}" for number in row[:n_labels])] for name, row in lines]
        return aligned(cells)

    def __str__(self) -> str:
        return self.table()


def weights_by_label(model: Any) -> tuple[list[Any], Any]:
    """The labels, and a dense or CSR table with a row of weights for each. Two labels each get their log-odds."""
    if isinstance(model, CRF):
        labels = model.classes_
    else:
        _check_model(model)
        labels = list(RANKER_OUTCOMES) if isinstance(model, MaxEntRanker) else model.classes_.tolist()
    table = model.coef_
    if len(labels) != 2:
        return labels, sparse.csr_array(table) if sparse.issparse(table) else table
    rows = np.atleast_2d(dense(table))
    log_odds = rows[0] if len(rows) == 1 else rows[1] - rows[0]
    return labels, np.array([-log_odds, log_odds])


def strongest_features(model: Any, n: int = 10) -> dict[Any, list[Feature]]:
    """For each label, up to n features whose weights most favour it, the strongest first.

    With two labels a weight is the change in log-odds for that label. A ranker's labels are "chosen" and "not chosen".

    Parameters
    ----------
    model : estimator
        A fitted classifier, ranker or CRF.
    n : int, default=10
        The most features for each label.

    Returns
    -------
    dict
        From each label to a list of (name, weight).

    Examples
    --------
    >>> from maxent_fast import MaxEntClassifier, strongest_features
    >>> model = MaxEntClassifier().fit([["sun"], ["rain"]], ["dry", "wet"])
    >>> strongest_features(model)["wet"][0].name
    'rain'
    """
    check_count("n", n, least=0)
    (labels, table), names = weights_by_label(model), feature_names(model)
    strongest = {}
    for place, label in enumerate(labels):
        weights = dense(table[[place]])[0]
        columns = np.flatnonzero(weights > 0)
        columns = columns[np.argsort(-weights[columns], kind="stable")[:n]]
        strongest[label] = [Feature(names[column], float(weights[column])) for column in columns]
    return strongest


def contributions(model: Any, row: Any, offset: Any = None) -> Contributions:
    """What each feature adds to the scores of one prediction. Features that add nothing are left out.

    Parameters
    ----------
    model : estimator
        A fitted classifier or ranker.
    row : array, dict or list
        For a classifier, one row of X in any form that `predict` takes. For a ranker, the rows of one set of
        candidates.
    offset : array or None, default=None
        The offsets of a ranker's candidates.

    Returns
    -------
    Contributions
        Print it for a table.

    Examples
    --------
    >>> from maxent_fast import MaxEntClassifier, contributions
    >>> model = MaxEntClassifier().fit([["sun"], ["rain"]], ["dry", "wet"])
    >>> contributions(model, ["rain"]).features
    ['rain']
    """
    _check_model(model)
    if isinstance(model, MaxEntRanker):
        return _of_candidates(model, _checked_rows(model, row, unavailable(offset)), offset)
    if offset is not None:
        raise ValueError("Only a ranker takes an offset.")
    X = _checked_rows(model, _as_rows(model, row))
    if X.shape[0] != 1:
        raise ValueError(f"contributions explains one row at a time; got {X.shape[0]}.")
    weights, baseline = dense(model.coef_[:, X.indices]).T, model.intercept_
    if weights.shape[1] == 1:
        weights, baseline = np.pad(weights, ((0, 0), (1, 0))), np.pad(baseline, (1, 0))
    values = np.broadcast_to(X.data[:, None], weights.shape)
    return _in_order(model, model.classes_.tolist(), X.indices, values, values * weights, baseline)


def _of_candidates(model: Any, X: Any, offset: Any) -> Contributions:
    if not X.shape[0]:
        raise ValueError("contributions needs the rows of one set of candidates; got none.")
    offsets = checked_offsets(offset, Groups.of(np.zeros(X.shape[0], int), X.shape[0]))
    columns = np.unique(X.indices)
    values, baseline = X[:, columns].toarray().T, np.zeros(X.shape[0]) if offsets is None else offsets
    return _in_order(model, list(range(X.shape[0])), columns, values, values * model.coef_[columns, None], baseline)


def _in_order(
    model: Any, labels: list[Any], columns: Array, values: Array, shares: Array, baseline: Vector
) -> Contributions:
    scores = baseline + shares.sum(axis=0)
    by_score = np.argsort(-scores, kind="stable")
    by_effect = np.argsort(-np.ptp(shares, axis=1), kind="stable")
    by_effect = by_effect[shares[by_effect].any(axis=1)]
    names, places = feature_names(model), np.ix_(by_effect, by_score)
    return Contributions(
        labels=[labels[place] for place in by_score],
        probabilities=special.softmax(scores[by_score]),
        features=[names[column] for column in columns[by_effect]],
        values=values[places],
        shares=shares[places],
        baseline=baseline[by_score],
    )


def _check_model(model: Any) -> None:
    check_is_fitted(model)
    if not isinstance(model, LinearClassifier | MaxEntRanker):
        hint = " Pass its last step, pipeline[-1]." if hasattr(model, "steps") else ""
        raise ValueError(f"This explains the package's classifiers and rankers; got a {type(model).__name__}.{hint}")


def _as_rows(model: Any, row: Any) -> Any:
    """A lone row as a table of one row. A table stays as it is."""
    if is_frame(row) or isinstance(row, Matrix):
        return row
    if hasattr(row, "to_frame"):
        return [row.to_dict()] if model.vocabulary_ is not None else row.to_frame().T
    if hasattr(row, "ndim"):
        return row.reshape(1, -1) if row.ndim == 1 else row
    first = next(iter(row), None) if isinstance(row, list | tuple) else None
    return row if isinstance(first, Collection) and not isinstance(first, str) else [row]


def _checked_rows(model: Any, X: Any, excused: Any = None) -> Any:
    """X in the model's columns as CSR, with finite values and no repeated entry."""
    return Matrix.of(prediction_matrix(model, X, excused).to_csr()).to_csr().astype(np.float64)
