"""Dask arrays and data frames as blocks of whole rows."""

import functools
import uuid
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from scipy import sparse

from maxent_fast.sharded.shards import Shards, current_client, large_graphs_allowed


def as_table(X: Any) -> tuple[Any, Any]:
    """X as a Dask array, and an empty table in memory that has its columns, and their names if any."""
    array = _as_array(X, "X")
    if array.ndim != 2 or np.isnan(array.shape[1]) or not array.shape[1]:
        raise ValueError(f"X must have two dimensions and a known number of columns from 1 up; got {array.shape}.")
    return array, X._meta if hasattr(X, "columns") else np.empty((0, array.shape[1]))


def read_blocks(read: Callable[..., Any], X: Any, **beside: Any) -> Shards:
    """On the current cluster, call read(rows of X, *the same rows of the other arrays) for each block with rows.

    A block without rows gives None. A number or None among the other arrays goes to every block.
    """
    client = current_client()
    X, columns = _cut_alike(X, beside)
    tasks = [
        dask.delayed(_read)(read, number, list(pieces), *others)
        for number, (pieces, *others) in enumerate(zip(X.to_delayed(optimize_graph=False), *columns, strict=True))
    ]
    with large_graphs_allowed():
        return Shards(client, client.compute(tasks))


def map_rows(function: Callable[..., Any], X: Any, nothing: Any, **beside: Any) -> Any:
    """The lazy array of function(rows of X, *the same rows of the other arrays). `nothing` is the answer to no rows."""
    X, columns = _cut_alike(X, beside)
    # One copy of the function, which may hold a large model, serves all blocks.
    shared = dask.delayed(_same)(functools.partial(_answer, function, nothing))
    answers = [
        shared(number, list(pieces), *others)
        for number, (pieces, *others) in enumerate(zip(X.to_delayed(optimize_graph=False), *columns, strict=True))
    ]
    # Built by hand, since concatenating would drop the empty blocks that pair the answers with X's.
    name, corner = f"answers-{uuid.uuid4().hex}", (0,) * (nothing.ndim - 1)
    layer = {(name, number, *corner): answer.key for number, answer in enumerate(answers)}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=answers)
    return da.Array(graph, name, (X.chunks[0], *zip(nothing.shape[1:])), meta=nothing)


def _as_array(collection: Any, name: str) -> Any:
    if hasattr(collection, "to_dask_array"):
        return collection.to_dask_array()
    if not isinstance(collection, da.Array):
        raise ValueError(f"{name} is a Dask {type(collection).__name__}; expected a Dask array or data frame.")
    return collection


def _cut_alike(X: Any, beside: dict[str, Any]) -> tuple[Any, list[list[Any]]]:
    """X, and for each other array a list with its part for each block of X's rows."""
    arrays = {}
    for name, value in beside.items():
        if dask.is_dask_collection(value):
            arrays[name] = _as_array(value, name)
        elif np.ndim(value):
            arrays[name] = np.asarray(value)
    # Blocks of unknown length, as a data frame has, are paired as they come, which spares a pass to count them.
    are_paired = all(getattr(array, "numblocks", ())[:1] == X.numblocks[:1] for array in arrays.values())
    if not (are_paired and any(np.isnan(array.shape[0]) for array in [X, *arrays.values()])) and arrays:
        X = _with_known_rows(X)
        arrays = {name: _cut_as(X, _with_known_rows(array), name) for name, array in arrays.items()}
    blocks = {
        name: list(array.rechunk(dict.fromkeys(range(1, array.ndim), -1)).to_delayed(optimize_graph=False).flat)
        for name, array in arrays.items()
    }
    return X, [blocks.get(name, [value] * X.numblocks[0]) for name, value in beside.items()]


def _with_known_rows(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if array.ndim and np.isnan(array.shape[0]) else array


def _cut_as(X: Any, array: Any, name: str) -> Any:
    if array.shape[:1] != X.shape[:1]:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {X.shape[0]} rows, and {name} of shape {array.shape}."
        )
    chunks = (X.chunks[0], *array.shape[1:])
    return array.rechunk(chunks) if isinstance(array, da.Array) else da.from_array(array, chunks, name=False)


def _read(read: Callable[..., Any], number: int, pieces: list[Any], *others: Any) -> Any:
    rows = _side_by_side(pieces)
    if any(np.ndim(other) and len(other) != rows.shape[0] for other in others):
        raise ValueError(
            f"Block {number} of X has {rows.shape[0]:,} rows, and the same block of another array has not. "
            "Call compute_chunk_sizes() on the arrays whose blocks have unknown lengths."
        )
    try:
        return read(rows, *others) if rows.shape[0] else None
    except ValueError as error:
        raise ValueError(f"In block {number}: {error}") from None


def _answer(function: Callable[..., Any], nothing: Any, *block: Any) -> Any:
    answer = _read(function, *block)
    return nothing if answer is None else answer


def _side_by_side(pieces: list[Any]) -> Any:
    # The `sparse` package's arrays convert themselves.
    pieces = [piece.tocsr() if hasattr(piece, "fill_value") and hasattr(piece, "tocsr") else piece for piece in pieces]
    if len(pieces) == 1:
        return pieces[0]
    if any(map(sparse.issparse, pieces)):
        return sparse.hstack([sparse.csr_array(piece) for piece in pieces], format="csr")
    return np.ma.hstack(pieces) if any(map(np.ma.is_masked, pieces)) else np.hstack(pieces)


def _same(value: Any) -> Any:
    return value
