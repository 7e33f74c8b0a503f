"""glmnet runs in R, which must be on the PATH, and times itself, so it pays for no files."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from bench.task import Model, Task

SCRIPT = """
suppressMessages(library(glmnet))
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
shape <- numbers("shape")
X <- if (file.exists("rows")) {
    Matrix::sparseMatrix(i = numbers("rows") + 1, p = numbers("starts"), x = numbers("values"), dims = shape)
} else matrix(numbers("values"), shape[1])
y <- factor(numbers("y"))
lambda <- numbers("lambda")
control <- list(thresh = numbers("threshold"), maxit = 1e8, fdev = 0, devmax = 1)
seconds <- system.time(fit <- glmnet(X, y, "multinomial", lambda = lambda, standardize = FALSE, control = control))
writeBin(c(seconds[["elapsed"]], unlist(lapply(coef(fit), as.vector), use.names = FALSE)), "answer")
"""


def path(task: Task, Cs: np.ndarray, threshold: float, cap: float) -> tuple[float, list[Model]] | None:
    """The seconds and the model at each C, with an intercept. None if it takes over `cap` seconds."""
    inputs = {"shape": task.X.shape, "y": task.y, "lambda": 1 / (Cs * len(task.y)), "threshold": threshold}
    if sparse.issparse(task.X):
        columns = task.X.tocsc()
        inputs |= {"rows": columns.indices, "starts": columns.indptr, "values": columns.data}
    else:
        inputs["values"] = task.X.T
    with tempfile.TemporaryDirectory() as folder:
        for name, numbers in inputs.items():
            np.asarray(numbers, np.float64).tofile(Path(folder, name))
        try:
            # The slack is for R to start and to read.
            subprocess.run(["Rscript", "-e", SCRIPT.strip()], cwd=folder, check=True, timeout=cap + 5)
        except subprocess.TimeoutExpired:
            return None
        answer = np.fromfile(Path(folder, "answer"))
    tables = answer[1:].reshape(task.n_labels, len(Cs), -1).swapaxes(0, 1)
    return float(answer[0]), [(table[:, 1:], table[:, 0]) for table in tables]
