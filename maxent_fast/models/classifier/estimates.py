"""A classifier's estimates and their errors, from another look at its training data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse, special

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import checked_weights, feature_names, is_dask, prediction_matrix, with_intercept
from maxent_fast.base.labels import as_labels, factorise
from maxent_fast.base.priors import build_penalty
from maxent_fast.base.settings import one_of
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.display import table_cell
from maxent_fast.inference.covariance import Inference
from maxent_fast.inference.evidence import KINDS, Evidence, limit_of, membership, per_repeat, scatter_of
from maxent_fast.inference.reference_levels import treatment_coding
from maxent_fast.inference.summary import FitSummary, Terms, Wording, summarise
from maxent_fast.layouts.classes import ClassProblem, Output, predict
from maxent_fast.models.classifier.absent_labels import ABSENT_SCORE
from maxent_fast.models.classifier.columns import ColumnChoice, ColumnMap
from maxent_fast.models.classifier.events import Events, to_events
from maxent_fast.solvers import Status
from maxent_fast.tables.frames import in_row_order

# The covariance of this many weights takes 130 MB, and about ten seconds.
MAX_WEIGHTS = 4000
# The gradients of observations are held this many numbers at a time.
BLOCK_NUMBERS = 1 << 20
WORDING = Wording("Rows", "Observations", "with intercepts alone", "Constant", "labels")
NOT_TRAINING_DATA = (
    "The summary needs the X, y and sample_weight that the model was fitted on, with its settings unchanged, "
    "but these give another objective."
)


def summary_of(
    model: Any, X: Any, y: Any, kind: str, sample_weight: Any, clusters: Any, reference: Any, confidence: float
) -> FitSummary:
    one_of(*KINDS).check("kind", kind)
    if (kind == "clustered") != (clusters is not None):
        raise ValueError('kind="clustered" and clusters=, a label for each row, go together. Give both or neither.')
    if is_dask(X):
        raise ValueError("A summary needs its rows in memory. Pass X.compute().")
    clusters = in_row_order(clusters, X, "clusters")
    n_threads, result = thread_count(model.n_threads), model.result_
    matrix = prediction_matrix(model, X).checked(n_threads)
    events = to_events(matrix, y, sample_weight, model.class_weight, n_threads)
    columns, problem, weights = _as_solved(model, events, n_threads)
    labels, features = events.presence, columns.features
    assert labels is not None
    penalty = build_penalty(
        model, features.n_pairs, lambda table: columns.flatten(labels.narrowed(table, features.width)), n_threads
    )
    is_separated = result.status is Status.SEPARATED
    with single_threaded_blas:
        if not result.has_objective(problem.evaluate(weights) + penalty.value(weights), model.C):
            raise ValueError(NOT_TRAINING_DATA)
        if result.converged or is_separated:
            weights = limit_of(problem, penalty, weights)
        sums = problem.evaluate(weights), problem.hessian(weights).matrix()
    evidence = _evidence(
        problem, events, weights, *sums, kind, _owners(events, matrix.shape[0], sample_weight, clusters)
    )
    inference = Inference.of(evidence, problem, penalty, weights, is_separated)
    terms = _terms(model, events.classes.tolist(), columns, inference, reference, kind)
    return summarise(terms, weights, inference, result, WORDING, kind, confidence)


def _as_solved(model: Any, events: Events, n_threads: int) -> tuple[ColumnMap, ClassProblem, Vector]:
    """The problem with a weight for every feature that may have one, and the model's weights in it."""
    labels = events.presence
    assert labels is not None
    is_present = model.intercept_ != ABSENT_SCORE if len(model.classes_) > 2 else np.ones(2, bool)
    if model.classes_[is_present].tolist() != events.classes.tolist():
        raise ValueError(NOT_TRAINING_DATA)
    if model.coef_.shape[1] * len(model.intercept_) > MAX_WEIGHTS and model.min_count == 1 and model.pairs == "all":
        raise _too_many(model.coef_.size)
    choice = ColumnChoice(model.min_count, model.pairs == "observed", model.fit_intercept, keep_empty=True)
    columns, matrix = choice.prepare(events, centre=False, l1=None)
    if model.fit_intercept and model.pairs == "all" and matrix.starts is None:
        # Centred columns keep more digits in the Hessian, and a constant one becomes zero.
        columns, matrix = columns.centred(matrix)
    if columns.features.n_weights > MAX_WEIGHTS:
        raise _too_many(columns.features.n_weights)
    rows = np.flatnonzero(is_present)[-columns.features.width :] if len(model.intercept_) > 2 else slice(None)
    weights = columns.to_weights(model.coef_[rows], model.intercept_[rows])
    return (
        columns,
        ClassProblem(matrix, events.labels, events.weights, columns.features, n_threads, events.rows),
        weights,
    )


def _too_many(n_weights: int) -> ValueError:
    return ValueError(
        f"A summary takes at most {MAX_WEIGHTS:,} weights; this model has {n_weights:,}. See strongest_features."
    )


