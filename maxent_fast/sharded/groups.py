"""Group labels that lie in many blocks: moving the cuts so that each set is whole, and keys to compare labels by."""

import hashlib
import itertools
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.labels import as_labels, factorise
from maxent_fast.sharded.blocks import RowBlocks, naming_block, once
from maxent_fast.sharded.frames import is_frame
from maxent_fast.sharded.shards import large_graphs_allowed

# What is known by key is dealt into parts of about this size, so that no process holds it all.
PART_BYTES = 1 << 25
MAX_PARTS = 64
KEY_BYTES = 16


def whole_sets(X: Any, **beside: Any) -> RowBlocks:
    """Blocks in which no set of `groups` is cut. This reads `groups`, and nothing else."""
    blocks = RowBlocks(X, **beside)
    groups = blocks.beside["groups"]
    edges = _compute([dask.delayed(_edges)(number, labels) for number, labels in enumerate(groups)])
    leads, spans, last = [], [], None
    for edge in edges:
        goes_on = edge.n_rows > 0 and edge.first == last
        leads.append(edge.lead if goes_on else 0)
        if own := [*edge.rest, *([edge.first] if leads[-1] < edge.lead else [])]:
            spans.append((min(own), max(own)))
        last = edge.last if edge.n_rows else last
    # Blocks whose labels cover separate ranges can share none.
    if not all(earlier[1] < later[0] for earlier, later in itertools.pairwise(sorted(spans))):
        _refuse_scattered_sets(groups, leads, count_parts(KEY_BYTES * sum(edge.n_runs for edge in edges)))
    if is_frame(beside["groups"]):
        blocks.beside["groups"] = list(map(dask.delayed(_unchanged), groups, map(once, edges), leads))
    blocks.recut(leads, [edge.n_rows for edge in edges])
    return blocks


def keys_of(labels: Array) -> Array:
    """Bytes that are equal where the labels are, in any process. Those of whole numbers keep their order."""
    if labels.dtype.kind not in "iub":
        return np.array(list(map(_key, labels.tolist())), f"S{KEY_BYTES}")
    words = np.zeros((len(labels), 2), ">u8")
    words[:, 1] = labels.astype(np.uint64) ^ np.uint64(1 << 63)
    return words.view(f"S{KEY_BYTES}").reshape(-1)


def count_parts(n_bytes: int) -> int:
    return min(1 + n_bytes // PART_BYTES, MAX_PARTS)


def parts_of(keys: Array, n_parts: int) -> Array:
    # A large prime first, so that labels in steps of ten or of a power of two fill all parts.
    return np.ascontiguousarray(keys).view(">u8")[1::2] % 1_000_003 % n_parts


def _key(label: Any) -> bytes:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, int | float) and abs(label) < 2**63 and label == round(label):
        return (round(label) + 2**63).to_bytes(KEY_BYTES)
    return hashlib.blake2b(repr(label).encode(), digest_size=KEY_BYTES).digest()


class _Edges(NamedTuple):
    """A run is a stretch of rows with one label. `lead` is the length of the first."""

    n_rows: int
    n_runs: int = 0
    lead: int = 0
    first: bytes = b""
    last: bytes = b""
    rest: tuple[bytes, ...] = ()
    """The least and the greatest key of the runs after the first, if there are any."""
    checksum: int = 0
    """Of the distinct labels, in whatever order."""


def _runs(groups: Any) -> tuple[Array, Array]:
    """The label and the first row of each run."""
    labels = as_labels(groups, "groups")
    codes = labels if labels.dtype.kind in "iu" else factorise(labels, "groups")[1]
    opens = np.ones(len(codes), bool)
    np.not_equal(codes[1:], codes[:-1], out=opens[1:])
    return labels[opens], np.flatnonzero(opens)


def _edges(number: int, groups: Any) -> _Edges:
    with naming_block(number):
        labels, starts = _runs(groups)
    if not len(labels):
        return _Edges(0)
    keys = keys_of(labels)
    if len(keys) == 1:
        return _Edges(len(groups), 1, len(groups), keys[0], keys[0], (), zlib.crc32(keys.tobytes()))
    rest, checksum = np.sort(keys[1:], kind="stable"), zlib.crc32(np.unique(keys).tobytes())
    return _Edges(len(groups), len(keys), int(starts[1]), keys[0], keys[-1], (rest[0], rest[-1]), checksum)


def _unchanged(groups: Any, before: _Edges, lead: int) -> Any:
    """The labels are read twice, and a shuffle may deal a frame's rows differently each time."""
    now = _edges(0, groups)
    has_same_lead = not lead or (now.lead, now.first) == (before.lead, before.first)
    if not (has_same_lead and (now.n_rows, now.checksum) == (before.n_rows, before.checksum)):
        raise ValueError("The data frame's partitions hold other sets each time that it is computed. Persist it first.")
    return groups


def _refuse_scattered_sets(groups: list[Any], leads: list[int], n_parts: int) -> None:
    deal = dask.delayed(_dealt_keys, nout=n_parts)
    dealt = [deal(labels, lead > 0, n_parts) for labels, lead in zip(groups, leads, strict=True)]
    for repeated in _compute([dask.delayed(_repeated)(list(part)) for part in zip(*dealt, strict=True)]):
        if len(repeated):
            found = _compute([dask.delayed(_labels_with_key)(labels, repeated[:1]) for labels in groups])
            holders = [number for number, labels in enumerate(found) if labels]
            raise ValueError(
                f"The set {found[holders[0]][0]!r} has rows in blocks {holders[0]} and {holders[-1]}, with other sets "
                "between them. On Dask input a set's rows must be adjacent or lie in one block: sort the rows by "
                "group, or give each set a label that no other block uses."
            )


def _dealt_keys(groups: Any, skips_first: bool, n_parts: int) -> list[Array]:
    keys = np.unique(keys_of(_runs(groups)[0][int(skips_first) :]))
    parts = parts_of(keys, n_parts)
    return [keys[parts == part] for part in range(n_parts)]


def _repeated(blocks_keys: list[Array]) -> Array:
    keys = np.sort(np.concatenate(blocks_keys), kind="stable")
    return keys[1:][keys[1:] == keys[:-1]][:1]


def _labels_with_key(groups: Any, key: Array) -> list[Any]:
    labels = _runs(groups)[0]
    return list(labels[keys_of(labels) == key][:1].tolist())


def _compute(tasks: Sequence[Any]) -> list[Any]:
    with large_graphs_allowed():
        return list(dask.compute(*tasks))
