"""Seeded awkward problems for the classifier and the ranker, and what a fit of each gets wrong."""

import warnings
from contextlib import nullcontext
from unittest import mock

import numpy as np
from scipy import sparse

from maxent_fast import MaxEntClassifier, MaxEntRanker
from maxent_fast.solvers.newton.options import OPTIONS as NEWTON_OPTIONS
from tests.campaign.oracle import Model


def large_solvers():
    """Treat every problem as too large for a factorised Hessian."""
    return mock.patch.dict(vars(NEWTON_OPTIONS), max_direct_weights=0)


def draw_columns(random, n_rows):
    """Awkward columns, and plain ones that the outcomes depend on. Their few binary digits keep all sums exact."""
    plain = np.round(16 * random.normal(size=(n_rows, random.integers(2, 5)))) / 16
    if random.random() < 0.5:
        levels = random.choice(4, n_rows, p=[0.55, 0.25, 0.12, 0.08])
        plain = np.hstack([plain[:, :2], np.eye(4)[levels][:, : random.integers(3, 5)]])
    X = plain.copy()
    if random.random() < 0.25:
        X[:, 1] += X[:, 0] * 2.0 ** random.integers(8, 28)
    elif random.random() < 0.25:
        X[:, 1] += 2.0 ** random.integers(4, 28)
    if random.random() < 0.2:
        X = np.column_stack([X, X[:, random.integers(X.shape[1])]])
    if random.random() < 0.15:
        X = np.column_stack([X, np.full(n_rows, 3.0)])
    if random.random() < 0.3:
        X *= 2.0 ** random.integers(-12, 13, X.shape[1])
    return X, plain


def draw_weights(random, size):
    kind = random.choice(["even", "mild", "spread", "two sizes"], p=[0.35, 0.15, 0.25, 0.25])
    if kind == "two sizes":
        return 10.0 ** np.where(random.random(size) < 0.8, *random.uniform(-8, 8, 2))
    return 10.0 ** random.uniform(*{"even": (0, 0), "mild": (-1, 1), "spread": (-8, 8)}[kind], size)


def draw_settings(random, n_columns):
    settings = {"C": np.inf if random.random() < 0.35 else 10.0 ** random.uniform(-6, 10)}
    settings["l1_ratio"] = random.choice([0, 0.5, 1], p=[0.5, 0.15, 0.35])
    if random.random() < 0.15:
        settings["prior_mean"] = np.round(random.normal(size=n_columns), 1) * 0.5
    if random.random() < 0.15:
        settings["prior_strength"] = random.choice([0, 0.1, 1, 10], n_columns)
    if random.random() < 0.2:
        settings["bounds"] = random.choice([-np.inf, -0.3, 0], n_columns), random.choice([np.inf, 0.7], n_columns)
    return settings


def prior_of(settings, columns):
    """l2, l1, mean, lower and upper for weights on these columns, where −1 stands for an intercept."""

    def spread(values, for_intercepts):
        return np.where(columns < 0, for_intercepts, values[columns] if np.ndim(values) else values)

    strength, ratio = spread(settings.get("prior_strength", 1.0), 0) / settings["C"], settings["l1_ratio"]
    lower, upper = settings.get("bounds", (-np.inf, np.inf))
    mean = spread(settings.get("prior_mean", 0.0), 0)
    return (1 - ratio) * strength, ratio * strength, mean, spread(lower, -np.inf), spread(upper, np.inf)


