"""Fits with more than 2³¹ non-zeros and more than 2³¹ cells, checked in closed form: python -m bench.huge

Each row belongs to one of a few groups, so with no prior a group's probabilities are its shares of the labels.
It needs about 14 GB.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bench.measure import peak_bytes, timed
from bench.tables import markdown
from maxent_fast import MaxEntClassifier

N_GROUPS = 4


def _grouped(n_rows: int, row_size: int, n_labels: int) -> tuple[Any, np.ndarray, np.ndarray]:
    """The groups come one after another, so an offset that wrapped round would read another group's row."""
    groups = np.arange(n_rows) * N_GROUPS // n_rows
    columns = np.add.outer((groups * row_size).astype(np.int32), np.arange(row_size, dtype=np.int32)).ravel()
    # SciPy's constructor would widen the columns to 64 bits, which doubles the memory.
    X = sparse.csr_array((n_rows, N_GROUPS * row_size), dtype=bool)
    X.indptr, X.indices, X.data = np.arange(n_rows + 1) * row_size, columns, np.ones(len(columns), bool)
    labels = (n_labels * np.random.default_rng(0).random(n_rows) ** (1 + groups / 2)).astype(np.int32)
    return X, labels, groups


def _run(name: str, n_rows: int, row_size: int, n_labels: int) -> list[object]:
    X, labels, groups = _grouped(n_rows, row_size, n_labels)
    seconds, model = timed(lambda: MaxEntClassifier(1e4, solver="lbfgs", fit_intercept=False, tol=1e-3).fit(X, labels))
    counts = np.bincount(groups * n_labels + labels).reshape(N_GROUPS, -1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    error = np.abs(model.predict_proba(np.repeat(np.eye(N_GROUPS), row_size, axis=1)) / shares - 1).max()
    sizes = f"{n_rows * row_size:,}", f"{n_rows * n_labels:,}"
    return [name, *sizes, model.result_.status, f"{error:.0e}", f"{seconds:.0f}", f"{peak_bytes() / 1e9:.1f}"]


RUNS: list[Callable[[], list[object]]] = [
    lambda: _run("Many cells", 8_800_000, 1, 250),
    lambda: _run("Many non-zeros", 2_200_000, 1000, 2),
]

if __name__ == "__main__":
    header = ["Run", "Non-zeros", "Cells", "Status", "Largest relative error", "Seconds", "Peak GB"]
    print(markdown(header, [run() for run in RUNS]))
