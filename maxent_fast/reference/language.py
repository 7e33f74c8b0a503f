"""A class-tree language model's predicates, scores and word classes, spelled out one word at a time."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from maxent_fast.arrays import Array, Vector

_MASK = 2**64 - 1


def mix(key: int, value: int) -> int:
    key = ((key ^ value & _MASK) * 0x9E3779B97F4A7C15 + 1) & _MASK
    key = ((key ^ key >> 32) * 0xD6E8FEB86659FD93) & _MASK
    return key ^ key >> 29


def predicates(lines: Sequence[str], streams: Mapping[str, Array], start: int, position: int) -> set[int]:
    """The keys of the token at this position, in a sentence whose start marker is at `start`."""
    keys = set()
    for number, line in enumerate(lines):
        if bag := re.fullmatch(r"(\w+)\[(-\d+):(-\d+)]", line):
            places = range(max(position + int(bag[2]), start + 1), position + int(bag[3]) + 1)
            found = [mix(number, int(streams[bag[1]][place])) for place in places]
        else:
            found = [number]
            for name, offset in re.findall(r"(\w+)\[(-?\d+)]", line):
                found = [mix(found[0], int(streams[name][max(position + int(offset), start)]))]
        keys |= {key >> 8 | number << 56 for key in found}
    return keys


def word_log_probabilities(
    keys: set[int], runs: Mapping[int, tuple[Array, Array]], parents: Array, leaves: Array, offsets: Vector
) -> Vector:
    """`runs` has the labels and weights of each key at a node, and `offsets` a further score for each node."""
    logs = np.zeros(len(parents))
    for node in np.unique(parents[1:]).tolist():
        children = 1 + np.flatnonzero(parents[1:] == node)
        scores = offsets[children].copy()
        for labels, weights in (runs[key] for key in (mix(key, node) for key in keys) if key in runs):
            scores[labels] += weights
        logs[children] = logs[node] + special.log_softmax(scores)
    return logs[leaves]


def class_bigram_likelihood(counts: Array, classes: Array) -> float:
    """Of a words × words table of bigram counts, but for a constant."""
    members = np.eye(classes.max() + 1)[classes]
    pairs = members.T @ counts @ members
    return float(
        sum(sign * special.xlogy(n, n).sum() for sign, n in ((1, pairs), (-1, pairs.sum(0)), (-1, pairs.sum(1))))
    )
