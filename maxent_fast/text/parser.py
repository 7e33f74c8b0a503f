"""A dependency parser: classifiers for the moves and relations of the arc-standard system, and a beam search."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.fitting import Fit, fitting
from maxent_fast.base.threads import thread_count
from maxent_fast.kernels import text_32 as kernel
from maxent_fast.kernels.text_32 import Decision
from maxent_fast.messages import check_count, warn
from maxent_fast.solvers import FitResult, Status
from maxent_fast.storage import State
from maxent_fast.text.decisions import Decider, Gold
from maxent_fast.text.defaults import move_templates, relation_templates
from maxent_fast.text.evaluation import attachment_scores
from maxent_fast.text.model import MAX_COLUMNS, Answers, SequenceModel, best_first
from maxent_fast.text.sentences import (
    Numbered,
    Sentences,
    aligned,
    as_sentences,
    batches,
    columns_of,
    nested,
    tagged_types,
)
from maxent_fast.text.stored import stored_labels
from maxent_fast.text.templates import Templates, Views, as_lines
from maxent_fast.text.trees import ROOT, Lifting, projective_heads

N_MOVES = 3
RELATIONS = (Decision.LEFT_RELATION, Decision.RIGHT_RELATION, Decision.ROOT_RELATION)

Arc = tuple[int, Any]
"""A word's head, counted from 1 with 0 for the root, and its relation."""


class Parse(NamedTuple):
    arcs: list[Arc]
    log_probability: float


