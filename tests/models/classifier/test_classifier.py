import multiprocessing
import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from maxent_fast import MaxEntClassifier, kernels, show_config
from maxent_fast.base.threads import thread_count
from tests.problems import assert_close, random_data

X, Y, WEIGHTS = random_data("counts", 80, 6, 3)
X = X.toarray()
LARGE = random_data("binary", 3000, 400, 10)


def _fit(*data, **settings):
    return MaxEntClassifier(**settings).fit(*data)


@parametrize_with_checks([MaxEntClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_and_a_grid_search():
    texts, labels = ["good fine film", "bad dull film", "fine play", "dull play"] * 3, ["yes", "no"] * 6
    search = GridSearchCV(
        make_pipeline(TfidfVectorizer(), MaxEntClassifier()), {"maxentclassifier__C": [0.1, 10]}, cv=3
    )
    assert search.fit(texts, labels).predict(["so dull", "good"]).tolist() == ["no", "yes"]


FORMS = {
    "list": np.ndarray.tolist,
    "int8": lambda X: X.astype(np.int8),
    "float16": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "frame": lambda X: pd.DataFrame(X, columns=list("abcdef")).astype({"a": "Int64", "b": np.float32}),
    "dicts": lambda X: [{f"x{j}": value for j, value in enumerate(row) if value} for row in X],
    "names": lambda X: [[f"x{j}" for j, value in enumerate(row) for _ in range(int(value))] for row in X],
    "series of dicts": lambda X: pd.Series(FORMS["dicts"](X)),
    "csr_matrix": sparse.csr_matrix,
    **{form: lambda X, form=form: sparse.csr_array(X).asformat(form) for form in ("csc", "coo", "lil", "dok", "bsr")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_same_model(form):
    model = _fit(FORMS[form](X), Y)
    assert_close(model.predict_proba(FORMS[form](X)), _fit(X, Y).predict_proba(X), 1e-10)


def test_in_dicts_strings_are_categories_and_unseen_names_are_ignored():
    rows = [{"sky": "blue", "wind": 2.0, "late": True}, {"sky": "grey", "tags": None}, {"tags": ["a", "b"]}]
    model = _fit(rows, ["go", "stay", "go"])
    assert list(model.vocabulary_) == ["late", "sky=blue", "sky=grey", "tags=a", "tags=b", "wind"]
    model = pickle.loads(pickle.dumps(model))
    assert (model.predict_proba([{"sky": "green", "new": 4, "wind": 1}]) == model.predict_proba([{"wind": 1}])).all()
    assert (model.predict_proba([[]]) == model.predict_proba([{}])).all()


@pytest.mark.parametrize("pairs", ["all", "observed"])
def test_min_count_drops_rare_predicates(pairs):
    rare = np.column_stack([np.arange(80) < 2, X])
    model = _fit(rare, Y, min_count=3, pairs=pairs)
    assert abs(model.coef_[:, [0]]).sum() == 0
    assert_close(model.predict_proba(rare), _fit(X, Y, pairs=pairs).predict_proba(X), 1e-10)


def test_observed_pairs_of_two_labels_equal_one_vector_at_twice_the_variance():
    model = _fit(X, Y == 0, pairs="observed")
    assert (sparse.issparse(model.coef_), model.coef_.shape) == (True, (2, 6))
    assert_close(model.decision_function(X), _fit(X, Y == 0, C=2).decision_function(X), 1e-10)


def test_class_weights_are_sample_weights():
    expected = _fit(X, Y, WEIGHTS * np.where(Y == 1, 3, 1)).coef_
    assert_close(_fit(X, Y, WEIGHTS, class_weight={1: 3}).coef_, expected, 1e-10)
    balanced = _fit(np.zeros((80, 1)), Y, WEIGHTS, class_weight="balanced")
    assert balanced.predict_proba([[0]])[0] == pytest.approx([1 / 3] * 3)


def test_soft_labels_are_weighted_repeats():
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 80)
    model = _fit(X, pd.DataFrame(shares, columns=["c", "a", "b"]), WEIGHTS)
    expected = _fit(np.repeat(X, 3, axis=0), ["c", "a", "b"] * 80, (WEIGHTS[:, None] * shares).ravel())
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert_close(model.coef_, expected.coef_, 1e-10)


def test_bounds_and_priors_by_feature():
    frame = FORMS["frame"](X)
    model = _fit(frame, Y == 0, bounds=(0, {"b": 0.01}), prior_mean={"c": 5}, prior_strength={"c": 1e9})
    assert (model.coef_ >= 0).all()
    assert model.coef_[0, 1] <= 0.01
    assert model.coef_[0, 2] == pytest.approx(5)
    assert_close(_fit(X, Y, prior_strength=np.full(6, 4.0)).coef_, _fit(X, Y, C=0.25).coef_, 1e-10)


@pytest.mark.parametrize("pairs", ["all", "observed"])
def test_a_warm_start_goes_on_from_the_last_fit_if_it_had_the_same_labels(pairs):
    years = X + np.array([2000, 0, 0, 0, 0, 0])
    model = _fit(years, Y, warm_start=True, pairs=pairs)
    assert model.fit(years, Y).n_iter_ == 0
    four = np.where(np.arange(80) < 9, 3, Y)
    assert (model.fit(years, four).predict_proba(years) == _fit(years, four, pairs=pairs).predict_proba(years)).all()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((np.where(X == 3, np.nan, X), Y), "NaN"),
        ((sparse.csr_array(np.where(X == 3, -np.inf, X)), Y), "infinity"),
        ((np.ma.masked_equal(X, 3), Y), "masked"),
        ((X[:, 0], Y), "Expected 2D array"),
        ((X, Y[1:]), "inconsistent numbers of samples"),
        ((X, np.zeros(80)), "at least 2 classes"),
        ((X, Y / 2), "continuous"),
        ((X, ["a", None] * 40), "missing labels"),
        ((X, ["a", np.nan] * 40), "missing labels"),
        ((X, np.ones((80, 2))), "add up to 1"),
        ((X, Y, -WEIGHTS), "negative"),
        ((X, Y, WEIGHTS * np.nan), "sample_weight contains NaN"),
        ((X, Y, WEIGHTS[1:]), r"shape \(79,\)"),
        ((["a b", "c"], [0, 1]), "row of X is a string"),
        (([["a"], ["b", 2]], [0, 1]), "no string"),
        (([{"a": 1}, {"a": np.nan}], [0, 1]), "row 1: in column 'a', a number is missing"),
        (([{"a": 1}, {"a": {}}], [0, 1]), "row 1: 'a' has a dict"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(data, message):
    model = _fit(X, Y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
    assert (model.predict_proba(X) == before).all()


@pytest.mark.parametrize(
    "setting",
    [
        {"C": 0},
        {"C": np.nan},
        {"l1_ratio": 2},
        {"solver": "saga"},
        {"tol": -1},
        {"max_iter": 1.5},
        {"n_threads": 0},
        {"pairs": "some"},
        {"backend": "gpu"},
        {"min_count": 99},
        {"class_weight": {"x": 2}},
        {"bounds": (1, 0)},
        {"prior_mean": [1, 2]},
        {"prior_strength": {"nowhere": 1}},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        _fit(X, Y, **setting)


@pytest.mark.parametrize("settings", [{}, {"pairs": "observed"}, {"l1_ratio": 1, "C": 1e-4}])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_prediction_refuses_bad_input(settings, form):
    with pytest.raises(NotFittedError):
        MaxEntClassifier().predict(X)
    model = _fit(X, Y, **settings)
    for value, message in [(np.nan, "NaN"), (np.inf, "infinity")]:
        with pytest.raises(ValueError, match=message):
            model.predict(form([[0, value, 0, 0, 0, 0]]))
    with pytest.raises(ValueError, match="5 features"):
        model.predict(form(X[:, 1:]))


def test_the_result_records_the_fit(capsys):
    with pytest.warns(ConvergenceWarning, match=r"gis reached its limit of 5 iterations.*within.*Raise max_iter"):
        result = _fit(X, Y, solver="gis", max_iter=5, C=0.01, fit_intercept=False, verbose=1).result_
    assert (result.status, result.solver, result.n_iter) == ("iteration limit", "gis", 5)
    assert [record.iteration for record in result.history] == list(range(6))
    assert result.history[0].objective == pytest.approx(0.01 * 80 * np.log(3))
    assert f"objective={result.objective:.8g}, bound={result.bound:.1e}" in capsys.readouterr().err


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "scgis"])
def test_fits_repeat_bit_for_bit(solver, n_threads):
    first, second = (_fit(*LARGE, solver=solver, n_threads=n_threads, tol=0.3, C=0.01).coef_ for _ in range(2))
    assert (first == second).all()


def test_concurrent_fits_and_predictions_are_right_and_restore_blas():
    def work(C):
        return _fit(*LARGE, C=C, n_threads=2, tol=1e-3).predict_proba(LARGE[0])

    before, strengths = threadpool_info(), [0.003, 0.01, 0.03, 0.1]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, strengths))
    assert all((answer == work(C)).all() for answer, C in zip(together, strengths, strict=True))
    assert threadpool_info() == before


def _fit_in_child(queue):
    queue.put(_fit(*LARGE, n_threads=2, C=0.01).result_.objective)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_fit():
    expected, context = _fit(*LARGE, n_threads=2, C=0.01).result_.objective, multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(target=_fit_in_child, args=(queue,), daemon=True).start()
    assert queue.get(timeout=60) == expected


def test_ctrl_c_keeps_the_weights_reached_and_is_passed_on(monkeypatch, request):
    # A background job starts with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    model = MaxEntClassifier(solver="gis", tol=0)
    update = kernels.updates.scale_weights
    calls = []

    def counted(*arguments):
        calls.append(update(*arguments))
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(kernels.updates, "scale_weights", counted)
    with pytest.warns(ConvergenceWarning, match="interrupted after 2"), pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert model.result_.status == "interrupted"
    with pytest.warns(ConvergenceWarning):
        assert (model.coef_ == _fit(X, Y, solver="gis", max_iter=2).coef_).all()


def test_thread_limits_and_the_instruction_set_can_be_forced(monkeypatch, capsys):
    monkeypatch.setenv("MAXENT_ISA", "baseline")
    with threadpool_limits(1):
        assert thread_count(None) == 1
    show_config()
    assert "instruction set  baseline" in capsys.readouterr().out
    monkeypatch.setenv("MAXENT_ISA", "sse9")
    with pytest.raises(ValueError, match="MAXENT_ISA is 'sse9'"):
        _fit(X, Y)
