"""`maxent_fast.nltk.MaxentClassifier` against NLTK's own, on the four head words of the PP-attachment data.

    python -m bench.nltk_classifier [--quick]

Both train from the same list of dicts, encoding included and with no trace, and make the same IIS updates.
"""

import argparse

import nltk
import numpy as np

from bench import datasets
from bench.measure import seconds_of, timed
from bench.tables import markdown
from maxent_fast.nltk import MaxentClassifier

NAMES = ("verb", "noun", "preposition", "object")
TRAINING_TARGET, CLASSIFY_TARGET = 300, 3
N_RUNS = 7


def labelled(name: str, most: int | None) -> list[tuple[dict[str, str], str]]:
    rows = zip(*datasets.pp_attachment(name), strict=True)
    return [(dict(zip(NAMES, heads, strict=True)), label) for heads, label in rows][:most]


def microseconds_per_call(classifier: nltk.MaxentClassifier, featuresets: list[dict[str, str]]) -> float:
    seconds, _ = timed(lambda: [classifier.classify(row) for row in featuresets], N_RUNS, collects_garbage=False)
    return 1e6 * seconds / len(featuresets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="500 rows, to check that it runs")
    most = 500 if parser.parse_args().quick else None
    train, test = labelled("training.gz", most), labelled("test", most)

    our_seconds = seconds_of(lambda: MaxentClassifier.train(train, trace=0), N_RUNS)
    ours = MaxentClassifier.train(train, trace=0)
    # NLTK makes one update fewer than max_iter.
    their_seconds, theirs = timed(lambda: nltk.MaxentClassifier.train(train, trace=0, max_iter=101))
    our_call, their_call = (microseconds_per_call(model, [row for row, _ in test]) for model in (ours, theirs))

    rows = [
        [name, f"{their_time:.3g} {unit}", f"{our_time:.3g} {unit}", f"{their_time / our_time:.0f}×", f"{target}×"]
        for name, their_time, our_time, unit, target in (
            ("100 IIS iterations", their_seconds, our_seconds, "s", TRAINING_TARGET),
            ("one `classify` call", their_call, our_call, "µs", CLASSIFY_TARGET),
        )
    ]
    rows.append(["test accuracy", *(f"{nltk.classify.accuracy(model, test):.2%}" for model in (theirs, ours)), "", ""])
    print(markdown([f"{len(train):,} rows", f"NLTK {nltk.__version__}", "maxent_fast", "Ratio", "Target"], rows))
    print(f"The weights differ by at most {np.abs(ours.weights() - theirs.weights()).max():.1e}.")


if __name__ == "__main__":
    main()
