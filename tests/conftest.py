import os
from pathlib import Path

import pytest

from maxent_fast import kernels


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets. Tests that ask for it skip without one."""
    if not os.environ.get("MAXENT_DATA"):
        pytest.skip("MAXENT_DATA is not set")
    return Path(os.environ["MAXENT_DATA"])


@pytest.fixture(params=kernels.INSTRUCTION_SETS)
def isa(request, monkeypatch):
    monkeypatch.setenv("MAXENT_ISA", request.param)
    return request.param


@pytest.fixture(params=[1, 2, 3])
def n_threads(request):
    return request.param
