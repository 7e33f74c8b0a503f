"""Array types, and allocation that suits the kernels."""

import functools
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Vector = NDArray[np.float64]
Array = NDArray[Any]

CACHE_LINE = 64
# Numbers within this factor of 1 keep their squares, and long sums of those, in the range of single precision.
SINGLE_RANGE = 1e9


@functools.cache
def machine_memory(root: Path = Path("/")) -> float:
    """In bytes, within a container's limit. Windows needs no figure: it refuses at once what it cannot provide."""
    if not hasattr(os, "sysconf"):
        return np.inf
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            # The files of cgroup versions 2 and 1. A limit on any group above this one binds it too.
            mount, name = ("", "memory.max") if not controllers else ("memory", "memory.limit_in_bytes")
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents) if not controllers or "memory" in controllers.split(",") else ():
                with suppress(OSError, ValueError):
                    limits.append(int((root / "sys/fs/cgroup" / mount / folder / name).read_text()))
    return min(limits)


def require_memory(n_bytes: float, purpose: str, cure: str) -> None:
    """Refuse now what the system would grant, and then kill the process for using."""
    if n_bytes > 1e8 and n_bytes > machine_memory():
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, and this machine allows "
            f"{machine_memory() / 1e9:,.1f} GB. {cure}"
        )


def aligned_zeros(size: int, dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    raw = np.zeros(size * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    skipped = -raw.ctypes.data % CACHE_LINE
    return raw[skipped : skipped + len(raw) - CACHE_LINE].view(dtype)


def suits_single_precision(*sizes: float) -> bool:
    return all(1 / SINGLE_RANGE < size < SINGLE_RANGE for size in sizes)


def run_starts(lengths: Array) -> NDArray[np.int64]:
    """Where each run begins when runs of these lengths lie end to end, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def weight_range(weights: Array) -> tuple[float, float]:
    """The least and the greatest of the weights that are not zero."""
    return float(weights.min(initial=np.inf, where=weights > 0)), float(weights.max(initial=0))
