"""A fitted model with any features, on numbered words. It predicts a group of classes, a class, and then the word."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from maxent_fast.arrays import Array, Vector, require_memory, run_starts
from maxent_fast.base.fitting import Fit
from maxent_fast.base.threads import thread_count
from maxent_fast.kernels import language_64 as kernel
from maxent_fast.language.class_tree import ClassTree
from maxent_fast.language.clustering import Bigrams
from maxent_fast.language.corpus import END_ID
from maxent_fast.language.repetition import Repetition
from maxent_fast.language.settings import Settings
from maxent_fast.language.stages import Trainer, Weights
from maxent_fast.language.syntax import Syntax, Treebank
from maxent_fast.language.templates import CLASS_SETS, SYNTAX_STREAMS, Extractor
from maxent_fast.solvers import FitResult
from maxent_fast.storage import State
from maxent_fast.text.stored import require, stored_array
from maxent_fast.text.templates import NONE, as_lines

# More classes take longer to induce than the model takes to fit.
MAX_CLASSES = 1000
# In a small vocabulary, a class has this many words on average.
MIN_CLASS_WORDS = 3
# For each predicate that a training word may have.
BYTES_PER_PREDICATE = 30
# Each thread scores this many tokens between two checks for Ctrl-C, which takes a third of a second.
SCORED_TOKENS = 100_000


@dataclass(frozen=True, eq=False)
class Featuriser:
    """All that turns tokens into predicates."""

    extractor: Extractor
    classes: dict[str, Array]
    """By the name of a set of classes, each word's class."""
    syntax: Syntax | None

    def histories(self, tokens: Array, topics: Array | None, n_threads: int) -> kernel.Histories:
        is_start = tokens == len(self.classes["narrow"])
        streams = {name: np.append(classes, np.int32(NONE))[tokens] for name, classes in self.classes.items()}
        streams |= {"word": tokens} | ({} if topics is None else {"topic": topics})
        if self.syntax:
            streams |= self.syntax.streams(tokens, n_threads)
        return self.extractor.histories(streams, is_start)


