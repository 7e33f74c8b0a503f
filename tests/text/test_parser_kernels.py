"""The parser against an arc-standard system in plain Python, searched by brute force."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from maxent_fast import MaxEntParser
from maxent_fast.text import parser as parser_module
from maxent_fast.text.trees import projective_heads

C = 0.3


class State(NamedTuple):
    stack: tuple = ()
    position: int = 0
    arcs: tuple = ()
    """(word, head, relation) in the order of their making."""

    def shifted(self):
        return State((*self.stack, self.position), self.position + 1, self.arcs)

    def joined(self, side, relation):
        child, head = self.stack[-2:] if side == "left" else self.stack[:-3:-1]
        return State((*self.stack[:-2], head), self.position, (*self.arcs, (child, head, relation)))


def features(words, tags, state):
    s0, s1, s2 = (*state.stack[::-1], None, None, None)[:3]

    def at(items, word, offset=0):
        return items[word + offset] if word is not None and 0 <= word + offset < len(items) else None

    def children(word, side):
        """The outermost first. A relation on the left is not the same as one on the right."""
        return [(c, name) for c, head, name in state.arcs[::-1] if head == word and (c < head) == (side == "left")]

    def child(word, side, rank):
        return [*children(word, side), (None, None), (None, None)][rank]

    def distance(a, b):
        return None if a is None else b - a if b - a < 5 else 5

    return {
        "bias": "",
        "word[s0]": at(words, s0),
        "tag[1]": at(tags, state.position, 1),
        "tag[0] tag[1]": (at(tags, state.position), at(tags, state.position, 1)),
        "tag[s2] tag[s1]": (at(tags, s2), at(tags, s1)),
        "tag[s1+1] tag[s0-1]": (at(tags, s1, 1), at(tags, s0, -1)),
        "tag[s0.l1]": at(tags, child(s0, "left", 0)[0]),
        "relation[s0.l2] relation[s1.r1]": (child(s0, "left", 1)[1], child(s1, "right", 0)[1]),
        "n_left[s0] n_right[s1]": (len(children(s0, "left")), len(children(s1, "right"))),
        "left_relations[s0]": sorted({name for _, name in children(s0, "left")}),
        "right_relations[s1]": sorted({name for _, name in children(s1, "right")}),
        "distance[s1] distance[s0]": (distance(s1, s0), distance(s0, state.position)),
    }


def named(*arguments):
    return {name: repr(value) for name, value in features(*arguments).items()}


def oracle(heads, relations):
    state = State()
    while state.position < len(heads) or len(state.stack) > 1:
        move = "shift"
        if len(state.stack) > 1:
            second, top = state.stack[-2:]
            is_done = top not in heads[state.position :]
            move = "left" if heads[second] == top else "right" if heads[top] == second and is_done else "shift"
            yield "move", state, move
        if move == "shift":
            state = state.shifted()
        else:
            yield move, state, (relation := relations[second if move == "left" else top])
            state = state.joined(move, relation)


@pytest.fixture(scope="module")
def reference(treebank):
    """A function from a decision and its features to each choice's probability."""
    events = {"move": [], "left": [], "right": []}
    for words, tags, heads, relations in zip(*treebank, strict=True):
        for decision, state, choice in oracle(projective_heads([heads])[0].tolist(), relations):
            events[decision].append((named(words, tags, state), choice))
    models = {}
    for decision, pairs in events.items():
        rows, choices = zip(*pairs, strict=True)
        vectorizer = DictVectorizer(sparse=False).fit(rows)
        model = LogisticRegression(C=C, fit_intercept=False, tol=1e-10, solver="newton-cholesky")
        models[decision] = vectorizer, model.fit(vectorizer.transform(rows), choices)

    def probabilities(decision, row):
        vectorizer, model = models[decision]
        return dict(zip(model.classes_.tolist(), model.predict_proba(vectorizer.transform([row]))[0], strict=True))

    return probabilities


def all_parses(reference, words, tags):
    @functools.cache
    def complete(state):
        can_shift = state.position < len(words)
        if len(state.stack) < 2:
            return complete(state.shifted()) if can_shift else [((*state.arcs, (state.stack[0], -1, "root")), 1.0)]
        row = named(words, tags, state)
        moves = reference("move", row)
        total = 1 if can_shift else 1 - moves["shift"]
        steps = [(state.shifted(), moves["shift"])] * can_shift
        for side in ("left", "right"):
            steps += [(state.joined(side, name), moves[side] / total * p) for name, p in reference(side, row).items()]
        return [(arcs, p * rest) for after, p in steps for arcs, rest in complete(after)]

    return [([(head + 1, name) for _, head, name in sorted(arcs)], np.log(p)) for arcs, p in complete(State())]


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_a_full_beam_equals_brute_force(treebank, reference, monkeypatch, length):
    for name in ("move_templates", "relation_templates"):
        monkeypatch.setattr(parser_module, name, lambda _: list(features([], [], State())))
    parser = MaxEntParser(C, min_count=1, tol=1e-10).fit(*treebank)
    words, tags = ["the", "Unseen", "saw", "dog"][:length], list("DNVN")[:length]
    expected = all_parses(reference, words, tags)
    [found] = parser.predict_n_best([words], [tags], len(expected) + 1)
    assert [arcs for arcs, _ in sorted(found)] == [arcs for arcs, _ in sorted(expected)]
    assert [score for _, score in sorted(found)] == pytest.approx([score for _, score in sorted(expected)], abs=1e-3)
    parser.beam = len(expected)
    assert parser.predict([words], [tags]) == [max(expected, key=lambda parse: parse[1])[0]]
