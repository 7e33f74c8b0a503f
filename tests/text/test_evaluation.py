import pytest

from maxent_fast.text.evaluation import (
    accuracy,
    attachment_scores,
    is_span_scheme,
    span_scores,
    span_scores_by_type,
    word_scores,
)


def test_accuracy_counts_words():
    assert accuracy([["a", "b", "c"], ["a"]], [["a", "b", "c"], ["b"]]) == 0.75
    with pytest.raises(ValueError, match="no words"):
        accuracy([[]], [[]])


def test_a_relation_counts_only_with_the_right_head():
    predicted = [[(2, "det"), (0, "root"), (2, "obl"), (1, "punct")]]
    assert attachment_scores([[2, 0, 2, 2]], [["det", "root", "obl:tmod", "punct"]], predicted) == (0.75, 0.75)
    assert attachment_scores([[2, 0, 2, 2]], [["det", "root", "obj", "punct"]], predicted) == (0.75, 0.5)


def test_a_span_needs_its_type_and_both_ends():
    right = [["B-NP", "I-NP", "B-NP", "B-VP", "O"], ["B-NP"]]
    found = [["B-NP", "I-NP", "I-NP", "B-VP", "O"], ["I-NP"]]
    assert span_scores(right, found) == pytest.approx((2 / 3, 2 / 4, 4 / 7))


def test_schemes_mark_the_same_spans():
    assert span_scores([["I-X", "I-X", "B-X", "I-Y"]], [["B-X", "E-X", "S-X", "U-Y"]]).f1 == 1
    with pytest.raises(ValueError, match="'NOUN' marks no span"):
        span_scores([["NOUN"]], [["O"]])


@pytest.mark.parametrize("tags", ["B-X M-X E-X O S-X", "B-X I-X L-X O U-X", "B I I O B", "B M E O S", "I I I O I"])
def test_bmes_and_bare_tags(tags):
    right = tags.split()
    assert is_span_scheme(set(right))
    assert span_scores([right], [right]) == (1, 1, 1)
    assert span_scores([right], [[*right[:4], "O"]]) == (1, 1 / 2, 2 / 3)
    assert span_scores([right], [[right[0], "O", "O", "O", right[4]]]) == (1 / 2, 1 / 2, 1 / 2)


@pytest.mark.parametrize("tags", ["O", "S M L", "B I NOUN", "BE IN", "-LRB- B"])
def test_other_tag_sets_mark_no_spans(tags):
    assert not is_span_scheme(set(tags.split()))


def test_scores_by_type():
    scores = span_scores_by_type([["B-PER", "B-PER", "B-GPE-CITY", "O"]], [["B-PER", "O", "B-GPE-CITY", "B-ORG"]])
    assert list(scores.items()) == [("GPE-CITY", (1, 1, 1)), ("ORG", (0, 0, 0)), ("PER", (1, 1 / 2, 2 / 3))]


def test_a_word_needs_both_ends_in_place():
    assert word_scores([["a", "ba", "b"], ["c"]], [["ab", "a", "b"], ["c"]]) == (1 / 2, 1 / 2, 1 / 2)
    with pytest.raises(ValueError, match="index 1 spell another text"):
        word_scores([["a"], ["b"]], [["a"], ["c"]])
    with pytest.raises(ValueError, match="1 predicted sentences for 2"):
        word_scores([["a"], ["b"]], [["a"]])


def test_a_word_may_be_a_combining_mark_that_the_segmenter_joins_to_the_last():
    assert word_scores([["(", "\u0304", ")"]], [["(\u0304", ")"]]) == pytest.approx((1 / 2, 1 / 3, 0.4))
