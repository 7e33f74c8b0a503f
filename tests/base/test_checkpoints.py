"""A fit writes its weights as it goes, and only a fit of the same problem goes on from them."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import MaxEntClassifier, load
from maxent_fast.base import checkpoints
from maxent_fast.storage import read_state, write_state

X, y = make_classification(200, 8, n_informative=5, n_classes=3, random_state=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.checkpoint"


@pytest.fixture
def stop_at(monkeypatch):
    """Raise this error once the checkpoint of this iteration is on disk."""

    def stop_at(iteration, error):
        def write(path, kind, state):
            write_state(path, kind, state)
            if state["iteration"] == iteration:
                monkeypatch.undo()
                raise error

        monkeypatch.setattr(checkpoints, "write_state", write)

    return stop_at


def model(path, **settings):
    return MaxEntClassifier(**{"solver": "lbfgs", "checkpoint": path, "checkpoint_seconds": 0} | settings)


@pytest.fixture
def unfinished(path, stop_at):
    stop_at(5, SystemExit)
    with pytest.raises(SystemExit):
        model(path).fit(X, y)
    return path


def test_a_fit_goes_on_where_the_last_one_died(unfinished):
    resumed, straight = model(unfinished, tol=1e-8, n_threads=2).fit(X, y), model(None).fit(X, y)
    assert resumed.result_.history[0].iteration == 5
    assert resumed.result_.history[0].objective == pytest.approx(straight.result_.history[5].objective)
    assert resumed.n_iter_ == resumed.result_.history[-1].iteration
    np.testing.assert_allclose(resumed.coef_, straight.coef_, atol=1e-8)


def test_max_iter_counts_the_iterations_of_both_runs(path, stop_at):
    stop_at(4, SystemExit)
    with pytest.raises(SystemExit):
        model(path, solver="gis", max_iter=10).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="limit of 10 "):
        resumed, straight = (model(place, solver="gis", max_iter=10).fit(X, y) for place in (path, None))
    assert len(resumed.result_.history) == 7
    assert np.array_equal(resumed.coef_, straight.coef_)


def test_ctrl_c_leaves_the_weights_reached(path, stop_at):
    stop_at(3, KeyboardInterrupt)
    stopped = model(path)
    with pytest.raises(KeyboardInterrupt), pytest.warns(ConvergenceWarning, match="interrupted"):
        stopped.fit(X, y)
    with pytest.raises(ValueError, match="unfinished"):
        model(path, C=2).fit(X, y)
    assert model(path).fit(X, y).result_.history[0].iteration == 3


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, (X + np.eye(200, 8, -150), y), "other data"),
        ({}, (X, np.roll(y, 1)), "other data"),
        ({}, (X, y, 2.0), "other data"),
        ({"fit_intercept": False}, (X, y), "other data"),
        ({"class_weight": {0: 2}}, (X, y), "other data"),
        ({"C": 2}, (X, y), "another prior"),
        ({"bounds": (0, None)}, (X, y), "another prior"),
        ({"solver": "newton"}, (X, y), "another solver"),
        ({"max_iter": 4}, (X, y), "5 iterations, which is more than max_iter"),
    ],
)
def test_another_unfinished_fit_is_neither_used_nor_overwritten(unfinished, settings, arguments, message):
    before = unfinished.read_bytes()
    with pytest.raises(ValueError, match=message):
        model(unfinished, **settings).fit(*arguments)
    assert unfinished.read_bytes() == before


def test_a_finished_fit_is_picked_up_by_its_like_and_replaced_by_any_other(path):
    first = model(path).fit(X, y)
    assert model(path).fit(X, y).result_.history[0].iteration == first.n_iter_
    other = model(path, C=0.1).fit(X, y)
    assert np.array_equal(other.coef_, model(None, C=0.1).fit(X, y).coef_)
    assert other.result_.history[0].iteration == 0


@pytest.mark.parametrize("content", ["text", "model", "cut off", "NaN"])
def test_a_file_that_is_no_whole_checkpoint_stays(unfinished, content):
    if content == "model":
        model(None).fit(X, y).save(unfinished)
    elif content == "NaN":
        kind, state = read_state(unfinished)
        write_state(unfinished, kind, state | {"weights": np.nan * state["weights"]})
    else:
        unfinished.write_bytes(b"my notes" if content == "text" else unfinished.read_bytes()[:-40])
    before = unfinished.read_bytes()
    with pytest.raises(ValueError, match="not a checkpoint, or is damaged"):
        model(unfinished).fit(X, y)
    assert unfinished.read_bytes() == before


def test_writes_wait_for_their_time(path, monkeypatch):
    written = []
    monkeypatch.setattr(checkpoints, "write_state", lambda path, kind, state: written.append(state["iteration"]))
    fitted = model(path, checkpoint_seconds=3600).fit(X, y)
    assert written == [0, fitted.n_iter_]


def test_bad_settings(path):
    with pytest.raises(FileNotFoundError, match="folder"):
        model(path / "below").fit(X, y)
    with pytest.raises(ValueError, match="checkpoint must be None or the path"):
        model(True).fit(X, y)
    with pytest.raises(ValueError, match="checkpoint_seconds must be"):
        model(path, checkpoint_seconds=-1).fit(X, y)


def test_a_saved_model_names_no_file_to_write(path, tmp_path):
    fitted = model(str(path)).fit(X, y)
    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.checkpoint is None
    assert np.array_equal(loaded.coef_, fitted.coef_)
