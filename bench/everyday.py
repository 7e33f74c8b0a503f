"""Prediction and small fits against scikit-learn, memory, growth with the rows, and the second thread.

python -m bench.everyday
"""

import functools
import tracemalloc
import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from bench.generated import synthetic
from bench.measure import isolated, pass_seconds, seconds_of, timed
from bench.tables import Row, markdown
from bench.task import N_THREADS
from bench.workloads import available, problem_of
from maxent_fast import MaxEntClassifier


def _versus(name: str, ours: float, theirs: float, target: str) -> Row:
    return [name, f"{1e3 * ours:.3g}", f"{1e3 * theirs:.3g}", f"{theirs / ours:.1f}×", target]


def prediction_rows() -> Iterator[Row]:
    for name, X, y in available("mnist", "news", "pos", "mnist-grey", "synthetic"):
        ours, theirs = MaxEntClassifier(tol=0.01, n_threads=N_THREADS).fit(X, y), LogisticRegression()
        theirs.coef_, theirs.intercept_, theirs.classes_ = ours.coef_, ours.intercept_, ours.classes_
        theirs.n_features_in_ = X.shape[1]
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
        for label, rows, number, target in (("all rows", X, 1, "3×"), ("one row", X[:1], 300, "10×")):
            times = [seconds_of(functools.partial(model.predict_proba, rows), 7, number) for model in (ours, theirs)]
            yield _versus(f"`predict_proba`, `{name}`, {label}", times[0], times[1], target)
    X, y = load_iris(return_X_y=True)
    fits = [functools.partial(model.fit, X, y) for model in (MaxEntClassifier(), LogisticRegression())]
    yield _versus("`fit`, iris, default settings", seconds_of(fits[0], 51), seconds_of(fits[1], 51), "1×")


def _pass_seconds(X: object, y: np.ndarray, n_threads: int) -> float:
    problem = problem_of(X, y, n_threads)
    return pass_seconds(problem, np.random.default_rng(0).normal(0, 0.1, problem.n_weights), 15)


def growth_rows() -> Iterator[Row]:
    for n_rows in (100_000, 1_000_000):
        X, y = synthetic(n_rows, n_words=10_000, n_labels=20)
        X = sparse.csr_array(X)
        fit = functools.partial(MaxEntClassifier(tol=1e-4, n_threads=N_THREADS).fit, X, y)
        tracemalloc.start()
        seconds, model = timed(fit)
        added = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert model.result_.converged
        yield [f"{n_rows:,}", f"{1e3 * _pass_seconds(X, y, N_THREADS):.1f}", f"{seconds:.2f}", f"{added / 1e6:.0f}"]


def thread_rows() -> Iterator[Row]:
    for name, X, y in available("mnist", "news", "a9a"):
        yield [f"`{name}`", f"{_pass_seconds(X, y, 1) / _pass_seconds(X, y, 2):.2f}×"]


def memory_rows() -> Iterator[Row]:
    for name, X, y in available("pos"):
        fits = [functools.partial(model.fit, X, y) for model in (MaxEntClassifier(), LogisticRegression())]
        ours, theirs = (isolated(fit, lambda _: None, 3600) for fit in fits)
        assert ours
        assert theirs
        share = f"{ours.added_bytes / theirs.added_bytes:.2f}"
        yield [f"`{name}`", f"{ours.added_bytes / 1e6:,.0f}", f"{theirs.added_bytes / 1e6:,.0f}", share, "0.25"]


def main() -> None:
    warnings.filterwarnings("ignore", "lbfgs failed")
    print(markdown(["MB added by a default fit", "Ours", "scikit-learn", "Share", "Target"], memory_rows()))
    print(markdown(["Rows", "A pass, ms", "The fit, s", "Arrays added, MB"], growth_rows()))
    print(markdown(["Call", "Ours, ms", "scikit-learn, ms", "Ratio", "Target"], prediction_rows()))
    print(markdown(["Workload", "Second thread, a pass"], thread_rows()))


if __name__ == "__main__":
    main()
