import functools

from scipy import sparse
from sklearn.linear_model import LogisticRegression

from bench.task import Model, Peer, Task

# Past this, the Hessian takes gigabytes and one step takes minutes.
MAX_CHOLESKY_WEIGHTS = 5000


def solvers(task: Task) -> dict[str, Peer]:
    """Its `liblinear` penalises the intercept, which is another objective; LIBLINEAR has its own adapter."""
    if not task.has_intercept:
        return {}
    names = ["sag", "saga", "newton-cg", "lbfgs"]
    if not sparse.issparse(task.X) or task.X.shape[0] > 10 * task.X.shape[1]:
        names = ["newton-cg", "lbfgs", "saga", "sag"]
    if task.X.shape[1] * task.n_labels <= MAX_CHOLESKY_WEIGHTS:
        names.insert(0, "newton-cholesky")
    return {name: functools.partial(_fit, task, name) for name in (["saga"] if task.l1_ratio else names)}


def _fit(task: Task, solver: str, iterations: int) -> Model:
    model = LogisticRegression(
        C=task.C, l1_ratio=task.l1_ratio, solver=solver, max_iter=iterations, tol=1e-15, random_state=0
    ).fit(task.X, task.y)
    return model.coef_, model.intercept_
