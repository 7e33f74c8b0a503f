"""The maximum-entropy n-gram language model."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector, require_memory, run_starts
from maxent_fast.base.fitting import fitting
from maxent_fast.base.settings import check_settings
from maxent_fast.base.threads import thread_count
from maxent_fast.files import FilePath
from maxent_fast.layouts.ngrams import Counts, Distribution, NgramProblem, Tree, count_ngrams
from maxent_fast.models.language.arpa import write_arpa
from maxent_fast.models.language.corpus import (
    END,
    END_ID,
    UNKNOWN,
    UNKNOWN_ID,
    Corpus,
    Sentences,
    Spellings,
    composed,
    read_corpus,
    topic_labels,
)
from maxent_fast.models.language.settings import COUNT, RULES, Settings, settings_by_order
from maxent_fast.storage import Saveable, State

BYTES_PER_WEIGHT = 250
Topic = str | int


class Evaluation(NamedTuple):
    """How well a model predicts a text. Every word is predicted, and so is the end of every sentence."""

    perplexity: float
    perplexity_without_unknown: float
    log_probability: float
    """A natural logarithm."""
    n_sentences: int
    n_words: int
    n_unknown: int
    """The words scored as <unk>, whether or not the text spells them so."""


class MaxEntLanguageModel(Saveable, BaseEstimator):
    """An n-gram model with a weight for every n-gram of the training text, trained hierarchically. It minimises

        Σ −log p(word | context) + Σ l1 · |w| + Σ l2/2 · w².

    Wherever it takes sentences, it takes lists of words, or the path of a text file with a sentence a line.

    Parameters
    ----------
    order : int, default=3
        The number of words in the longest n-grams.
    l1 : float, sequence or None, default=None
        The strength of the L1 term: one number, one for each order, or None for tuned defaults.
    l2 : float, sequence or None, default=None
        The same for the L2 term.
    min_count : int or sequence of int, default=1
        One number, or one for each order. Rarer n-grams get no weight, and rarer words become <unk>.
    max_vocabulary : int or None, default=None
        Keep only this many of the commonest words, besides </s> and <unk>.
    topic_l1 : float, default=0.2
        `l1` for the (topic, word) pairs.
    topic_l2 : float, default=0.4
        `l2` for those pairs.
    topic_min_count : int, default=1
        `min_count` for those pairs.
    solver : {"auto", "lbfgs", "iis", "gis"}, default="auto"
        All reach the same optimum.
    tol : float, default=0.0001
        The fit stops once its objective is within this fraction of the optimum, and each training row's probabilities
        are within 10 · √tol of the optimum's.
    max_iter : int or None, default=None
        The most iterations to make. None leaves it to the solver.
    warm_start : bool, default=False
        Start from the last fit's weights, if it had the same n-grams and topics.
    n_threads : int or None, default=None
        None uses all cores.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    vocabulary_ : dict
        The number of each word that can be predicted. It opens with </s> and <unk>.
    topics_ : list
        The topic labels, if any.
    ngram_counts_ : list of int
        How many n-grams of each order have a weight.
    n_iter_ : int
        The number of iterations. A loaded model lacks it.
    result_ : FitResult
        Why the fit stopped. A loaded model lacks it.

    References
    ----------
    Wu and Khudanpur (2000). Efficient training methods for maximum entropy language modeling. ICSLP.

    Examples
    --------
    >>> from maxent_fast import MaxEntLanguageModel
    >>> model = MaxEntLanguageModel(order=2).fit([["the", "cat", "sat"], ["the", "dog", "sat"]] * 5)
    >>> model.perplexity([["the", "cat", "sat"]]) < model.perplexity([["sat", "cat", "the"]])
    True
    """

    _rules = RULES

    def __init__(
        self,
        order: int = 3,
        *,
        l1: float | Sequence[float] | None = None,
        l2: float | Sequence[float] | None = None,
        min_count: int | Sequence[int] = 1,
        max_vocabulary: int | None = None,
        topic_l1: float = 0.2,
        topic_l2: float = 0.4,
        topic_min_count: int = 1,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        warm_start: bool = False,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.order = order
        self.l1 = l1
        self.l2 = l2
        self.min_count = min_count
        self.max_vocabulary = max_vocabulary
        self.topic_l1 = topic_l1
        self.topic_l2 = topic_l2
        self.topic_min_count = topic_min_count
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(self, sentences: Sentences, topics: Any = None, *, encoding: str = "utf-8") -> Self:
        """Learn from a text. Blank sentences are skipped, and words are kept in Unicode's composed form, NFC.

        Parameters
        ----------
        sentences : iterable of lists of str, or path
            The words of each sentence, or a text file with a sentence a line.
        topics : sequence, path or None, default=None
            A string or an integer for each sentence, or a file with one a line.
        encoding : str, default="utf-8"
            The encoding of the files.

        Returns
        -------
        self
            The fitted model.
        """
        with fitting(self) as fit:
            settings, n_threads = settings_by_order(self), thread_count(self.n_threads)
            counts = self._count(read_corpus(sentences, encoding).respelled(composed), topics, encoding, settings)
            tree = counts.tree
            require_memory(
                BYTES_PER_WEIGHT * tree.n_weights,
                f"Fitting {tree.n_weights:,} weights",
                "Raise min_count or lower order.",
            )
            problem = NgramProblem(counts, n_threads)
            start = fit.before["_weights"] if self._can_resume(fit.before, tree) else problem.smoothed_weights()
            weights, self.result_ = fit.solve(problem, settings.penalty(tree, n_threads), start)
            self._adopt(tree, weights)
            self.n_iter_ = self.result_.n_iter
            fit.conclude(self.result_)
        return self

    def _count(self, corpus: Corpus, topics: Any, encoding: str, settings: Settings) -> Counts:
        text = corpus.without_blanks()
        self.vocabulary_ = text.vocabulary(settings.min_counts[0], self.max_vocabulary)
        self.topics_: list[Topic] = []
        numbers = None
        if topics is not None:
            labels = list(map(composed, topic_labels(topics, corpus.lengths > 0, encoding)))
            self.topics_ = sorted(set(labels), key=lambda label: (isinstance(label, str), label))
            numbers = self._topic_numbers(labels)
        tokens, min_counts = text.tokens(self.vocabulary_), [1, *settings.min_counts[1:]]
        return count_ngrams(tokens, len(self.vocabulary_), min_counts, numbers, self.topic_min_count)

    def _can_resume(self, before: dict[str, Any], tree: Tree) -> bool:
        return (
            self.warm_start
            and "_tree" in before
            and (before["vocabulary_"], before["topics_"]) == (self.vocabulary_, self.topics_)
            and all(map(np.array_equal, before["_tree"].to_arrays().values(), tree.to_arrays().values()))
        )

    def _adopt(self, tree: Tree, weights: Vector) -> None:
        self._tree, self._weights = tree, weights
        self._spelling = Spellings(self.vocabulary_)
        self._last_used: dict[int | None, Distribution] = {}
        self.ngram_counts_: list[int] = np.bincount(tree.gram_depths, minlength=self.order).tolist()

    def perplexity(self, sentences: Sentences, topics: Any = None, *, encoding: str = "utf-8") -> float:
        """Perplexity over every word and sentence end. Unknown words are scored as <unk>; `evaluate` counts them.

        Parameters
        ----------
        sentences : iterable of lists of str, or path
            The words of each sentence, or a text file with a sentence a line.
        topics : sequence, path or None, default=None
            A topic for each sentence, or a file with one a line. A model that was fitted with topics needs them.
        encoding : str, default="utf-8"
            The encoding of the files.

        Returns
        -------
        float
            The lower, the better the model predicts the text.
        """
        return self.evaluate(sentences, topics, encoding=encoding).perplexity

    def evaluate(self, sentences: Sentences, topics: Any = None, *, encoding: str = "utf-8") -> Evaluation:
        """Perplexity with and without the unknown words, and the counts behind it. Blank sentences are skipped.

        Parameters
        ----------
        sentences : iterable of lists of str, or path
            The words of each sentence, or a text file with a sentence a line.
        topics : sequence, path or None, default=None
            A topic for each sentence, or a file with one a line. A model that was fitted with topics needs them.
        encoding : str, default="utf-8"
            The encoding of the files.

        Returns
        -------
        Evaluation
            `perplexity`, `perplexity_without_unknown`, `log_probability`, `n_sentences`, `n_words` and `n_unknown`.
        """
        corpus = read_corpus(sentences, encoding)
        text = corpus.without_blanks()
        tokens, logs = self._log_probabilities(text, topics, corpus.lengths > 0, encoding)
        is_unknown, n_sentences, n_words = tokens == UNKNOWN_ID, len(text.lengths), len(text.numbers)
        total, n_unknown = float(logs.sum()), int(is_unknown.sum())
        return Evaluation(
            float(np.exp(-total / (n_words + n_sentences))),
            float(np.exp(-logs[~is_unknown].sum() / (n_words + n_sentences - n_unknown))),
            total,
            n_sentences,
            n_words,
            n_unknown,
        )

    def score_sentences(self, sentences: Sentences, topics: Any = None, *, encoding: str = "utf-8") -> Vector:
        """The natural logarithm of each sentence's probability, with its end.

        Parameters
        ----------
        sentences : iterable of lists of str, or path
            The words of each sentence, or a text file with a sentence a line.
        topics : sequence, path or None, default=None
            A topic for each sentence, or a file with one a line. A model that was fitted with topics needs them.
        encoding : str, default="utf-8"
            The encoding of the files.

        Returns
        -------
        ndarray of shape (n_sentences,)
            A blank sentence gets the score of its end alone.
        """
        corpus = read_corpus(sentences, encoding)
        _, logs = self._log_probabilities(corpus, topics, np.ones(len(corpus.lengths), bool), encoding)
        return np.add.reduceat(logs, run_starts(corpus.lengths + 2)[:-1])

    def _log_probabilities(self, corpus: Corpus, topics: Any, is_used: Array, encoding: str) -> tuple[Array, Vector]:
        check_is_fitted(self)
        tokens = self._tokens(corpus)
        if topics is None:
            return tokens, self._distribution(None).log_probabilities(tokens)
        token_topics = np.repeat(self._topic_numbers(topic_labels(topics, is_used, encoding)), corpus.lengths + 2)
        logs = np.empty(len(tokens))
        for number in np.unique(token_topics):
            chosen = token_topics == number
            logs[chosen] = self._distribution(self.topics_[number]).log_probabilities(tokens[chosen])
        return tokens, logs

    def predict_proba(self, history: Sequence[str] = (), topic: Topic | None = None) -> Vector:
        """The distribution of the next word.

        Parameters
        ----------
        history : sequence of str, default=()
            The words with which the sentence has begun.
        topic : str, int or None, default=None
            One of `topics_`, if the model has any.

        Returns
        -------
        ndarray of shape (len(vocabulary_),)
            The probability of each word of `vocabulary_`.
        """
        distribution, corpus = self._distribution(topic), read_corpus([history])
        if len(history) and history[-1].lower() == END:
            raise ValueError(f"Nothing follows {END}. For the first word of a sentence, give an empty history.")
        return distribution.next_word(self._tokens(corpus)[:-1])

    def next_words(
        self, history: Sequence[str] = (), topic: Topic | None = None, *, top: int | None = None
    ) -> dict[str, float]:
        """The distribution of the next word, by word.

        Parameters
        ----------
        history : sequence of str, default=()
            The words with which the sentence has begun.
        topic : str, int or None, default=None
            One of `topics_`, if the model has any.
        top : int or None, default=None
            How many words to give; None gives all.

        Returns
        -------
        dict of float
            Each word's probability, the likeliest first.
        """
        if top is not None:
            COUNT.check("top", top)
        probabilities, words = self.predict_proba(history, topic), list(self.vocabulary_)
        return {words[n]: float(probabilities[n]) for n in np.argsort(-probabilities, kind="stable")[:top].tolist()}

    def sample(
        self, n_sentences: int = 1, topic: Topic | None = None, *, max_words: int = 200, random_state: Any = None
    ) -> list[list[str]]:
        """Draw random sentences.

        Parameters
        ----------
        n_sentences : int, default=1
            How many to draw.
        topic : str, int or None, default=None
            One of `topics_`, if the model has any.
        max_words : int, default=200
            A sentence is cut off at this length.
        random_state : int, Generator or None, default=None
            A seed or a NumPy generator.

        Returns
        -------
        list of lists of str
            The words of each sentence, without markers.
        """
        COUNT.check("n_sentences", n_sentences)
        COUNT.check("max_words", max_words)
        distribution, words = self._distribution(topic), list(self.vocabulary_)
        generator, sentences = np.random.default_rng(random_state), []
        for _ in range(n_sentences):
            tokens = [len(words)]
            while len(tokens) <= max_words:
                bounds = np.cumsum(distribution.next_word(np.array(tokens[-self._tree.order :])))
                drawn = int(np.searchsorted(bounds, generator.random() * bounds[-1]))
                if drawn == END_ID:
                    break
                tokens.append(drawn)
            sentences.append([words[token] for token in tokens[1:]])
        return sentences

    def to_arpa(self, path: FilePath, topic: Topic | None = None) -> None:
        """Write the exact back-off form, for KenLM and speech decoders.

        Parameters
        ----------
        path : path
            The file. A name that ends in .gz, .bz2 or .xz is packed.
        topic : str, int or None, default=None
            One of `topics_`, if the model has any. A file holds one topic.
        """
        write_arpa(path, self._distribution(topic), list(self.vocabulary_))

    def _tokens(self, corpus: Corpus) -> Array:
        return corpus.respelled(self._spelling).tokens(self.vocabulary_)

    def _distribution(self, topic: Topic | None) -> Distribution:
        check_is_fitted(self)
        if topic is None and self.topics_:
            raise ValueError(f"This model was fitted with topics, so it needs one of them: {self._topic_names()}.")
        number = None if topic is None else int(self._topic_numbers([topic])[0])
        distribution = self._last_used.get(number)
        if distribution is None:
            distribution = Distribution(self._tree, self._weights, number, thread_count(self.n_threads))
            self._last_used = {number: distribution}
        return distribution

    def _topic_numbers(self, labels: list[Topic]) -> Array:
        if not self.topics_:
            raise ValueError("This model was fitted without topics, so it takes none.")
        numbers = {label: number for number, label in enumerate(self.topics_)}
        try:
            return np.array([numbers[label] for label in map(Spellings(numbers), labels)], np.int32)
        except KeyError as error:
            raise ValueError(f"The model has no topic {error.args[0]!r}. It has {self._topic_names()}.") from None

    def _topic_names(self) -> str:
        return ", ".join(map(repr, self.topics_[:20])) + (", …" if len(self.topics_) > 20 else "")

    def _to_state(self) -> State:
        check_is_fitted(self)
        return {
            "settings": {name: np.array(value, object).tolist() for name, value in self.get_params().items()},
            "words": list(self.vocabulary_),
            "topics": self.topics_,
            "tree": self._tree.to_arrays(),
            "weights": self._weights,
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model, weights = cls(**state["settings"]), state["weights"]
        check_settings(model)
        settings_by_order(model)
        model.vocabulary_ = {word: number for number, word in enumerate(state["words"]) if isinstance(word, str)}
        model.topics_ = [label for label in state["topics"] if isinstance(label, Topic)]
        if list(model.vocabulary_) != state["words"] or state["words"][:2] != [END, UNKNOWN]:
            raise ValueError("The model's vocabulary is damaged.")
        tree = Tree.from_arrays(len(model.vocabulary_), state["tree"])
        if not len(set(model.topics_)) == len(state["topics"]) == tree.n_topics:
            raise ValueError("The model's topics are damaged.")
        is_vector = isinstance(weights, np.ndarray) and weights.dtype == np.float64
        if not (is_vector and weights.shape == (tree.n_weights,) and np.isfinite(weights).all()):
            raise ValueError("The model's weights are damaged.")
        model._adopt(tree, weights)
        return model
