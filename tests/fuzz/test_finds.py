"""What the fuzzer has found."""

import numpy as np
import pytest

from maxent_fast import load
from maxent_fast.storage import read_state, write_state
from tests.fuzz.targets import SAVED_MODELS


def test_half_precision_does_not_reach_the_rankers_linear_algebra(tmp_path):
    kind, state = read_state(SAVED_MODELS / "ranker.maxent")
    evidence = state["inference"]["evidence"]
    evidence["information"] = evidence["information"].astype(np.float16)
    write_state(tmp_path / "model", kind, state)
    with pytest.raises(ValueError, match="is damaged: information is not"):
        load(tmp_path / "model")


def test_a_species_models_levels_must_be_a_sequence(tmp_path):
    kind, state = read_state(SAVED_MODELS / "species.maxent")
    levels = state["model"]["variables"]["levels"]
    levels |= {name: dict.fromkeys(own) for name, own in levels.items()}
    write_state(tmp_path / "model", kind, state)
    with pytest.raises(ValueError, match="is damaged"):
        load(tmp_path / "model")
