"""Which predicates each kind of feature draws from a word's history, and how strong their priors are.

A template is some atoms, such as `word[-1] coarse[-2]`. One with a range, such as `word[-4:-1]`, is a bag.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.kernels import language_64 as kernel

KINDS = ("classes", "skips", "syntax", "cache")
# Each set of classes has this many times the square root of the number of words. The tree is built on "narrow".
CLASS_SETS = {"broad": 0.3, "coarse": 0.6, "medium": 1.5, "narrow": 3.0, "fine": 10.0}
SYNTAX_STREAMS = ("tag", "head1", "head1_tag", "head2", "head2_tag", "head1_class", "head2_class")

# Chosen on the Penn Treebank's validation text, as are the values of the templates. Predicates have their
# template's value, which is the same as dividing the L1 strength by it and L2 by its square.
L1 = 0.12
L2 = 0.8
BIAS_VALUE = 0.7
# From one word of history on. Longer ones take the last value.
NGRAM_VALUES = (0.83, 0.72, 0.75, 0.83)
# Not tuned. It lies between those of n-grams and of skips.
TOPIC_VALUE = 0.55
# Contexts other than word n-grams must occur this often. Keeping those seen once makes the model a third larger,
# for a gain of 0.3 %.
MIN_CONTEXTS = 2

_CLASS_NGRAMS = {
    "broad": (0, 0.26, 0.18, 0.27),
    "coarse": (0.35, 0.32),
    "medium": (0.43, 0.31, 0.35),
    "narrow": (0.29, 0.29),
    "fine": (0.32, 0.36),
}
_SKIPS = {
    "word[-2]": 0.3,
    "medium[-2]": 0.28,
    "word[-2] word[-3]": 0.35,
    "word[-1] word[-3]": 0.24,
    "word[-1] word[-4]": 0.28,
    "coarse[-1] coarse[-3]": 0.22,
    "word[-1] broad[-2]": 0.25,
    "medium[-1] word[-2]": 0.27,
    "word[-4:-1]": 0.33,
    "word[-16:-5]": 0.18,
    "medium[-8:-3]": 0.16,
}
_SYNTAX = {
    "tag[-1] tag[-2]": 0.25,
    "head1[-1]": 0.35,
    "head2[-1]": 0.3,
    "head1[-1] word[-1]": 0.4,
    "head1_class[-1] tag[-1]": 0.25,
    "head1[-1] head2[-1]": 0.35,
    "head2[-1] word[-1]": 0.3,
    "head2_class[-1] tag[-1]": 0.2,
    "head1_tag[-1] word[-1]": 0.25,
    "head2_tag[-1] head1_tag[-1] tag[-1]": 0.25,
}
_ATOM = re.compile(r"(\w+)\[(?:-(\d\d?):)?(?:-(\d\d?)|0)]")


class Template(NamedTuple):
    line: str
    l1: float
    l2: float
    min_count: int

    @classmethod
    def valued(cls, line: str, value: float, min_count: int = MIN_CONTEXTS) -> "Template":
        return cls(line, L1 / value, L2 / value**2, min_count)


def ngram_line(stream: str, length: int) -> str:
    return " ".join(f"{stream}[-{back}]" for back in range(1, length + 1))


def ngram_templates(order: int) -> list[Template]:
    """From unigrams up."""
    values = [BIAS_VALUE, *NGRAM_VALUES, *NGRAM_VALUES[-1:] * order][:order]
    return [Template.valued(ngram_line("word", length), value, 1) for length, value in enumerate(values)]


def topic_template() -> Template:
    return Template.valued("topic[0]", TOPIC_VALUE, 1)


def other_templates(kinds: Collection[str], order: int) -> list[Template]:
    values = {
        ngram_line(stream, length): value
        for stream, by_length in _CLASS_NGRAMS.items()
        for length, value in enumerate(by_length[: order - 1], 1)
        if value and "classes" in kinds
    }
    values |= (_SKIPS if "skips" in kinds else {}) | (_SYNTAX if "syntax" in kinds else {})
    return [Template.valued(line, value) for line, value in values.items()]


class Extractor:
    """Templates in the form that the kernels read."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines, self.streams = list(lines), ["word"]
        parsed = [[self._atom(text) for text in line.split()] for line in lines]
        self._is_bag = np.array([any(len(run) > 1 for run in atoms) for atoms in parsed], np.int32)
        sizes = np.array([sum(map(len, atoms)) for atoms in parsed], np.int64)
        self._atom_starts = run_starts(sizes).astype(np.int32)
        self._atoms = np.array([atom for atoms in parsed for run in atoms for atom in run], np.int32).reshape(-1, 2)
        self.max_predicates = int(np.where(self._is_bag, sizes, 1).sum())
        if not 0 < self.max_predicates <= kernel.Limit.MAX_PREDICATES:
            raise ValueError(f"its templates make {self.max_predicates} predicates for a word.")

    def _atom(self, text: str) -> list[tuple[int, int]]:
        if not (found := _ATOM.fullmatch(text)):
            raise ValueError(f"{text!r} is no part of a template.")
        if found[1] not in self.streams:
            self.streams.append(found[1])
        nearest = int(found[3] or 0)
        return [(self.streams.index(found[1]), back) for back in range(nearest, int(found[2] or nearest) + 1)]

    def histories(self, streams: Mapping[str, Array], is_start: Array) -> kernel.Histories:
        """Each stream has a number for every token. The first token must start a sentence."""
        table, places = np.empty((len(is_start), len(self.streams)), np.int32), np.arange(len(is_start), dtype=np.int32)
        for column, name in enumerate(self.streams):
            table[:, column] = streams[name]
        depths = places - np.maximum.accumulate(places * is_start)
        return kernel.Histories(table, depths, self._atoms, self._atom_starts, self._is_bag)
