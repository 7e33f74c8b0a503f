"""Published results, and inputs on which other tools have gone wrong."""

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from bench import datasets, workloads
from maxent_fast import MaxEntClassifier

EVERY_SOLVER = pytest.mark.parametrize("solver", ["auto", "gis", "iis", "scgis", "lbfgs", "newton"])
X8, Y8 = np.repeat([[0.0], [1.0]], 4, axis=0), [1, 0, 0, 0, 1, 1, 1, 0]
LOGIT_OF_THREE_IN_FOUR = 0.5052400863
# Quinlan (1986).
WEATHER = """no sunny hot high FALSE; no sunny hot high TRUE; yes overcast hot high FALSE; yes rainy mild high FALSE
; yes rainy cool normal FALSE; no rainy cool normal TRUE; yes overcast cool normal TRUE; no sunny mild high FALSE
; yes sunny cool normal FALSE; yes rainy mild normal FALSE; yes sunny mild normal TRUE; yes overcast mild high TRUE
; yes overcast hot normal FALSE; no rainy mild high TRUE"""


def _weather(**settings):
    events = [event.split() for event in WEATHER.split(";")]
    model = MaxEntClassifier(pairs="observed", fit_intercept=False, **settings)
    model.fit([event[1:] for event in events], [event[0] for event in events])
    days = ["sunny hot high FALSE", "overcast hot high FALSE", "sunny cool high TRUE"]
    return model, model.predict_proba([day.split() for day in days])[:, 1]


@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_weather_after_281_plain_gis_updates(backend):
    with pytest.warns(ConvergenceWarning, match="limit of 281 iterations.*separable"):
        model, yes = _weather(C=np.inf, solver="gis", max_iter=281, backend=backend)
    assert (model.n_iter_, model.coef_.nnz) == (281, 19)
    assert yes == pytest.approx([0.0041626518720, 0.994368210236, 1.44644651736e-07], rel=1e-9)


@EVERY_SOLVER
def test_weather_with_a_prior(solver):
    model, yes = _weather(solver=solver)
    assert model.result_.objective == pytest.approx(6.364573794596, abs=1e-11)
    assert yes == pytest.approx([0.324005160442, 0.715553478811, 0.156105876300], abs=1e-11)


@pytest.mark.parametrize(("min_count", "right"), [(1, 3230), (5, 3266)])
def test_opennlps_counts_on_pp_attachment(data, min_count, right):
    def events(name):
        heads, labels = datasets.pp_attachment(name)
        return [[f"{i}={word}" for i, word in enumerate(row)] for row in heads], labels

    model = MaxEntClassifier(
        np.inf, solver="gis", pairs="observed", fit_intercept=False, max_iter=100, min_count=min_count
    )
    with pytest.warns(ConvergenceWarning, match="limit of 100"):
        model.fit(*events("training.gz"))
    rows, labels = events("devset")
    # A row of unknown words is a tie, which OpenNLP gives to the label that it met first.
    with pytest.warns(UserWarning, match="knows none of the features"):
        scores = model.decision_function(rows)
    assert (np.where(scores >= 0, "V", "N") == labels).sum() == right


def test_pp_attachment_on_all_word_tuples(data):
    (heads, labels), (test_heads, test_labels) = datasets.pp_attachment(), datasets.pp_attachment("test")
    model = MaxEntClassifier(8).fit(map(workloads.word_tuples, heads), labels)
    assert model.score(list(map(workloads.word_tuples, test_heads)), test_labels) > 0.835


@pytest.mark.parametrize(("name", "optimum"), [("mnist", 14519.488), ("a9a", 10528.572)])
def test_optima_of_real_data(data, name, optimum):
    model = MaxEntClassifier().fit(*workloads.WORKLOADS[name].load())
    assert model.result_.objective == pytest.approx(optimum, rel=1.1e-6)


@EVERY_SOLVER
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_column_of_years(solver, form):
    model = MaxEntClassifier(solver=solver).fit(form(X8 + 2020), Y8)
    assert model.coef_[0, 0] == pytest.approx(0.6687203975, abs=1e-9)
    assert model.predict_proba([[2020], [2021]])[:, 1] == pytest.approx([0.4171800994, 0.5828199006], abs=1e-9)


