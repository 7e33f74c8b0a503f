"""How fast tables become features, beside scikit-learn's encoders.

    python -m bench.frames

Both sides learn the levels and return a checked sparse matrix. Memory is the peak that NumPy's arrays add.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.feature_extraction import DictVectorizer
from sklearn.preprocessing import OneHotEncoder

from bench.measure import seconds_of, timed
from bench.tables import Row, markdown
from maxent_fast import MaxEntClassifier
from maxent_fast.base.inputs import training_matrix

N_ROWS = 1_000_000
N_COLUMNS = 20
N_DICTS = 100_000


def categories(n_rows: int) -> pd.DataFrame:
    """Columns of 3 to 10,000 levels, of which the first are the commonest."""
    random, columns = np.random.default_rng(0), {}
    for place, n_levels in enumerate(np.geomspace(3, 10_000, N_COLUMNS).astype(int)):
        codes = ((n_levels + 1) ** random.random(n_rows)).astype(int) - 1
        columns[f"c{place}"] = pd.Categorical.from_codes(codes, [f"level {code}" for code in range(n_levels)])
    return pd.DataFrame(columns)


def encode(X: Any) -> Any:
    return training_matrix(MaxEntClassifier(), X, 1)


def peak_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def encoding_rows() -> Iterator[Row]:
    frame = categories(N_ROWS)
    strings = frame.astype(str)
    forms = {
        "pandas, categories": frame,
        "pandas, strings": strings,
        "pandas, objects": strings.astype(object),
        "polars, strings": pl.from_pandas(strings),
        "Arrow, strings": pa.table(strings),
        f"{N_DICTS:,} dicts": strings[:N_DICTS].to_dict("records"),
    }
    for name, X in forms.items():
        peer = DictVectorizer() if isinstance(X, list) else OneHotEncoder()
        (ours, matrix), (theirs, expected) = timed(partial(encode, X), 3), timed(partial(peer.fit_transform, X), 2)
        assert (matrix.shape, matrix.n_entries) == (expected.shape, expected.nnz)
        size = expected.data.nbytes + expected.indices.nbytes + expected.indptr.nbytes
        memory = peak_bytes(partial(encode, X)) / size
        yield [name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×", f"{memory:.1f}×"]


def one_row_rows() -> Iterator[Row]:
    frame = categories(2000).assign(age=np.arange(2000) % 80)
    rows, y = frame.to_dict("records"), np.arange(2000) % 3
    for name, trained_on, row in (("a dict", rows, rows[:1]), ("a pandas frame", frame, frame[:1])):
        model = MaxEntClassifier().fit(trained_on, y)
        yield [name, f"{1e6 * seconds_of(partial(model.predict_proba, row), number=200):.0f}"]


def main() -> None:
    print(markdown(["X", "Ours, s", "scikit-learn, s", "Faster by", "Our peak over its matrix"], encoding_rows()))
    print(markdown(["One row of 21 columns, as", "µs"], one_row_rows()))


if __name__ == "__main__":
    main()
