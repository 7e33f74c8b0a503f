"""Word segmentation as tagging (Xue 2003).

A character is tagged B if it begins a word, M if it is in the middle, E if it ends one, and S if it is one by itself.
"""

import functools
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from maxent_fast.text.sentences import Sentences, as_sentences

TAGS = {"B", "M", "E", "S"}
_JOINER = "\u200d"


def as_texts(texts: Iterable[str]) -> list[str]:
    """A string in place of the list would pass, as a sentence for each character."""
    listed = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else None
    if listed is None or not all(isinstance(text, str) for text in listed):
        raise ValueError("texts must be a list with a string for each sentence, such as ['今天天气好'].")
    return listed


def checked_words(words: list[str]) -> list[str]:
    if odd := [word for word in words if not isinstance(word, str)]:
        raise ValueError(f"A word to segment must be a string; found {odd[0]!r}.")
    return words


def tagged_characters(sentences: Sentences) -> tuple[list[list[str]], list[list[str]]]:
    """The characters of each sentence of words, and their tags. White space in a word parts it."""
    characters: list[list[str]] = []
    tags: list[list[str]] = []
    for words in as_sentences(sentences, "sentences"):
        spelled = [_characters(piece) for word in checked_words(words) for piece in word.split()]
        characters.append([character for word in spelled for character in word])
        tags.append([tag for word in spelled for tag in ("S" if len(word) == 1 else f"B{'M' * (len(word) - 2)}E")])
    return characters, tags


def words_of(characters: list[str], *taggings: list[str]) -> list[str]:
    """Cut wherever any of the taggings ends or begins a word, so that every sequence of tags gives words."""
    cuts = {0, len(characters)}
    for tags in taggings:
        cuts.update(place for place, (left, right) in enumerate(pairwise(tags), 1) if left in "ES" or right in "BS")
    return ["".join(characters[start:end]) for start, end in pairwise(sorted(cuts))]


def with_spaces(text: str, words: list[str]) -> str:
    """The text with a space between any two of its words that touch. Its own white space stays as it is."""
    pieces, end = [], 0
    for word in words:
        start = text.index(word, end)
        pieces += [" " if 0 < end == start else text[end:start], word]
        end = start + len(word)
    return "".join(pieces) + text[end:]


def _characters(word: str) -> list[str]:
    """As a reader counts them, so that no cut parts a letter from its accent."""
    characters: list[str] = []
    for code in word:
        if characters and (_extends(code) or characters[-1][-1] == _JOINER):
            characters[-1] += code
        else:
            characters.append(code)
    return characters


@functools.cache
def _extends(code: str) -> bool:
    is_later_jamo, is_skin_tone = "\u1160" <= code <= "\u11ff", "\U0001f3fb" <= code <= "\U0001f3ff"
    return unicodedata.category(code)[0] == "M" or code == _JOINER or is_later_jamo or is_skin_tone
