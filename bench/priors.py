"""What each kind of prior costs on real data, with the default `tol`, beside the fit under L2.

python -m bench.priors
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bench.cliffs import plain_pass_seconds
from bench.measure import isolated, timed
from bench.tables import Row, markdown
from bench.workloads import WORKLOADS, available
from maxent_fast import MaxEntClassifier

WEIGHED = ("L2", "Elastic net", "`bounds`", "L1")


def settings_for(n_columns: int) -> dict[str, dict[str, Any]]:
    random = np.random.default_rng(0)
    return {
        "L2": {},
        "Elastic net": {"l1_ratio": 0.5},
        "`bounds`": {"bounds": (0, None)},
        "`prior_mean`": {"prior_mean": 0.1 * random.normal(size=n_columns)},
        "`prior_strength`": {"prior_strength": random.lognormal(size=n_columns)},
        "`class_weight`": {"class_weight": "balanced"},
        "L1": {"l1_ratio": 1},
    }


def rows() -> Iterator[Row]:
    for name, X, y in available("mnist", "mnist-blurred", "news"):
        one_pass = plain_pass_seconds(X, int(y.max()) + 1)
        models = [MaxEntClassifier(WORKLOADS[name].C, **settings) for settings in settings_for(X.shape[1]).values()]
        times = [timed(partial(model.fit, X, y))[0] for model in models]
        assert all(model.result_.converged for model in models)
        yield [f"`{name}`", *(f"{seconds:.2f} ({seconds / one_pass:.0f})" for seconds in times)]


def memory_rows() -> Iterator[Row]:
    for name, X, y in available("mnist", "mnist-blurred", "news", "chunks"):
        models = [MaxEntClassifier(WORKLOADS[name].C, **settings_for(1)[prior]) for prior in WEIGHED]
        found = [isolated(partial(model.fit, X, y), lambda _: None, 3600) for model in models]
        yield [f"`{name}`", *(f"{measured.added_bytes / 1e6:.0f}" for measured in found if measured)]


if __name__ == "__main__":
    print(markdown(["MB added", *WEIGHED], memory_rows()))
    print(markdown(["Seconds (plain passes)", *settings_for(1)], rows()))
