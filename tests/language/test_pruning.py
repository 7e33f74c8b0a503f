import numpy as np
import pytest
from numpy.testing import assert_allclose

from maxent_fast import MaxEntLanguageModel, load
from tests.language.test_features import TEST, TEST_TOPICS, TOPICS, TRAIN


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "topics"])
def model(request):
    return MaxEntLanguageModel(4).fit(TRAIN, TOPICS if request.param else None)


def perplexity(model, sentences=TRAIN, topics=TOPICS):
    return model.perplexity(sentences, topics if model.topics_ else None)


@pytest.mark.parametrize("size", [24, 25, 60, 300, 900])
def test_a_pruned_model_is_whole(model, size, tmp_path):
    before, smaller = perplexity(model), model.prune(size)
    topic = 0 if model.topics_ else None
    assert sum(smaller.ngram_counts_) == size
    assert perplexity(model) == before < perplexity(smaller)
    assert_allclose(smaller.predict_proba(["the", "big", "cat"], topic).sum(), 1)
    smaller.save(tmp_path / "model")
    assert perplexity(load(tmp_path / "model")) == perplexity(smaller)
    smaller.to_arpa(tmp_path / "model.arpa", topic)
    assert (tmp_path / "model.arpa").read_text().count("\n-") == size + 1


def test_the_ngrams_that_matter_stay(model):
    whole = perplexity(model, TEST, TEST_TOPICS)
    assert perplexity(model.prune(sum(model.ngram_counts_) // 5), TEST, TEST_TOPICS) < 1.03 * whole
    assert perplexity(model.prune(10**6), TEST, TEST_TOPICS) == whole


@pytest.mark.parametrize("size", [23, 0, 2.5, None])
def test_a_bad_size_is_named(model, size):
    with pytest.raises(ValueError, match="n_ngrams must be"):
        model.prune(size)


def test_unknown_words_can_be_penalised():
    model, sentences = MaxEntLanguageModel().fit(TRAIN), [["the", "yak", "gnu"], [], ["the", "cat"]]
    scores = model.score_words(sentences, unknown_penalty=5)
    assert (scores.starts.tolist(), np.flatnonzero(scores.is_unknown).tolist()) == ([0, 4, 5, 8], [1, 2])
    assert_allclose(scores.totals(), model.score_sentences(sentences) - [10, 0, 0])
    assert_allclose(scores.totals(), model.score_sentences(sentences, unknown_penalty=5))
    with pytest.raises(ValueError, match="unknown_penalty must be"):
        model.score_sentences(sentences, unknown_penalty=-1)
