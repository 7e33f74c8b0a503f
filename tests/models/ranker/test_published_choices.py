"""Published fits of choice models and weights, and parse ranking on held-out sentences."""

import gzip

import numpy as np
import pytest

from maxent_fast import MaxEntRanker, balance, rake, wide_to_long

pd = pytest.importorskip("pandas")


def test_swissmetro(data):
    trips = pd.read_csv(data / "swissmetro/swissmetro.dat.gz", sep="\t").query("PURPOSE in (1, 3) and CHOICE != 0")
    trips.loc[trips.GA == 1, ["TRAIN_CO", "SM_CO"]] = 0
    trips[trips.filter(regex="_(CO|TT)").columns] /= 100
    modes = {2: "SM", 3: "CAR", 1: "TRAIN"}
    rows = wide_to_long(trips, "CHOICE", modes, {"cost": "{}_CO", "time": "{}_TT"}, available="{}_AV")
    model = MaxEntRanker(np.inf).fit(rows.X, rows.y, rows.groups)
    assert model.summary("robust").ratio("time", "cost", scale=60)[:2] == pytest.approx((70.7, 6.1), abs=0.05)
    assert model.log_likelihood_ == pytest.approx(-5331.252, abs=5e-4)
    for found, published in [
        (model.coef_, [-0.155, -0.701, -1.08, -1.28]),
        (model.standard_errors(), [0.0432, 0.0549, 0.0518, 0.0569]),
        (model.standard_errors("robust"), [0.0582, 0.0826, 0.0682, 0.104]),
    ]:
        assert [float(f"{value:.3g}") for value in found] == published


def test_travel_mode(data):
    trips = pd.read_csv(data / "travelmode/travelmode.csv")
    X = pd.get_dummies(trips["mode"])[["air", "train", "bus"]].join(trips[["gcost", "wait"]])
    model = MaxEntRanker(np.inf).fit(X.assign(income=trips.income * X.air), trips.choice == "yes", trips.individual)
    assert model.log_likelihood_ == pytest.approx(-199.13, abs=5e-3)
    published = [5.207433, 3.869036, 3.163190, -0.015501, -0.096125, 0.013287]
    np.testing.assert_allclose(model.coef_, published, rtol=3e-6, atol=1e-6)


def test_hungarian_vowel_harmony(data):
    table = pd.read_csv(data / "maxent_ot/sample_hu_wug.txt", sep="\t", header=None, skiprows=2)
    with pytest.warns(UserWarning, match="44 of the 1,642 sets have several chosen"):
        model = MaxEntRanker(np.inf, bounds=(0, None)).fit(-table.iloc[:, 3:].to_numpy(), table[2], table[0])
    published = [3.581, 2.223, 0.950, 1.052, 1.939, 1.037, 0.433, 0.368, 0.688, 0.805]
    np.testing.assert_allclose(model.coef_, published, atol=0.002)


def test_lalonde(data):
    people = pd.get_dummies(pd.read_csv(data / "lalonde/lalonde.csv"))
    treated, controls = people[people.treat == 1], people[people.treat == 0]
    found = balance(controls, treated.drop(columns=["treat", "re78"]).mean())
    assert found.effective_sample_size == pytest.approx(98.46, abs=5e-3)
    assert treated.re78.mean() - found.weights @ controls.re78 == pytest.approx(1273, abs=0.5)


def test_school_survey(data):
    schools = pd.read_csv(data / "survey_api/apiclus1.csv")
    targets = {"stype": {"E": 4421, "H": 755, "M": 1018}, "sch.wide": {"No": 1072, "Yes": 5122}}
    replicates = pd.get_dummies(schools.dnum).rsub(1).mul(schools.pw, axis=0)
    raked = rake(schools, targets, base_weights="pw", replicate_weights=replicates)
    weights = raked.weights
    assert raked.mean(schools.api00, scale=14 / 15)[:2] == pytest.approx((641.23, 27.14), abs=5e-3)
    assert np.average(schools.api00, weights=weights) == pytest.approx(641.23, abs=5e-3)
    assert weights @ schools.enroll == pytest.approx(3647280, abs=0.5)


def test_redwoods_parses_are_ranked_far_above_chance(data):
    """Every fifth sentence is held out. `pytest -s` shows the figures."""
    parses, n_sentences = [], 0
    for path in sorted(data.glob("redwoods/*.gz")):
        for count, *names in map(str.split, gzip.decompress(path.read_bytes()).decode().splitlines()):
            n_sentences += not names
            if names:
                parses.append((names, int(count), n_sentences))
    train, test = ([*zip(*(p for p in parses if (p[2] % 5 == 0) == held), strict=True)] for held in (False, True))
    model = MaxEntRanker().fit(*train)
    with pytest.warns(UserWarning, match="knows none of the features"):
        accuracy, chance = model.score(*test), model.score([[]] * len(test[0]), *test[1:])
    print(f"{n_sentences} sentences, {len(model.coef_)} features: {accuracy:.1%} right, {chance:.1%} by chance")
    assert accuracy > 0.75 > 0.35 > chance
