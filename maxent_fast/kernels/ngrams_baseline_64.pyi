from collections.abc import Sequence

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.ngrams.tree import Tree
from maxent_fast.layouts.ngrams.visits import Visit
from maxent_fast.penalty import Penalty

class Counter:
    def __init__(
        self,
        tokens: Array,
        n_words: int,
        min_counts: Array,
        grams_out: Sequence[Array],
        contexts_out: Sequence[Array],
        deepest_out: Array,
    ) -> None: ...
    @property
    def n_grams(self) -> int: ...
    @property
    def n_contexts(self) -> int: ...
    def count(self) -> None: ...

class Sweeps:
    def __init__(self, tree: Tree, masses_out: Vector, normalisers_out: Vector, memory: Vector) -> None: ...
    def run(self, visit: Visit, factors: Vector, expected: Vector | None = None) -> float: ...

class Forest:
    def __init__(
        self,
        parents: Array,
        starts: Array,
        context_parents: Array,
        totals: Vector,
        observed: Vector,
        skipped: int,
        memory: Vector,
    ) -> None: ...
    def word_step(
        self, penalty: Penalty, weights: Vector, gradient: Vector, damping: float, weights_out: Vector
    ) -> None: ...
    def context_step(
        self, penalty: Penalty, weights: Vector, gradient: Vector, damping: float, weights_out: Vector
    ) -> None: ...

def match(tree: Tree, tokens: Array, contexts_out: Array, grams_out: Array) -> None: ...
def depths(parents: Array, depths_out: Array) -> None: ...
def exponentials(weights: Vector, factors_out: Vector, n_threads: int) -> None: ...
def add_to_ancestors(parents: Array, values: Vector) -> None: ...
def kneser_ney(tree: Tree, observed: Vector, totals: Vector, discount: float, weights_out: Vector) -> None: ...
