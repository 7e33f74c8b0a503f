"""The language model against its targets: `python -m bench.language_model [--quick]`."""

import argparse
import math
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bench.datasets import locate, newsgroups
from bench.measure import in_new_process, pass_seconds, peak_bytes, timed
from bench.tables import markdown
from maxent_fast import load
from maxent_fast.arrays import Array
from maxent_fast.base.threads import thread_count
from maxent_fast.language.corpus import read_corpus, read_lines
from maxent_fast.language.estimator import MaxEntLanguageModel
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.layouts.ngrams import NgramProblem, Tree, count_ngrams

ORDER = 5
# Ten times the text would take 3 GB at order 5.
GROWTH_ORDER = 3
Sentences = list[list[str]]


class Finding(NamedTuple):
    what: str
    measured: str
    target: str = ""
    is_met: bool | None = None

    def cells(self, is_judged: bool) -> list[str]:
        verdict = "" if self.is_met is None or not is_judged else "yes" if self.is_met else "**no**"
        return [self.what, self.measured, self.target, verdict]


def treebank(part: str, quick: bool = False) -> Sentences:
    return [line.split() for line in read_lines(locate(f"ptb/ptb.{part}.txt.gz"))][: 2000 if quick else None]


def news_lines(part: str) -> tuple[Sentences, list[str]]:
    """Each line of a post's body as lower-case words, and its group. Quoted lines are left out: they repeat."""
    lines = [
        (words, group)
        for post, group in zip(*newsgroups(part), strict=True)
        for line in post.partition("\n\n")[2].lower().splitlines()
        if not line.lstrip().startswith((">", "|", ":")) and (words := re.findall(r"[a-z]+(?:'[a-z]+)?", line))
    ]
    return [words for words, _ in lines], [group for _, group in lines]


def numbered(quick: bool, copies: int = 1) -> Array:
    """Each further copy of the text has the words renamed at random, so its n-grams are new ones."""
    corpus, rng = read_corpus(treebank("train", quick)), np.random.default_rng(0)
    vocabulary = corpus.vocabulary(1, None)
    tokens, n_words = corpus.tokens(vocabulary), len(vocabulary)
    names = [np.r_[0, 1 + rng.permutation(n_words - 1), n_words].astype(np.int32) for _ in range(copies - 1)]
    return np.concatenate([tokens, *(name[tokens] for name in names)])


def nested_problem(tokens: Array, order: int) -> NgramProblem:
    return NgramProblem(count_ngrams(tokens, int(tokens[0]), [1] * order), thread_count(None))


def as_candidate_sets(tree: Tree, contexts: Array, counts: Array, n_threads: int) -> tuple[CandidateProblem, Array]:
    """A set for each context with a row for each word, and the features that those rows use."""
    rows, features = [], []
    for number, context in enumerate(contexts):
        while context >= 0:
            features.append(np.arange(*tree.starts[context : context + 2]))
            rows.append(number * tree.n_words + tree.words[features[-1]])
            context = tree.context_parents[context]
    used, columns = np.unique(np.concatenate(features), return_inverse=True)
    F = sparse.csr_array((np.ones(len(columns)), (np.concatenate(rows), columns)))
    starts, chosen = np.arange(len(contexts) + 1) * tree.n_words, np.zeros(F.shape[0])
    chosen[starts[:-1] + tree.words[tree.starts[contexts]]] = counts
    return CandidateProblem(Matrix.of(F), starts, chosen, n_threads=n_threads), used


def general_pass_seconds(tokens: Array) -> float:
    """The general kernel on a random slice of the distinct histories, scaled up to all of them."""
    problem = nested_problem(tokens, ORDER)
    ((contexts, counts),) = problem.histories
    chosen = np.sort(np.random.default_rng(0).choice(len(contexts), 300, replace=False))
    general, used = as_candidate_sets(problem.tree, contexts[chosen], counts[chosen], thread_count(None))
    return pass_seconds(general, problem.smoothed_weights()[used]) * len(contexts) / len(chosen)


def nested_pass(tokens: Array, order: int) -> tuple[int, float, int]:
    """The number of n-grams, a pass's seconds, and the peak memory that counting and passes add."""
    before = peak_bytes()
    problem = nested_problem(tokens, order)
    return problem.n_weights, pass_seconds(problem, problem.smoothed_weights()), peak_bytes() - before


