"""Every solver on scikit-learn's handwritten digits, compiled and in the NumPy reference."""

import time
import warnings

from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from maxent_fast.models.classifier.estimator import MaxEntClassifier

# GIS and IIS need tens of thousands of iterations here, and the reference's SCGIS is slow.
ITERATIONS = {"gis": 50, "iis": 50, "scgis": 10, "lbfgs": None, "auto": None}


def main() -> None:
    pixels, digits = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(pixels / 16, digits, random_state=0)
    print(f"Handwritten digits: {len(X):,} images to train on, {len(X_test)} to test.\n")
    print(f"{'solver':8}{'backend':11}{'iterations':>10}{'objective':>14}{'accuracy':>10}{'seconds':>9}  stopped by")
    for solver, max_iter in ITERATIONS.items():
        for backend in ("compiled", "reference"):
            began = time.perf_counter()
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = MaxEntClassifier(solver=solver, max_iter=max_iter, backend=backend).fit(X, y)
            seconds, result = time.perf_counter() - began, model.result_
            print(
                f"{solver:8}{backend:11}{result.n_iter:10}{result.objective:14.5f}"
                f"{model.score(X_test, y_test):10.1%}{seconds:9.3f}  {result.status}"
            )


if __name__ == "__main__":
    main()
