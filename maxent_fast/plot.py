"""Pictures of a fit and of its weights. They need the `plot` extra. Each function returns its Matplotlib figure."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from maxent_fast.base.fitting import fitting
from maxent_fast.base.inputs import feature_names
from maxent_fast.base.paths import checked_Cs, warn_of_unfinished
from maxent_fast.base.settings import one_of
from maxent_fast.base.threads import single_threaded_blas
from maxent_fast.display import printable
from maxent_fast.explain import strongest_features, weights_by_label
from maxent_fast.messages import check_count
from maxent_fast.models.classifier.cross_validation import MaxEntClassifierCV
from maxent_fast.models.distribution.weighting import Weighting
from maxent_fast.solvers import FitResult

MAX_PANELS = 60
PANELS_ACROSS = 4
MAX_FEATURES = 50
LONGEST_NAME = 36
# Users' names are drawn as they are, whatever dollar signs or backslashes they hold.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
LINE_STYLES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
PATH_CS = np.logspace(-3, 3, 19)
# Closer fits would hardly move a line.
PATH_TOL = 1e-4
# Objectives that agree to this fraction are the same.
ROUNDING = 1e-14
# The usual limit on a standardised difference (Austin 2009).
BALANCED = 0.1


def convergence(*models: Any, x: str = "iteration", y: str = "distance", ax: Any = None) -> Any:
    """How each fit approached its optimum. The horizontal axis is logarithmic, since solvers differ a thousandfold.

    The optimum is taken to be the best objective that a fit of the same problem reached. Fits count as such if they
    started from the same objective and their bounds allow it.

    Parameters
    ----------
    *models : estimator or FitResult
        Fitted models, or their `result_`.
    x : {"iteration", "seconds"}, default="iteration"
        What the horizontal axis shows.
    y : {"distance", "log_likelihood"}, default="distance"
        The objective's relative distance from the optimum, which leaves out the iterates that reached it. Or the
        log-likelihood, less the prior's penalty if there is one.
    ax : Axes or None, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    Figure
        The Matplotlib figure.

    Examples
    --------
    >>> from maxent_fast import MaxEntClassifier, plot
    >>> X, y = [["sun"], ["sun", "wind"], ["rain"], ["rain", "wind"]] * 5, ["dry", "dry", "wet", "wet"] * 5
    >>> models = [MaxEntClassifier(solver=solver).fit(X, y) for solver in ("lbfgs", "newton")]
    >>> plot.convergence(*models).savefig("convergence.png")
    """
    one_of("iteration", "seconds").check("x", x)
    one_of("distance", "log_likelihood").check("y", y)
    results: list[Any] = [getattr(model, "result_", model) for model in models]
    if not results or not all(isinstance(result, FitResult) and result.history for result in results):
        raise ValueError("convergence needs fitted models whose result_ has a history.")
    if y == "log_likelihood" and any(isinstance(model, FitResult) for model in models):
        raise ValueError("The log-likelihood needs the models themselves, since the objective is scaled by their C.")
    fitted = [getattr(model, "ranker_", model) for model in models]
    Cs = [getattr(model, "C_", getattr(model, "C", np.inf)) for model in fitted]
    ax, lines = _axes(ax), []
    for number, (result, C) in enumerate(zip(results, Cs, strict=True)):
        places, objectives = np.array([(getattr(record, x), record.objective) for record in result.history]).T
        if y == "distance":
            heights = objectives / (_best_known(result, results) or 1) - 1
            places, heights = places[heights > ROUNDING], heights[heights > ROUNDING]
        else:
            heights = -objectives / (C if np.isfinite(C) else 1)
        # Lines often coincide, as those of GIS and IIS do where all rows have equally many features.
        style = {"linestyle": LINE_STYLES[number % len(LINE_STYLES)], "marker": "o", "markevery": [len(places) - 1]}
        lines += ax.plot(places, heights, **(style if len(places) else {}))
    if x == "iteration":
        # The stretch from the start to the first iteration is linear.
        ax.set_xscale("symlog", linthresh=1, linscale=0.3, subs=range(2, 10))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.set_xlim(0, 1.5 * max(2, *(result.history[-1].iteration for result in results), ax.dataLim.x1))
    else:
        ax.set_xscale("log")
    if y == "distance":
        ax.set(xlabel=x, ylabel="relative distance from the optimum", yscale="log")
    else:
        ax.set(xlabel=x, ylabel="log-likelihood" if np.isinf(Cs).all() else "log-likelihood, less the penalty")
    _legend(ax, lines, [f"{result.solver} ({result.status.value})" for result in results])
    return ax.figure


def balance(weighting: Weighting, X: Any = None, target_means: Any = None, *, ax: Any = None) -> Any:
    """A Love plot: each standardised difference from its target, before and after weighting.

    It shows the 50 that were largest before. The grey band, 0.1 to either side, is commonly taken as balance.

    Parameters
    ----------
    weighting : Weighting
        The result of `rake` or `balance`.
    X : data frame, dict of columns, matrix or None, default=None
        Other columns to check, in place of those that were weighted on.
    target_means : dict, sequence, data frame or None, default=None
        Their targets, as for `balance`.
    ax : Axes or None, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    Figure
        The Matplotlib figure.

    Examples
    --------
    >>> from maxent_fast import plot, rake
    >>> plot.balance(rake({"area": ["town", "town", "farm"]}, {"area": {"town": 6, "farm": 4}})).savefig("love.png")
    """
    if not isinstance(weighting, Weighting):
        raise ValueError(f"plot.balance takes the result of rake or balance; got a {type(weighting).__name__}.")
    table = weighting.balance_table(X, target_means).columns
    shown = np.argsort(-np.abs(table["smd_before"]), kind="stable")[:MAX_FEATURES]
    before, after, places = table["smd_before"][shown], table["smd_after"][shown], np.arange(len(shown))
    ax = _axes(ax, height=max(2.5, 1 + 0.25 * len(shown)))
    ax.axvspan(-BALANCED, BALANCED, color="0.92", zorder=0)
    ax.axvline(0, color="grey", linewidth=0.5)
    ax.hlines(places, before, after, color="0.7", linewidth=1)
    lines = ax.plot(before, places, "o", markerfacecolor="white", color="C1") + ax.plot(after, places, "o", color="C0")
    ax.set_yticks(places, [_shortened(table["feature"][j]) for j in shown], **PLAIN_TEXT)
    ax.set(xlabel="standardised difference from the target", ylim=(len(shown) - 0.4, -0.6))
    _legend(ax, lines, ["before", "after"])
    return ax.figure


def weights(model: Any, n: int = 10, *, labels: Iterable[Any] | None = None) -> Any:
    """A panel for each label, with bars for the weights that most favour it.

    Parameters
    ----------
    model : estimator
        A fitted model, as for `strongest_features`.
    n : int, default=10
        The most bars in a panel, up to 50.
    labels : iterable or None, default=None
        The labels to show, up to 60; by default all.

    Returns
    -------
    Figure
        The Matplotlib figure.

    Examples
    --------
    >>> from maxent_fast import MaxEntClassifier, plot
    >>> X, y = [["sun"], ["sun", "wind"], ["rain"], ["rain", "wind"]] * 5, ["dry", "dry", "wet", "wet"] * 5
    >>> plot.weights(MaxEntClassifier().fit(X, y)).savefig("weights.png")
    """
    check_count("n", n, MAX_FEATURES)
    strongest = strongest_features(model, n)
    shown = _chosen(labels, list(strongest))
    if len(shown) > MAX_PANELS:
        raise ValueError(f"A figure holds at most {MAX_PANELS} labels; got {len(shown):,}. Choose some with labels=.")
    n_down = -(-len(shown) // PANELS_ACROSS)
    n_across, n_bars = -(-len(shown) // n_down), max(1, *(len(strongest[label]) for label in shown))
    longest = max((len(_shortened(name)) for label in shown for name, _ in strongest[label]), default=0)
    size = n_across * (2.6 + 0.09 * longest), n_down * (0.7 + 0.22 * n_bars) + 0.3
    figure = plt.figure(figsize=size, layout="constrained")
    for place, label in enumerate(shown):
        ax, features = figure.add_subplot(n_down, n_across, place + 1), strongest[label]
        ax.barh(range(len(features)), [feature.weight for feature in features])
        ax.set_yticks(range(len(features)), [_shortened(feature.name) for feature in features], **PLAIN_TEXT)
        ax.set_title(_shortened(label), **PLAIN_TEXT)
        ax.set_ylim(n_bars - 0.4, -0.6)
        ax.sharex(figure.axes[0])
        ax.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_xlim(0, 1.05 * max((w for label in shown for _, w in strongest[label]), default=1))
    figure.supxlabel("weight" if len(strongest) > 2 else "change in log-odds", fontsize="medium")
    return figure


def regularisation_path(
    model: Any,
    X: Any,
    y: Any,
    Cs: Any = None,
    *,
    n: int = 10,
    labels: Iterable[Any] | None = None,
    ax: Any = None,
    **fit_options: Any,
) -> Any:
    """Fit a copy of the model at each C, and draw the weights that lead along the path.

    Parameters
    ----------
    model : estimator
        It gives the other settings. A fitted `MaxEntClassifierCV` brings its own Cs and its chosen `l1_ratio`.
    X : array-like, sparse matrix or list
        The rows, as for the model's `fit`.
    y : array-like
        Their labels.
    Cs : array-like or None, default=None
        Finite values of C; by default 19 from 0.001 to 1000.
    n : int, default=10
        The most weights to draw, up to 50.
    labels : iterable or None, default=None
        Draw only the weights of these labels.
    ax : Axes or None, default=None
        Where to draw; by default in a new figure.
    **fit_options : object
        Further arguments of `fit`, such as `sample_weight`.

    Returns
    -------
    Figure
        The Matplotlib figure.

    Examples
    --------
    >>> from maxent_fast import MaxEntClassifier, plot
    >>> X, y = [["sun"], ["sun", "wind"], ["rain"], ["rain", "wind"]] * 5, ["dry", "dry", "wet", "wet"] * 5
    >>> plot.regularisation_path(MaxEntClassifier(l1_ratio=1), X, y, [0.1, 1, 10]).savefig("path.png")
    """
    check_count("n", n, MAX_FEATURES)
    chosen_C = None
    if isinstance(model, MaxEntClassifierCV):
        check_is_fitted(model)
        Cs, chosen_C = model.Cs_[np.isfinite(model.Cs_)] if Cs is None else Cs, model.C_
        model = model.classifier(l1_ratio=model.l1_ratio_)
    Cs = checked_Cs(PATH_CS if Cs is None else Cs)
    if np.isinf(Cs[-1]):
        raise ValueError("Cs must be finite, to have a place on the axis.")
    model = clone(model).set_params(tol=max(model.tol, PATH_TOL))
    shown, tables = _weights_along(model, Cs, None if labels is None else _listed(labels), X, y, **fit_options)
    # By plain size, the rare features that weak regularisation sets free would crowd out those that matter all along.
    relative = [abs(table) / (abs(table).max() or 1) for table in tables]
    sizes, names = sum(relative[1:], relative[0]).tocoo(), feature_names(model)
    ax, lines, captions = _axes(ax), [], []
    for place, entry in enumerate(np.argsort(-sizes.data, kind="stable")[:n]):
        row, column = sizes.row[entry], sizes.col[entry]
        lines += ax.plot(Cs, [table[row, column] for table in tables], marker=".", linestyle=LINE_STYLES[place // 10])
        captions.append(_shortened(names[column]) + (f" → {_shortened(shown[row])}" if len(shown) > 1 else ""))
    ax.axhline(0, color="grey", linewidth=0.5)
    ax.set(xlabel="C", xscale="log")
    ax.set_ylabel("weight" if len(shown) > 1 else f"weight for {_shortened(shown[0])}", **PLAIN_TEXT)
    _legend(ax, *_with_choice(ax, lines, captions, chosen_C))
    return ax.figure


def _weights_along(model: Any, Cs: Any, labels: Any, *data: Any, **fit_options: Any) -> tuple[list[Any], list[Any]]:
    """The labels to show, and at each C a sparse table of their weights."""
    tables, results = [], []
    with fitting(model), single_threaded_blas:
        for result in model._path(Cs, *data, **fit_options):
            known, table = weights_by_label(model)
            shown = known[1:] if labels is None and len(known) == 2 else _chosen(labels, known)
            tables.append(sparse.csr_array(table[[known.index(label) for label in shown]], dtype=np.float32))
            results.append((model.C, result))
    warn_of_unfinished(results, "along the path", "Raise max_iter, or leave those out of Cs.")
    return shown, tables


def cross_validation(model: MaxEntClassifierCV, *, ax: Any = None) -> Any:
    """The mean held-out score at each finite C, in a band of one standard error over the folds.

    Parameters
    ----------
    model : MaxEntClassifierCV
        A fitted model.
    ax : Axes or None, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    Figure
        The Matplotlib figure.

    Examples
    --------
    >>> from maxent_fast import MaxEntClassifierCV, plot
    >>> X, y = [["sun"], ["sun", "wind"], ["rain"], ["rain", "wind"]] * 5, ["dry", "dry", "wet", "wet"] * 5
    >>> plot.cross_validation(MaxEntClassifierCV([0.1, 1, 10]).fit(X, y)).savefig("scores.png")
    """
    check_is_fitted(model, "scores_")
    is_finite, ax, lines = np.isfinite(model.Cs_), _axes(ax), []
    Cs, scores = model.Cs_[is_finite], model.scores_[~np.isnan(model.scores_).any(axis=(1, 2))][:, :, is_finite]
    for means, errors in zip(scores.mean(axis=0), scores.std(axis=0) / np.sqrt(max(len(scores) - 1, 1)), strict=True):
        lines += ax.plot(Cs, means, marker=".")
        ax.fill_between(Cs, means - errors, means + errors, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    name = model.scoring if isinstance(model.scoring, str) else "score"
    ax.set(xlabel="C", xscale="log", ylabel=f"held-out {'neg_log_loss' if name == 'auto' else name}")
    _legend(ax, *_with_choice(ax, lines, [f"l1_ratio = {ratio:g}" for ratio in model.l1_ratios_], model.C_))
    return ax.figure


def _best_known(result: FitResult, results: list[FitResult]) -> float:
    start, lowest = result.history[0].objective, result.objective / (1 + result.bound) * (1 - ROUNDING)
    same = [other for other in results if np.isclose(other.history[0].objective, start, rtol=1e-5, atol=0)]
    return min(result.objective, *(other.objective for other in same if other.objective >= lowest))


def _axes(ax: Any, height: float = 4.5) -> Any:
    ax = plt.figure(figsize=(8, height), layout="constrained").add_subplot() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _with_choice(ax: Any, lines: list[Any], captions: list[str], C: float | None) -> tuple[list[Any], list[str]]:
    if C is None or np.isinf(C):
        return lines, captions
    return [*lines, ax.axvline(C, color="black", linestyle=":")], [*captions, f"chosen C = {C:.3g}"]


def _legend(ax: Any, lines: list[Any], captions: list[str]) -> None:
    if not lines:
        return
    # The captions are set afterwards, since a legend may leave out those that begin with an underscore.
    placement = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": -(-len(lines) // 18)}
    for text, caption in zip(
        ax.legend(lines, ["-"] * len(lines), frameon=False, **placement).texts, captions, strict=True
    ):
        text.set(text=caption, **PLAIN_TEXT)


def _listed(labels: Iterable[Any]) -> list[Any]:
    return [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else list(labels)


def _chosen(labels: Iterable[Any] | None, known: list[Any]) -> list[Any]:
    chosen = known if labels is None else _listed(labels)
    if not chosen or not set(chosen) <= set(known):
        raise ValueError(f"labels must be some of the model's, such as {known[0]!r}; got {chosen!r}.")
    return chosen


def _shortened(name: Any) -> str:
    """Cut in the middle, where names differ least."""
    text, half = printable(name), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"
