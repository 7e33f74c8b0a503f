"""Dask data frames as arrays whose rows stay paired.

Dask optimises each selection from a frame apart: it pushes the choice of columns down to the reader, which cuts the
files into other partitions, and a shuffle deals their rows in another order. So frames that must be paired are taken
as they were written. What they share is then one task, whose rows they all get.
"""

import uuid
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph


def is_frame(value: Any) -> bool:
    """Whether it is a Dask data frame or series."""
    return hasattr(value, "to_dask_array")


def as_arrays(collections: dict[str, Any]) -> dict[str, Any]:
    """The same values, with an array in place of each frame."""
    frames = {name: value for name, value in collections.items() if is_frame(value)}
    partitions = {name: frame.to_delayed(optimize_graph=len(frames) == 1) for name, frame in frames.items()}
    arrays, first = dict(collections), next(iter(frames), "")
    for name, frame in frames.items():
        is_paired = name != first and len(partitions[name]) == len(partitions[first])
        blocks = [
            dask.delayed(_values)(part, name, partitions[first][number] if is_paired else None, first)
            for number, part in enumerate(partitions[name])
        ]
        arrays[name] = array_of_blocks(blocks, (np.nan,) * len(blocks), np.asarray(frame._meta))
    return arrays


def array_of_blocks(blocks: Sequence[Any], lengths: Sequence[float], empty: Any) -> Any:
    """Built by hand, since concatenating would drop the empty blocks that pair one array's rows with another's."""
    name, corner = f"blocks-{uuid.uuid4().hex}", (0,) * (empty.ndim - 1)
    layer = {(name, number, *corner): block.key for number, block in enumerate(blocks)}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=blocks)
    return da.Array(graph, name, (tuple(lengths), *zip(empty.shape[1:])), meta=empty)


def _values(part: Any, name: str, other: Any, other_name: str) -> Any:
    """Frames that were computed apart, as when only one was persisted, give themselves away by their indexes."""
    indexes = [] if other is None else [getattr(frame, "index", frame) for frame in (part, other)]
    is_positional = any(type(index).__name__ == "RangeIndex" for index in indexes)
    if indexes and not (is_positional or indexes[0].equals(indexes[1])):
        raise ValueError(
            f"{other_name} and {name} have different indexes in one partition, so their rows may not belong together. "
            "Take both from one data frame, after any persist; or, to pair them by position, reset both indexes."
        )
    return np.asarray(part)
