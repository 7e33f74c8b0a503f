"""A hunt for slow fits: seeded problems of every shape and prior, with the default settings, the worst first.

    python -m bench.cliffs --draws 100

A plain pass is the time of `X.T @ softmax(X @ W)` in NumPy or SciPy on the same data. Fits under a tenth of a second
are left out of the ranking, since Python's own overhead is much of their time.
"""

import argparse
import signal
import statistics
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from bench.measure import timed
from bench.tables import markdown
from maxent_fast import GainSelector, MaxEntClassifier, MaxEntClassifierCV, MaxEntRanker

QUICK_SECONDS = 0.1
# Draws are thinned until a pass has no more multiplications than this, and a model no more weights than the next.
MAX_WORK = 3e7
MAX_WEIGHTS = 1e6
N_LISTED = 12


class Draw(NamedTuple):
    description: str
    model: Any
    arguments: tuple[Any, ...]
    sample_weight: Any
    width: int
    """How many scores a row has."""
    n_fits: int = 1


class Outcome(NamedTuple):
    seed: int
    description: str
    seconds: float
    passes: float
    ending: str


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def dense_columns(random: np.random.Generator, n_rows: int, n_columns: int) -> Any:
    """Each has some part of one of a few common factors."""
    shared, n_factors = random.choice([0, 0.5, 0.95]), 1 + n_columns // 20
    factors = random.normal(size=(n_rows, n_factors))[:, random.integers(n_factors, size=n_columns)]
    return np.sqrt(shared) * factors + np.sqrt(1 - shared) * random.normal(size=(n_rows, n_columns))


def sparse_columns(random: np.random.Generator, n_rows: int, n_columns: int, length: int) -> Any:
    """Counts of words that follow Zipf's law."""
    words = (n_columns ** random.random(n_rows * length)).astype(np.int32) - 1
    X = sparse.csr_array((np.ones(len(words)), words, length * np.arange(n_rows + 1)), (n_rows, n_columns))
    X.sum_duplicates()
    return X


def with_large_columns(random: np.random.Generator, X: Any) -> Any:
    large = random.lognormal(size=(X.shape[0], 3)) * 10 ** random.uniform(1, 5, 3)
    return sparse.hstack([X, large], "csr") if sparse.issparse(X) else np.hstack([X, large])


def draw_prior(random: np.random.Generator, n_columns: int) -> tuple[str, dict[str, Any]]:
    priors: dict[str, dict[str, Any]] = {
        "L2": {},
        "L1": {"l1_ratio": 1},
        "elastic net": {"l1_ratio": 0.5},
        "bounds": {"bounds": (0, None)},
        "strengths": {"prior_strength": random.lognormal(size=n_columns)},
    }
    name, C = str(random.choice(list(priors), p=[0.25, 0.35, 0.15, 0.15, 0.1])), log_uniform(random, 0.01, 100)
    return f"{name}, C = {C:.2g}", {"C": C, **priors[name]}


