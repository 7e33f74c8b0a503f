"""`MaxEntClassifierCV` against `LogisticRegressionCV` on `news`, and PP attachment by the number of features.

    python -m bench.selection [search | gain] [--quick] [--cap SECONDS]

Both searches try ten values of C on the same five folds, score by log loss, use every core and refit on all rows.
scikit-learn keeps its default solver and tolerance, needs about 3 GB, and is stopped at the cap.
"""

import argparse
import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss

from bench import datasets
from bench.measure import timed
from bench.tables import Row, markdown
from bench.workloads import WORKLOADS, word_tuples
from maxent_fast import MaxEntClassifier, MaxEntClassifierCV
from maxent_fast.models.classifier.selection import GainSelector

TARGET = 10
SEARCH = {"Cs": 10, "cv": 5, "scoring": "neg_log_loss"}
SIZES = (1, 10, 30, 100, 300, 1000, 3000, 10_000)


class Outcome(NamedTuple):
    seconds: float
    C: float
    objective: float

    def cells(self) -> Row:
        return f"{self.seconds:.1f}", f"{self.C:.4g}", f"{self.objective:.7g}"


def searched(model: Any, X: Any, y: np.ndarray) -> Outcome:
    seconds, _ = timed(lambda: model.fit(X, y))
    C = float(model.C_)
    return Outcome(seconds, C, C * log_loss(y, model.predict_proba(X), normalize=False) + (model.coef_**2).sum() / 2)


def run_peer(X: Any, y: np.ndarray, pipe: Connection) -> None:
    # A group of its own, so that its workers end with it.
    os.setpgrp()
    pipe.send("ready")
    pipe.send(searched(LogisticRegressionCV(**SEARCH, l1_ratios=[0], n_jobs=-1, use_legacy_attributes=False), X, y))


def peer_outcome(X: Any, y: np.ndarray, cap: float) -> Outcome | None:
    """The peer starts workers of its own, and this process has run threads: it must be spawned, not forked."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=run_peer, args=(X, y, sender))
    process.start()
    sender.close()
    receiver.recv()
    try:
        return receiver.recv() if receiver.poll(cap) else None
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.join()


def compare_searches(quick: bool, cap: float) -> None:
    X, y = WORKLOADS["news"].load()
    if quick:
        X, y = X[y < 3][::6, ::40], y[y < 3][::6]
    ours, theirs = searched(MaxEntClassifierCV(**SEARCH), X, y), peer_outcome(X, y, cap)
    their_cells = (f"stopped at {cap:g}", "", "") if theirs is None else theirs.cells()
    ratio = f"at least {cap / ours.seconds:.1f}" if theirs is None else f"{theirs.seconds / ours.seconds:.1f}"
    rows = [
        ["`LogisticRegressionCV`", *their_cells, "", ""],
        ["`MaxEntClassifierCV`", *ours.cells(), f"{ratio}×", f"{TARGET}×"],
    ]
    print(markdown([f"`news`, {X.shape[0]:,} rows", "Seconds", "Chosen C", "Final objective", "Ratio", "Target"], rows))


def gain_curve(sizes: tuple[int, ...]) -> None:
    """The same classifier on the features of greatest gain, and on the most frequent ones."""
    (heads, y), (test_heads, answers) = datasets.pp_attachment(), datasets.pp_attachment("test")
    vectoriser = CountVectorizer(analyzer=word_tuples, binary=True)
    X, test = vectoriser.fit_transform(heads), vectoriser.transform(test_heads)
    by_gain = GainSelector(sizes[-1]).fit(X, y).selected_
    by_count = np.argsort(-X.getnnz(axis=0), kind="stable")

    def accuracy(columns: np.ndarray) -> str:
        return f"{100 * MaxEntClassifier().fit(X[:, columns], y).score(test[:, columns], answers):.1f} %"

    rows = [[f"{size:,}", accuracy(by_gain[:size]), accuracy(by_count[:size])] for size in sizes]
    everything = accuracy(by_count)
    rows.append([f"all {X.shape[1]:,}", everything, everything])
    print(markdown(["Features", "Chosen by gain", "Most frequent"], rows))
    print(f"The first by gain: {', '.join(vectoriser.get_feature_names_out()[by_gain[:8]])}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["search", "gain"])
    parser.add_argument("--quick", action="store_true", help="a reduced size, to check that it runs")
    parser.add_argument("--cap", type=float, default=900, help="the seconds that scikit-learn gets")
    options = parser.parse_args()
    if options.part != "gain":
        compare_searches(options.quick, options.cap)
    if options.part != "search":
        gain_curve(SIZES[:3] if options.quick else SIZES)


if __name__ == "__main__":
    main()
