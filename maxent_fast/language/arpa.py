"""A language model in the ARPA back-off format, which holds it exactly.

An n-gram's probability is A(h, w) / Z(h), and the back-off weight of a context is Z(h′) / Z(h).
"""

import lzma
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.files import FilePath, compressor_for, write_text
from maxent_fast.language.corpus import START
from maxent_fast.layouts.ngrams import Distribution, Tree

CHUNK_GRAMS = 50_000
# By custom, the logarithm of the sentence start's probability.
NEVER = -99


def write_arpa(path: FilePath, distribution: Distribution, words: Sequence[str]) -> None:
    for word in words:
        if word.split() != [word] or "\0" in word:
            raise ValueError(
                f"An ARPA file cannot hold the word {word!r}: it is empty or has white space or NUL in it."
            )
    write_text(path, _pieces(distribution, np.array([*words, START], object)))


def is_arpa_file(path: FilePath) -> bool:
    """Other tools may put blank lines or comments before the header."""
    with open(path, "rb") as file:
        starts = [file.read(1000)]
        file.seek(0)
        with suppress(OSError, EOFError, zlib.error, lzma.LZMAError), compressor_for(path)(file, "rb") as unpacked:
            starts.append(unpacked.read(1000))
    return any(b"\\data\\" in start.split() for start in starts)


def _pieces(distribution: Distribution, names: Array) -> Iterator[str]:
    tree, log_normalisers = distribution.tree, np.log10(distribution.normalisers)
    context_backoffs, grams = log_normalisers[tree.context_parents] - log_normalisers, tree.context_grams()
    backoffs = np.zeros(tree.n_grams)
    backoffs[grams[grams >= 0]] = context_backoffs[grams >= 0]
    start_backoff = context_backoffs[1:][grams[1:] < 0].sum()
    # Readers refuse a probability that rounding has left above 1.
    logs = np.minimum(np.log10(distribution.masses) - log_normalisers[tree.owners], 0)

    # KenLM reads no file without a section for bigrams.
    order = max(tree.order, 2)
    yield "\\data\\\n"
    for depth, count in enumerate(np.bincount(tree.gram_depths, minlength=order)):
        yield f"ngram {depth + 1}={count + (depth == 0)}\n"
    for depth in range(order):
        has_backoffs = depth + 1 < order
        line = "%.7g\t" + " ".join(["%s"] * (depth + 1)) + ("\t%.7g\n" if has_backoffs else "\n")
        yield f"\n\\{depth + 1}-grams:\n"
        if depth == 0:
            yield line % (NEVER, START, start_backoff)[: 2 + has_backoffs]
        level = np.flatnonzero(tree.gram_depths == depth)
        for chunk in np.split(level, range(CHUNK_GRAMS, len(level), CHUNK_GRAMS)):
            columns = [logs[chunk], *(names[column] for column in _word_columns(tree, chunk, depth))]
            columns += [backoffs[chunk]] * has_backoffs
            yield "".join(map(line.__mod__, zip(*(column.tolist() for column in columns), strict=True)))
    yield "\n\\end\\\n"


def _word_columns(tree: Tree, grams: Array, context_length: int) -> Iterator[Array]:
    contexts = tree.owners[grams]
    for _ in range(context_length):
        yield tree.context_words[contexts]
        contexts = tree.context_parents[contexts]
    yield tree.words[grams]
