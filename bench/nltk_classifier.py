"""`maxent_fast.nltk.MaxentClassifier` against NLTK's own, on the four head words of the PP-attachment data.

    python -m bench.nltk_classifier [--quick]

Both train from the same list of dicts, encoding included and with no trace, and make the same IIS updates.
"""

import argparse
import time
import timeit

import nltk
import numpy as np

from bench import datasets
from maxent_fast.nltk import MaxentClassifier

NAMES = ("verb", "noun", "preposition", "object")
TRAINING_TARGET, CLASSIFY_TARGET = 300, 3
N_RUNS = 7


def labelled(name: str, most: int | None) -> list[tuple[dict[str, str], str]]:
    rows = zip(*datasets.pp_attachment(name), strict=True)
    return [(dict(zip(NAMES, heads, strict=True)), label) for heads, label in rows][:most]


def microseconds_per_call(classifier: nltk.MaxentClassifier, featuresets: list[dict[str, str]]) -> float:
    seconds = timeit.repeat(lambda: [classifier.classify(row) for row in featuresets], number=1, repeat=N_RUNS)
    return 1e6 * min(seconds) / len(featuresets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="500 rows, to check that it runs")
    most = 500 if parser.parse_args().quick else None
    train, test = labelled("training.gz", most), labelled("test", most)

    runs = timeit.repeat(lambda: MaxentClassifier.train(train, trace=0), "gc.enable()", number=1, repeat=N_RUNS)
    ours, our_seconds = MaxentClassifier.train(train, trace=0), float(np.median(runs))
    began = time.perf_counter()
    # NLTK makes one update fewer than max_iter.
    theirs = nltk.MaxentClassifier.train(train, trace=0, max_iter=101)
    their_seconds = time.perf_counter() - began
    our_call, their_call = (microseconds_per_call(model, [row for row, _ in test]) for model in (ours, theirs))

    print(f"| {len(train):,} rows | NLTK {nltk.__version__} | maxent_fast | Ratio | Target |\n|---|---|---|---|---|")
    for name, their_time, our_time, unit, target in (
        ("100 IIS iterations", their_seconds, our_seconds, "s", TRAINING_TARGET),
        ("one `classify` call", their_call, our_call, "µs", CLASSIFY_TARGET),
    ):
        print(
            f"| {name} | {their_time:.3g} {unit} | {our_time:.3g} {unit} | {their_time / our_time:.0f}× | {target}× |"
        )
    print(
        f"| test accuracy | {nltk.classify.accuracy(theirs, test):.2%} | {nltk.classify.accuracy(ours, test):.2%} | | |"
    )
    print(f"\nThe weights differ by at most {np.abs(ours.weights() - theirs.weights()).max():.1e}.")


if __name__ == "__main__":
    main()
