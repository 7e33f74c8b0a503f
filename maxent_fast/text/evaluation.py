"""The usual scores of taggers, chunkers, segmenters and parsers, as proportions from 0 to 1."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Set
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

from maxent_fast.io.source import composed
from maxent_fast.text.segments import checked_words
from maxent_fast.text.sentences import Sentences, aligned, as_sentences

OUTSIDE = "O"
# Begin; inside or middle; end or last; single or unit.
_ROLES = set("BIMELSU")


class SpanScores(NamedTuple):
    precision: float
    recall: float
    f1: float


class AttachmentScores(NamedTuple):
    unlabelled: float
    labelled: float


class _Span(NamedTuple):
    sentence: int
    start: int
    end: int
    type: str


def accuracy(tags: Sentences, predicted: Sentences) -> float:
    """The proportion of words that have the right tag.

    Parameters
    ----------
    tags : list of lists
        The right tags of each sentence.
    predicted : list of lists
        The predicted tags.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> from maxent_fast.text.evaluation import accuracy
    >>> accuracy([["DET", "NOUN"]], [["DET", "VERB"]])
    0.5
    """
    pairs = _paired(tags, predicted, "tags")
    return sum(bool(right == given) for right, given in pairs) / len(pairs)


def attachment_scores(heads: Sentences, relations: Sentences, predicted: Sentences) -> AttachmentScores:
    """UAS and LAS over all words, punctuation too. As in the CoNLL 2018 task, subtypes, as in nmod:poss, do not count.

    Parameters
    ----------
    heads : list of lists of int
        The right heads of each sentence, counted from 1 with 0 for the root.
    relations : list of lists
        The right relations.
    predicted : list of lists of tuples
        A (head, relation) for each word, as from `MaxEntParser.predict`.

    Returns
    -------
    AttachmentScores
        The proportion of words with the right head, `unlabelled`, and with the right relation too, `labelled`.

    Examples
    --------
    >>> from maxent_fast.text.evaluation import attachment_scores
    >>> attachment_scores([[2, 0]], [["nsubj", "root"]], [[(2, "obj"), (0, "root")]])
    AttachmentScores(unlabelled=1.0, labelled=0.5)
    """
    predicted = as_sentences(predicted, "predictions")
    attached = [bool(head == arc[0]) for head, arc in _paired(heads, predicted, "heads")]
    named = [_main_type(relation) == _main_type(arc[1]) for relation, arc in _paired(relations, predicted, "relations")]
    return AttachmentScores(sum(attached) / len(attached), sum(map(min, attached, named)) / len(attached))


def span_scores(tags: Sentences, predicted: Sentences) -> SpanScores:
    """Precision, recall and F1 of chunks or named entities. One is right if its type and both its ends are.

    Parameters
    ----------
    tags : list of lists of str
        The right tags of each sentence: IOB, IOBES, BILOU or BMES, with a type, as in "B-PER", or bare, as in "B".
    predicted : list of lists of str
        The predicted tags.

    Returns
    -------
    SpanScores
        `precision`, `recall` and `f1` over the spans of all types. A score with no spans to count is 0.

    References
    ----------
    Tjong Kim Sang and Buchholz (2000). Introduction to the CoNLL-2000 shared task: chunking. CoNLL.

    Examples
    --------
    >>> from maxent_fast.text.evaluation import span_scores
    >>> span_scores([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "O", "B-LOC"]])
    SpanScores(precision=0.5, recall=0.5, f1=0.5)
    """
    return _scores(*_right_and_found(tags, predicted))


def span_scores_by_type(tags: Sentences, predicted: Sentences) -> dict[str, SpanScores]:
    """`span_scores` for each type of span.

    Parameters
    ----------
    tags : list of lists of str
        The right tags of each sentence, as for `span_scores`.
    predicted : list of lists of str
        The predicted tags.

    Returns
    -------
    dict of SpanScores
        For each type on either side, in sorted order. Bare tags have the type "".

    Examples
    --------
    >>> from maxent_fast.text.evaluation import span_scores_by_type
    >>> scores = span_scores_by_type([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "O", "B-LOC"]])
    >>> scores["LOC"].f1, scores["PER"].f1
    (1.0, 0.0)
    """
    by_type: dict[str, tuple[set[_Span], set[_Span]]] = defaultdict(lambda: (set(), set()))
    for side, spans in enumerate(_right_and_found(tags, predicted)):
        for span in spans:
            by_type[span.type][side].add(span)
    return {name: _scores(*by_type[name]) for name in sorted(by_type)}


def word_scores(sentences: Sentences, predicted: Sentences) -> SpanScores:
    """Precision, recall and F1 of a word segmentation. A word is right if both its ends are.

    Parameters
    ----------
    sentences : list of lists of str
        The right words of each sentence.
    predicted : list of lists of str
        The predicted words, which must spell the same text.

    Returns
    -------
    SpanScores
        `precision`, `recall` and `f1`.

    Examples
    --------
    >>> from maxent_fast.text.evaluation import word_scores
    >>> word_scores([["今天", "天气", "好"]], [["今天", "天气好"]])
    SpanScores(precision=0.5, recall=0.3333333333333333, f1=0.4)
    """
    right, found = (list(map(_decomposed_words, as_sentences(own, "sentences"))) for own in (sentences, predicted))
    if len(right) != len(found):
        raise ValueError(f"There are {len(found):,} predicted sentences for {len(right):,} right ones.")
    for index, (words, given) in enumerate(zip(right, found, strict=True)):
        if "".join(words) != "".join(given):
            raise ValueError(f"The predicted words of the sentence at index {index} spell another text.")
    return _scores(_word_spans(right), _word_spans(found))


def is_span_scheme(tags: Set[str]) -> bool:
    """Bare letters may be a tag set of their own, such as the sizes S, M and L, so one tag must surely open a span."""
    return all(map(_marks_span, tags)) and any(tag in ("B", "I") or "-" in tag for tag in tags)


def _decomposed_words(words: list[str]) -> list[str]:
    """So that an accent has one length, however it was stored. White space in a word parts it."""
    return unicodedata.normalize("NFD", " ".join(checked_words(words))).split()


def _word_spans(sentences: list[list[str]]) -> set[tuple[int, int]]:
    return set(pairwise(accumulate(map(len, chain.from_iterable(sentences)), initial=0)))


def _marks_span(tag: Any) -> bool:
    return isinstance(tag, str) and (tag == OUTSIDE or tag.partition("-")[0] in _ROLES)


def _main_type(relation: Any) -> str:
    return composed(str(relation)).partition(":")[0]


def _right_and_found(tags: Sentences, predicted: Sentences) -> tuple[set[_Span], set[_Span]]:
    predicted = as_sentences(predicted, "predictions")
    return set(_spans(aligned(predicted, tags, "tags"))), set(_spans(predicted))


def _scores(right: set[Any], found: set[Any]) -> SpanScores:
    hits = len(right & found)
    return SpanScores(hits / max(len(found), 1), hits / max(len(right), 1), 2 * hits / max(len(right) + len(found), 1))


def _spans(sentences: list[Any]) -> Iterator[_Span]:
    for sentence, tags in enumerate(sentences):
        start, open_type = 0, None
        for position, tag in enumerate([*tags, OUTSIDE]):
            if not _marks_span(tag):
                raise ValueError(f"The tag {tag!r} marks no span: it is not O, B, I, B-NP, I-NP or the like.")
            role, _, its_type = tag.partition("-")
            if open_type is not None and (role in "OBSU" or its_type != open_type):
                yield _Span(sentence, start, position, open_type)
                open_type = None
            if open_type is None and role != OUTSIDE:
                start, open_type = position, its_type
            if role in "ESLU":
                yield _Span(sentence, start, position + 1, its_type)
                open_type = None


def _paired(right: Sentences, predicted: Sentences, name: str) -> list[tuple[Any, Any]]:
    predicted = as_sentences(predicted, "predictions")
    pairs = list(zip(chain(*aligned(predicted, right, name)), chain(*predicted), strict=True))
    if not pairs:
        raise ValueError("There are no words to score.")
    return pairs
