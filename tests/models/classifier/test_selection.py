import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench.datasets import pp_attachment
from bench.workloads import word_tuples
from maxent_fast import MaxEntClassifier
from maxent_fast.kernels.gains import Gains
from maxent_fast.models.classifier.selection import GainSelector


def sample(n_labels, n_rows=80, n_columns=12):
    random = np.random.default_rng(n_labels)
    X = random.normal(size=(n_rows, n_columns)) * (random.random((n_rows, n_columns)) < 0.4)
    X[:, ::2] = X[:, ::2] != 0
    y = (X @ random.normal(size=(n_columns, n_labels)) + random.gumbel(size=(n_rows, n_labels))).argmax(axis=1)
    return X, y, random.uniform(0.5, 2, n_rows)


def plain_gain(x, label, logs, y, row_weights, C):
    def loss(weight):
        scores = logs + weight * np.outer(x, np.arange(logs.shape[1]) == label)
        return weight**2 / (2 * C) - row_weights @ special.log_softmax(scores, axis=1)[np.arange(len(y)), y]

    return loss(0) - optimize.minimize_scalar(loss, (-0.01, 0.01), tol=1e-12).fun


@parametrize_with_checks([GainSelector(2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("scale", "C"), [(1, 1), (1, 1e9), (300, 1)])
def test_the_kernel_finds_the_best_weight(scale, C, n_threads):
    X, y, row_weights = sample(3, n_rows=900, n_columns=6)
    X, logs = X * scale, special.log_softmax(4 * np.random.default_rng(0).normal(size=(900, 3)), axis=1)
    columns = sparse.csc_array(X)
    by_columns = (columns.indptr.astype(np.int64), columns.indices, columns.data)
    kernel = Gains(*by_columns, y.astype(np.int32), row_weights, np.exp(logs).T.copy(), 1 / C, n_threads)
    places, labels = np.divmod(np.arange(18), 3)
    kernel.of_many(places, labels, gains := np.empty(18))
    expected = [plain_gain(X[:, j], label, logs, y, row_weights, C) for j, label in zip(places, labels, strict=True)]
    assert gains == pytest.approx(expected, rel=1e-7, abs=1e-9)
    assert kernel.of_one(5, 2)[0] == gains[-1]


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize("C", [0.1, 100])
def test_without_growth_it_is_the_papers_method(n_labels, C):
    X, y, row_weights = sample(n_labels, n_columns=14)
    selector = GainSelector(3, C=C, growth=0).fit(X, y, row_weights)
    for count, (column, gain) in enumerate(zip(selector.selected_, selector.gains_, strict=True)):
        chosen = np.c_[np.zeros(len(y)), X[:, selector.selected_[:count]]]
        logs = MaxEntClassifier(C).fit(chosen, y, row_weights).predict_log_proba(chosen)
        gains = np.array([max(plain_gain(x, k, logs, y, row_weights, C) for k in range(n_labels)) for x in X.T])
        gains[selector.selected_[:count]] = 0
        assert (column, gain) == (gains.argmax(), pytest.approx(gains.max()))


def test_a_copy_of_a_chosen_column_falls_behind_between_refits():
    X, y, _ = sample(2, n_rows=2000)
    selected = GainSelector(6, C=100, growth=100).fit(np.repeat(X, 2, axis=1), y).selected_
    assert len(set(selected // 2)) == 6


def test_an_offset_does_not_hide_a_column():
    X, y, _ = sample(2)
    X[:, 3] = y + np.random.default_rng(0).normal(2020, 0.5, len(y))
    assert GainSelector(1).fit(X, y).selected_.tolist() == [3]


def test_names_go_through_a_pipeline():
    rows, y = [["the", "sun"], ["the", "rain", "rare"], ["the", "sun"], ["the", "rain"], ["the"]], [1, 0, 1, 0, 0]
    pipeline = make_pipeline(GainSelector(9, min_count=2), MaxEntClassifier(10)).fit(rows, y)
    assert pipeline[0].get_feature_names_out().tolist() == ["rain", "sun"]
    assert pipeline[0].get_support().tolist() == [True, False, True, False]
    assert pipeline.predict([["sun", "unseen"], ["rain"]]).tolist() == [1, 0]


def test_min_gain_ends_the_list():
    X, y, _ = sample(3)
    gains = GainSelector(12, growth=0).fit(X, y).gains_
    assert GainSelector(12, growth=0, min_gain=2).fit(X, y).gains_ == pytest.approx(gains[: np.argmax(gains < 2)])
    assert GainSelector(min_gain=1e9).fit(X, y).transform(X).shape == (80, 0)


@pytest.mark.parametrize(
    "settings", [{"C": np.inf}, {"n_features": 0}, {"growth": -1}, {"min_gain": np.nan}, {"min_count": 999}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        GainSelector(**settings).fit(*sample(2))


def test_a_hundred_features_attach_prepositions(data):
    (train, y), (test, answers) = pp_attachment(), pp_attachment("test")
    pipeline = make_pipeline(GainSelector(100), MaxEntClassifier()).fit(list(map(word_tuples, train)), y)
    assert pipeline[0].selected_[0] == pipeline[0].vocabulary_["2=of"]
    assert pipeline.score(list(map(word_tuples, test)), answers) > 0.77


def test_ctrl_c_during_a_refit_ends_the_selection(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("maxent_fast.solvers.loop._Run.follow", interrupt)
    X = np.random.default_rng(0).normal(size=(100, 8))
    with pytest.raises(KeyboardInterrupt):
        GainSelector(4).fit(X, X.sum(axis=1) > 0)
