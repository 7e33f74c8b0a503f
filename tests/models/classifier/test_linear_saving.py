from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from maxent_fast import MaxEntClassifier, load
from maxent_fast.storage import read_state, write_state

SAVED = Path(__file__).parents[2] / "saved_models"
X = np.random.default_rng(0).poisson(0.7, (60, 5)).astype(float)
Y = np.arange(60) % 3


def reloaded(model, folder):
    model.save(folder / "model")
    return load(folder / "model")


@pytest.mark.parametrize("pairs", ["all", "observed"])
@pytest.mark.parametrize("n_labels", [2, 3])
def test_predictions_are_the_same_bits(tmp_path, pairs, n_labels):
    model = MaxEntClassifier(np.inf, pairs=pairs, class_weight={0: 2.0, 1: 1.0}).fit(X, Y % n_labels)
    loaded = reloaded(model, tmp_path)
    for rows in (X, X[:1], sparse.csr_array(X)):
        assert loaded.predict_proba(rows).tobytes() == model.predict_proba(rows).tobytes()
    assert (loaded.get_params(), loaded.result_) == (model.get_params(), model.result_)
    assert vars(loaded).keys() == vars(model).keys()
    assert type(loaded.coef_) is type(model.coef_)


@pytest.mark.parametrize(
    "labels",
    [["天", "$array"], np.array(["a", "b\0"], object), [True, False], [1.0, 2.0], [b"a", b"b"], np.int8([-1, 1])],
)
def test_labels_keep_their_type(tmp_path, labels):
    model = MaxEntClassifier().fit([["$array", "a"], ["dtype"]], labels)
    loaded = reloaded(model, tmp_path)
    np.testing.assert_array_equal(loaded.predict([["a", "unseen"], ["dtype"]]), np.asarray(labels), strict=True)
    assert loaded.vocabulary_ == model.vocabulary_


def test_column_names_are_still_checked(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=list("abcde"))
    loaded = reloaded(MaxEntClassifier().fit(frame, Y), tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(frame[list("edcba")]), loaded.predict_proba(frame))
    with pytest.raises(ValueError, match="lacks 'a'"):
        loaded.predict(frame[list("edcb")])


def test_a_subclass_comes_back_as_its_base(tmp_path):
    class Tuned(MaxEntClassifier):
        def __init__(self, variance=2.0):
            super().__init__(variance)
            self.variance = variance

    model = Tuned().fit(X, Y)
    model.scores_, model.reading_ = {1: np.ones(2)}, {"format": "csv"}
    loaded = reloaded(model, tmp_path)
    assert (type(loaded), loaded.C, loaded.reading_) == (MaxEntClassifier, 2.0, {"format": "csv"})
    assert loaded.scores_[1].tolist() == [1, 1]


def test_a_setting_that_is_code_is_left_out_with_a_warning(tmp_path):
    model = MaxEntClassifier().fit(X, Y).set_params(class_weight=len)
    with pytest.warns(UserWarning, match="class_weight"):
        assert reloaded(model, tmp_path).class_weight is None


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        MaxEntClassifier().save(tmp_path / "model")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: state["coef_"]["labels"].fill(2),
        lambda state: state["coef_"]["starts"].put(1, 99),
        lambda state: state["coef_"]["weights"].fill(np.nan),
        lambda state: state["vocabulary_"].pop(),
        lambda state: state["settings"].update(n_threads=10**6),
        lambda state: state.update(classes_=np.arange(3)),
        lambda state: state.update(n_features_in_=10**12),
        lambda state: state.pop("intercept_"),
    ],
)
def test_an_inconsistent_model_is_damaged(tmp_path, spoil):
    kind, state = read_state(SAVED / "classifier_observed.maxent")
    spoil(state)
    write_state(tmp_path / "model", kind, state)
    with pytest.raises(ValueError, match="is damaged"):
        load(tmp_path / "model")


def test_saved_models_still_open():
    weather = load(SAVED / "classifier_observed.maxent")
    assert weather.predict_proba([["sunny", "hot", "high", "FALSE"]])[0, 1] == pytest.approx(0.324005160442)
    assert load(SAVED / "classifier.maxent").predict_proba([[1]])[0, 1] == pytest.approx(0.5828199006)
