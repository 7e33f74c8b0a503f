"""The constraints of maximum entropy, made visible: each feature's expectation in the data and under the model."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.groups import Groups
from maxent_fast.base.inputs import dense, feature_names, is_dask, prediction_matrix, with_intercept
from maxent_fast.base.priors import build_penalty
from maxent_fast.display import Summary, aligned, table_cell
from maxent_fast.models.classifier.events import class_weights, read_targets
from maxent_fast.models.classifier.linear import LinearClassifier
from maxent_fast.models.ranker.choices import unavailable, weighted_counts
from maxent_fast.models.ranker.estimator import MaxEntRanker
from maxent_fast.models.ranker.function_model import FeatureFunctionModel, by_position
from maxent_fast.penalty import Penalty

ROWS_SHOWN = 40
# The probabilities of this many (row, label) pairs are held at a time.
BLOCK_ANSWERS = 1 << 22


class Expectations(Summary):
    """The text of the table. `empirical` and `model` have an entry for each row of `to_frame()`.

    `conditional_entropy` is the model's H(y|x) on these inputs, and `log_likelihood` is for one observation, in nats.
    `note` says whether the two expectations must agree, and if not, why.
    """

    empirical: Vector
    model: Vector
    conditional_entropy: float
    log_likelihood: float
    note: str


class _Sums(NamedTuple):
    """Over all observations, which weigh `total`."""

    labels: Array
    features: Array
    empirical: Vector
    model: Vector
    entropy: float
    loss: float
    total: float


def expectations(
    model: Any, X: Any, y: Any, groups: Any = None, *, offset: Any = None, sample_weight: Any = None
) -> Expectations:
    """Each feature's mean in the data, Σ p̃(x, y) f(x, y), beside its mean under the model, Σ p̃(x) p(y|x) f(x, y).

    With no prior they are equal on the training data: those are the constraints under which the entropy is greatest.

    Parameters
    ----------
    model : estimator
        A fitted classifier, ranker or `FeatureFunctionModel`. A classifier's features pair a column with a label.
    X : matrix, data frame or list
        The rows, as for the model's `fit`.
    y : array
        Their outcomes.
    groups : array, data frame or None, default=None
        For a ranker, the label of each candidate's set.
    offset : array or None, default=None
        For a ranker, added to each candidate's score.
    sample_weight : array or None, default=None
        How many times each observation counts. A classifier's `class_weight` applies as well.

    Returns
    -------
    Expectations
        A string that also has `to_frame()` and `conditional_entropy`.

    Examples
    --------
    >>> import numpy as np
    >>> from maxent_fast import MaxEntClassifier, expectations
    >>> X, y = [["sun"], ["sun"], ["sun"], ["rain"], ["rain"]], ["go", "go", "stay", "go", "stay"]
    >>> found = expectations(MaxEntClassifier(C=np.inf).fit(X, y), X, y)
    >>> bool(np.allclose(found.empirical, found.model)), round(found.conditional_entropy, 4)
    (True, 0.6592)
    """
    check_is_fitted(model)
    if isinstance(model, FeatureFunctionModel):
        model, (X, y, groups, _), sample_weight = model.ranker_, model._rows(X, y), by_position(sample_weight)
    if is_dask(X):
        raise ValueError("expectations needs its rows in memory. Pass X.compute().")
    if isinstance(model, MaxEntRanker):
        if groups is None:
            raise ValueError("For a ranker, expectations needs groups: the label of each candidate's set.")
        sums = _of_ranker(model, X, y, groups, offset, sample_weight)
    elif not isinstance(model, LinearClassifier):
        raise ValueError(f"expectations takes this package's classifiers and rankers; got a {type(model).__name__}.")
    elif groups is not None or offset is not None:
        raise ValueError("Only a ranker takes groups and offset. Give the weights of rows as sample_weight=.")
    else:
        sums = _of_classifier(model, X, y, sample_weight)
    return _table(sums, _explanation(model, sums))


def _of_ranker(model: MaxEntRanker, X: Any, y: Any, groups: Any, offset: Any, sample_weight: Any) -> _Sums:
    matrix = prediction_matrix(model, X, unavailable(offset))
    sets = Groups.of(groups, matrix.shape[0])
    counts, logs = (
        weighted_counts(y, sample_weight, sets),
        sets.gathered(model.predict_log_proba(matrix, groups, offset)),
    )
    if not counts.any():
        raise ValueError("y is zero everywhere, so there is no observation.")
    totals, probabilities = np.repeat(np.add.reduceat(counts, sets.starts[:-1]), sets.sizes), np.exp(logs)
    empirical, expected = (sets.scattered(amounts) @ matrix.to_scipy() for amounts in (counts, totals * probabilities))
    names, loss = np.array(feature_names(model), object), -counts[counts > 0] @ logs[counts > 0]
    entropy = totals @ special.entr(probabilities)
    return _Sums(np.full(len(names), None), names, empirical, expected, entropy, loss, counts.sum())


def _of_classifier(model: LinearClassifier, X: Any, y: Any, sample_weight: Any) -> _Sums:
    matrix, labels = prediction_matrix(model, X), model.classes_.tolist()
    counts, X = _label_counts(model, y, sample_weight, matrix.shape[0]), matrix.to_scipy()
    totals, step = counts.sum(axis=1), max(1, BLOCK_ANSWERS // len(labels))
    empirical, expected, entropy, loss = counts.T @ X, np.zeros((len(labels), X.shape[1] + 1)), 0.0, 0.0
    for start in range(0, X.shape[0], step):
        block = slice(start, start + step)
        logs = model.predict_log_proba(matrix.viewing(rows := X[block]))
        masses = totals[block, None] * np.exp(logs)
        expected += np.column_stack([masses.T @ rows, masses.sum(axis=0)])
        entropy, loss = entropy - np.vdot(masses, logs), loss - (counts[block] * logs).sum()
    empirical = np.column_stack([dense(empirical), counts.sum(axis=0)])
    has_weight = np.ones(expected.shape, bool)
    has_weight[:, -1] = getattr(model, "fit_intercept", False)
    if sparse.issparse(model.coef_):
        has_weight[:, :-1] = False
        has_weight[model.coef_.tocoo().coords] = True
    elif (min_count := getattr(model, "min_count", 1)) > 1:
        has_weight[:, :-1] = (X != 0).sum(axis=0) >= min_count
    rows, columns = np.nonzero(has_weight)
    names = np.fromiter(labels, object)[rows], np.array(with_intercept(feature_names(model)), object)[columns]
    return _Sums(*names, empirical[has_weight], expected[has_weight], entropy, loss, totals.sum())


def _label_counts(model: Any, y: Any, sample_weight: Any, n_rows: int) -> Any:
    """A sparse table of rows × the model's labels."""
    targets = read_targets(y, sample_weight, n_rows)
    places = model._places_of(targets)
    if (places < 0).any():
        raise ValueError(f"y has the label {targets.classes.tolist()[places.argmin()]!r}, which the model lacks.")
    weights, rows = targets.weights, np.arange(n_rows) if targets.rows is None else targets.rows
    if getattr(model, "class_weight", None) is not None:
        totals = np.bincount(places[targets.labels], weights, len(model.classes_))
        weights = weights * class_weights(model.class_weight, model.classes_, totals)[places[targets.labels]]
    return sparse.csr_array((weights, (rows, places[targets.labels])), shape=(n_rows, len(model.classes_)))


