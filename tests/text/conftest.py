import random

import pytest

from maxent_fast import MaxEntParser, MaxEntTagger

WORDS = {
    "D": ["the", "The", "a", "that"],
    "N": ["dog", "Dogs", "walk", "saw", "Éclair", "天气", "R2-D2", "that"],
    "V": ["walk", "saw", "barked", "walked"],
}


def random_tree(length, generator):
    """Any tree, so often one with crossing arcs."""
    order, heads = generator.sample(range(length), length), [0] * length
    for place, word in enumerate(order[1:], 1):
        heads[word] = generator.choice(order[:place]) + 1
    return heads


@pytest.fixture(scope="session")
def make_tree():
    return random_tree


@pytest.fixture(scope="session")
def treebank():
    """Sentences, tags, heads and relations. They are random, so that no decision is certain."""
    generator = random.Random(0)
    tags = [generator.choices("DNV", k=generator.randint(1, 7)) for _ in range(150)]
    sentences = [[generator.choice(WORDS[tag]) for tag in its_tags] for its_tags in tags]
    heads = [random_tree(len(words), generator) for words in sentences]
    return sentences, tags, heads, [[generator.choice("xy") if head else "root" for head in tree] for tree in heads]


@pytest.fixture
def tagger(treebank):
    return MaxEntTagger(C=0.1, dictionary_count=None).fit(*treebank[:2])


@pytest.fixture
def parser(treebank):
    return MaxEntParser().fit(*treebank)
