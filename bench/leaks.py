"""Resident memory over 1,000 fits, with every solver in turn: python -m bench.leaks"""

import itertools
import warnings

import numpy as np

from bench.generated import synthetic
from bench.measure import peak_bytes
from bench.tables import markdown
from maxent_fast import MaxEntClassifier, MaxEntLanguageModel, MaxEntRanker, MaxEntTagger
from maxent_fast.solvers import SOLVERS


def main() -> None:
    warnings.filterwarnings("ignore", ".* reached its limit")
    X, y = synthetic(n_rows=1000, n_words=1000, n_labels=5)
    words, tags = (
        X.indices[:3000].astype(str).reshape(-1, 10).tolist(),
        y[:300, None].repeat(10, 1).astype(str).tolist(),
    )
    fits = [lambda name=name: MaxEntClassifier(solver=name, max_iter=3).fit(X, y).predict(X) for name in SOLVERS]
    fits += [
        lambda: MaxEntRanker(solver="lbfgs").fit(X, y, groups=np.arange(1000) // 5),
        lambda: MaxEntLanguageModel().fit(words).perplexity(words),
        lambda: MaxEntTagger().fit(words, tags).predict(words),
    ]
    peaks = []
    for count, fit in zip(range(1, 1001), itertools.cycle(fits)):
        fit()
        if count in (100, 500, 1000):
            peaks.append([count, f"{peak_bytes() / 1e6:.1f}"])
    print(markdown(["Fits", "Peak MB"], peaks))


if __name__ == "__main__":
    main()
