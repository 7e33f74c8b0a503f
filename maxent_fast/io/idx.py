"""IDX, the format of MNIST: one big-endian array in each file."""

import math
import struct

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import byte_blocks, error_at

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_DIMENSIONS = 32


def read_idx(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    """Each image is a row, and a pixel is named by its place in it. Messages count images as lines."""
    if labelled and reading.label is None:
        raise error_at(path, None, "IDX keeps the labels in another file. Name it with --label.")
    images, labels = read_idx_array(path), None
    if images.ndim < 2:
        raise error_at(path, None, "it has one dimension, so it holds labels. Give the images, and this as --label.")
    X = images.reshape(len(images), -1)
    if X.dtype.kind == "f" and not (is_finite := np.isfinite(X).all(axis=1)).all():
        raise error_at(path, None, f"image {np.argmin(is_finite) + 1} has a value that is NaN or infinite.")
    if labelled and reading.label is not None:
        numbers = read_idx_array(reading.label)
        if numbers.shape != (len(X),) or numbers.dtype.kind == "f":
            cause = f"expected {len(X):,} whole numbers, one for each image, but found {numbers.dtype} {numbers.shape}."
            raise error_at(reading.label, None, cause)
        distinct, places = np.unique(numbers, return_inverse=True)
        labels = distinct.astype(str).astype(object)[places]
    return Dataset(path, reading, X, list(map(str, range(X.shape[1]))), np.arange(1, len(X) + 1), labels)


def read_idx_array(path: FilePath) -> Array:
    blocks = byte_blocks(path)
    content = bytearray(next(blocks, b""))
    is_idx = len(content) >= 4 and content[:2] == b"\0\0" and content[2] in _TYPES
    if not (is_idx and 0 < content[3] <= MAX_DIMENSIONS and len(content) >= 4 + 4 * content[3]):
        raise error_at(path, None, "it does not start with an IDX header.")
    dtype, shape = np.dtype(_TYPES[content[2]]), struct.unpack_from(f">{content[3]}I", content, 4)
    del content[: 4 + 4 * len(shape)]
    if not (n_bytes := math.prod(shape) * dtype.itemsize):
        raise error_at(path, None, f"its array, of shape {shape}, is empty.")
    # Memory grows with what arrives, not with what the header claims.
    while len(content) <= n_bytes and (block := next(blocks, None)):
        content += block
    if len(content) != n_bytes:
        fault = "is cut off before" if len(content) < n_bytes else "goes on after"
        raise error_at(path, None, f"it {fault} the end of its array, of shape {shape}.")
    return np.frombuffer(content, dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape)