@dataclass(frozen=True, eq=False)
class ClassModel:
    featuriser: Featuriser
    tree: ClassTree
    weights: Weights
    repetition: Repetition

    @classmethod
    def fit(cls, fit: Fit, settings: Settings, tokens: Array, topics: Array | None) -> tuple[Self, FitResult]:
        """`topics` has a number for each sentence."""
        model, n_words, n_threads = fit.model, len(fit.model.vocabulary_), thread_count(fit.model.n_threads)
        templates = settings.templates(model.features, topics is not None)
        extractor, positions = Extractor([template.line for template in templates]), np.flatnonzero(tokens != n_words)
        n_bytes = BYTES_PER_PREDICATE * extractor.max_predicates * len(tokens)
        require_memory(n_bytes, f"Fitting these features to {len(positions):,} words", "Use fewer, or less text.")
        # It is read first, so that a mistake in it is found at once.
        treebank = None if model.treebank is None else Treebank.read(model.treebank, model.vocabulary_)
        words = tokens[positions]
        bigrams = Bigrams.of(words, n_words)
        classes = {
            name: bigrams.classes(_n_classes(factor, n_words), n_threads)
            for name, factor in CLASS_SETS.items()
            if name in ("narrow", *extractor.streams) or (treebank and name in Syntax.CLASS_SETS)
        }
        tree = ClassTree.over(classes["narrow"], bigrams, n_threads)
        syntax = treebank and Syntax.fit(treebank, list(model.vocabulary_), classes, n_threads)
        featuriser = Featuriser(extractor, classes, syntax)
        by_token = None if topics is None else topics[np.cumsum(tokens == n_words) - 1]
        histories = featuriser.histories(tokens, by_token, n_threads)
        # "auto" would give each small classifier Newton's method, which over dozens of them takes thrice as long.
        solver = "dual" if model.solver == "auto" else model.solver
        trainer = Trainer(
            histories, extractor.max_predicates, templates, solver=solver, tol=fit.tol, max_iter=model.max_iter
        )
        weights, result = trainer.fit(list(tree.choices(words, positions.astype(np.int32))), n_threads, model.verbose)
        return cls(
            featuriser, tree, weights, Repetition.of(model.features, np.bincount(words, minlength=n_words))
        ), result

    @property
    def memory(self) -> int:
        """How many tokens before a sentence matter to it."""
        return int(self.repetition.windows.max(initial=0))

    def class_members(self) -> list[Array]:
        classes = self.featuriser.classes["narrow"]
        return np.split(np.argsort(classes, kind="stable"), run_starts(np.bincount(classes))[1:-1])

    @cached_property
    def _scorer(self) -> kernel.Scorer:
        return kernel.Scorer(self.tree, self.weights, self.repetition.for_kernel(self.tree))

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassModel, (self.featuriser, self.tree, self.weights, self.repetition)

    def log_probabilities(self, tokens: Array, topics: Array | None, n_threads: int) -> Vector:
        """`topics` has a number for each token. A sentence start gets 0.

        A blank sentence is scored as if it stood alone, and leaves the cache as it was.
        """
        is_blank = self._is_blank(tokens)
        if not is_blank.any():
            return self._running(tokens, topics, n_threads)
        logs = np.zeros(len(tokens))
        logs[~is_blank] = self._running(tokens[~is_blank], None if topics is None else topics[~is_blank], n_threads)
        ends, blank = np.flatnonzero(is_blank)[1::2], np.array([len(self.tree.leaves), END_ID], np.int32)
        for topic in [None] if topics is None else np.unique(topics[ends]).tolist():
            chosen = ends if topics is None else ends[topics[ends] == topic]
            logs[chosen] = self._running(blank, None if topic is None else np.full(2, topic), 1)[1]
        return logs

    def _is_blank(self, tokens: Array) -> Array:
        """Which tokens are the start or the end of a sentence without words."""
        is_blank = np.zeros(len(tokens), bool)
        is_blank[1:] = (tokens[:-1] == len(self.tree.leaves)) & (tokens[1:] == END_ID)
        return is_blank | np.roll(is_blank, -1)

    def _running(self, tokens: Array, topics: Array | None, n_threads: int) -> Vector:
        histories, logs = self.featuriser.histories(tokens, topics, n_threads), np.empty(len(tokens))
        for first in range(0, len(tokens), SCORED_TOKENS * n_threads):
            self._scorer.log_probabilities(histories, first, logs[first : first + SCORED_TOKENS * n_threads], n_threads)
        return logs

    def next_word(self, tokens: Array, topic: int | None, n_threads: int) -> Vector:
        """The tokens end with the start of a sentence and its words so far. They may begin anywhere."""
        start, logs = len(self.tree.leaves), np.empty(len(self.tree.parents))
        tokens = tokens[~self._is_blank(tokens)]
        first = max(int(np.flatnonzero(tokens == start)[-1]) - self.memory, 0)
        tokens = np.concatenate([[start], tokens[first:], [END_ID]]).astype(np.int32)
        topics = None if topic is None else np.full(len(tokens), topic)
        self._scorer.choices(self.featuriser.histories(tokens, topics, n_threads), logs)
        return np.exp(logs[self.tree.leaves])

    def to_state(self) -> State:
        return {
            "templates": self.featuriser.extractor.lines,
            "classes": self.featuriser.classes,
            "syntax": self.featuriser.syntax and self.featuriser.syntax.to_state(),
            "tree": self.tree.to_state(),
            "weights": self.weights.to_state(),
            "repetition": self.repetition._asdict(),
        }

    @classmethod
    def from_state(cls, state: State, words: list[str], n_topics: int) -> Self:
        classes = {
            name: stored_array(array, np.int32, (len(words),), "classes") for name, array in state["classes"].items()
        }
        require(
            all(name in CLASS_SETS and 0 <= array.min() <= array.max() < len(words) for name, array in classes.items()),
            "classes",
        )
        syntax = None if state["syntax"] is None else Syntax.from_state(state["syntax"], words, classes)
        extractor, tree = (
            Extractor(as_lines(state["templates"], "templates")),
            ClassTree.from_state(state["tree"], len(words)),
        )
        streams = {"word", *classes, *(SYNTAX_STREAMS if syntax else ()), *(["topic"] if n_topics else [])}
        require("narrow" in classes and streams.issuperset(extractor.streams), "templates")
        weights, repetition = (
            Weights.from_state(state["weights"], tree.widest),
            Repetition.from_state(state["repetition"], len(words)),
        )
        return cls(Featuriser(extractor, classes, syntax), tree, weights, repetition)


def _n_classes(factor: float, n_words: int) -> int:
    return max(min(round(factor * n_words**0.5), MAX_CLASSES, n_words // MIN_CLASS_WORDS), 1)
