"""A tagger and a parser that read from left to right, and see nothing after the word that they have reached.

Both are greedy, so a later word cannot change an earlier decision. Arcs have no relations.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.fitting import Fit
from maxent_fast.kernels import text_32 as kernel
from maxent_fast.kernels.text_32 import Decision
from maxent_fast.storage import State
from maxent_fast.text.decisions import Decider, Gold
from maxent_fast.text.defaults import prefix_move_templates, prefix_tagger_templates
from maxent_fast.text.parser import N_MOVES, RELATIONS
from maxent_fast.text.sentences import tagged_types
from maxent_fast.text.stored import require
from maxent_fast.text.templates import BIAS, NONE, Templates, Views, as_lines

MAX_TAGS = 1000


class Tokens(NamedTuple):
    """Sentences end to end, as numbers of types. Each column has a string for every type, and the first is the word."""

    starts: Array
    types: Array
    columns: list[list[str]]

    def text(self, views: Views, tags: Array | None = None) -> kernel.Text:
        """Only the types that occur are spelled. With tags, a type is a word with its tag, which is a last column."""
        tags = np.zeros_like(self.types) if tags is None else tags
        types, columns = tagged_types(self.types, self.columns, tags, range(tags.max(initial=0) + 1))
        return kernel.Text(self.starts, types, views.table(columns))


@dataclass(frozen=True)
class _Settings:
    """Those of `MaxEntParser`, as a `Fit` reads them."""

    n_threads: int
    C: float = 0.2
    min_count: int = 2
    solver: str = "auto"
    tol: float = 1e-2
    max_iter: None = None
    verbose: int = 0


@dataclass(frozen=True, eq=False)
class PrefixParser:
    tagger: Decider
    mover: Decider

    @classmethod
    def fit(cls, tokens: Tokens, tags: Array, heads: Array, n_threads: int) -> Self:
        """`tags` are numbered from 0, and `heads` are projective trees, counted from 0 with −1 for the root."""
        fit, n_columns = Fit(_Settings(n_threads)), len(tokens.columns)
        templates, views = _compiled(prefix_tagger_templates(n_columns), n_columns, for_parser=False)
        gold = Gold(tokens.text(views), tags)
        tagger = _fitted(templates, views, gold, Decision.TAG, int(tags.max()) + 1, fit)
        templates, views = _compiled(prefix_move_templates(n_columns), n_columns, for_parser=True)
        gold = Gold(tokens.text(views, _tags(tagger, tokens, n_threads)), np.zeros_like(tags), heads)
        return cls(tagger, _fitted(templates, views, gold, Decision.MOVE, N_MOVES, fit))

    def read(self, tokens: Tokens, n_threads: int) -> tuple[Array, Array]:
        """Each word's tag, and the two heads that lie exposed before it: their places in the sentence, or −1."""
        tags, stacks = _tags(self.tagger, tokens, n_threads), np.empty((len(tokens.types), 2), np.int32)
        classifiers = {int(Decision.MOVE): self.mover.compiled} | {
            int(decision): _one_relation() for decision in RELATIONS
        }
        _greedy(kernel.Search(tokens.text(self.mover.views, tags), classifiers, n_threads), tokens, stacks)
        return tags, stacks

    def to_state(self) -> State:
        parts = {"tagger": self.tagger, "mover": self.mover}
        return {name: {"templates": part.templates.lines, **part.to_state()} for name, part in parts.items()}

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        def decider(part: State, n_choices: int, for_parser: bool) -> Decider:
            templates, views = _compiled(as_lines(part["templates"], "templates"), n_columns, for_parser=for_parser)
            return Decider.from_state(part, templates, views, n_choices)

        n_tags = state["tagger"]["weights"].shape[1]
        require(0 < n_tags <= MAX_TAGS, "tags")
        return cls(decider(state["tagger"], n_tags, False), decider(state["mover"], N_MOVES, True))


def _compiled(lines: list[str], n_columns: int, *, for_parser: bool) -> tuple[Templates, Views]:
    templates = Templates(lines, n_columns, for_parser=for_parser)
    return templates, Views(templates.views)


def _fitted(templates: Templates, views: Views, gold: Gold, decision: int, n_choices: int, fit: Fit) -> Decider:
    decider, result = Decider.fit(templates, views, gold, decision, n_choices, fit)
    if result:
        result.raise_if_interrupted()
    return decider


@cache
def _one_relation() -> kernel.Classifier:
    templates, views = _compiled([BIAS], 1, for_parser=True)
    return Decider(templates, views, np.zeros(0, np.uint64), np.zeros((0, 1))).compiled


def _tags(tagger: Decider, tokens: Tokens, n_threads: int) -> Array:
    any_tag = np.full(len(tokens.columns[0]), NONE, np.int32)
    search = kernel.Search(tokens.text(tagger.views), {Decision.TAG: tagger.compiled}, n_threads, 0, any_tag)
    return _greedy(search, tokens)


def _greedy(search: kernel.Search, tokens: Tokens, stacks_out: Array | None = None) -> Array:
    labels, heads = np.zeros((2, 1, len(tokens.types)), np.int32)
    search.run(1, labels, heads, np.empty((1, len(tokens.starts) - 1)), None, stacks_out)
    return labels[0]
