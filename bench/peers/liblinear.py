import functools
from dataclasses import replace

import numpy as np
from liblinear import liblinearutil
from scipy import sparse

from bench.task import Model, Peer, Task


def solvers(task: Task) -> dict[str, Peer]:
    """It fits one label against the rest and penalises the intercept, so it races on two labels without one."""
    if task.has_intercept or task.n_labels > 2:
        return {}
    codes = {"coordinates": 6} if task.l1_ratio else {"newton": 0, "dual": 7}
    # Its conversion of a dense array is far slower.
    task = replace(task, X=sparse.csr_matrix(task.X))
    return {name: functools.partial(_fit, task, code) for name, code in codes.items()}


def _fit(task: Task, code: int, effort: int) -> Model:
    # It has no limit on iterations, so effort sets its tolerance.
    model = liblinearutil.train(task.y, task.X, f"-s {code} -c {task.C} -e {10 * 0.7**effort} -q")
    weights = np.ctypeslib.as_array(model.w, (task.X.shape[1],)).copy()
    return (weights if model.get_labels()[0] == 1 else -weights)[None], np.zeros(1)
