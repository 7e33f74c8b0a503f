"""Against the Maxent program, version 3.4.4, on public data."""

import numpy as np
import pytest

from maxent_fast import MaxEntSpeciesModel

pd = pytest.importorskip("pandas")


def entropy_over(model, background):
    raw = model.predict(background, "raw")
    assert raw.sum() == pytest.approx(1, abs=1e-5)
    return -raw @ np.log(raw)


def test_the_sdmtune_example(data):
    table, theirs = (
        pd.read_csv(data / "species/known/train.csv"),
        MaxEntSpeciesModel.from_lambdas(data / "species/known/java.lambdas"),
    )
    X, y = table.iloc[:, 3:], table.presence
    assert entropy_over(theirs, X[y == 0]) == pytest.approx(7.4861833, abs=1e-6)
    assert theirs.score(X, y) == pytest.approx(0.872832, abs=1e-5)
    ours = MaxEntSpeciesModel(categorical=["biome"], add_presences=False).fit(X, y)
    assert 1.033137 <= ours.regularised_gain_ < 1.033137 + 0.03
    assert (ours.entropy_, ours.auc_) == pytest.approx((7.4861833, 0.872832), abs=0.03)
    assert np.corrcoef(ours.predict(X), theirs.predict(X))[0, 1] > 0.99


def test_the_sloths_rasters(data):
    layers = pytest.importorskip("maxent_fast.species.rasters").Rasters(data / "species/sloth_rasters")
    X, y, _ = layers.training_data(pd.read_csv(data / "species/sloth_rasters/bradypus.csv")[["lon", "lat"]])
    X, theirs = pd.DataFrame(X), MaxEntSpeciesModel.from_lambdas(data / "species/known/bradypus_lqp.lambdas")
    assert np.bincount(y).tolist() == [9766, 94]
    assert entropy_over(theirs, X[y == 0]) == pytest.approx(7.932286, abs=1e-5)
    assert np.log(theirs.predict(X[y == 1], "raw")).sum() == pytest.approx(-736.2354, abs=1e-3)
    ours = MaxEntSpeciesModel("lqp", categorical=["biome"]).fit(X, y)
    assert (ours.n_background_, ours.entropy_) == (9766, pytest.approx(7.932286, abs=0.05))
    assert np.corrcoef(ours.predict(X), theirs.predict(X))[0, 1] > 0.98


def test_all_species_of_three_regions(data):
    from bench.species_data import all_species

    theirs, aucs = pd.read_csv(data / "species/disdat/maxent_3.4.4_results.csv", index_col="species"), []
    for name, X, y, categorical, sites, is_present in all_species():
        model = MaxEntSpeciesModel(categorical=categorical).fit(X, y)
        assert (model.result_.converged, model.n_background_) == (True, theirs.background[name]), name
        assert -5e-5 <= model.regularised_gain_ - theirs.regularised_gain[name] < (0.6 if categorical else 0.2), name
        aucs.append(model.score(sites, is_present))
        if name == "awt01":
            stored = MaxEntSpeciesModel.from_lambdas(data / "species/known/awt01.lambdas")
            assert entropy_over(stored, X) == pytest.approx(stored.entropy_, abs=1e-6)
    assert (len(aucs), np.mean(aucs)) == (114, pytest.approx(0.6825, abs=0.004))
