"""Random texts, and a language model spelled out as candidate sets."""

from collections import Counter

import numpy as np
from scipy import sparse

from maxent_fast.language.corpus import read_corpus
from maxent_fast.reference.candidates import CandidateProblem


def random_sentences(n_sentences, n_words, seed=0, n_topics=1):
    """Words lean on the one before, and on the topic, which is the sentence's number modulo `n_topics`."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, n_words + 1)
    sentences = []
    for number in range(n_sentences):
        words = (rng.choice(n_words, rng.integers(1, 10), p=shares / shares.sum()) + 3 * (number % n_topics)) % n_words
        for place in np.flatnonzero(rng.random(len(words) - 1) < 0.4):
            words[place + 1] = (7 * words[place] + 1) % n_words
        sentences.append([f"w{word}" for word in words])
    return sentences


def random_tokens(n_sentences, n_words, n_topics=0, seed=0):
    """Such sentences as numbers, of which two are the markers, and each sentence's topic or None."""
    corpus = read_corpus(random_sentences(n_sentences, n_words - 2, seed, n_topics or 1))
    tokens = corpus.tokens({f"w{number}": number + 2 for number in range(n_words - 2)} | {"</s>": 0, "<unk>": 1})
    return tokens, np.arange(n_sentences) % n_topics if n_topics else None


def spelled_grams(tree):
    """Each n-gram of the tree as a tuple of word numbers."""
    contexts = [()]
    for word, parent in zip(tree.context_words[1:].tolist(), tree.context_parents[1:].tolist(), strict=True):
        contexts.append((word, *contexts[parent]))
    return [(*contexts[owner], word) for owner, word in zip(tree.owners.tolist(), tree.words.tolist(), strict=True)]


def events(tokens, n_words, order):
    """The sentence's number, the history and the word, for each word that is predicted."""
    number = -1
    for token in tokens.tolist():
        if token == n_words:
            number, history = number + 1, ()
        else:
            yield number, history[max(len(history) - order + 1, 0) :], token
        history += (token,)


def as_candidate_sets(tree, tokens, order, topics=None):
    """The reference problem, with a set for each (topic, history) and a row for each word, and those sets' keys."""
    columns = {gram: column for column, gram in enumerate(spelled_grams(tree))}
    for topic in range(tree.n_topics):
        words, pairs = tree.topic_pairs(topic)
        columns |= {("topic", topic, word): column for column, word in enumerate(words.tolist(), pairs.start)}
    seen = Counter(
        (None if topics is None else int(topics[number]), history, word)
        for number, history, word in events(tokens, tree.n_words, order)
    )
    keys = list(dict.fromkeys(key[:2] for key in seen))
    cells = [(topic, history, word) for topic, history in keys for word in range(tree.n_words)]
    entries = [
        (row, columns[feature])
        for row, (topic, history, word) in enumerate(cells)
        for feature in [("topic", topic, word), *((*history[cut:], word) for cut in range(len(history) + 1))]
        if feature in columns
    ]
    F = sparse.csr_array((np.ones(len(entries)), tuple(np.transpose(entries))), (len(cells), tree.n_weights))
    counts = np.array([seen[cell] for cell in cells], float)
    return CandidateProblem(F, np.arange(len(keys) + 1) * tree.n_words, counts), keys