@pytest.mark.parametrize("solver", ["auto", "scgis", "lbfgs"])
@pytest.mark.parametrize("X", [X8 * 1e-6, X8 * 1e9, X8 + 1e6, X8 * 1e-60, X8 * 1e60])
def test_units_and_offsets_do_not_matter_without_a_prior(solver, X):
    assert MaxEntClassifier(np.inf, solver=solver).fit(X, Y8).predict_proba(X[[0, 7]])[:, 1] == pytest.approx(
        [0.25, 0.75]
    )


@pytest.mark.parametrize("solver", ["auto", "scgis", "lbfgs", "iis"])
def test_rare_events(solver):
    model = MaxEntClassifier(np.inf, solver=solver).fit([[0], [0], [1], [1]], [1, 0, 1, 0], [1, 999999, 10, 999990])
    assert model.predict_proba([[0], [1]])[:, 1] == pytest.approx([1e-6, 1e-5], rel=1e-8)


def test_scores_whose_exponentials_underflow(isa):
    model = MaxEntClassifier().fit(np.eye(3), [0, 1, 2])
    model.coef_, model.intercept_ = np.eye(3), np.zeros(3)
    logs = model.predict_log_proba([[-1000, -1001, -2000]])[0]
    assert logs == pytest.approx([-0.313261688, -1.313261688, -1000.313261688], abs=1e-9)
    assert special.entr(model.predict_proba([[0, 0, -900]])).sum() == pytest.approx(np.log(2), abs=1e-15)


@EVERY_SOLVER
def test_two_classes_share_one_vector_and_weights_are_repeats(solver):
    model = MaxEntClassifier(solver=solver, fit_intercept=False)
    assert model.fit(np.ones((4, 1)), [1, 1, 1, 0]).coef_.tolist() == [[pytest.approx(LOGIT_OF_THREE_IN_FOUR)]]
    assert model.fit(np.ones((3, 1)), [1, 0, 0], [3, 1, 0]).coef_[0, 0] == pytest.approx(LOGIT_OF_THREE_IN_FOUR)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_read_only_csr_with_repeated_entries(index_type):
    X = sparse.csr_array((np.full(8, 0.5), np.zeros(8, int), np.arange(0, 9, 2)), shape=(4, 1))
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    model = MaxEntClassifier(fit_intercept=False).fit(X, [1, 1, 1, 0])
    assert model.decision_function(X) == pytest.approx([LOGIT_OF_THREE_IN_FOUR] * 4)
    assert X.data.tolist() == [0.5] * 8


def test_more_weights_than_memory_are_refused_unless_only_observed_pairs_are_kept(monkeypatch):
    monkeypatch.setattr("maxent_fast.arrays.machine_memory", lambda: 16e9)
    with pytest.raises(MemoryError, match=r"70,000 predicates and 40,000 labels needs about \d+\.\d GB.*observed"):
        MaxEntClassifier().fit(sparse.eye_array(70_000), np.arange(70_000) % 40_000)
    X = sparse.eye_array(1000, 3_000_000)
    assert MaxEntClassifier(pairs="observed").fit(X, np.arange(1000)).score(X, np.arange(1000)) == 1


@EVERY_SOLVER
@pytest.mark.parametrize("row", [[1] * 400, [1] * 1100, [2000], [1, -1]], ids=["400", "1100", "large", "signed"])
def test_many_large_or_negative_values(solver, row):
    model = MaxEntClassifier(np.inf, solver=solver, fit_intercept=False).fit([row] * 4, list("xxxy"))
    assert model.predict_proba([row])[0, 0] == pytest.approx(0.75, abs=1e-3 if len(row) > 2 else 1e-9)


@pytest.mark.parametrize("solver", ["auto", "scgis", "lbfgs", "gis", "iis"])
def test_separation(solver):
    with pytest.warns(ConvergenceWarning, match="data are separable"):
        model = MaxEntClassifier(np.inf, solver=solver).fit([[-1], [1]], [0, 1])
    assert (model.result_.status, model.predict([[-1], [1]]).tolist()) == ("separated", [0, 1])
    assert MaxEntClassifier(solver=solver).fit([[-1], [1]], [0, 1]).coef_[0, 0] == pytest.approx(0.6748316143)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_real_data_that_are_separable_wholly_or_in_part(load):
    with pytest.warns(ConvergenceWarning, match="data are separable"):
        MaxEntClassifier(np.inf).fit(*load(return_X_y=True))


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_digits])
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_unscaled_data_converge_by_default(load, C):
    X, y = load(return_X_y=True)
    model = MaxEntClassifier(C).fit(X, y)
    assert model.result_.converged
    if C <= 1:
        peer = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10).fit(X, y)
        assert model.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=2e-3)
