"""The library as a guest in a process: threads and memory."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from maxent_fast import MaxEntClassifier, MaxEntRanker
from tests.problems import random_data


def test_fits_and_predictions_from_several_threads_give_the_same_bits():
    X, y, _ = random_data("signed", 3000, 40, 6)
    shared = MaxEntClassifier(tol=1e-2).fit(X, y)

    def work(solver):
        if solver == "ranker":
            return MaxEntRanker(n_threads=2).fit(X, y, groups=np.arange(3000) // 5).coef_, shared.predict_proba(X)
        return MaxEntClassifier(solver=solver, n_threads=2).fit(X, y).coef_, shared.predict_proba(X)

    solvers = ["dual", "newton", "lbfgs", "scgis", "ranker"]
    with ThreadPoolExecutor(5) as pool:
        np.testing.assert_equal(list(pool.map(work, 2 * solvers)), 2 * list(map(work, solvers)))


def test_a_fit_leaves_nothing_behind_even_without_the_garbage_collector():
    X, y, _ = random_data("signed", 4000, 150, 6)
    MaxEntClassifier(tol=1e-2).fit(X, y)
    gc.disable()
    tracemalloc.start()
    try:
        for settings in ({}, {"solver": "lbfgs"}, {"solver": "scgis"}, {"l1_ratio": 1}):
            MaxEntClassifier(tol=1e-2, **settings).fit(X, y)
        left, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert left < peak / 50
