"""A fit with more than 2³¹ cells, checked in closed form: python -m bench.huge

Each row has one of a few predicates, so under a weak prior a predicate's probabilities are its shares of the labels.
"""

import numpy as np
from scipy import sparse

from bench.measure import peak_bytes
from bench.tables import markdown
from maxent_fast import MaxEntClassifier

N_ROWS, N_GROUPS, N_LABELS = 8_640_000, 4, 250


def main() -> None:
    # The groups come one after another, so an offset that wrapped round would reach another group's row.
    groups = np.arange(N_ROWS) * N_GROUPS // N_ROWS
    X = sparse.csr_array((np.ones(N_ROWS), groups, np.arange(N_ROWS + 1)))
    labels = (N_LABELS * np.random.default_rng(0).random(N_ROWS) ** (1 + groups / 20)).astype(np.int32)
    model = MaxEntClassifier(solver="lbfgs", fit_intercept=False, tol=1e-4).fit(X, labels)
    counts = np.bincount(groups * N_LABELS + labels).reshape(N_GROUPS, -1)
    error = np.abs(model.predict_proba(np.eye(N_GROUPS)) * counts.sum(axis=1, keepdims=True) / counts - 1).max()
    row = [f"{N_ROWS * N_LABELS:,}", model.result_.status, model.n_iter_, f"{error:.0e}", f"{peak_bytes() / 1e9:.1f}"]
    print(markdown(["Cells", "Status", "Iterations", "Largest relative error of a probability", "Peak GB"], [row]))


if __name__ == "__main__":
    main()
