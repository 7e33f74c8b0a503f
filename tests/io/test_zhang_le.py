import numpy as np
import pytest
from scipy import special

from maxent_fast import load
from maxent_fast.io.zhang_le import read_zhang_le_model
from tests.io.samples import ZHANG_LE_MODEL


def test_the_weights_land_on_their_labels_and_can_be_saved(tmp_path):
    (tmp_path / "model.txt").write_text(ZHANG_LE_MODEL)
    read_zhang_le_model(tmp_path / "model.txt").save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.classes_.tolist() == ["a", "m", "z"]
    expected = special.softmax([[0, -1, 0.5], [2, -1, 0.5]], axis=1)
    np.testing.assert_allclose(model.predict_proba([["wet"], ["wet", "dry", "unseen"]]), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("maxent", "randomfield", "line 1: expected #txt,maxent"),
        ("dry", "wet", "line 5: 'wet' is among the predicates twice"),
        ("2 0 2", "2 0 3", "line 10: .* label ids below 3"),
        ("3\n0.5", "4\n0.5", "line 12: there are 3 pairs, but 4 weights"),
        ("-1.0", "nan", "line 14: expected a weight"),
        ("2.0\n", "", "cut off before the end of the weights"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    (tmp_path / "model.txt").write_text(ZHANG_LE_MODEL.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_zhang_le_model(tmp_path / "model.txt")