def _owners(events: Events, n_rows: int, sample_weight: Any, clusters: Any) -> Any:
    """The matrix that adds up the events' gradients by cluster or, without clusters, by row."""
    rows = np.arange(n_rows) if events.rows is None else events.rows
    if clusters is None:
        return membership(rows, per_repeat(checked_weights(sample_weight, n_rows))[rows])
    codes = factorise(as_labels(clusters, "clusters"), "clusters")[1]
    if len(codes) != n_rows:
        raise ValueError(f"clusters has {len(codes):,} labels, and X has {n_rows:,} rows.")
    return membership(codes[rows])


def _evidence(
    problem: ClassProblem, events: Events, weights: Vector, loss: float, information: Array, kind: str, owners: Any
) -> Evidence:
    totals, empty = np.bincount(events.labels, events.weights), np.empty((0, 0))
    null_loss = -float(special.xlogy(totals, totals / totals.sum()).sum())
    n_rows = len(events.labels if events.rows is None else np.unique(events.rows))
    scatter = empty if kind == "plain" else _scatter(problem, weights, owners)
    scatters = (empty, scatter) if kind == "clustered" else (scatter, empty)
    n_clusters = int(np.count_nonzero(np.diff(owners.indptr)))
    return Evidence(loss, null_loss, n_rows, float(totals.sum()), n_clusters, information, *scatters)


def _scatter(problem: ClassProblem, weights: Vector, owners: Any) -> Array:
    """Σ ggᵀ over the owners' gradients. An event's is its row times its residual for each label."""
    features, matrix = problem.features, problem.matrix
    coef, intercept = ColumnMap.plain(features).to_coefficients(weights)
    with single_threaded_blas:
        residuals = predict(matrix, coef, intercept, features.n_labels, Output.PROBABILITIES, problem.n_threads)
    residuals[np.arange(len(residuals)), problem.labels] -= 1
    residuals *= problem.row_weights[:, None]
    X, first = matrix.to_scipy(), features.n_labels - features.width
    predicates, labels = features.pairs_at(np.arange(features.n_weights))
    places = (labels - first) * (features.n_predicates + 1) + predicates
    step, scatter = max(1, BLOCK_NUMBERS // (places.max() + 1)), np.zeros((len(weights), len(weights)))
    for start in range(0, owners.shape[0], step):
        block, parts = owners[start : start + step], []
        for label in range(first, features.n_labels):
            weighted = sparse.csr_array(block, copy=True)
            weighted.data *= residuals[block.indices, label]
            parts += [weighted @ X, weighted.sum(axis=1)[:, None]]
        gradients = sparse.hstack(parts, "csr") if sparse.issparse(X) else np.hstack(parts)
        scatter += scatter_of(gradients[:, places])
    return scatter


def _terms(
    model: Any, labels: Sequence[Any], columns: ColumnMap, inference: Inference, reference: Any, kind: str
) -> Terms:
    """Each label's weights less the first's, with the intercept in front."""
    names, features, n = with_intercept(feature_names(model)), columns.features, columns.n_columns
    predicates, owners = features.pairs_at(np.arange(features.n_weights))
    # From the solver's predicates to the user's features, of which the intercept is the last.
    kept = np.append(np.arange(n) if columns.kept is None else columns.kept, n)
    unshifted = sparse.lil_array(membership(kept))
    unshifted[n, columns.shifted] = -columns.offsets
    by_weight, shown = unshifted.tocsr()[:, predicates], np.roll(np.arange(n + 1), 1)[not model.fit_intercept :]

    def changes_nothing(places: Array, amounts: Vector) -> bool:
        direction = np.zeros(n + 1)
        direction[places] = amounts
        direction[n] += columns.offsets @ direction[kept[columns.shifted]]
        direction = direction[kept[predicates]] * (owners == features.n_labels - 1)
        return inference.changes_nothing(np.flatnonzero(direction), direction[direction != 0])

    def expand(contrasts: Any) -> Any:
        of_weights = contrasts @ by_weight[shown]
        signs = (1.0 * (owners == label) - (owners == 0) for label in range(1, features.n_labels))
        return sparse.vstack([of_weights @ sparse.diags_array(sign) for sign in signs], "csr")

    is_sound = np.bincount(kept[predicates], ~inference.is_informed, n + 1) == 0
    coding = treatment_coding(
        model.schema_, n + 1, [n] if model.fit_intercept else None, changes_nothing, reference, is_sound
    )
    references = [place + model.fit_intercept for place in coding.references]
    coding = coding._replace(contrasts=coding.contrasts[shown][:, shown], references=references)
    others = "each label" if len(labels) > 2 else table_cell(labels[1])
    notes = [f"The weights are log-odds of {others} against the reference label, {table_cell(labels[0])}."]
    if model.class_weight is not None and kind == "plain":
        notes.append('Plain errors count class weights as repeats of rows. kind="robust" does not.')
    return Terms(labels[1:], [names[j] for j in shown], coding, expand, notes)
