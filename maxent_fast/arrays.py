"""Array types, and allocation that suits the kernels."""

import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Vector = NDArray[np.float64]
Array = NDArray[Any]

CACHE_LINE = 64


def machine_memory() -> float:
    """In bytes. Windows has no `sysconf`, and needs none: it refuses at once what it cannot provide."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else np.inf


def require_memory(n_bytes: float, purpose: str, cure: str) -> None:
    """Refuse now what the system would grant, and then kill the process for using."""
    if n_bytes > 1e8 and n_bytes > machine_memory():
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{machine_memory() / 1e9:,.1f} GB. {cure}"
        )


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


def weight_range(weights: Array) -> tuple[float, float]:
    """The least and the greatest of the weights that are not zero."""
    return float(weights.min(initial=np.inf, where=weights > 0)), float(weights.max(initial=0))