def timed_fit(quick: bool, path: Path) -> tuple[float, int, int]:
    """From the text file to the fitted model: seconds, iterations and the peak memory that it adds."""
    text = treebank("train", quick) if quick else locate("ptb/ptb.train.txt.gz")
    before = peak_bytes()
    seconds, model = timed(lambda: MaxEntLanguageModel(ORDER).fit(text))
    found = seconds, model.n_iter_, peak_bytes() - before
    model.save(path)
    return found


def speed(quick: bool, model_path: Path) -> Iterator[Finding]:
    tokens = numbered(quick)
    n_grams, seconds, _ = in_new_process(nested_pass, tokens, ORDER)
    yield Finding(f"A pass over {n_grams:,} n-grams", f"{1e3 * seconds:.1f} ms")
    general = in_new_process(general_pass_seconds, tokens)
    ratio = general / seconds
    yield Finding(
        "The general kernel, scaled up from a slice", f"{general:.1f} s: {ratio:,.0f}×", "≥ 100×", ratio >= 100
    )
    fit_seconds, n_iter, peak = in_new_process(timed_fit, quick, model_path)
    passes = fit_seconds / seconds
    yield Finding(
        f"The whole fit, {n_iter} iterations", f"{fit_seconds:.1f} s: {passes:.0f} passes", "≤ 300", passes <= 300
    )
    yield Finding("The memory that it adds", f"{peak / n_grams:.0f} bytes an n-gram", "≤ 125", peak / n_grams <= 125)


def growth(quick: bool) -> Iterator[Finding]:
    small, large = (np.array(in_new_process(nested_pass, numbered(quick, n), GROWTH_ORDER)) for n in (1, 10))
    ratios = large / small
    yield Finding(f"N-grams of order {GROWTH_ORDER} in ten times the text", f"{large[0]:,.0f}: {ratios[0]:.1f}×")
    most = 1.3 * ratios[0]
    for what, figure, ratio in [
        ("Time of a pass there", f"{1e3 * large[1]:.0f} ms", ratios[1]),
        ("Memory of counting and passes there", f"{large[2] / 1e6:.0f} MB", ratios[2]),
    ]:
        yield Finding(what, f"{figure}: {ratio:.1f}×", f"linear (≤ {most:.1f}×)", ratio <= most)


def accuracy(model_path: Path) -> Iterator[Finding]:
    import kenlm

    model, test, arpa = load(model_path), treebank("test"), model_path.with_suffix(".arpa")
    yield Finding("Penn Treebank, validation perplexity", f"{model.perplexity(treebank('valid')):.2f}")
    found = model.evaluate(test)
    yield Finding("Test perplexity", f"{found.perplexity:.2f}", "≤ 143; Kneser-Ney has 141.2", found.perplexity <= 143)
    model.to_arpa(arpa)
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    reader = kenlm.Model(str(arpa), config)
    theirs = 10 ** (-math.fsum(reader.score(" ".join(words)) for words in test) / (found.n_words + found.n_sentences))
    difference = abs(theirs / found.perplexity - 1)
    yield Finding("KenLM on the ARPA file", f"{theirs:.2f}: off by {difference:.0e}", "≤ 1e-3", difference <= 1e-3)


def topics(quick: bool) -> Iterator[Finding]:
    (train, groups), (test, test_groups) = news_lines("train"), news_lines("test")
    kept, model = slice(None, None, 20 if quick else 1), MaxEntLanguageModel(max_vocabulary=20_000)
    plain = model.fit(train[kept]).perplexity(test)
    yield Finding("20 Newsgroups, trigram test perplexity", f"{plain:.1f}")
    topical = model.fit(train[kept], groups[kept]).perplexity(test, test_groups)
    yield Finding(
        "With the group as topic", f"{topical:.1f}: {1 - topical / plain:.1%} lower", "lower", topical < plain
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use a twentieth of the text; the targets do not apply")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "treebank.maxent")
        findings = [*speed(quick, path), *growth(quick), *accuracy(path), *topics(quick)]
    print(markdown(["", "Measured", "Target", "Met"], [finding.cells(not quick) for finding in findings]))


if __name__ == "__main__":
    main()
