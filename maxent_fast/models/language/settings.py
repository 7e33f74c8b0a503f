"""The language model's settings by order, and the prior that they describe."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.ngrams.tree import MAX_ORDER, Tree
from maxent_fast.messages import check_count
from maxent_fast.penalty import Penalty

# From unigrams up, chosen on the Penn Treebank's validation text. Higher orders take the last value.
DEFAULT_L1 = (1.0, 0.3, 0.46, 0.48, 0.56)
DEFAULT_L2 = (1.0, 0.135, 0.2, 0.29, 0.23)
# The bound that stops a fit divides by the L2 strength.
MIN_L2, MAX_STRENGTH = 1e-4, 1e12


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


def checked_settings(model: Any) -> Settings:
    order = model.order
    require_whole("order", order, MAX_ORDER)
    require_whole("topic_min_count", model.topic_min_count)
    if model.max_vocabulary is not None:
        require_whole("max_vocabulary", model.max_vocabulary)
    min_counts = _by_order("min_count", model.min_count, order).tolist()
    for count in min_counts:
        require_whole("min_count", count)
    if min_counts[1:] != sorted(min_counts[1:]):
        raise ValueError(f"From bigrams on, min_count must not fall from one order to the next; got {min_counts}.")

    def strengths(name: str, defaults: tuple[float, ...], least: float) -> Vector:
        given, for_topics = getattr(model, name), getattr(model, f"topic_{name}")
        values = _by_order(name, (defaults + defaults[-1:] * order)[:order] if given is None else given, order)
        for setting, value in [*((name, value) for value in values.tolist()), (f"topic_{name}", for_topics)]:
            if not (isinstance(value, numbers.Real) and least <= float(value) <= MAX_STRENGTH):
                raise ValueError(f"{setting} must be from {least:g} to {MAX_STRENGTH:g}; got {value!r}.")
        return np.append(values, for_topics).astype(np.float64)

    return Settings(min_counts, strengths("l1", DEFAULT_L1, 0), strengths("l2", DEFAULT_L2, MIN_L2))


def _by_order(name: str, value: Any, order: int) -> Array:
    values = np.array(value, object)
    if values.shape not in ((), (order,)):
        raise ValueError(f"{name} must be one number, or one for each of the {order} orders; got {value!r}.")
    return np.broadcast_to(values, order)


def require_whole(name: str, value: Any, most: int = 2**31 - 1) -> None:
    check_count(name, value, most)
