"""The usual scores of taggers, chunkers and parsers, as shares from 0 to 1."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from maxent_fast.text.sentences import Sentences, aligned, as_sentences

OUTSIDE = "O"
_SPAN_PREFIXES = ("B-", "I-", "E-", "S-", "L-", "U-")


class SpanScores(NamedTuple):
    precision: float
    recall: float
    f1: float


class AttachmentScores(NamedTuple):
    unlabelled: float
    labelled: float


def accuracy(tags: Sentences, predicted: Sentences) -> float:
    pairs = _paired(tags, predicted, "tags")
    return sum(bool(right == given) for right, given in pairs) / len(pairs)


def attachment_scores(heads: Sentences, relations: Sentences, predicted: Sentences) -> AttachmentScores:
    """Over all words, punctuation too. As in the CoNLL 2018 task, subtypes, as in nmod:poss, do not count."""
    predicted = as_sentences(predicted, "predictions")
    attached = [bool(head == arc[0]) for head, arc in _paired(heads, predicted, "heads")]
    named = [_main_type(relation) == _main_type(arc[1]) for relation, arc in _paired(relations, predicted, "relations")]
    return AttachmentScores(sum(attached) / len(attached), sum(map(min, attached, named)) / len(attached))


def span_scores(tags: Sentences, predicted: Sentences) -> SpanScores:
    """A chunk or a name is right if its kind and both its ends are. Tags are IOB, IOBES or BILOU."""
    predicted = as_sentences(predicted, "predictions")
    right, found = (
        {(s, *span) for s, sentence in enumerate(sentences) for span in _spans(sentence)}
        for sentences in (aligned(predicted, tags, "tags"), predicted)
    )
    hits = len(right & found)
    return SpanScores(hits / max(len(found), 1), hits / max(len(right), 1), 2 * hits / max(len(right) + len(found), 1))


def marks_span(tag: Any) -> bool:
    return isinstance(tag, str) and (tag == OUTSIDE or tag.startswith(_SPAN_PREFIXES))


def _main_type(relation: Any) -> str:
    return str(relation).partition(":")[0]


def _spans(tags: list[str]) -> Iterator[tuple[int, int, str]]:
    start, open_kind = 0, None
    for position, tag in enumerate([*tags, OUTSIDE]):
        if not marks_span(tag):
            raise ValueError(f"The tag {tag!r} marks no span: it is not O and does not start with B-, I- or the like.")
        role, kind = tag[0], tag[2:]
        if open_kind is not None and (role in "OBSU" or kind != open_kind):
            yield start, position, open_kind
            open_kind = None
        if open_kind is None and role != OUTSIDE:
            start, open_kind = position, kind
        if role in "ESLU":
            yield start, position + 1, kind
            open_kind = None


def _paired(right: Sentences, predicted: Sentences, name: str) -> list[tuple[Any, Any]]:
    predicted = as_sentences(predicted, "predictions")
    pairs = list(zip(chain(*aligned(predicted, right, name)), chain(*predicted), strict=True))
    if not pairs:
        raise ValueError("There are no words to score.")
    return pairs
