"""What each kind of feature adds to a language model, and what it costs.

python -m bench.language_features [treebank] [news] [small] [growth]
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.datasets import locate
from bench.language_model import Sentences, news_lines, treebank
from bench.measure import in_new_process, peak_bytes, seconds_of, timed
from bench.tables import Row, markdown
from maxent_fast import MaxEntLanguageModel
from maxent_fast.text.corpus import Corpus

COSTS = ["Fit, seconds", "Peak GB", "Words scored a second"]
TREEBANK_MODELS = [
    (3, ""),
    (3, "classes"),
    (3, "classes syntax"),
    (5, ""),
    (5, "classes"),
    (5, "skips"),
    (5, "classes skips"),
    (5, "classes skips cache"),
    (5, "classes skips syntax cache"),
]
NEWS_MODELS = [(5, ""), (5, "classes skips"), (3, ""), (3, "topics"), (3, "topics syntax")]
SMALL_MODELS = ["", "classes skips", "classes skips cache"]
SMALL_TEXTS = {
    "CoNLL-2000": ("conll2000/{}.txt.gz", "columns", 1),
    "English EWT": ("ud_english_ewt/en_ewt-ud-{}.conllu.gz", "conllu", 2),
}


def model_of(order: int, kinds: str, **settings: Any) -> MaxEntLanguageModel:
    features = [kind for kind in kinds.split() if kind != "topics"]
    trees = locate("ud_english_ewt/en_ewt-ud-train.conllu.gz") if "syntax" in features else None
    return MaxEntLanguageModel(order, features=features, treebank=trees, **settings)


def measured(model: MaxEntLanguageModel, train: tuple[Any, ...], *tests: tuple[Any, ...]) -> Row:
    """The memory is the whole process's. The first scoring builds a table, so a later one is timed."""
    seconds, peak = timed(lambda: model.fit(*train))[0], peak_bytes()
    perplexities = [f"{model.perplexity(*test):.1f}" for test in tests]
    speed = sum(map(len, tests[-1][0])) / seconds_of(lambda: model.score_sentences(*tests[-1]), 3)
    return [*perplexities, f"{seconds:.1f}", f"{peak / 1e9:.1f}", f"{round(speed, -4):,.0f}"]


def on_treebank(order: int, kinds: str) -> Row:
    train = locate("ptb/ptb.train.txt.gz")
    return measured(model_of(order, kinds), (train,), (treebank("valid"),), (treebank("test"),))


def on_news(order: int, kinds: str) -> Row:
    train, test = (news_lines(part)[: 1 + ("topics" in kinds)] for part in ("train", "test"))
    return measured(model_of(order, kinds, max_vocabulary=20_000), train, test)


def on_small_text(name: str) -> Row:
    """In lower case, with the words that occur once as unknown."""
    pattern, format, column = SMALL_TEXTS[name]
    train, test = (
        [[word.lower() for word in words] for words in Corpus.read(locate(pattern.format(part)), format).column(column)]
        for part in ("train", "test")
    )
    models = (model_of(5, kinds, min_count=[2, 1, 1, 1, 1]) for kinds in SMALL_MODELS)
    return [name, *(f"{model.fit(train).perplexity(test):.1f}" for model in models)]


def on_copies(n_copies: int) -> Row:
    """Each further copy of the text swaps words of about the same frequency, so most of its n-grams are new."""
    text, random = treebank("train"), np.random.default_rng(0)
    words = np.array(list(MaxEntLanguageModel(1).fit(text).vocabulary_)[2:], object)

    def copies() -> Iterator[list[str]]:
        yield from text
        for _ in range(n_copies - 1):
            names = dict(
                zip(words, words[np.argsort(np.arange(len(words)) + random.uniform(0, 8, len(words)))], strict=True)
            )
            yield from ([names.get(word, word) for word in sentence] for sentence in text)

    test: Sentences = treebank("test")
    return measured(model_of(5, "classes skips"), (copies(),), (test,))[1:]


def main() -> None:
    parts = sys.argv[1:] or ["treebank", "news", "small", "growth"]
    for part, measure, models, titles in [
        ("treebank", on_treebank, TREEBANK_MODELS, ["Validation", "Test"]),
        ("news", on_news, NEWS_MODELS, ["Test"]),
    ]:
        if part in parts:
            rows = (
                [str(order), ", ".join(kinds.split()), *in_new_process(measure, order, kinds)]
                for order, kinds in models
            )
            print(markdown(["Order", "Features", *titles, *COSTS], rows), flush=True)
    if "small" in parts:
        print(markdown(["Text", *(kinds or "n-grams" for kinds in SMALL_MODELS)], map(on_small_text, SMALL_TEXTS)))
    if "growth" in parts:
        print(markdown(["Copies of the text", *COSTS], ([str(n), *in_new_process(on_copies, n)] for n in (1, 10))))


if __name__ == "__main__":
    main()
