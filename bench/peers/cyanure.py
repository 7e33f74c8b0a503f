import functools

import numpy as np
from cyanure.estimators import Classifier

from bench.task import N_THREADS, Model, Peer, Task

SOLVERS = ["catalyst-miso", "miso", "qning-miso", "acc-svrg", "qning-ista"]
# Under L1 alone the others diverge or crash.
L1_SOLVERS = ["qning-miso", "qning-ista"]


def solvers(task: Task) -> dict[str, Peer]:
    """With an intercept, its multiclass weights score far from the optimum."""
    names = L1_SOLVERS if task.l1_ratio else SOLVERS
    return {} if task.has_intercept else {name: functools.partial(_fit, task, name) for name in names}


def _fit(task: Task, solver: str, iterations: int) -> Model:
    model = Classifier(
        loss="logistic" if task.n_labels == 2 else "multiclass-logistic",
        penalty="l1" if task.l1_ratio else "l2",
        lambda_1=1 / (task.C * len(task.y)),
        solver=solver,
        max_iter=iterations,
        tol=1e-15,
        fit_intercept=False,
        verbose=False,
        n_threads=N_THREADS,
        # It is stopped from outside, so it need not spend time on its own stopping rule.
        duality_gap_interval=iterations + 1,
        multi_class="multinomial",
    )
    model.fit(task.X, task.y)
    return model.coef_.reshape(task.X.shape[1], -1).T, np.zeros(1)
