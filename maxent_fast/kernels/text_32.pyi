from enum import IntEnum
from typing import Any

from maxent_fast.arrays import Array

N_LANES: int

class Spelling(IntEnum):
    EXACT = 0
    LOWER = 1
    PREFIX = 2
    SUFFIX = 3
    SHAPE = 4
    LENGTH = 5

class Decision(IntEnum):
    TAG = 0
    MOVE = 1
    LEFT_RELATION = 2
    RIGHT_RELATION = 3
    ROOT_RELATION = 4

class Source(IntEnum):
    VIEW = 0
    LABEL = 1
    N_LEFT = 2
    N_RIGHT = 3
    LEFT_SET = 4
    RIGHT_SET = 5
    DISTANCE = 6

class Limit(IntEnum):
    MAX_ATOMS = 512
    MAX_TEMPLATES = 512

class KeyTable:
    def __init__(self, keys: Array | None = None) -> None: ...
    def find(self, keys: Array) -> Array: ...
    def contents(self) -> tuple[Array, Array]: ...

class Text:
    def __init__(self, starts: Array, types: Array, table: Array) -> None: ...

class TemplateGroup:
    def __init__(self, atoms: Array, starts: Array, members: Array, seeds: Array) -> None: ...

class Classifier:
    def __init__(self, groups: list[TemplateGroup], predicates: KeyTable, weights: Array, n_choices: int) -> None: ...

class Search:
    def __init__(
        self,
        text: Text,
        classifiers: dict[int, Classifier],
        n_threads: int,
        memory: int = 0,
        entries: Array | None = None,
        list_starts: Array | None = None,
        listed_tags: Array | None = None,
    ) -> None: ...
    def run(
        self,
        width: int,
        labels_out: Array,
        heads_out: Array,
        scores_out: Array,
        probabilities_out: Array | None = None,
        stacks_out: Array | None = None,
    ) -> None: ...

def number_tokens(sentences: list[Any], types_out: Array) -> list[Any]: ...
def spell_views(strings: list[str], views: Array, table_out: Array) -> None: ...
def collect_events(
    text: Text,
    labels: Array,
    heads: Array | None,
    decision: int,
    templates: TemplateGroup,
    predicates: KeyTable,
    columns_out: Array,
    choices_out: Array,
) -> int: ...
def renumber(starts: Array, columns: Array, numbers: Array) -> None: ...
def state_bytes(first_decision: int, length: int, width: int) -> int: ...
