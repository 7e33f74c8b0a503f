"""The language model's settings by order, and the penalty that they describe."""

from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.base.settings import MAX_COUNT, Rule, between, whole
from maxent_fast.layouts.ngrams.tree import MAX_ORDER, Tree
from maxent_fast.penalty import Penalty

# From unigrams up, chosen on the Penn Treebank's validation text. Higher orders take the last value.
DEFAULT_L1 = (1.0, 0.3, 0.46, 0.48, 0.56)
DEFAULT_L2 = (1.0, 0.135, 0.2, 0.29, 0.23)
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
    "topic_l1": L1_STRENGTH,
    "topic_l2": L2_STRENGTH,
    "topic_min_count": COUNT,
}


class Settings(NamedTuple):
    """`l1` and `l2` have a value for each order, and then one for the topic-word weights."""

    min_counts: list[int]
    l1: Vector
    l2: Vector

    def penalty(self, tree: Tree, n_threads: int) -> Penalty:
        kinds = np.append(tree.gram_depths, np.full(len(tree.topic_words), len(self.l1) - 1, np.uint8))
        used = slice(None if tree.n_topics else tree.order)
        l2, l1 = (values[kinds] if np.ptp(values[used]) else values[0] for values in (self.l2, self.l1))
        return Penalty(tree.n_weights, l2, l1, n_threads=n_threads)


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
    l1, l2 = [*by_order("l1", DEFAULT_L1), model.topic_l1], [*by_order("l2", DEFAULT_L2), model.topic_l2]
    return Settings(min_counts, np.array(l1, np.float64), np.array(l2, np.float64))
