import numpy as np
import pytest

from maxent_fast.io.formats import read
from maxent_fast.io.reading import Reading
from tests.io.samples import idx_bytes

IMAGES = idx_bytes(np.arange(12, dtype="u1").reshape(3, 2, 2))
LABELS = idx_bytes(np.array([7, 0, 7], "u1"))


def read_pair(folder, images, labels):
    (folder / "images.idx").write_bytes(images)
    (folder / "labels.idx").write_bytes(labels)
    return read(folder / "images.idx", Reading(label=str(folder / "labels.idx")))


@pytest.mark.parametrize(("code", "dtype"), [(0x08, "u1"), (0x0B, ">i2"), (0x0E, ">f8")])
def test_an_image_is_a_row(tmp_path, code, dtype):
    data = read_pair(tmp_path, idx_bytes(np.arange(12).astype(dtype).reshape(3, 2, 2), code), LABELS)
    assert data.X.tolist() == np.arange(12).reshape(3, 4).tolist()
    assert data.labels.tolist() == ["7", "0", "7"]


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (IMAGES[:-1], LABELS, "images.idx: it is cut off"),
        (IMAGES + b"\0", LABELS, "it goes on after"),
        (IMAGES[:4] + b"\xff" * 12, LABELS, "it is cut off"),
        (b"1,2,3\n", LABELS, "does not start with an IDX header"),
        (LABELS, IMAGES, "it holds labels"),
        (IMAGES, idx_bytes(np.zeros(2, "u1")), "labels.idx: expected 3 whole numbers"),
        (idx_bytes(np.array([[0], [np.nan], [0]], ">f4"), 0x0D), LABELS, "image 2 has a value that is NaN"),
    ],
    ids=range(7),
)
def test_faults_are_named(tmp_path, images, labels, message):
    with pytest.raises(ValueError, match=message):
        read_pair(tmp_path, images, labels)
