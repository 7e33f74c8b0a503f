"""Iterative scaling beside L-BFGS, and IIS on MNIST: python -m bench.classic"""

import functools
import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse, special

from bench import datasets, generated
from bench.measure import seconds_of, timed
from bench.tables import Row, markdown
from bench.task import N_THREADS
from bench.workloads import WORKLOADS, available, problem_of
from maxent_fast import MaxEntClassifier, MaxEntRanker
from maxent_fast.penalty import Penalty

GAP, MAX_SECONDS = 1e-4, 4.0


def solver_rows() -> Iterator[Row]:
    """Read from each fit's history with knowledge of the optimum, so that the stopping rules play no part."""
    for name, X, y in available("ppattach", "a9a", "mnist", "synthetic"):
        model = functools.partial(MaxEntClassifier, WORKLOADS[name].C, n_threads=N_THREADS)
        optimum = model(tol=1e-7).fit(X, y).result_.objective
        reached_by_gis = None
        for solver in ("gis", "iis", "scgis", "lbfgs"):
            first = model(solver=solver, max_iter=3, tol=0).fit(X, y).result_.history
            limit = int(MAX_SECONDS / ((first[2].seconds - first[0].seconds) / 2))
            history = model(solver=solver, max_iter=limit, tol=GAP).fit(X, y).result_.history
            last = next((record for record in history if record.objective / optimum - 1 <= GAP), history[-1])
            gap, each = last.objective / optimum - 1, (last.seconds - history[0].seconds) / last.iteration
            outcome = "reached" if gap <= GAP else f"stopped at {gap:.1e}"
            reached_by_gis = reached_by_gis or last.objective
            level = next((f"{r.iteration:,}" for r in history if r.objective <= reached_by_gis), "")
            yield [
                f"`{name}`",
                f"`{solver}`",
                f"{last.iteration:,}",
                f"{1e3 * each:.1f}",
                f"{last.seconds:.2f}",
                outcome,
                level,
            ]


def iis_rows() -> Iterator[Row]:
    (images, digits), (test_images, test_digits) = datasets.mnist(), datasets.mnist("t10k")
    cases = [("0 against the rest, 20,000 rows", 20_000, lambda d: d == 0, "98.5 % in 60 s")]
    for name, n_rows, relabel, target in [*cases, ("all ten digits, 60,000 rows", 60_000, lambda d: d, "91 %")]:
        model = MaxEntClassifier(solver="iis", max_iter=500, n_threads=N_THREADS)
        seconds, _ = timed(functools.partial(model.fit, images[:n_rows] > 128, relabel(digits[:n_rows])))
        accuracy = model.score(test_images > 128, relabel(test_digits))
        yield [name, f"{100 * accuracy:.2f} %", f"{seconds:.1f}", target]


def gis_rows() -> Iterator[Row]:
    X, y = WORKLOADS["mnist"].load()
    problems = [problem_of(X, y, n_threads) for n_threads in (1, 2)]
    weights, gradient = np.random.default_rng(0).normal(0, 0.1, (2, problems[0].n_weights))
    table, transposed = weights.reshape(-1, 10), sparse.csr_array(X.T)

    def iteration(n_threads: int) -> object:
        scaler = problems[n_threads - 1].simultaneous_scaler(own_totals=False)
        penalty = Penalty(problems[0].features.n_pairs, 1.0, n_threads=n_threads)
        return lambda: (scaler.evaluate(weights, gradient), scaler.update(weights, penalty))

    calls = [lambda: transposed @ special.softmax(X @ table[:-1] + table[-1], axis=1), iteration(1), iteration(2)]
    scipy_time, one, two = np.median([[seconds_of(call, 5) for call in calls] for _ in range(7)], axis=0)
    yield ["Expectations by SciPy's sparse products", f"{1e3 * scipy_time:.1f}", "", ""]
    yield ["A GIS iteration, one thread", f"{1e3 * one:.1f}", f"{scipy_time / one:.1f}× SciPy", ""]
    ratios = f"{scipy_time / two:.1f}× SciPy, {one / two:.2f}× one thread"
    yield ["A GIS iteration, two threads", f"{1e3 * two:.1f}", ratios, "8× and 1.7×"]


def thread_rows() -> Iterator[Row]:
    """Milliseconds an iteration, on one thread and on two."""
    fits = {
        f"`{name}`": (MaxEntClassifier(WORKLOADS[name].C), X, y)
        for name, X, y in available("ppattach", "a9a", "mnist", "news")
    }
    fits["A ranker on 100,000 sets"] = (MaxEntRanker(), *generated.choices(100_000))
    for name, (model, *data) in fits.items():
        row = [name]
        for solver in ("gis", "iis", "scgis"):
            model.set_params(solver=solver, max_iter=40, tol=0)
            histories = [model.set_params(n_threads=n).fit(*data).result_.history for n in (1, 2)]
            one, two = (1e3 * np.median(np.diff([record.seconds for record in history])) for history in histories)
            row.append(f"{one:.3g}; {two:.3g} ({one / two:.1f}×)")
        yield row


def main() -> None:
    warnings.filterwarnings("ignore", ".* reached its limit")
    titles = ["Workload", "Solver", "Iterations", "ms each", "Seconds", "A gap of 1e-4", "Iterations to GIS's gap"]
    print(markdown(titles, solver_rows()))
    print(markdown(["ms on one thread; on two", "`gis`", "`iis`", "`scgis`"], thread_rows()))
    if any(available("mnist")):
        print(markdown(["500 IIS iterations on MNIST", "Test accuracy", "Seconds", "Target"], iis_rows()))
        print(markdown(["On `mnist`, in double precision", "ms", "Speed", "Target"], gis_rows()))


if __name__ == "__main__":
    main()
