import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt

from maxent_fast import MaxEntClassifier, MaxEntClassifierCV, MaxEntRanker, balance, plot
from maxent_fast.explain import strongest_features

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def sample(n_labels=3):
    random = np.random.default_rng(0)
    X = random.normal(size=(90, 5))
    return X, (X @ random.normal(size=(5, n_labels)) + random.gumbel(size=(90, n_labels))).argmax(axis=1)


def captions(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_convergence_draws_each_history():
    models = [MaxEntClassifier(solver=solver).fit(*sample()) for solver in ("lbfgs", "scgis")]
    (ax,) = plot.convergence(*models).axes
    assert captions(ax) == ["lbfgs (converged)", "scgis (converged)"]
    best = min(model.result_.objective for model in models)
    expected = [record.objective / best - 1 for record in models[1].result_.history[:-1]]
    assert ax.lines[1].get_ydata()[: len(expected)].tolist() == expected
    assert plot.convergence(models[0].result_, x="seconds", ax=ax) is ax.figure


def test_weights_has_a_panel_for_each_label_on_one_scale():
    model = MaxEntClassifier().fit(*sample())
    axes = plot.weights(model, 2, labels=[2, 0]).axes
    for ax, label in zip(axes, [2, 0], strict=True):
        bars = [(tick.get_text(), bar.get_width()) for tick, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)]
        assert (ax.get_title(), bars) == (str(label), strongest_features(model, 2)[label])
        assert max(width for _, width in bars) < ax.get_xlim()[1] == axes[0].get_xlim()[1]


@pytest.mark.parametrize("pairs", ["all", "observed"])
def test_the_path_is_the_fit_at_each_C(pairs):
    (X, y), model = sample(), MaxEntClassifier(pairs=pairs)
    (ax,) = plot.regularisation_path(model, X, y, [10, 0.1], n=1).axes
    column, label = map(int, captions(ax)[0][1:].split(" → "))
    expected = [MaxEntClassifier(C, pairs=pairs).fit(X, y).coef_[label, column] for C in (0.1, 10)]
    assert ax.lines[0].get_ydata() == pytest.approx(expected, rel=1e-5)
    assert not hasattr(model, "coef_")


def test_a_rankers_path():
    X, y = sample()[0], np.tile([1, 0, 0], 30)
    (ax,) = plot.regularisation_path(MaxEntRanker(), X, y, [1, 2], n=1, groups=np.arange(90) // 3).axes
    coef = MaxEntRanker(2).fit(X, y, np.arange(90) // 3).coef_
    assert ax.lines[0].get_ydata()[1] == pytest.approx(coef[np.abs(coef).argmax()], rel=1e-5)


def test_a_search_shows_its_scores_and_its_choice():
    model = MaxEntClassifierCV([0.01, 1, np.inf], l1_ratios=[0, 1], cv=2).fit(*sample(2))
    (ax,) = plot.cross_validation(model).axes
    assert captions(ax) == ["l1_ratio = 0", "l1_ratio = 1", "chosen C = 1"]
    assert ax.lines[1].get_ydata() == pytest.approx(model.mean_scores_[1, :2])
    assert captions(plot.regularisation_path(model, *sample(2)).axes[0])[-1] == "chosen C = 1"


def test_names_stay_text():
    rows, y = [[r"$\nothing{$"], ["_low"], ["a\nb" + "c" * 500]], ["$x^$", "$y^$", "$y^$"]
    model = MaxEntClassifier().fit(rows, y)
    path = plot.regularisation_path(model, rows, y, [1, 2])
    for figure in (plot.weights(model), path):
        figure.savefig(io.BytesIO(), dpi=20)
    assert {r"$\nothing{$", "_low"} < set(captions(path.axes[0]))
    assert max(map(len, captions(path.axes[0]))) == plot.LONGEST_NAME


def test_a_model_of_zeros_draws_empty_axes():
    model = MaxEntClassifier(1e-6, l1_ratio=1).fit(*sample())
    assert [len(ax.patches) for ax in plot.weights(model).axes] == [0, 0, 0]
    assert plot.regularisation_path(model, *sample(), [1e-6, 1e-5]).axes[0].get_legend() is None


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda _: plot.convergence(MaxEntClassifier()), "fitted"),
        (lambda model: plot.convergence(model, x="time"), "x must"),
        (lambda model: plot.weights(model, 0), "n must"),
        (lambda model: plot.weights(model, labels=["0"]), "labels must"),
        (lambda model: plot.regularisation_path(model, *sample(), [1, np.inf]), "finite"),
        (lambda _: plot.weights(MaxEntClassifier().fit(np.tile(np.eye(61), (3, 1)), [*range(61)] * 3)), "at most 60"),
    ],
)
def test_mistakes_are_named_and_open_no_figure(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(MaxEntClassifier().fit(*sample()))
    assert not plt.get_fignums()


def test_convergence_of_iterative_scaling_falls_as_its_objective_does():
    X, y = sample()
    models = [MaxEntClassifier(solver=solver).fit(X, y) for solver in ("gis", "iis")]
    (ax,) = plot.convergence(*models).axes
    for line, model in zip(ax.lines, models, strict=True):
        distances, optimum = line.get_ydata(), MaxEntClassifier().fit(X, y).result_.objective
        assert (np.diff(np.log10(distances)) < 0).all()
        assert np.diff(np.log10(distances))[5:].min() > -1
        assert distances[10] == pytest.approx(model.result_.history[10].objective / optimum - 1)


def test_convergence_by_log_likelihood():
    X, y = sample()
    models = [MaxEntClassifier(np.inf, solver="lbfgs").fit(X, y), MaxEntClassifier(4).fit(X, y)]
    (ax,) = plot.convergence(*models, y="log_likelihood").axes
    assert [line.get_ydata()[0] for line in ax.lines] == pytest.approx([-90 * np.log(3)] * 2)
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(models[0].predict_log_proba(X)[np.arange(90), y].sum())
    assert ax.get_xscale() == "symlog"


def test_a_love_plot_starts_with_the_largest_difference():
    X = sample()[0]
    (ax,) = plot.balance(balance({"$a": X[:, 0], "b": X[:, 1]}, {"$a": X[:, 0].mean() + 0.1, "b": 0.8})).axes
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["b", "$a"]
    assert ax.lines[1].get_xdata()[1] == pytest.approx(-0.1 / X[:, 0].std())
    assert ax.lines[2].get_xdata() == pytest.approx([0, 0], abs=1e-9)
