"""A tagger after Ratnaparkhi (1996): a classifier for each word's tag given the earlier tags, and a beam search."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array
from maxent_fast.base.fitting import Fit, fitting
from maxent_fast.base.threads import thread_count
from maxent_fast.kernels import text_32 as kernel
from maxent_fast.kernels.text_32 import Decision
from maxent_fast.messages import check_count
from maxent_fast.storage import State
from maxent_fast.text.decisions import Decider, Gold
from maxent_fast.text.defaults import segmenter_templates, tagger_templates
from maxent_fast.text.evaluation import accuracy
from maxent_fast.text.lexicon import LOWER, Lexicon
from maxent_fast.text.model import MAX_COLUMNS, Answers, SequenceModel, best_first
from maxent_fast.text.segments import TAGS, as_texts, tagged_characters, words_of
from maxent_fast.text.sentences import Numbered, Sentences, aligned, as_sentences, batches, columns_of, nested
from maxent_fast.text.stored import require, stored_labels
from maxent_fast.text.templates import Templates, Views, as_lines


class Tagging(NamedTuple):
    tags: list[Any]
    log_probability: float


class MaxEntTagger(SequenceModel):
    """Gives each word of a sentence a tag: a part of speech, a chunk or a named entity. It also segments words.

    A sentence is a list of tokens. A token is a word, or a tuple of a word and its other columns.

    Parameters
    ----------
    C : float, default=0.5
        The variance of the Gaussian prior. It must be finite.
    templates : sequence of str or None, default=None
        The templates to use, or None for the defaults, which cover every column.
    extra_templates : sequence of str, default=()
        More templates, such as "suffix2[-1] tag[-1]".
    min_count : int, default=2
        A predicate that occurs fewer times gets no weights.
    beam : int, default=3
        How many tag sequences the search keeps. It can be changed after fitting.
    dictionary_count : int or None, default=100
        A word seen this often gets only tags that it was seen with. None allows every tag. It can be changed after
        fitting.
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
    classes_ : list
        The tags, sorted.
    templates_ : list of str
        The templates in use.
    n_columns_ : int
        The columns of a token, counting the word.
    is_segmenter_ : bool
        Whether it was fitted by `fit_segmenter`.
    result_ : FitResult or None
        Why the fit stopped. It is None after loading, and if there was nothing to learn.

    References
    ----------
    Ratnaparkhi (1996). A maximum entropy model for part-of-speech tagging. EMNLP.

    Examples
    --------
    >>> from maxent_fast import MaxEntTagger
    >>> tagger = MaxEntTagger().fit([["the", "cat"], ["a", "dog"]] * 3, [["DET", "NOUN"]] * 6)
    >>> tagger.predict([["a", "cat"]])
    [['DET', 'NOUN']]
    """

    def __init__(
        self,
        C: float = 0.5,
        *,
        templates: Sequence[str] | None = None,
        extra_templates: Sequence[str] = (),
        min_count: int = 2,
        beam: int = 3,
        dictionary_count: int | None = 100,
        solver: str = "auto",
        tol: float = 1e-2,
        max_iter: int | None = None,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.templates = templates
        self.extra_templates = extra_templates
        self.min_count = min_count
        self.beam = beam
        self.dictionary_count = dictionary_count
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(self, sentences: Sentences, tags: Sentences) -> Self:
        """Learn from tagged sentences.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.
        tags : list of lists
            A tag for each token: all strings, or all whole numbers.

        Returns
        -------
        self
            The fitted tagger.
        """
        with fitting(self) as fit:
            self.is_segmenter_ = False
            self._learn(fit, as_sentences(sentences, "sentences"), tags, tagger_templates)
        return self

    def fit_segmenter(self, sentences: Sentences) -> Self:
        """Learn to split text into words, by tagging its characters B, M, E or S. The default templates suit those.

        Parameters
        ----------
        sentences : list of lists of str
            The words of each sentence.

        Returns
        -------
        self
            The fitted tagger, ready for `segment`.

        References
        ----------
        Xue (2003). Chinese word segmentation as character tagging. Computational Linguistics and Chinese Language
        Processing 8(1).

        Examples
        --------
        >>> from maxent_fast import MaxEntTagger
        >>> segmenter = MaxEntTagger().fit_segmenter([["今天", "天气", "好"], ["我", "喜欢", "今天"]] * 3)
        >>> segmenter.segment(["我喜欢好天气"])
        [['我', '喜欢', '好', '天气']]
        """
        with fitting(self) as fit:
            characters, tags = tagged_characters(sentences)
            if not any(tag in "BS" for its_tags in tags for tag in its_tags[1:]):
                raise ValueError("No sentence has two words. A segmenter learns from text that is split into words.")
            self.is_segmenter_ = True
            self._learn(fit, characters, tags, lambda _: segmenter_templates())
        return self

    def predict(self, sentences: Sentences) -> list[list[Any]]:
        """The most probable tags that the search finds.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.

        Returns
        -------
        list of lists
            A tag for each token.
        """
        return [
            tags for starts, answers, _ in self._search(sentences) for tags in self._named(answers.labels[0], starts)
        ]

    def predict_proba(self, sentences: Sentences) -> list[Array]:
        """Each tag's probability, given the predicted earlier tags.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.

        Returns
        -------
        list of ndarray
            For each sentence, an array of words × `classes_`. The product of the predicted tags' entries is the
            probability of the whole sequence.
        """
        searches = self._search(sentences, with_probabilities=True)
        return [rows for starts, _, probabilities in searches for rows in nested(probabilities, starts)]

    def predict_n_best(self, sentences: Sentences, n: int) -> list[list[Tagging]]:
        """Several different taggings of each sentence, the most probable first.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.
        n : int
            The most taggings of a sentence. The beam is at least this wide.

        Returns
        -------
        list of lists of Tagging
            Each has `tags` and their natural `log_probability`.
        """
        best = []
        for starts, answers, _ in self._search(sentences, n):
            ranks = (self._named(labels, starts) for labels in answers.labels)
            best += best_first(ranks, answers.log_probabilities, Tagging)
        return best

    def segment(self, texts: Iterable[str]) -> list[list[str]]:
        """Split raw text into words, after `fit_segmenter`.

        Parameters
        ----------
        texts : list of str
            A string for each sentence. White space in it always parts words.

        Returns
        -------
        list of lists of str
            The words of each sentence, which hold all its characters but the white space.
        """
        check_is_fitted(self)
        if not self.is_segmenter_:
            raise ValueError("This tagger was fitted to tag words. To split text into words, use fit_segmenter.")
        characters, given = tagged_characters([[text] for text in as_texts(texts)])
        return list(map(words_of, characters, given, self.predict(characters)))

    def score(self, sentences: Sentences, tags: Sentences) -> float:
        """The accuracy of the predicted tags.

        Parameters
        ----------
        sentences : list of lists
            The tokens of each sentence.
        tags : list of lists
            The right tag of each token.

        Returns
        -------
        float
            The proportion of tokens that get the right tag.
        """
        return accuracy(tags, self.predict(sentences))

    def _learn(self, fit: Fit, sentences: list[Any], tags: Sentences, defaults: Callable[[int], list[str]]) -> None:
        classes, labels = Numbered.of(aligned(sentences, tags, "tags"), "tags").in_order("tags")
        if not classes:
            raise ValueError("There are no words to train on.")
        tokens = Numbered.of(sentences, "sentences")
        columns = columns_of(tokens.distinct)
        check_count("The number of columns", len(columns), MAX_COLUMNS)
        lines = defaults(len(columns)) if self.templates is None else as_lines(self.templates, "templates")
        self.classes_, self.n_columns_ = classes, len(columns)
        templates, views = self._compile(lines + as_lines(self.extra_templates, "extra_templates"))
        self._lexicon, table = Lexicon.learn(views.table(columns), views, tokens.numbers, labels)
        gold = Gold(kernel.Text(tokens.starts, np.arange(len(labels), dtype=np.int32), table), labels)
        self._decider, self.result_ = Decider.fit(templates, views, gold, Decision.TAG, len(classes), fit)

    def _compile(self, lines: list[str]) -> tuple[Templates, Views]:
        templates = Templates(lines, self.n_columns_, for_parser=False)
        self.templates_ = list(templates.lines)
        return templates, Views([LOWER, *templates.views])

    def _search(
        self, sentences: Sentences, n_best: int = 1, with_probabilities: bool = False
    ) -> Iterator[tuple[Array, Answers, Array | None]]:
        n_words = self._batch_words(n_best)
        sentences, decider, lexicon = as_sentences(sentences, "sentences"), self._decider, self._lexicon
        for batch in batches(sentences, n_words):
            tokens = Numbered.of(sentences[batch], "sentences")
            table = decider.views.table(columns_of(tokens.distinct, self.n_columns_))
            entries = lexicon.look_up(table, decider.views, self.dictionary_count)
            search = kernel.Search(
                kernel.Text(tokens.starts, tokens.numbers, table),
                {Decision.TAG: decider.compiled},
                thread_count(self.n_threads),
                decider.templates.memory,
                entries,
                lexicon.starts,
                lexicon.tags,
            )
            probabilities = np.zeros((len(tokens.numbers), len(self.classes_))) if with_probabilities else None
            yield tokens.starts, self._run(search, Decision.TAG, tokens.starts, n_best, probabilities), probabilities

    def _named(self, labels: Array, starts: Array) -> list[list[Any]]:
        return nested(np.array(self.classes_, object)[labels].tolist(), starts)

    def _to_state(self) -> State:
        return {
            "settings": self._settings_state(),
            "n_columns": self.n_columns_,
            "is_segmenter": self.is_segmenter_,
            "classes": self.classes_,
            "templates": self._decider.templates.lines,
            "lexicon": self._lexicon.to_state(),
            "decider": self._decider.to_state(),
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls._with_settings(state)
        model.classes_, model.n_columns_ = stored_labels(state["classes"], "tags"), state["n_columns"]
        model.is_segmenter_ = state.get("is_segmenter", False)
        can_segment = model.n_columns_ == 1 and TAGS.issuperset(model.classes_)
        require(model.is_segmenter_ is False or (model.is_segmenter_ is True and can_segment), "tags")
        templates, views = model._compile(as_lines(state["templates"], "templates"))
        model._lexicon = Lexicon.from_state(state["lexicon"], len(model.classes_))
        model._decider = Decider.from_state(state["decider"], templates, views, len(model.classes_))
        model.result_ = None
        return model