def _explanation(model: Any, sums: _Sums) -> str:
    if not hasattr(model, "result_"):
        return "This model was not fitted here, so it is unknown whether the two should agree."
    model = model._as_fitted() if isinstance(model, LinearClassifier) else model
    (penalty, weights), result = _prior_of(model), model.result_
    if not result.has_objective(sums.loss + penalty.value(weights), model.C):
        return "These are not the data and weights that the model was fitted on, so the two need not agree."
    causes = []
    if not penalty.is_absent:
        is_plain = penalty.is_uniform and penalty.is_smooth
        rule = f" Here empirical − model = weight / (C · {sums.total:.10g} observations)." if is_plain else ""
        causes.append(f"The prior is why they differ: it shrinks the weights.{rule} With C=np.inf there is none.")
    if penalty.is_bounded and np.any((weights == penalty.lower) | (weights == penalty.upper)):
        causes.append("They differ for the weights that sit on their bounds.")
    if not result.converged:
        causes.append(f"The fit did not converge ({result.status}), which leaves some difference.")
    return " ".join(causes) or "With no prior they agree, as maximum entropy requires."


def _prior_of(model: Any) -> tuple[Penalty, Vector]:
    """Over the entries of `coef_`, which come with it."""
    coef = model.coef_.tocoo() if sparse.issparse(model.coef_) else model.coef_
    places = coef.coords if sparse.issparse(coef) else ...
    weights = np.ravel(coef.data if sparse.issparse(coef) else coef)
    return build_penalty(
        model, len(weights), lambda table: np.broadcast_to(table, coef.shape)[places].ravel(), 1
    ), weights


def _table(sums: _Sums, note: str) -> Expectations:
    columns = {"label": sums.labels, "feature": sums.features}
    columns |= {"empirical": sums.empirical / sums.total, "model": sums.model / sums.total}
    entropy, log_likelihood = float(sums.entropy / sums.total), float(-sums.loss / sums.total)
    lines = [["label", "feature", "empirical", "model"]]
    for label, feature, *means in zip(*(column[:ROWS_SHOWN].tolist() for column in columns.values()), strict=True):
        lines.append([table_cell(label), table_cell(feature), *map("{:.6g}".format, means)])
    has_labels = len(sums.labels) and sums.labels[0] is not None
    text = aligned(lines, n_left=2) if has_labels else aligned([line[1:] for line in lines])
    more = f"\n({len(sums.labels) - ROWS_SHOWN:,} more in to_frame())" if len(sums.labels) > ROWS_SHOWN else ""
    facts = [["Conditional entropy, nats", f"{entropy:.6f}"], ["Mean log-likelihood", f"{log_likelihood:.6f}"]]
    table = Expectations(f"{text}{more}\n\n{aligned(facts)}\n\n{note}")
    table.columns, table.empirical, table.model = columns, columns["empirical"], columns["model"]
    table.conditional_entropy, table.log_likelihood, table.note = entropy, log_likelihood, note
    return table
