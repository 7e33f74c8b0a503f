import random

import pytest

from maxent_fast.text.trees import Lifting, projective_heads


def ancestors(heads, word):
    return [] if word == -1 else [heads[word], *ancestors(heads, heads[word])]


def crosses(heads, word, head):
    return any(head not in ancestors(heads, between) for between in range(min(word, head) + 1, max(word, head)))


def test_lifting_goes_to_the_nearest_ancestor_that_leaves_no_crossing(make_tree):
    generator = random.Random(0)
    for _ in range(300):
        tree = make_tree(generator.randint(1, 9), generator)
        given, (lifted, lifting) = [head - 1 for head in tree], projective_heads([tree])
        lifted = lifted.tolist()
        moved = [word for word in range(len(tree)) if lifted[word] != given[word]]
        assert lifting == Lifting(bool(moved), len(moved))
        assert lifted.count(-1) == 1
        assert not any(crosses(lifted, word, head) for word, head in enumerate(lifted))
        for word in moved:
            passed = ancestors(given, word)[: ancestors(given, word).index(lifted[word])]
            assert all(crosses([*lifted[:word], head, *lifted[word + 1 :]], word, head) for head in passed)


def test_a_deep_tree_needs_no_recursion():
    chain = [*range(2, 50_001), 0]
    assert projective_heads([chain, []])[1] == Lifting(0, 0)


@pytest.mark.parametrize(
    ("heads", "cause"),
    [
        ([0, 0], "exactly one word"),
        ([2, 1], "exactly one word"),
        ([0, 3, 2], "cycle"),
        ([0, 2], "cycle"),
        ([0, 3], "3 is not a whole number from 0 to 2"),
        ([0, -1], "-1 is not"),
        (["0"], "'0' is not"),
    ],
)
def test_what_is_no_tree_is_refused(heads, cause):
    with pytest.raises(ValueError, match=f"index 1 are no tree.*{cause}"):
        projective_heads([[0], heads])
