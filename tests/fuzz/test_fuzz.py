"""A few cases of every target, and proof that the fuzzer sees a fault."""

import numpy as np
import pytest

from tests.fuzz.cases import outcome_of, use_original, write_case
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_the_first_cases_find_nothing(tmp_path, name):
    use_original(name, tmp_path)
    for number in range(1 if name.startswith("train") else 10):
        assert outcome_of(TARGETS[name].use, write_case(name, 0, number, tmp_path))[1] is None


def test_faults_are_told_from_refusals(tmp_path):
    path = write_case("read-csv", 0, 0, tmp_path)
    assert outcome_of(lambda _: int("x"), path) == (False, None)
    assert outcome_of(lambda _: [][0], path)[1].startswith("IndexError")
    assert outcome_of(lambda _: np.empty(10**8, "u1"), path)[1].startswith("too much memory")
