"""The heads that a sentence's partial parse leaves exposed (Chelba and Jelinek 1998; Khudanpur and Wu 2000)."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import ClassVar, NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.files import FilePath
from maxent_fast.io.source import ENCODING_CURE
from maxent_fast.language.corpus import END_ID, UNKNOWN_ID, composed
from maxent_fast.messages import check_count, warn
from maxent_fast.storage import State
from maxent_fast.text.corpus import Corpus
from maxent_fast.text.prefix_parser import MAX_TAGS, PrefixParser, Tokens
from maxent_fast.text.stored import require
from maxent_fast.text.templates import NONE
from maxent_fast.text.trees import projective_heads

# A treebank's own tags (XPOS) say more than the universal ones, such as tense. They are used if it has at most so many.
MAX_OWN_TAGS = 100
# The universal tags are also used if more than this fraction of its own are blank.
MAX_BLANK_TAGS = 0.05
# If the vocabulary covers less of the treebank's words than this, it is probably in another language. In the same
# language, the hundred commonest words alone would cover half.
MIN_KNOWN = 0.2


class Treebank(NamedTuple):
    """Its sentences in the words of a language model, end to end."""

    starts: Array
    words: Array
    tags: Array
    heads: Array

    @classmethod
    def read(cls, path: FilePath, vocabulary: Mapping[str, int]) -> Self:
        """To look like the text, a word may change its case, and punctuation that the text lacks is dropped."""
        try:
            corpus = Corpus.read(path, "conllu")
        except ValueError as error:
            # The reader's advice, --encoding, applies to the text and not to the treebank.
            raise ValueError(str(error).replace(ENCODING_CURE, "Save it in UTF-8, as CoNLL-U requires.")) from None
        own_tags, universal = corpus.column("xpos"), corpus.column("upos")
        tally = Counter(chain(*own_tags))
        has_own = 1 < len(tally) <= MAX_OWN_TAGS and tally["_"] <= MAX_BLANK_TAGS * tally.total()
        tags = own_tags if has_own else corpus.labels("upos")
        # Of several spellings, the commonest comes last and stays.
        by_folded = {word.casefold(): number for word, number in reversed(list(vocabulary.items()))}
        n_known = n_words = 0
        numbers: dict[str, int] = {}
        sentences, trees = [], []
        for forms, its_tags, kinds, heads in zip(corpus.column("form"), tags, universal, corpus.heads(), strict=True):
            words = [vocabulary.get(form, by_folded.get(form.casefold(), UNKNOWN_ID)) for form in map(composed, forms)]
            is_known = [word != UNKNOWN_ID for word, kind in zip(words, kinds, strict=True) if kind != "PUNCT"]
            n_known, n_words = n_known + sum(is_known), n_words + len(is_known)
            kept = [
                i
                for i, word in enumerate(words)
                if word != UNKNOWN_ID or kinds[i] != "PUNCT" or i + 1 in heads or not heads[i]
            ]
            places = {0: 0} | {old + 1: new for new, old in enumerate(kept, 1)}
            sentences += [(words[i], numbers.setdefault(its_tags[i], len(numbers))) for i in kept]
            trees.append([places.get(heads[i], heads[i]) for i in kept])
        words_and_tags = np.array(sentences, np.int32).reshape(-1, 2).T.copy()
        if not n_known:
            raise ValueError(f"The treebank {os.fspath(path)} has no word of the text. Are they in the same language?")
        if n_known < MIN_KNOWN * n_words:
            warn(
                f"Only {n_known / n_words:.0%} of the words in the treebank {os.fspath(path)} are in the vocabulary, "
                "so its parser will tell little. Are they in the same language?"
            )
        check_count("The number of tags", len(numbers), MAX_TAGS)
        starts = run_starts(np.array(list(map(len, trees)), np.int64))
        return cls(starts, words_and_tags[0], words_and_tags[1], projective_heads(trees)[0])


@dataclass(frozen=True, eq=False)
class Syntax:
    # The parser also reads these classes, which tell it of the words that the treebank lacks.
    CLASS_SETS: ClassVar = ("coarse", "narrow")

    parser: PrefixParser
    words: list[str]
    classes: dict[str, Array]

    @classmethod
    def fit(cls, treebank: Treebank, words: list[str], classes: dict[str, Array], n_threads: int) -> Self:
        tokens = Tokens(treebank.starts, treebank.words, _columns(words, classes))
        return cls(PrefixParser.fit(tokens, treebank.tags, treebank.heads, n_threads), words, classes)

    @cached_property
    def _columns(self) -> list[list[str]]:
        return _columns(self.words, self.classes)

    def streams(self, tokens: Array, n_threads: int) -> dict[str, Array]:
        """For each token: its tag, and the two heads that were exposed before it, once the parser had seen it."""
        is_start = tokens == len(self.words)
        places = np.flatnonzero(~is_start & (tokens != END_ID))
        starts = np.append(places.searchsorted(np.flatnonzero(is_start)), len(places)).astype(np.int64)
        tags, stacks = self.parser.read(Tokens(starts, tokens[places], self._columns), n_threads)
        words, firsts = tokens[places], np.repeat(starts[:-1], np.diff(starts))
        by_word = {"tag": tags}
        for name, heads in zip(("head1", "head2"), stacks.T, strict=True):
            for suffix, values in (("", words), ("_tag", tags), ("_class", self.classes["narrow"][words])):
                by_word[name + suffix] = np.where(heads == NONE, NONE, values[firsts + heads])
        streams = {name: np.full(len(tokens), NONE, np.int32) for name in by_word}
        for name, values in by_word.items():
            streams[name][places] = values
        return streams

    def to_state(self) -> State:
        return self.parser.to_state()

    @classmethod
    def from_state(cls, state: State, words: list[str], classes: dict[str, Array]) -> Self:
        require(classes.keys() >= set(cls.CLASS_SETS), "classes")
        return cls(PrefixParser.from_state(state, 1 + len(cls.CLASS_SETS)), words, classes)


def _columns(words: list[str], classes: dict[str, Array]) -> list[list[str]]:
    return [words, *(list(map(str, classes[name].tolist())) for name in Syntax.CLASS_SETS)]
