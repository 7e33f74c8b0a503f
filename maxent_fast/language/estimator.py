"""The maximum-entropy language model, as users see it."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.base.fitting import fitting
from maxent_fast.base.settings import FINITE, check_settings
from maxent_fast.base.threads import thread_count
from maxent_fast.files import FilePath
from maxent_fast.language.arpa import write_arpa
from maxent_fast.language.class_model import ClassModel
from maxent_fast.language.corpus import (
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
from maxent_fast.language.ngram_model import NgramModel
from maxent_fast.language.pruning import pruned
from maxent_fast.language.settings import COUNT, RULES, settings_by_order
from maxent_fast.messages import first_few
from maxent_fast.storage import Saveable, State

Topic = str | int
TOPICS_SHOWN = 20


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


class WordScores(NamedTuple):
    """Sentence i has the entries from `starts[i]` to `starts[i + 1]`: one for each word, and one for its end."""

    log_probabilities: Vector
    is_unknown: Array
    starts: Array

    def totals(self) -> Vector:
        return np.add.reduceat(self.log_probabilities, self.starts[:-1])


class MaxEntLanguageModel(Saveable, BaseEstimator):
    """A model of the next word, from n-grams, and on request from topics, classes, skips and syntax. It minimises::

        Σ −log p(word | context) + Σ l1 · |w| + Σ l2/2 · w².

    Wherever it takes sentences, it takes lists of words, or the path of a text file with a sentence a line.

    Parameters
    ----------
    order : int, default=3
        The number of words in the longest n-grams.
    features : collection of {"classes", "skips", "syntax", "cache"}, default=()
        What the model knows besides n-grams and topics. With any of them it cannot be written as an ARPA file.
    treebank : path or None, default=None
        For "syntax": a CoNLL-U file in UTF-8 and the language of the text, from which a parser is trained.
    l1 : float, sequence or None, default=None
        The strength of the L1 term on the n-grams: one number, one for each order, or None for tuned defaults.
    l2 : float, sequence or None, default=None
        The same for the L2 term.
    min_count : int or sequence of int, default=1
        One number, or one for each order. Rarer n-grams get no weight, and rarer words become <unk>.
    max_vocabulary : int or None, default=None
        Keep only this many of the commonest words, besides </s> and <unk>.
    topic_l1 : float or None, default=None
        `l1` for the (topic, word) pairs.
    topic_l2 : float or None, default=None
        `l2` for those pairs.
    topic_min_count : int, default=1
        `min_count` for those pairs.
    solver : {"auto", "lbfgs", "iis", "gis"}, default="auto"
        All reach the same optimum.
    tol : float or None, default=None
        The fit stops once its objective is within this fraction of the optimum, and each training row's probabilities
        are within 10 · √tol of the optimum's. None means 1e-4, or 0.02 with `features`.
    max_iter : int or None, default=None
        The most iterations to make. None leaves it to the solver.
    warm_start : bool, default=False
        Start from the last fit's weights, if it had the same n-grams and topics, and neither has `features`.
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
        How many n-grams of each order have a weight. Only without `features`.
    word_classes_ : list of lists of str
        The words of each induced class, in the order of `vocabulary_`. Only with `features`.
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
        features: Collection[str] = (),
        treebank: FilePath | None = None,
        l1: float | Sequence[float] | None = None,
        l2: float | Sequence[float] | None = None,
        min_count: int | Sequence[int] = 1,
        max_vocabulary: int | None = None,
        topic_l1: float | None = None,
        topic_l2: float | None = None,
        topic_min_count: int = 1,
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        warm_start: bool = False,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.order = order
        self.features = features
        self.treebank = treebank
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
            settings = settings_by_order(self)
            self._check_features()
            fit.tol, corpus = settings.tol, read_corpus(sentences, encoding).respelled(composed)
            text = corpus.without_blanks()
            self.vocabulary_ = text.vocabulary(settings.min_counts[0], self.max_vocabulary)
            self.topics_: list[Topic] = []
            tokens, numbers = text.tokens(self.vocabulary_), None
            if topics is not None:
                labels = list(map(composed, topic_labels(topics, corpus.lengths > 0, encoding)))
                self.topics_ = sorted(set(labels), key=lambda label: (isinstance(label, str), label))
                numbers = self._topic_numbers(labels)
            del corpus, text
            model, self.result_ = (ClassModel if self.features else NgramModel).fit(fit, settings, tokens, numbers)
            self._adopt(model)
            self.n_iter_ = self.result_.n_iter
            fit.conclude(self.result_)
        return self

    def _check_features(self) -> None:
        if "syntax" in self.features and self.treebank is None:
            raise ValueError("The feature 'syntax' needs a treebank, a CoNLL-U file from which to train its parser.")
        if "syntax" not in self.features and self.treebank is not None:
            raise ValueError("A treebank serves only the feature 'syntax'. Add that to features.")
        if self.features and self.topic_min_count > 1:
            raise ValueError("topic_min_count applies only without features. To keep fewer pairs, raise topic_l1.")

    def _adopt(self, model: NgramModel | ClassModel) -> None:
        self._model, self._spelling = model, Spellings(self.vocabulary_)
        for name in ("ngram_counts_", "word_classes_"):
            self.__dict__.pop(name, None)
        if isinstance(model, NgramModel):
            self.ngram_counts_: list[int] = np.bincount(model.tree.gram_depths, minlength=self.order).tolist()
        else:
            words = np.array(list(self.vocabulary_), object)
            self.word_classes_: list[list[str]] = [words[members].tolist() for members in model.class_members()]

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

    def score(self, sentences: Sentences, topics: Any = None, *, encoding: str = "utf-8") -> float:
        """The mean log-probability of a word or sentence end, which scikit-learn's searches maximise.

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
            Minus the natural logarithm of the perplexity.
        """
        return -float(np.log(self.perplexity(sentences, topics, encoding=encoding)))

    def score_sentences(
        self, sentences: Sentences, topics: Any = None, *, encoding: str = "utf-8", unknown_penalty: float = 0.0
    ) -> Vector:
        """The natural logarithm of each sentence's probability, with its end.

        Parameters
        ----------
        sentences : iterable of lists of str, or path
            The words of each sentence, or a text file with a sentence a line.
        topics : sequence, path or None, default=None
            A topic for each sentence, or a file with one a line. A model that was fitted with topics needs them.
        encoding : str, default="utf-8"
            The encoding of the files.
        unknown_penalty : float, default=0.0
            This is taken from the score of each unknown word, which otherwise gets the whole probability of <unk>.

        Returns
        -------
        ndarray of shape (n_sentences,)
            A blank sentence gets the score of its end alone.
        """
        return self.score_words(sentences, topics, encoding=encoding, unknown_penalty=unknown_penalty).totals()

    def score_words(
        self, sentences: Sentences, topics: Any = None, *, encoding: str = "utf-8", unknown_penalty: float = 0.0
    ) -> WordScores:
        """The natural logarithm of the probability of each word, and of each sentence's end.

        Parameters
        ----------
        sentences : iterable of lists of str, or path
            The words of each sentence, or a text file with a sentence a line.
        topics : sequence, path or None, default=None
            A topic for each sentence, or a file with one a line. A model that was fitted with topics needs them.
        encoding : str, default="utf-8"
            The encoding of the files.
        unknown_penalty : float, default=0.0
            This is taken from the score of each unknown word, which otherwise gets the whole probability of <unk>.

        Returns
        -------
        WordScores
            `log_probabilities` and `is_unknown` for all words end to end, and the `starts` of the sentences in them.
        """
        FINITE.check("unknown_penalty", unknown_penalty)
        corpus = read_corpus(sentences, encoding)
        tokens, logs = self._log_probabilities(corpus, topics, np.ones(len(corpus.lengths), bool), encoding)
        is_scored = tokens != len(self.vocabulary_)
        is_unknown = tokens[is_scored] == UNKNOWN_ID
        return WordScores(logs[is_scored] - unknown_penalty * is_unknown, is_unknown, run_starts(corpus.lengths + 1))

    def _log_probabilities(self, corpus: Corpus, topics: Any, is_used: Array, encoding: str) -> tuple[Array, Vector]:
        check_is_fitted(self)
        tokens = self._tokens(corpus)
        numbers = (
            self._topic_number(None) if topics is None else self._topic_numbers(topic_labels(topics, is_used, encoding))
        )
        by_token = None if numbers is None else np.repeat(numbers, corpus.lengths + 2)
        return tokens, self._model.log_probabilities(tokens, by_token, thread_count(self.n_threads))

    def predict_proba(
        self, history: Sequence[str] = (), topic: Topic | None = None, *, preceding: Sentences = ()
    ) -> Vector:
        """The distribution of the next word.

        Parameters
        ----------
        history : sequence of str, default=()
            The words with which the sentence has begun.
        topic : str, int or None, default=None
            One of `topics_`, if the model has any.
        preceding : iterable of lists of str, default=()
            The sentences before this one. Only the feature "cache" uses them.

        Returns
        -------
        ndarray of shape (len(vocabulary_),)
            The probability of each word of `vocabulary_`.
        """
        number, corpus = self._topic_number(topic), read_corpus([history])
        if len(history) and history[-1].lower() == END:
            raise ValueError(f"Nothing follows {END}. For the first word of a sentence, give an empty history.")
        tokens = np.append(self._tokens(read_corpus(preceding, name="preceding")), self._tokens(corpus)[:-1])
        return self._model.next_word(tokens, number, thread_count(self.n_threads))

    def next_words(
        self,
        history: Sequence[str] = (),
        topic: Topic | None = None,
        *,
        top: int | None = None,
        preceding: Sentences = (),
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
        preceding : iterable of lists of str, default=()
            The sentences before this one. Only the feature "cache" uses them.

        Returns
        -------
        dict of float
            Each word's probability, the likeliest first.
        """
        if top is not None:
            COUNT.check("top", top)
        probabilities, words = self.predict_proba(history, topic, preceding=preceding), list(self.vocabulary_)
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
        number, words, n_threads = self._topic_number(topic), list(self.vocabulary_), thread_count(self.n_threads)
        generator, sentences = np.random.default_rng(random_state), []
        tokens: list[int] = []
        for _ in range(n_sentences):
            tokens.append(len(words))
            first = len(tokens)
            while len(tokens) - first < max_words:
                recent = np.array(tokens[max(first - 1 - self._model.memory, 0) :], np.int32)
                bounds = np.cumsum(self._model.next_word(recent, number, n_threads))
                drawn = int(np.searchsorted(bounds, generator.random() * bounds[-1]))
                if drawn == END_ID:
                    break
                tokens.append(drawn)
            sentences.append([words[token] for token in tokens[first:]])
            tokens.append(END_ID)
        return sentences

    def prune(self, n_ngrams: int) -> Self:
        """A smaller model, without the n-grams whose removal changes the probabilities least. This one stays as it is.

        Parameters
        ----------
        n_ngrams : int
            How many n-grams to keep at most. Every word keeps its unigram.

        Returns
        -------
        MaxEntLanguageModel
            A fitted model with the same settings.
        """
        COUNT.check("n_ngrams", n_ngrams)
        model, smaller = self._ngrams("be pruned to a number of n-grams"), clone(self)
        if n_ngrams < len(self.vocabulary_):
            raise ValueError(f"n_ngrams must be at least the {len(self.vocabulary_):,} words; got {n_ngrams:,}.")
        smaller.vocabulary_, smaller.topics_ = dict(self.vocabulary_), list(self.topics_)
        smaller._adopt(NgramModel(*pruned(model.tree, model.weights, n_ngrams, thread_count(self.n_threads))))
        return smaller

    def to_arpa(self, path: FilePath, topic: Topic | None = None) -> None:
        """Write the exact back-off form, for KenLM and speech decoders.

        Parameters
        ----------
        path : path
            The file. A name that ends in .gz, .bz2 or .xz is packed.
        topic : str, int or None, default=None
            One of `topics_`, if the model has any. A file holds one topic.
        """
        model = self._ngrams("be written exactly as an ARPA file")
        write_arpa(
            path, model.distribution(self._topic_number(topic), thread_count(self.n_threads)), list(self.vocabulary_)
        )

    def _ngrams(self, purpose: str) -> NgramModel:
        check_is_fitted(self)
        if not isinstance(self._model, NgramModel):
            raise ValueError(f"A model with features is not a back-off model, so it cannot {purpose}. Fit one without.")
        return self._model

    def _tokens(self, corpus: Corpus) -> Array:
        return corpus.respelled(self._spelling).tokens(self.vocabulary_)

    def _topic_number(self, topic: Topic | None) -> int | None:
        check_is_fitted(self)
        if topic is None and self.topics_:
            raise ValueError(f"This model was fitted with topics, so it needs one of them: {self._topic_names()}.")
        return None if topic is None else int(self._topic_numbers([topic])[0])

    def _topic_numbers(self, labels: list[Topic]) -> Array:
        if not self.topics_:
            raise ValueError("This model was fitted without topics, so it takes none.")
        numbers = {label: number for number, label in enumerate(self.topics_)}
        try:
            return np.array([numbers[label] for label in map(Spellings(numbers), labels)], np.int32)
        except KeyError as error:
            raise ValueError(f"The model has no topic {error.args[0]!r}. It has {self._topic_names()}.") from None

    def _topic_names(self) -> str:
        return first_few(self.topics_, TOPICS_SHOWN, repr)

    def _to_state(self) -> State:
        check_is_fitted(self)
        # The parser is inside the model, and the path would tell of the machine that fitted it.
        settings = self.get_params() | {"features": sorted(self.features), "treebank": None}
        return {
            "settings": {name: np.array(value, object).tolist() for name, value in settings.items()},
            "words": list(self.vocabulary_),
            "topics": self.topics_,
            **self._model.to_state(),
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**state["settings"])
        check_settings(model)
        model.features = tuple(model.features)
        settings_by_order(model)
        model.vocabulary_ = {word: number for number, word in enumerate(state["words"]) if isinstance(word, str)}
        model.topics_ = [label for label in state["topics"] if isinstance(label, Topic)]
        if list(model.vocabulary_) != state["words"] or state["words"][:2] != [END, UNKNOWN]:
            raise ValueError("The model's vocabulary is damaged.")
        if len(set(model.topics_)) != len(state["topics"]):
            raise ValueError("The model's topics are damaged.")
        kind = ClassModel if "templates" in state else NgramModel
        model._adopt(kind.from_state(state, list(model.vocabulary_), len(model.topics_)))
        return model
