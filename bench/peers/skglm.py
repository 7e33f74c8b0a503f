import functools
from dataclasses import replace

import numpy as np
from scipy import sparse
from skglm import SparseLogisticRegression

from bench.task import Model, Peer, Task


def solvers(task: Task) -> dict[str, Peer]:
    """It gets X by columns, as it wants it, and its code is compiled before the race."""
    if task.n_labels > 2 or task.l1_ratio != 1:
        return {}
    X = sparse.csc_matrix(task.X) if sparse.issparse(task.X) else np.asfortranarray(task.X)
    _fit(replace(task, C=1e3), X[:, :20], 10)
    return {"prox-newton": functools.partial(_fit, task, X)}


def _fit(task: Task, X: object, effort: int) -> Model:
    # Its tolerance is on the gradient, and is best measured against the L1 term.
    alpha = 1 / (task.C * len(task.y))
    model = SparseLogisticRegression(
        alpha, tol=100 * alpha * 0.5**effort, max_iter=100, fit_intercept=task.has_intercept
    )
    model.fit(X, task.y)
    return model.coef_.reshape(1, -1), np.reshape(model.intercept_, 1)
