"""Predictions on Dask input are lazy, and need no cluster."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError

from maxent_fast import MaxEntClassifier

da = pytest.importorskip("dask.array")

LENGTHS = (0, 25, 1, 34)


def fitted(n_labels=3, **settings):
    X, y = make_classification(sum(LENGTHS), 6, n_informative=4, n_classes=n_labels, random_state=0)
    y = np.array(["a", "bb", "ccc"])[y]
    return MaxEntClassifier(**settings).fit(X, y), X, y


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba", "decision_function"])
@pytest.mark.parametrize(("n_labels", "pairs", "convert"), [(2, "all", None), (3, "observed", sparse.csr_array)])
def test_answers_equal_those_in_memory(cut, method, n_labels, pairs, convert):
    model, X, _ = fitted(n_labels, pairs=pairs)
    lazy, expected = getattr(model, method)(cut(X, LENGTHS, convert)), getattr(model, method)(X)
    assert (lazy.shape, lazy.dtype, lazy.chunks[0]) == (expected.shape, expected.dtype, LENGTHS)
    assert lazy.compute(scheduler="sync").tolist() == expected.tolist()


def test_nothing_is_read_until_it_is_asked_for(cut):
    model, X, y = fitted()
    expected, read = model.predict_proba(X), []
    lazy = model.predict_proba(cut(X, LENGTHS).map_blocks(lambda block: read.append(len(block)) or block, meta=X[:0]))
    model.set_params(C=0.01).fit(X, y)
    assert read == []
    assert np.array_equal(lazy[:25].compute(scheduler="sync"), expected[:25])
    assert sum(read) == 25


def test_on_the_cluster_with_unknown_lengths_and_split_columns(client, cut):
    model, X, y = fitted()
    chosen = X[:, 0] > 0
    lazy = model.predict(cut(X, (30, 30)).rechunk({1: 4})[cut(chosen, (30, 30))])
    assert lazy.compute().tolist() == model.predict(X[chosen]).tolist()
    assert model.score(cut(X, LENGTHS), cut(y, LENGTHS)) == model.score(X, y)


def test_mistakes_show_at_once(cut):
    model, X, _ = fitted()
    with pytest.raises(ValueError, match="expecting 6 features"):
        model.predict(cut(X[:, 1:], LENGTHS))
    with pytest.raises(NotFittedError):
        MaxEntClassifier().predict(cut(X, LENGTHS))


def test_dask_is_imported_only_for_dask_input_and_a_fit_needs_a_client():
    script = """
import sys
from maxent_fast import MaxEntClassifier
MaxEntClassifier().fit([[0], [1]], [0, 1]).predict([[1]])
print("dask" in sys.modules or "distributed" in sys.modules)
import dask.array as da
MaxEntClassifier().fit(da.ones((2, 1)), [0, 1])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert run.stdout == "False\n"
    assert "Create a dask.distributed.Client first" in run.stderr
