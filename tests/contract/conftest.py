import pytest

from maxent_fast.penalty import Penalty
from tests.contract.layouts import LAYOUTS

PENALTIES = {
    "l2": {"l2": 0.7},
    "l1": {"l1": 0.9},
    "both": {"l2": 0.4, "l1": 0.5},
    "bounded": {"l2": 0.4, "mean": 0.05, "lower": -0.1, "upper": 0.2},
}


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return LAYOUTS[request.param]


@pytest.fixture
def case(layout, isa, n_threads):
    """On every instruction set and thread count."""
    return layout(n_threads)


@pytest.fixture(params=PENALTIES)
def penalty_of(request):
    return lambda case: Penalty(case.problem.n_weights - case.expected.n_intercepts, **PENALTIES[request.param])