def draw(seed: int) -> Draw:
    random = np.random.default_rng(seed)
    is_ranker, is_dense = random.random() < 0.2, random.random() < 0.4
    n_labels = 2 if random.random() < 0.35 else round(log_uniform(random, 3, 30 if is_ranker else 1000))
    width = 1 if is_ranker or n_labels == 2 else n_labels
    n_columns = round(min(log_uniform(random, *((20, 20_000) if is_dense else (500, 300_000))), MAX_WEIGHTS / width))
    length = n_columns if is_dense else round(log_uniform(random, 5, 150))
    n_rows = max(min(round(log_uniform(random, 50, 500_000)), int(MAX_WORK / length / width)), 10 * n_labels)
    n_rows -= n_rows % n_labels
    X = dense_columns(random, n_rows, n_columns) if is_dense else sparse_columns(random, n_rows, n_columns, length)
    scores = X @ (random.normal(size=(n_columns, width)) * (random.random((n_columns, 1)) < 0.3))
    scores *= random.uniform(1, 4) / (scores.std() or 1)
    if width == 1:
        scores = scores.reshape(-1, n_labels) if is_ranker else scores * [0, 1]
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    extras = [extra for extra in ("unscaled", "weighted") if random.random() < 0.25]
    X = with_large_columns(random, X) if "unscaled" in extras else X
    weights = random.lognormal(size=len(y)) if "weighted" in extras else None
    prior, settings = draw_prior(random, X.shape[1])
    shape = f"{'dense' if is_dense else f'{length} of'} {n_rows:,} × {n_columns:,}"
    description = "; ".join([f"sets of {n_labels}" if is_ranker else f"{n_labels} labels", shape, *extras, prior])
    if not is_ranker:
        return Draw(description, MaxEntClassifier(**settings), (X, y), weights, width)
    chosen = (np.arange(n_labels) == y[:, None]).ravel()
    return Draw(description, MaxEntRanker(**settings), (X, chosen, np.arange(n_rows) // n_labels), weights, width)


def draw_search(seed: int) -> Draw:
    """The same data and prior for the CV class, with four values of C up to the drawn one."""
    drawn = draw(seed)
    settings = drawn.model.get_params()
    Cs, priors = (
        settings["C"] * np.geomspace(1e-2, 1, 4),
        {name: settings[name] for name in ("bounds", "prior_strength")},
    )
    model = MaxEntClassifierCV(Cs, l1_ratios=[settings["l1_ratio"]], cv=3, **priors)
    return drawn._replace(model=model, n_fits=3 * len(Cs) + 1)


def draw_selection(seed: int) -> Draw:
    drawn = draw(seed)
    # Growing by a fifth, it takes 21 rounds to choose 50.
    return drawn._replace(model=GainSelector(50, C=drawn.model.C), n_fits=21)


DRAWS = {"fit": draw, "cv": draw_search, "selector": draw_selection}


def plain_pass_seconds(X: Any, width: int) -> float:
    weights = np.zeros(X.shape[1] if width == 1 else (X.shape[1], width), X.dtype)
    return timed(lambda: X.T @ (special.expit(X @ weights) if width == 1 else special.softmax(X @ weights, 1)), 3)[0]


def run(seed: int, limit: float, kind: str) -> Outcome:
    description, model, arguments, weights, width, n_fits = DRAWS[kind](seed)
    one_pass = plain_pass_seconds(arguments[0], width)

    def fit() -> None:
        with warnings.catch_warnings(action="ignore"), suppress(KeyboardInterrupt):
            model.fit(*arguments, sample_weight=weights)

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, limit)
    seconds = timed(fit)[0]
    signal.setitimer(signal.ITIMER_REAL, 0)
    result = getattr(model, "result_", None)
    ending = "cut off" if seconds >= limit else "" if result is None else f"{result.solver}, {result.status.value}"
    return Outcome(seed, description, seconds, seconds / one_pass / n_fits, ending)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--limit", type=float, default=20, help="seconds after which a fit is cut off")
    parser.add_argument("--model", choices=DRAWS, default="fit", help="passes are counted for each inner fit")
    options = parser.parse_args()
    seeds: Iterable[int] = range(options.first, options.first + options.draws)
    if options.model != "fit":
        seeds = [seed for seed in seeds if isinstance(draw(seed).model, MaxEntClassifier)]
    outcomes = [run(seed, options.limit, options.model) for seed in seeds]
    slow = sorted((found for found in outcomes if found.seconds > QUICK_SECONDS), key=lambda found: -found.passes)
    rows = [[str(seed), what, f"{seconds:.2f}", f"{passes:,.0f}", end] for seed, what, seconds, passes, end in slow]
    print(markdown(["Seed", "Problem", "Seconds", "Plain passes", "Solver"], rows[:N_LISTED]))
    print(f"\nThe median of all {len(outcomes)} is {statistics.median(found.passes for found in outcomes):.0f} passes.")
    n_over, n_cut = sum(found.passes > 300 for found in slow), sum(found.seconds >= options.limit for found in slow)
    print(
        f"{len(slow)} took over {QUICK_SECONDS} s. Of those, {n_over} took over 300 passes, and {n_cut} were cut off."
    )


if __name__ == "__main__":
    main()