def fit_classifier(random, solver):
    n_rows, n_labels = random.integers(15, 70), random.choice([2, 3])
    (X, plain), weights = draw_columns(random, n_rows), draw_weights(random, n_rows)
    scores = plain @ random.normal(size=(plain.shape[1], n_labels)) * random.choice([0.3, 1, 3])
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    y[:n_labels] = range(n_labels)
    shares = np.eye(n_labels)[y]
    if random.random() < 0.15:
        y = shares = (shares + np.eye(n_labels)[random.integers(n_labels, size=n_rows)] / 3) * 0.75
    has_intercept, is_observed = random.random(2) < (0.7, 0.15)
    settings = draw_settings(random, X.shape[1])
    pairs = "observed" if is_observed else "all"
    model = MaxEntClassifier(**settings, solver=solver, fit_intercept=bool(has_intercept), pairs=pairs, n_threads=1)
    model.fit(sparse.csr_array(X) if random.random() < 0.4 else X, y, weights)

    coef = model.coef_.toarray() if is_observed else model.coef_
    labels = range(n_labels - len(coef), n_labels)
    features = [(j, k) for j in range(X.shape[1]) for k in labels if not is_observed or shares[:, k] @ abs(X[:, j])]
    features += [(-1, k) for k in labels] * int(has_intercept)
    table, X = np.column_stack([coef, model.intercept_]), np.column_stack([X, np.ones(n_rows)])
    F = np.column_stack([np.outer(X[:, j], np.eye(n_labels)[k]).ravel() for j, k in features])
    counts, prior = (weights[:, None] * shares).ravel(), prior_of(settings, np.array([j for j, _ in features]))
    oracle = Model(F, np.arange(n_rows + 1) * n_labels, counts, np.zeros(len(F)), *prior)
    return model, np.array([table[k - labels[0], j] for j, k in features]), oracle


def fit_ranker(random, solver):
    sizes = random.integers(2, 5, random.integers(10, 40))
    starts, sets = np.r_[0, sizes.cumsum()], np.repeat(np.arange(len(sizes)), sizes)
    (X, plain), weights = draw_columns(random, len(sets)), draw_weights(random, len(sizes))
    scores = plain @ random.normal(size=plain.shape[1]) * random.choice([0.3, 1, 3]) + random.gumbel(size=len(sets))
    y = 1.0 * (scores == np.maximum.reduceat(scores, starts[:-1])[sets])
    if random.random() < 0.15:
        y += random.poisson(0.3, len(y))
    offsets = random.normal(size=len(y)) * (random.random() < 0.3)
    settings = draw_settings(random, X.shape[1])
    model = MaxEntRanker(**settings, solver=solver, n_threads=1)
    model.fit(sparse.csr_array(X) if random.random() < 0.4 else X, y, sets, offsets, weights)
    return model, model.coef_, Model(X, starts, y * weights[sets], offsets, *prior_of(settings, np.arange(X.shape[1])))


def verdict(fit, seed, *, is_large, solver="auto"):
    """What is wrong with this draw's fit; or "right", "separated" or "unfinished"."""
    with warnings.catch_warnings(), large_solvers() if is_large else nullcontext():
        warnings.simplefilter("ignore", UserWarning)
        model, weights, oracle = fit(np.random.default_rng(seed), solver)
    result = model.result_
    if oracle.is_separable():
        return "separated" if result.status == "separated" else f"missed separation: {result.status}"
    if result.status == "separated":
        return "false separation"
    try:
        (objective, probabilities), (optimum, best) = oracle.evaluate(weights), oracle.optimum(weights)
    except ArithmeticError as error:
        return f"no verdict: {error}" if result.converged else "unfinished"
    # Where terms cancel in the scores, weights in double precision cannot pin the objective down any closer.
    totals = np.add.reduceat(oracle.counts, oracle.starts[:-1])[oracle.sets]
    rounding = 1e-12 + 1e-15 * np.abs(totals * probabilities - oracle.counts) @ (abs(oracle.F) @ abs(weights)) / optimum
    reported = result.objective / (model.C if np.isfinite(model.C) else 1)
    if abs(reported - objective) > (1e-9 + rounding) * objective:
        return f"wrong objective: {reported} for {objective}"
    if objective / optimum - 1 > result.bound + rounding:
        return f"bound too low: {result.bound:.1e} for {objective / optimum - 1:.1e}"
    if result.converged and (error := np.abs(probabilities - best).max()) > 0.01:
        return f"false convergence: a probability is off by {error:.3f}"
    return "right" if result.converged else "unfinished"
