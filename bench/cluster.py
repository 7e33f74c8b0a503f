"""Fits on a Dask cluster: data four times the workers' memory, and the cost of a pass against one process.

python -m bench.cluster [--quick]

The first part needs about 3 GB free in the folder for temporary files, which should lie on a disk.
"""

import argparse
import logging
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy.special import expit

from bench.measure import pass_seconds, peak_bytes, timed
from bench.tables import markdown
from maxent_fast import MaxEntClassifier
from maxent_fast.arrays import Array
from maxent_fast.problem import Problem
from maxent_fast.sharded.cluster import local_client

N_WORKERS, WORKER_BYTES = 2, 350_000_000
N_COLUMNS, BLOCK_ROWS = 40, 25_000
BLOCK_BYTES = 8 * N_COLUMNS * BLOCK_ROWS
TRUE_WEIGHTS = np.linspace(-1, 1, N_COLUMNS)


def features(number: int, n_rows: int) -> Array:
    X = np.random.default_rng([0, number]).random((n_rows, N_COLUMNS))
    X -= 0.5
    return X


def labels(X: Array, number: int) -> Array:
    return (np.random.default_rng([1, number]).random(len(X)) < expit(X @ TRUE_WEIGHTS)).astype(np.int8)


def lazy_data(n_blocks: int, n_rows: int) -> tuple[Any, Any]:
    blocks = [dask.delayed(features)(number, n_rows) for number in range(n_blocks)]
    X = [da.from_delayed(block, (n_rows, N_COLUMNS), float) for block in blocks]
    y = [da.from_delayed(dask.delayed(labels)(block, n), (n_rows,), np.int8) for n, block in enumerate(blocks)]
    return da.concatenate(X), da.concatenate(y)


def distance_from_optimum(model: Any, n_blocks: int) -> float:
    """The largest change of a weight in one more Newton step, by plain NumPy on one block after another."""
    weights = np.append(model.coef_, model.intercept_)
    ridge = np.append(np.ones(N_COLUMNS), 0)
    gradient, hessian = ridge * weights, np.diag(ridge)
    for number in range(n_blocks):
        X = features(number, BLOCK_ROWS)
        y, X = labels(X, number), np.column_stack([X, np.ones(len(X))])
        p = expit(X @ weights)
        gradient += (p - y) @ X
        hessian += X.T * (p * (1 - p)) @ X
    return float(np.abs(np.linalg.solve(hessian, gradient)).max())


def beyond_memory(ratio: float) -> None:
    # One worker, since a limit this low leaves no room for traffic between workers.
    limit = WORKER_BYTES
    n_blocks = int(np.ceil(ratio * limit / BLOCK_BYTES))
    with local_client(1, WORKER_BYTES, silence_logs=logging.ERROR) as client:
        workers = set(client.nthreads())
        seconds, model = timed(lambda: MaxEntClassifier().fit(*lazy_data(n_blocks, BLOCK_ROWS)))
        peaks = client.run(peak_bytes)
    size, result = n_blocks * BLOCK_BYTES, model.result_
    rows = [
        ("Data ÷ the workers' total limit", f"{size / 1e6:,.0f} MB ÷ {limit / 1e6:.0f} MB = {size / limit:.2f}", "≥ 4"),
        ("Peak memory of a worker", f"{max(peaks.values()) / 1e6:.0f} MB", f"≤ {WORKER_BYTES / 1e6:.0f} MB"),
        ("Peak memory of the client", f"{peak_bytes() / 1e6:.0f} MB", "far below the data"),
        ("Workers lost", len(workers - set(peaks)), 0),
        ("Proven distance from the optimum", f"{result.bound:.0e}", "≤ 1e-06"),
        ("Largest error of a weight, by NumPy", f"{distance_from_optimum(model, n_blocks):.0e}", "≤ 1e-03"),
        ("Whole fit", f"{seconds:.1f} s, {result.n_iter} iterations of {result.solver}", ""),
    ]
    print(markdown(["Data beyond memory", "Measured", "Target"], rows))


def one_pass(problem: Problem, repeats: int) -> float:
    return pass_seconds(problem, np.full(problem.n_weights, 0.01), repeats)


def overhead(cases: list[tuple[int, int]], repeats: int) -> None:
    """One process gets as many threads as the cluster has workers, so the difference is what the cluster costs."""
    rows = []
    with local_client(N_WORKERS, 1_500_000_000, silence_logs=logging.ERROR):
        for n_rows, n_blocks in cases:
            X, y = lazy_data(n_blocks, n_rows // n_blocks)
            sharded = one_pass(MaxEntClassifier()._on_shards(X, y, None).problem, repeats)
            X, y = dask.compute(X, y, scheduler="sync")
            local = one_pass(MaxEntClassifier(n_threads=N_WORKERS)._in_memory(X, y, None).problem, repeats)
            times = (f"{1e3 * seconds:.1f} ms" for seconds in (local, sharded, sharded - local))
            target = "20 to 100 ms" if n_blocks == N_WORKERS else ""
            rows.append((f"{n_rows:,} × {N_COLUMNS}", n_blocks, *times, target))
    print(markdown(["Data", "Shards", "A pass in one process", "On the cluster", "Overhead", "Target"], rows))
    # Two such machines halve the pass, which makes up for the overhead once the pass takes twice as long as that.
    entries = 2 * (sharded - local) * n_rows * N_COLUMNS / local
    print(f"At the last row's speed and overhead, a second machine pays from about {entries:.1e} entries of X.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a reduced size, to check that this runs")
    if parser.parse_args().quick:
        beyond_memory(0.3)
        overhead([(1000, 2), (200_000, 8)], repeats=2)
    else:
        beyond_memory(4)
        overhead([(1000, 2), (100_000, 2), (1_600_000, 2), (1_600_000, 64), (1_600_000, 8)], repeats=15)


if __name__ == "__main__":
    main()