class MaxEntParser(SequenceModel):
    """Gives each word of a tagged sentence a head and a relation. They always form a projective tree with one root.

    A sentence is a list of tokens. A token is a word, or a tuple of a word and its other columns.

    Parameters
    ----------
    C : float, default=0.2
        The variance of the Gaussian prior. It must be finite.
    extra_templates : sequence of str, default=()
        More templates for the moves and the relations, such as "suffix2[s0] tag[s1]".
    min_count : int, default=2
        A predicate that occurs fewer times gets no weights.
    beam : int, default=8
        How many partial parses the search keeps. It can be changed after fitting.
    solver : {"auto", "dual", "newton", "lbfgs", "scgis", "iis", "gis"}, default="auto"
        As in `MaxEntClassifier`.
    tol : float, default=0.01
        As in `MaxEntClassifier`.
    max_iter : int or None, default=None
        As in `MaxEntClassifier`.
    n_threads : int or None, default=None
        As in `MaxEntClassifier`.
    verbose : int, default=0
        As in `MaxEntClassifier`.

    Attributes
    ----------
    relations_ : list
        The relations, sorted.
    tags_ : list
        The tags of the training words, sorted.
    lifted_ : Lifting
        How many training sentences were not projective, and how many arcs were lifted to make them so.
    n_columns_ : int
        The columns of a token, counting the word but not the tag.
    results_ : dict of FitResult
        Why the fit of each classifier stopped. It is empty after loading.

    References
    ----------
    Nivre (2008). Algorithms for deterministic incremental dependency parsing. Computational Linguistics 34(4).

    Examples
    --------
    >>> from maxent_fast import MaxEntParser
    >>> words, tags = [["the", "cat", "sat"]] * 3, [["DET", "NOUN", "VERB"]] * 3
    >>> parser = MaxEntParser().fit(words, tags, [[2, 3, 0]] * 3, [["det", "nsubj", "root"]] * 3)
    >>> [tuple(arc) for arc in parser.predict([["a", "dog", "ran"]], tags[:1])[0]]
    [(2, 'det'), (3, 'nsubj'), (0, 'root')]
    """

    def __init__(
        self,
        C: float = 0.2,
        *,
        extra_templates: Sequence[str] = (),
        min_count: int = 2,
        beam: int = 8,
        solver: str = "auto",
        tol: float = 1e-2,
        max_iter: int | None = None,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.extra_templates = extra_templates
        self.min_count = min_count
        self.beam = beam
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(self, sentences: Sentences, tags: Sentences, heads: Sentences, relations: Sentences) -> Self:
        """Learn from trees. Crossing arcs are lifted until none cross: see `lifted_`.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.
        tags : list of lists
            A tag for each token, such as its part of speech.
        heads : list of lists of int
            Each token's head, counted from 1 with 0 for the root.
        relations : list of lists
            Each token's relation to its head.

        Returns
        -------
        self
            The fitted parser.
        """
        with fitting(self) as fit:
            sentences = as_sentences(sentences, "sentences")
            tags, relations = aligned(sentences, tags, "tags"), aligned(sentences, relations, "relations")
            tree_heads, lifted = projective_heads(aligned(sentences, heads, "heads"))
            if (tree_heads == ROOT).all():
                raise ValueError("There is no sentence of two or more words to train on.")
            names, labels = Numbered.of(relations, "relations").in_order("relations")
            starts, types, columns = _read_tagged(sentences, tags, None)
            check_count("The number of columns", len(columns) - 1, MAX_COLUMNS)
            extra = as_lines(self.extra_templates, "extra_templates")
            if self.verbose:
                print(lifted, file=sys.stderr)
            self.lifted_, self.n_columns_ = lifted, len(columns) - 1
            self.tags_ = sorted(set(columns[-1]))
            templates = self._compile(
                move_templates(self.n_columns_) + extra, relation_templates(self.n_columns_) + extra
            )
            choices = self._number_relations(names, labels, _kinds_of_arcs(tree_heads, starts))
            gold = Gold(kernel.Text(starts, types, self._views.table(columns)), choices, tree_heads)
            self._fit_deciders(fit, templates, gold)
        return self

    def predict(self, sentences: Sentences, tags: Sentences) -> list[list[Arc]]:
        """The most probable tree that the search finds for each sentence.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.
        tags : list of lists
            A tag for each token, such as its part of speech.

        Returns
        -------
        list of lists of tuples
            A (head, relation) for each token.
        """
        return [arcs for starts, answers in self._search(sentences, tags, 1) for arcs in self._arcs(answers, 0, starts)]

    def predict_n_best(self, sentences: Sentences, tags: Sentences, n: int) -> list[list[Parse]]:
        """The most probable derivations of each sentence, the best first. Two of them can build the same tree.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.
        tags : list of lists
            A tag for each token, such as its part of speech.
        n : int
            The most derivations of a sentence. The beam is at least this wide.

        Returns
        -------
        list of lists of Parse
            Each has `arcs` and their natural `log_probability`.
        """
        best = []
        for starts, answers in self._search(sentences, tags, n):
            ranks = (self._arcs(answers, rank, starts) for rank in range(n))
            best += best_first(ranks, answers.log_probabilities, Parse)
        return best

    def score(self, sentences: Sentences, tags: Sentences, heads: Sentences, relations: Sentences) -> float:
        """The labelled attachment score of the predicted trees.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.
        tags : list of lists
            A tag for each token, such as its part of speech.
        heads : list of lists of int
            Each token's head, counted from 1 with 0 for the root.
        relations : list of lists
            Each token's relation to its head.

        Returns
        -------
        float
            The proportion of tokens that get the right head and relation. Subtypes, as in nmod:poss, do not count.
        """
        return attachment_scores(heads, relations, self.predict(sentences, tags)).labelled

    @property
    def relations_(self) -> list[Any]:
        return sorted(set().union(*self._choices))

    def _compile(self, for_moves: list[str], for_relations: list[str]) -> dict[Decision, Templates]:
        moves, relations = (Templates(lines, self.n_columns_, for_parser=True) for lines in (for_moves, for_relations))
        self._views = Views(moves.views | relations.views)
        return {Decision.MOVE: moves, **dict.fromkeys(RELATIONS, relations)}

    def _number_relations(self, names: list[Any], labels: Array, kinds: Array) -> Array:
        """Each kind of arc chooses among the relations that it was seen with. Return each word's choice."""
        self._choices: list[list[Any]] = []
        choices = np.empty_like(labels)
        for kind in range(len(RELATIONS)):
            # A direction that was never seen may still be chosen, and then borrows the other's relations.
            seen = np.unique(labels[kinds == kind] if kind in kinds else labels[kinds == 1 - kind])
            choices[kinds == kind] = np.searchsorted(seen, labels[kinds == kind])
            self._choices.append([names[label] for label in seen])
        return choices

    def _n_choices(self, decision: Decision) -> int:
        return N_MOVES if decision == Decision.MOVE else len(self._choices[RELATIONS.index(decision)])

    def _fit_deciders(self, fit: Fit, templates: dict[Decision, Templates], gold: Gold) -> None:
        self._deciders: dict[int, Decider] = {}
        self.results_: dict[str, FitResult] = {}
        for decision, its_templates in templates.items():
            decider, result = Decider.fit(its_templates, self._views, gold, decision, self._n_choices(decision), fit)
            self._deciders[int(decision)] = decider
            if result:
                if result.status is Status.INTERRUPTED:
                    # Part of a parser is of no use, so the earlier model stays.
                    raise KeyboardInterrupt
                self.results_[decision.name.lower()] = result

    def _search(self, sentences: Sentences, tags: Sentences, n_best: int) -> Iterator[tuple[Array, Answers]]:
        n_words = self._batch_words(n_best)
        sentences = as_sentences(sentences, "sentences")
        tags = aligned(sentences, tags, "tags")
        classifiers = {decision: decider.compiled for decision, decider in self._deciders.items()}
        for batch in batches(sentences, n_words):
            starts, types, columns = _read_tagged(sentences[batch], tags[batch], self.n_columns_)
            if columns[-1] and set(self.tags_).isdisjoint(columns[-1]):
                message = f"The parser knows none of these tags, such as {columns[-1][0]!r}; it was trained on tags"
                warn(f"{message} such as {self.tags_[0]!r}.")
            text = kernel.Text(starts, types, self._views.table(columns))
            search = kernel.Search(text, classifiers, thread_count(self.n_threads))
            yield starts, self._run(search, Decision.MOVE, starts, n_best)

    def _arcs(self, answers: Answers, rank: int, starts: Array) -> list[list[Arc]]:
        heads = answers.heads[rank]
        kinds, choices = _kinds_of_arcs(heads, starts).tolist(), answers.labels[rank].tolist()
        relations = [self._choices[kind][choice] for kind, choice in zip(kinds, choices, strict=True)]
        return nested(list(zip((heads + 1).tolist(), relations, strict=True)), starts)

    def _to_state(self) -> State:
        return {
            "settings": self._settings_state(),
            "n_columns": self.n_columns_,
            "lifted": list(self.lifted_),
            "tags": self.tags_,
            "relations": self._choices,
            "move_templates": self._deciders[Decision.MOVE].templates.lines,
            "relation_templates": self._deciders[Decision.LEFT_RELATION].templates.lines,
            "deciders": [decider.to_state() for decider in self._deciders.values()],
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls._with_settings(state)
        model.n_columns_, model.lifted_ = state["n_columns"], Lifting(*map(int, state["lifted"]))
        model.tags_ = stored_labels(state["tags"], "tags")
        model._choices = [stored_labels(names, "relations") for names in state["relations"]]
        templates = model._compile(*(as_lines(state[f"{use}_templates"], use) for use in ("move", "relation")))
        model._deciders = {
            int(decision): Decider.from_state(stored, templates[decision], model._views, model._n_choices(decision))
            for decision, stored in zip(templates, state["deciders"], strict=True)
        }
        model.results_ = {}
        return model


def _read_tagged(sentences: list[Any], tags: list[Any], n_columns: int | None) -> tuple[Array, Array, list[list[str]]]:
    """Where the sentences start, the type of each tagged token, and the types' columns with the tag last."""
    tokens, tagged = Numbered.of(sentences, "sentences"), Numbered.of(tags, "tags")
    names, labels = tagged.in_order("tags")
    return tokens.starts, *tagged_types(tokens.numbers, columns_of(tokens.distinct, n_columns), labels, names)


def _kinds_of_arcs(heads: Array, starts: Array) -> Array:
    """For each word, the index in RELATIONS of the decision that names its arc."""
    positions = np.arange(len(heads)) - np.repeat(starts[:-1], np.diff(starts))
    return np.where(heads == ROOT, 2, positions > heads)
