"""The first draws of each campaign, and a check that the oracle can tell a wrong answer."""

import math
from dataclasses import replace

import pytest

from tests.campaign import fits
from tests.campaign.__main__ import CAMPAIGNS, HARMLESS


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_no_verdict_is_wrong(name):
    verdicts = {seed: CAMPAIGNS[name](seed) for seed in range(100, 160)}
    assert {seed: found for seed, found in verdicts.items() if found not in HARMLESS} == {}
    assert list(verdicts.values()).count("unfinished") <= 2


@pytest.mark.parametrize(
    ("name", "seed", "expected"),
    [
        pytest.param("classifier-large", 1234, "separated", id="rounding cuts a runaway off"),
        pytest.param("classifier-large", 1580, "separated", id="only the lightest rows run away"),
        pytest.param("classifier-large", 1875, "right", id="the penalty dwarfs the intercept's gain"),
        pytest.param("ranker-large", 1716, "separated", id="cancelling columns stall a runaway"),
    ],
)
def test_rare_draws(name, seed, expected):
    assert CAMPAIGNS[name](seed) == expected


@pytest.mark.parametrize(("claim", "expected"), [({}, "bound too low"), ({"status": "separated"}, "false separation")])
def test_the_oracle_catches_a_false_claim(claim, expected):
    def spoilt(random, solver):
        model, weights, oracle = fits.fit_ranker(random, solver)
        objective = oracle.evaluate(0.9 * weights)[0] * (model.C if math.isfinite(model.C) else 1)
        model.result_ = replace(model.result_, objective=objective, **claim)
        return model, 0.9 * weights, oracle

    assert fits.verdict(spoilt, 1, is_large=False).startswith(expected)
