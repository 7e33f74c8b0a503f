"""The language model's settings by order, and the penalty that they describe."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.base.settings import MAX_COUNT, PATH, Rule, between, whole
from maxent_fast.language.templates import KINDS, Template, ngram_templates, other_templates, topic_template
from maxent_fast.layouts.ngrams.tree import MAX_ORDER, Tree
from maxent_fast.penalty import Penalty

# From unigrams up, chosen on the Penn Treebank's validation text. Higher orders take the last value.
DEFAULT_L1 = (1.0, 0.3, 0.46, 0.48, 0.56)
DEFAULT_L2 = (1.0, 0.135, 0.2, 0.29, 0.23)
DEFAULT_TOPIC_L1 = 0.2
DEFAULT_TOPIC_L2 = 0.4
DEFAULT_TOL = 1e-4
# Four sweeps of dual ascent reach this on the Penn Treebank. On English EWT, 0.003 gains 0.6 % in perplexity.
DEFAULT_TOL_WITH_FEATURES = 0.02
# The bound that stops a fit divides by the L2 strength.
MIN_L2 = 1e-4
MAX_STRENGTH = 1e12

COUNT = whole(1, MAX_COUNT)
L1_STRENGTH = between(0, MAX_STRENGTH)
L2_STRENGTH = between(MIN_L2, MAX_STRENGTH)


def _for_each_order(rule: Rule) -> Rule:
    expected = f"{rule.expected}, or a list with one for each order"
    return Rule(lambda value: all(map(rule.is_valid, np.array(value, object).flat)), expected)


RULES = {
    "order": whole(1, MAX_ORDER),
    "l1": _for_each_order(L1_STRENGTH).or_none(),
    "l2": _for_each_order(L2_STRENGTH).or_none(),
    "min_count": _for_each_order(COUNT),
    "max_vocabulary": COUNT.or_none(),
    "features": Rule(
        lambda value: (
            isinstance(value, list | tuple | set | frozenset)
            and all(isinstance(kind, str) and kind in KINDS for kind in value)
        ),
        f"a list of some of {', '.join(map(repr, KINDS))}",
    ),
    "treebank": Rule(PATH.is_valid, "the path of a CoNLL-U file").or_none(),
    "tol": between(0, 1).or_none(),
    "topic_l1": L1_STRENGTH.or_none(),
    "topic_l2": L2_STRENGTH.or_none(),
    "topic_min_count": COUNT,
}


class Settings(NamedTuple):
    """`l1` and `l2` have a value for each order, and then one for the topic-word weights."""

    min_counts: list[int]
    l1: Vector
    l2: Vector
    tol: float

    def penalty(self, tree: Tree, n_threads: int) -> Penalty:
        used = slice(None if tree.n_topics else tree.order)
        if not (np.ptp(self.l1[used]) or np.ptp(self.l2[used])):
            return Penalty(tree.n_weights, self.l2[0], self.l1[0], n_threads=n_threads)
        kinds = np.append(tree.gram_depths, np.full(len(tree.topic_words), len(self.l1) - 1, np.uint8))
        return Penalty(tree.n_weights, self.l2[used], self.l1[used], n_threads=n_threads, kinds=kinds)

    def templates(self, kinds: Collection[str], has_topics: bool) -> list[Template]:
        """For a model with features. The bias is the first, and no cut-off applies to it."""
        order = len(self.min_counts)
        lines = [template.line for template in (*ngram_templates(order), topic_template())]
        own = map(Template, lines, self.l1.tolist(), self.l2.tolist(), [1, *self.min_counts[1:], 1])
        return [*list(own)[: order + has_topics], *other_templates(kinds, order)]


def settings_by_order(model: Any) -> Settings:
    def by_order(name: str, defaults: tuple[float, ...] = ()) -> list[Any]:
        given, order = getattr(model, name), model.order
        values = np.array((defaults + defaults[-1:] * order)[:order] if given is None else given, object)
        if values.shape not in ((), (order,)):
            raise ValueError(f"{name} must be one number, or one for each of the {order} orders; got {given!r}.")
        return np.broadcast_to(values, order).tolist()

    min_counts = by_order("min_count")
    if min_counts[1:] != sorted(min_counts[1:]):
        raise ValueError(f"From bigrams on, min_count must not fall from one order to the next; got {min_counts}.")
    l1, l2, tol = (*DEFAULT_L1, DEFAULT_TOPIC_L1), (*DEFAULT_L2, DEFAULT_TOPIC_L2), DEFAULT_TOL
    if model.features:
        _, l1, l2, _ = zip(*ngram_templates(model.order), topic_template(), strict=True)
        tol = DEFAULT_TOL_WITH_FEATURES
    return Settings(
        min_counts,
        np.array([*by_order("l1", l1[:-1]), l1[-1] if model.topic_l1 is None else model.topic_l1], np.float64),
        np.array([*by_order("l2", l2[:-1]), l2[-1] if model.topic_l2 is None else model.topic_l2], np.float64),
        tol if model.tol is None else model.tol,
    )
