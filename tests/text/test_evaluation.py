import pytest

from maxent_fast.text.evaluation import accuracy, attachment_scores, span_scores


def test_accuracy_counts_words():
    assert accuracy([["a", "b", "c"], ["a"]], [["a", "b", "c"], ["b"]]) == 0.75
    with pytest.raises(ValueError, match="no words"):
        accuracy([[]], [[]])


def test_a_relation_counts_only_with_the_right_head():
    predicted = [[(2, "det"), (0, "root"), (2, "obl"), (1, "punct")]]
    assert attachment_scores([[2, 0, 2, 2]], [["det", "root", "obl:tmod", "punct"]], predicted) == (0.75, 0.75)
    assert attachment_scores([[2, 0, 2, 2]], [["det", "root", "obj", "punct"]], predicted) == (0.75, 0.5)


def test_a_span_needs_its_kind_and_both_ends():
    right = [["B-NP", "I-NP", "B-NP", "B-VP", "O"], ["B-NP"]]
    found = [["B-NP", "I-NP", "I-NP", "B-VP", "O"], ["I-NP"]]
    assert span_scores(right, found) == pytest.approx((2 / 3, 2 / 4, 4 / 7))


def test_schemes_mark_the_same_spans():
    assert span_scores([["I-X", "I-X", "B-X", "I-Y"]], [["B-X", "E-X", "S-X", "U-Y"]]).f1 == 1
    with pytest.raises(ValueError, match="'NOUN' marks no span"):
        span_scores([["NOUN"]], [["O"]])
