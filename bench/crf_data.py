"""Corpora as the dicts of features that users of sklearn-crfsuite write."""

from typing import Any

from bench.datasets import locate
from maxent_fast.text.corpus import Corpus

Tokens = list[dict[str, Any]]


def features_of(words: list[str], tags: list[str] | None = None) -> Tokens:
    """The word with its affixes and case, and its neighbours. For chunks, also the parts of speech around it."""
    lower, tokens = [word.lower() for word in words], []
    for i, word in enumerate(words):
        token: dict[str, Any] = {"bias": 1.0, "word": lower[i], "prefix2": word[:2], "prefix3": word[:3]}
        token |= {"suffix1": word[-1:], "suffix2": word[-2:], "suffix3": word[-3:]}
        token |= {"is_upper": word.isupper(), "is_title": word.istitle(), "is_digit": word.isdigit()}
        for step in (-2, -1, 1, 2):
            token[f"{step:+}:word"] = lower[i + step] if 0 <= i + step < len(words) else "<edge>"
        for step in (-2, -1, 0, 1, 2) if tags else ():
            token[f"{step:+}:tag"] = tags[i + step] if tags and 0 <= i + step < len(words) else "<edge>"
        tokens.append(token)
    return tokens


def load(task: str, part: str = "train") -> tuple[list[Tokens], list[list[str]]]:
    """The task is "chunks", "upos" or "xpos"."""
    if task == "chunks":
        corpus = Corpus.read(locate(f"conll2000/{part}.txt.gz"), "columns")
        return list(map(features_of, corpus.tokens(1), corpus.labels(2))), corpus.labels(3)
    corpus = Corpus.read(locate(f"ud_english_ewt/en_ewt-ud-{part}.conllu.gz"), "conllu")
    return list(map(features_of, corpus.tokens())), corpus.labels(task)
