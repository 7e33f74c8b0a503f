"""Discrete choice against xlogit, entropy balancing against empirical_calibration, and how both shapes use threads.

    python -m bench.ranking [--quick]

Times are for the whole call, from arrays in memory. This file scores the answers, not the library that gave them.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import empirical_calibration
import numpy as np
import xlogit
from scipy import special

from bench.generated import N_FEATURES, SET_SIZE, choices
from bench.measure import timed
from bench.tables import markdown
from maxent_fast import MaxEntRanker, balance
from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.candidates import CandidateProblem, Order
from maxent_fast.layouts.matrix import Matrix

N_CONSTRAINTS = 30
OUR_RUNS, PEER_RUNS = 7, 2


def covariates(n_rows: int) -> tuple[Array, Vector]:
    """Normal columns, and target means about a tenth of a standard deviation away."""
    random = np.random.default_rng(0)
    return random.normal(size=(n_rows, N_CONSTRAINTS)), random.normal(0, 0.1, N_CONSTRAINTS)


def compare_choice(n_sets: int) -> None:
    X, y, groups = choices(n_sets)
    alternatives, names = np.tile(np.arange(SET_SIZE), n_sets), [f"x{j}" for j in range(N_FEATURES)]

    def ours() -> Vector:
        model = MaxEntRanker(np.inf).fit(X, y, groups)
        model.standard_errors()
        return model.coef_

    def peer(**settings: Any) -> Vector:
        model = xlogit.MultinomialLogit()
        model.fit(X, y, names, alternatives, groups, verbose=0, **settings)
        return model.coeff_

    def loss(weights: Vector) -> float:
        return -float(special.log_softmax((X @ weights).reshape(-1, SET_SIZE), axis=1).reshape(-1) @ y)

    runs = [
        ("maxent_fast, with standard errors", "", *timed(ours, OUR_RUNS)),
        ("xlogit, with standard errors", "50×", *timed(peer, PEER_RUNS)),
        ("xlogit, without", "", *timed(partial(peer, skip_std_errs=True), PEER_RUNS)),
    ]
    least = min(loss(weights) for *_, weights in runs)
    rows = [
        [name, f"{seconds:.3f}", f"{loss(weights) / least - 1:.0e}", f"{seconds / runs[0][2]:.1f}×", target]
        for name, target, seconds, weights in runs
    ]
    print(f"{n_sets:,} sets of {SET_SIZE} candidates, {N_FEATURES} features\n")
    print(markdown(["", "Seconds", "Loss above the best", "Ours is faster by", "Target"], rows))


def compare_balance(n_rows: int) -> None:
    X, means = covariates(n_rows)

    def peer() -> Vector:
        return empirical_calibration.calibrate(X, means[None], objective=empirical_calibration.Objective.ENTROPY)[0]

    runs = [
        ("maxent_fast", "", *timed(lambda: balance(X, means).weights, OUR_RUNS)),
        ("empirical_calibration", "10×", *timed(peer, PEER_RUNS)),
    ]
    rows = []
    for name, target, seconds, weights in runs:
        residual = np.abs(weights @ X / weights.sum() - means).max()
        rows.append([name, f"{seconds:.3f}", f"{residual:.0e}", f"{seconds / runs[0][2]:.1f}×", target])
    print(f"{n_rows:,} rows balanced on {N_CONSTRAINTS} means\n")
    print(markdown(["", "Seconds", "Largest residual", "Ours is faster by", "Target"], rows))


def compare_shapes(n_sets: int) -> None:
    X, y, groups = choices(n_sets)
    matrix, means, random = Matrix.of(X), X[y > 0].mean(axis=0), np.random.default_rng(1)

    def one_pass(order: Order, set_size: int, n_threads: int) -> Callable[[], Any]:
        problem = CandidateProblem(matrix, np.arange(0, len(X) + 1, set_size), y, n_threads=n_threads)
        # New weights each time, since the problem remembers its last pass.
        return lambda: problem.sums(random.normal(0, 0.3, N_FEATURES), order)

    jobs: list[tuple[str, int, Callable[[int], Callable[[], Any]]]] = [
        (name, len(X) // set_size, partial(one_pass, order, set_size))
        for name, order in (("A gradient pass", Order.GRADIENT), ("A Hessian pass", Order.MATRIX))
        for set_size in (SET_SIZE, len(X))
    ]
    jobs.append(("The ranker's fit", n_sets, lambda n: partial(MaxEntRanker(np.inf, n_threads=n).fit, X, y, groups)))
    jobs.append(("Balancing", 1, lambda n: partial(balance, X, means, n_threads=n)))
    rows = []
    for name, count, with_threads in jobs:
        one, two = (timed(with_threads(n_threads), 2 * OUR_RUNS)[0] for n_threads in (1, 2))
        rows.append([name, f"{count:,}", f"{1e3 * one:.1f}", f"{1e3 * two:.1f}", f"{one / two:.2f}×"])
    print(f"{len(X):,} rows. Target: one set gains as much from a second thread as many sets do\n")
    print(markdown(["", "Sets", "1 thread, ms", "2 threads, ms", "Gain"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a twentieth of the size, to check that it runs")
    divisor = 20 if parser.parse_args().quick else 1
    compare_choice(100_000 // divisor)
    compare_balance(1_000_000 // divisor)
    compare_shapes(100_000 // divisor)


if __name__ == "__main__":
    main()
