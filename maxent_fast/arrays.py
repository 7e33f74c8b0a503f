"""Array types, and allocation that suits the kernels."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Vector = NDArray[np.float64]
Array = NDArray[Any]

CACHE_LINE = 64


def aligned_zeros(size: int, dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    raw = np.zeros(size * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    skipped = -raw.ctypes.data % CACHE_LINE
    return raw[skipped : skipped + len(raw) - CACHE_LINE].view(dtype)


def run_starts(lengths: Array) -> NDArray[np.int64]:
    """Where each run begins when runs of these lengths lie end to end, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts
