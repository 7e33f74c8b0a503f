"""Other tools' own files."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.datasets import load_svmlight_file

from maxent_fast.io.formats import read, read_all
from maxent_fast.io.reading import Reading
from maxent_fast.io.zhang_le import read_zhang_le_model
from tests.io.samples import rows_of


@pytest.mark.parametrize("name", ["heart_scale/heart_scale", "a9a/a9a.t.gz"])
def test_libsvm(data, name):
    ours, (X, y) = read(data / name, Reading("libsvm")), load_svmlight_file(data / name)
    assert (ours.X != X).nnz == 0
    assert ours.labels.astype(float).tolist() == y.tolist()


def test_opennlp_values_are_repeats(data):
    folder = data / "formats/opennlp"
    valued = read(folder / "real-valued-weights-training-data.txt", Reading("events", values="equals"))
    assert rows_of(valued) == rows_of(read(folder / "repeat-weighting-training-data.txt", Reading("events")))


def test_opennlp_labels_last(data):
    teams = read(data / "formats/opennlp/realTeam.dat", Reading("events", label="last", values="equals"))
    assert set(teams.labels) == {"win", "lose", "tie"}
    assert rows_of(teams)[0] == {"away": 1, "pdiff": 0.6875, "ptwins": 0.5}


def test_zhang_les_model(data):
    model = read_zhang_le_model(data / "formats/zhang_le/me_model.txt")
    np.testing.assert_allclose(model.predict_proba([["in", "out"]])[0], special.softmax([0, 1.1, 2.2, 7.7]))


def test_redwoods(data):
    assert read_all(sorted(data.glob("redwoods/*.gz")), Reading("tadm")).groups.max() + 1 == 1077


def test_mnist(data):
    labels = str(data / "mnist/t10k-labels-idx1-ubyte.gz")
    digits = read(data / "mnist/t10k-images-idx3-ubyte.gz", Reading(label=labels))
    assert digits.X.shape == (10_000, 784)
    assert digits.labels[:5].tolist() == ["7", "2", "1", "0", "4"]


@pytest.mark.parametrize(
    ("name", "label", "separator"),
    [("lalonde/lalonde.csv", "treat", ","), ("swissmetro/swissmetro.dat.gz", "CHOICE", "\t")],
)
def test_tables_agree_with_pandas(data, name, label, separator):
    ours = read(data / name, Reading("csv", label=label))
    frame = pd.read_csv(data / name, sep=separator).drop(columns=label)
    frame = pd.get_dummies(frame, prefix_sep="=")
    assert sorted(ours.names) == sorted(frame.columns)
    assert rows_of(ours) == [{key: value for key, value in row.items() if value} for row in frame.to_dict("records")]
