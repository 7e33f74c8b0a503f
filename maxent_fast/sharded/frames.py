"""Dask data frames as arrays whose rows stay paired.

Dask optimises each selection from a frame apart: it pushes the choice of columns down to the reader, which cuts the
files into other partitions, and a shuffle deals their rows in another order. So frames are taken as they were written.
What they share is then one task, whose rows they all get. Frames that were computed apart are checked, or refused.
"""

import itertools
import uuid
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

CURE = "Take both from one data frame, after any persist()."


def is_frame(value: Any) -> bool:
    """Whether it is a Dask data frame or series."""
    return hasattr(value, "to_dask_array")


def as_arrays(collections: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The same values with an array in place of each frame; and a key for each row of those that have an index."""
    by_row = {name: value for name, value in collections.items() if dask.is_dask_collection(value) or np.ndim(value)}
    if not any(map(is_frame, by_row.values())):
        return collections, {}
    (first, shuffles), *others = ((name, _shuffles(value)) for name, value in by_row.items())
    if apart := [name for name, own in others if own != shuffles]:
        raise ValueError(
            f"{first} and {apart[0]} have not been through the same shuffles, so the order of their rows is not known "
            f"to agree. {CURE}"
        )
    arrays, keys = dict(collections), {}
    for name, value in by_row.items():
        if is_frame(value):
            partitions = value.to_delayed(optimize_graph=False)
            unknown = (np.nan,) * len(partitions)
            arrays[name] = array_of_blocks(
                [*map(dask.delayed(np.asarray), partitions)], unknown, np.asarray(value._meta)
            )
            keys[name] = array_of_blocks([*map(dask.delayed(_row_keys), partitions)], unknown, np.empty(0, np.uint64))
        elif hasattr(value, "iloc"):
            keys[name] = _row_keys(value)
    return arrays, keys if len(keys) > 1 else {}


def check_row_keys(keys: dict[str, Any]) -> None:
    """For the same rows of each frame."""
    indexed = {name: own for name, own in keys.items() if own.any()}
    for (name, own), (other_name, other) in itertools.pairwise(indexed.items()):
        if ((own != other) & (own != 0) & (other != 0)).any():
            raise ValueError(
                f"{name} and {other_name} have different indexes, so their rows may not belong together. {CURE} To "
                "pair them by position, reset an index."
            )


def array_of_blocks(blocks: Sequence[Any], lengths: Sequence[float], empty: Any) -> Any:
    """Built by hand, since concatenating would drop the empty blocks that pair one array's rows with another's."""
    name, corner = f"blocks-{uuid.uuid4().hex}", (0,) * (empty.ndim - 1)
    layer = {(name, number, *corner): block.key for number, block in enumerate(blocks)}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=blocks)
    return da.Array(graph, name, (tuple(lengths), *zip(empty.shape[1:])), meta=empty)


def _shuffles(value: Any) -> set[str]:
    steps = value.expr.lower_completely().walk() if is_frame(value) else ()
    return {step._name for step in steps if "Shuffle" in type(step).__name__ or "P2P" in type(step).__name__}


def _row_keys(part: Any) -> Any:
    """A hash of each row's index, or zeros for an index that only counts the rows."""
    import pandas as pd

    index = getattr(part, "index", part)
    if isinstance(index, pd.RangeIndex):
        return np.zeros(len(index), np.uint64)
    return pd.util.hash_pandas_object(index).to_numpy() | np.uint64(1)
