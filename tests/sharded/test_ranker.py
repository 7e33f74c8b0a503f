"""A ranker on Dask input gives the answers of one process, wherever the blocks are cut."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import MaxEntRanker, load

dask = pytest.importorskip("dask")
sharded_groups = pytest.importorskip("maxent_fast.sharded.groups")
pytestmark = pytest.mark.usefixtures("client")

# Sets have 4 rows, so these cut several. One set lies in four blocks, of which one is empty.
LENGTHS = (0, 41, 1, 0, 56, 62)
random = np.random.default_rng(0)
X = random.normal(size=(160, 3)) * (random.random((160, 3)) < 0.7)
groups = np.repeat(np.arange(40), 4)
utilities = (X @ [1.0, -1.0, 0.5] + random.gumbel(size=160)).reshape(40, 4)
y = (utilities == utilities.max(axis=1, keepdims=True)).reshape(-1).astype(int)
offset = np.where((y == 0) & (random.random(160) < 0.1), -np.inf, random.normal(size=160))
# The last block has no weight.
weights = np.where(groups < 25, 1.0 + groups % 3, 0)
names = np.array([f"set {number * 7 % 40}" for number in groups], object)


def assert_same_fit(sharded, local, kinds=("plain", "robust")):
    assert sharded.result_.converged
    np.testing.assert_allclose(sharded.coef_, local.coef_, atol=1e-8)
    assert (sharded.log_likelihood_, sharded.bic_) == pytest.approx((local.log_likelihood_, local.bic_))
    for kind in kinds:
        np.testing.assert_allclose(sharded.standard_errors(kind), local.standard_errors(kind), rtol=1e-6)


def test_sets_that_span_blocks(cut):
    sharded = MaxEntRanker(C=np.inf).fit(cut(X, LENGTHS), cut(y, LENGTHS), cut(groups, (80, 80)))
    assert_same_fit(sharded, MaxEntRanker(C=np.inf).fit(X, y, groups))


def test_sparse_blocks_with_names_offsets_weights_and_clusters_across_blocks(cut, monkeypatch):
    monkeypatch.setattr(sharded_groups, "PART_BYTES", 600)
    model, data = MaxEntRanker(l1_ratio=0.2), (y, names, offset, weights, groups % 7 / 2)
    sharded = clone(model).fit(cut(X, LENGTHS, sparse.coo_array), *data)
    assert_same_fit(sharded, model.fit(X, *data), ("plain", "robust", "clustered"))


def test_shares_in_one_block_and_interleaved_sets_in_another(cut):
    order = np.concatenate([np.random.default_rng(1).permutation(80), np.arange(80, 160)])
    counts = np.where(groups < 39, y + np.roll(y, 1), 0.25)
    data = (counts[order], groups[order], None, {number: 1 + number % 2 for number in range(40)})
    assert_same_fit(MaxEntRanker().fit(cut(X[order], (80, 80)), *data), MaxEntRanker().fit(X[order], *data))


def test_scaling_makes_the_updates_of_one_process(cut):
    model = MaxEntRanker(solver="iis", max_iter=2)
    with pytest.warns(ConvergenceWarning):
        sharded, local = clone(model).fit(cut(X.round(), (70, 90)), y, groups), model.fit(X.round(), y, groups)
    np.testing.assert_allclose(sharded.coef_, local.coef_, rtol=1e-10)


@pytest.mark.parametrize("labels", [groups % 30, np.where(groups == 39, "set 7", names)])
def test_a_set_in_blocks_apart_is_refused(cut, labels):
    with pytest.raises(ValueError, match=r"The set (\d|'set 7') has rows in blocks 1 and 5"):
        MaxEntRanker().fit(cut(X, LENGTHS), y, labels)


def test_bad_input_names_its_cause(cut):
    blocks = cut(X, (70, 90))
    for arguments, message in [
        ((y, np.arange(160)), "No set has both"),
        ((0 * y, groups), "none with a count"),
        ((y, None), "groups must hold one label"),
        ((y, np.where(groups == 30, np.nan, groups)), "In block 1: groups is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            MaxEntRanker().fit(blocks, *arguments)
    with pytest.raises(ValueError, match="'scgis' cannot run on shards"):
        MaxEntRanker(solver="scgis").fit(blocks, y, groups)


def test_predictions_are_lazy_and_keep_the_blocks(cut):
    model, read = MaxEntRanker().fit(X, y, groups), []
    blocks = cut(X, LENGTHS).map_blocks(lambda block: read.append(len(block)) or block, meta=X[:0])
    with dask.config.set(scheduler="sync"):
        methods = [model.predict, model.predict_proba, model.predict_log_proba]
        answers = [(method(blocks, names, offset), method(X, names, offset)) for method in methods]
        answers.append((model.decision_function(blocks, offset), model.decision_function(X, offset)))
        assert read == []
        for lazy, expected in answers:
            assert (lazy.chunks, lazy.dtype) == ((LENGTHS,), expected.dtype)
            np.testing.assert_allclose(lazy.compute(), expected)
        for method in (model.score, model.log_likelihood):
            assert method(blocks, y, names, offset, weights) == pytest.approx(method(X, y, names, offset, weights))


def test_blocks_of_unknown_length(cut):
    is_kept, model = np.arange(160) % 5 > 0, MaxEntRanker().fit(X, y, groups)
    lazy_X, lazy_groups = (cut(array, (70, 90))[cut(is_kept, (70, 90))] for array in (X, groups))
    expected = model.predict_proba(X[is_kept], groups[is_kept])
    np.testing.assert_allclose(model.predict_proba(lazy_X, lazy_groups).compute(), expected)


@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_fit_goes_on_from_its_checkpoint(cut, tmp_path, is_sharded):
    data = (cut(X, (70, 90)) if is_sharded else X, y, groups)
    model = MaxEntRanker(checkpoint=str(tmp_path / "checkpoint"), max_iter=1)
    with pytest.warns(ConvergenceWarning):
        model.fit(*data)
    assert model.set_params(max_iter=None).fit(*data).result_.history[0].iteration == 1
    assert_same_fit(model, MaxEntRanker().fit(X, y, groups))
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").checkpoint is None
