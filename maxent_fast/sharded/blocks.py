"""Dask arrays and data frames as blocks of whole rows."""

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import sparse

from maxent_fast.layouts.matrix import checked_csr
from maxent_fast.sharded.frames import array_of_blocks, as_arrays, check_row_keys, is_frame
from maxent_fast.sharded.shards import Shards, current_client, large_graphs_allowed


def empty_table(X: Any) -> Any:
    """A table in memory that has X's columns, and their names if any."""
    _require_table(X, "X")
    shape = (np.nan, *X._meta.shape[1:]) if is_frame(X) else X.shape
    if len(shape) != 2 or np.isnan(shape[1]) or not shape[1]:
        raise ValueError(f"X must have two dimensions and a known number of columns from 1 up; got {shape}.")
    return X._meta if is_frame(X) else np.empty((0, X.shape[1]))


class RowBlocks:
    """X's blocks of whole rows, each with the same rows of other arrays. A number or None goes to every block.

    The methods call a function as function(rows of X, *the others), but never on a block without rows.
    """

    def __init__(self, X: Any, **beside: Any) -> None:
        arrays, keys = as_arrays({"X": X, **beside})
        # The keys are cut and moved with the rows, and checked just before the rows are used.
        X, self.beside = _cut_alike(arrays.pop("X"), arrays | {f"the index of {name}": keys[name] for name in keys})
        self._indexed = tuple(keys)
        self._pieces = [list(pieces) for pieces in X.to_delayed(optimize_graph=False)]
        self._lengths = self._given_lengths = X.chunks[0]

    def recut(self, leads: Sequence[int], lengths: Sequence[int]) -> None:
        """Hand the first `leads[i]` of block i's `lengths[i]` rows to the last block before it that keeps any."""
        spans: list[list[tuple[int, slice]]] = [[] for _ in lengths]
        keeper, self._lengths, self._given_lengths = 0, [0] * len(lengths), tuple(lengths)
        for number, (lead, length) in enumerate(zip(leads, lengths, strict=True)):
            if lead:
                spans[keeper].append((number, slice(lead)))
                self._lengths[keeper] += lead
            spans[number].append((number, slice(lead, None)))
            self._lengths[number] += length - lead
            keeper = number if lead < length else keeper

        def stacked(blocks: list[Any]) -> list[Any]:
            parts = [[dask.delayed(_span)(blocks[number], span) for number, span in own] for own in spans]
            return list(map(dask.delayed(_stacked), parts))

        if any(leads):
            self._pieces = [[rows] for rows in stacked(list(map(dask.delayed(_side_by_side), self._pieces)))]
            self.beside = {
                name: stacked(blocks) if dask.is_dask_collection(blocks[0]) else blocks
                for name, blocks in self.beside.items()
            }

    def to_shards(self, function: Callable[..., Any]) -> Shards:
        """The answers stay on the current cluster. An empty block gives None."""
        client = current_client()
        with large_graphs_allowed():
            return Shards(client, client.compute(self._answers(function, None)))

    def to_list(self, function: Callable[..., Any]) -> list[Any]:
        """The answers, which should be small."""
        with large_graphs_allowed():
            return [answer for answer in dask.compute(*self._answers(function, None)) if answer is not None]

    def to_array(self, function: Callable[..., Any], nothing: Any) -> Any:
        """A lazy array in X's blocks, for a function that answers each row. `nothing` is its answer to no rows."""
        array = array_of_blocks(self._answers(function, nothing), self._lengths, nothing)
        return array if self._lengths is self._given_lengths else array.rechunk({0: self._given_lengths})

    def _answers(self, function: Callable[..., Any], nothing: Any) -> list[Any]:
        # One copy of the function, which may hold a large model, serves all blocks.
        shared = once(functools.partial(_answer, function, nothing, self._indexed))
        blocks = zip(self._pieces, *self.beside.values(), strict=True)
        return [shared(number, *block) for number, block in enumerate(blocks)]


def once(value: Any) -> Any:
    """A task that gives the value, which travels once however many tasks use it. Dask does not look inside it."""
    return dask.delayed(functools.partial(_same, value), name=f"shared-{uuid.uuid4().hex}")()


@contextmanager
def naming_block(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In block {number}: {error}") from None


def _require_table(collection: Any, name: str) -> None:
    if not (is_frame(collection) or isinstance(collection, da.Array)):
        raise ValueError(f"{name} is a Dask {type(collection).__name__}; expected a Dask array or data frame.")


def _cut_alike(X: Any, beside: dict[str, Any]) -> tuple[Any, dict[str, list[Any]]]:
    """X, and for each other array a list with its part for each block of X's rows."""
    arrays = {}
    for name, value in beside.items():
        if dask.is_dask_collection(value):
            _require_table(value, name)
            arrays[name] = value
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
    return X, {name: blocks.get(name, [value] * X.numblocks[0]) for name, value in beside.items()}


def _with_known_rows(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if array.ndim and np.isnan(array.shape[0]) else array


def _cut_as(X: Any, array: Any, name: str) -> Any:
    if array.shape[:1] != X.shape[:1]:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {X.shape[0]} rows, and {name} of shape {array.shape}."
        )
    chunks = (X.chunks[0], *array.shape[1:])
    return array.rechunk(chunks) if isinstance(array, da.Array) else da.from_array(array, chunks, name=False)


def _answer(
    function: Callable[..., Any], nothing: Any, indexed: tuple[str, ...], number: int, pieces: list[Any], *others: Any
) -> Any:
    rows = _side_by_side(pieces)
    if any(np.ndim(other) and len(other) != rows.shape[0] for other in others):
        raise ValueError(
            f"Block {number} of X has {rows.shape[0]:,} rows, and the same block of another array has not. "
            "Call compute_chunk_sizes() on the arrays whose blocks have unknown lengths."
        )
    with naming_block(number):
        n_others = len(others) - len(indexed)
        check_row_keys(dict(zip(indexed, others[n_others:], strict=True)))
        return function(rows, *others[:n_others]) if rows.shape[0] else nothing


def _span(block: Any, span: slice) -> Any:
    if sparse.issparse(block):
        return checked_csr(block)[span]
    # A view of the first few rows would keep the whole block in memory.
    return block[span] if span.stop is None else block[span].copy()


def _stacked(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.ma.concatenate(parts) if any(map(np.ma.is_masked, parts)) else np.concatenate(parts)


def _side_by_side(pieces: list[Any]) -> Any:
    # The `sparse` package's arrays convert themselves.
    pieces = [piece.tocsr() if hasattr(piece, "fill_value") and hasattr(piece, "tocsr") else piece for piece in pieces]
    if len(pieces) == 1:
        is_csr = getattr(pieces[0], "format", None) == "csr"
        is_unaligned = is_csr and not (pieces[0].indices.flags.aligned and pieces[0].indptr.flags.aligned)
        return pieces[0].copy() if is_unaligned else pieces[0]
    if any(map(sparse.issparse, pieces)):
        return sparse.hstack([sparse.csr_array(piece) for piece in pieces], format="csr")
    return np.ma.hstack(pieces) if any(map(np.ma.is_masked, pieces)) else np.hstack(pieces)


def _same(value: Any) -> Any:
    return value
