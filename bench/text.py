"""The tagger and the parser on public treebanks, beside python-crfsuite and NLTK's perceptron.

Times run from lists of words to lists of tags, so they include making the features.
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pycrfsuite
from nltk.tag.perceptron import PerceptronTagger

from bench.datasets import locate
from bench.measure import timed
from bench.tables import Row, markdown
from maxent_fast import MaxEntParser, MaxEntTagger
from maxent_fast.text.corpus import Corpus
from maxent_fast.text.evaluation import accuracy, attachment_scores, span_scores, word_scores

ENGLISH = "ud_english_ewt/en_ewt-ud-{}.conllu.gz"
CHINESE = "ud_chinese_gsd/zh-ud-{}.conllu.gz"
CHUNKS = "conll2000/{}.txt.gz"
CRFSUITE_SETTINGS = {"c1": 0.1, "c2": 0.1, "max_iterations": 100}
PERCEPTRON_PASSES = 5
TAGGING_REPEATS = 5
QUICK_SENTENCES = 300

Lists = list[list[Any]]
Predict = Callable[[Lists], Lists]


class Run(NamedTuple):
    accuracy: float
    training_seconds: float
    words_a_second: float


def train_ours(sentences: Lists, tags: Lists) -> Predict:
    return MaxEntTagger().fit(sentences, tags).predict


def train_ours_on_one_thread(sentences: Lists, tags: Lists) -> Predict:
    return MaxEntTagger(n_threads=1).fit(sentences, tags).predict


def crfsuite_features(words: list[str]) -> list[list[str]]:
    """The usual set: the word, its affixes and case, and two neighbours on each side."""
    lower = ["<s>", "<s>", *(word.lower() for word in words), "</s>", "</s>"]
    rows = []
    for i, word in enumerate(words):
        own = lower[i + 2]
        row = ["bias", "w=" + word, "l=" + own]
        row += ["-2=" + lower[i], "-1=" + lower[i + 1], "+1=" + lower[i + 3], "+2=" + lower[i + 4]]
        row += ["p1=" + own[:1], "p2=" + own[:2], "p3=" + own[:3], "p4=" + own[:4]]
        row += ["s1=" + own[-1:], "s2=" + own[-2:], "s3=" + own[-3:], "s4=" + own[-4:]]
        flags = (("title", word.istitle()), ("upper", word.isupper()), ("digit", word.isdigit()), ("-", "-" in word))
        rows.append(row + [name for name, holds in flags if holds])
    return rows


def train_crfsuite(sentences: Lists, tags: Lists) -> Predict:
    trainer, tagger = pycrfsuite.Trainer(params=CRFSUITE_SETTINGS, verbose=False), pycrfsuite.Tagger()
    for words, its_tags in zip(sentences, tags, strict=True):
        trainer.append(crfsuite_features(words), its_tags)
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder, "model")))
        tagger.open(path)
    return lambda text: [tagger.tag(crfsuite_features(words)) for words in text]


def train_perceptron(sentences: Lists, tags: Lists) -> Predict:
    # NLTK shuffles with the global generator.
    random.seed(0)
    tagger = PerceptronTagger(load=False)
    pairs = [list(zip(*sentence, strict=True)) for sentence in zip(sentences, tags, strict=True)]
    tagger.train(pairs, nr_iter=PERCEPTRON_PASSES)
    return lambda text: [[tag for _, tag in tagger.tag(words)] for words in text]


def run(train: Callable[[Lists, Lists], Predict], training: Corpus, test: Corpus) -> Run:
    """One fit, and the fastest of a few taggings."""
    sentences, tags, text = training.tokens(), training.labels("upos"), test.tokens()
    training_seconds, predict = timed(lambda: train(sentences, tags))
    seconds, predicted = timed(lambda: predict(text), TAGGING_REPEATS)
    speed = sum(map(len, text)) / seconds
    return Run(100 * accuracy(test.labels("upos"), predicted), training_seconds, speed)


def corpora(name: str, options: argparse.Namespace, format: str = "conllu") -> tuple[Corpus, Corpus]:
    training, test = (Corpus.read(locate(name.format(part)), format) for part in ("train", "test"))
    if options.quick:
        del training.sentences[QUICK_SENTENCES:], test.sentences[QUICK_SENTENCES:]
    return training, test


def peer_accuracies(crfsuite: Run, perceptron: Run) -> str:
    return f"python-crfsuite {crfsuite.accuracy:.2f}, NLTK's perceptron {perceptron.accuracy:.2f}"


def english_tagging(options: argparse.Namespace) -> list[Row]:
    training, test = corpora(ENGLISH, options)
    trainers = train_ours, train_ours_on_one_thread, train_crfsuite, train_perceptron
    ours, single, crfsuite, perceptron = (run(train, training, test) for train in trainers)
    rows: list[Row] = [("English EWT, UPOS %", "≥ 94.6", f"{ours.accuracy:.2f}", peer_accuracies(crfsuite, perceptron))]
    for threads, target, own in (("all cores", "≥ 10×", ours), ("one thread", "", single)):
        rows += [
            (
                f"Training there, {threads}",
                target,
                f"{crfsuite.training_seconds / own.training_seconds:.1f}× ({own.training_seconds:.2f} s)",
                f"python-crfsuite {crfsuite.training_seconds:.1f} s, NLTK {perceptron.training_seconds:.1f} s",
            ),
            (
                f"Tagging there, {threads}",
                target,
                f"{own.words_a_second / crfsuite.words_a_second:.1f}× ({own.words_a_second:,.0f} words/s)",
                f"python-crfsuite {crfsuite.words_a_second:,.0f}, NLTK {perceptron.words_a_second:,.0f}",
            ),
        ]
    return rows


def chinese_tagging(options: argparse.Namespace) -> list[Row]:
    training, test = corpora(CHINESE, options)
    ours, *peers = (run(train, training, test) for train in (train_ours, train_crfsuite, train_perceptron))
    return [("Chinese GSD, UPOS %", "ahead of both", f"{ours.accuracy:.2f}", peer_accuracies(*peers))]


def segmentation(options: argparse.Namespace) -> list[Row]:
    training, test = (corpus.tokens() for corpus in corpora(CHINESE, options))
    predicted = MaxEntTagger().fit_segmenter(training).segment(["".join(words) for words in test])
    return [("Chinese GSD, word F1", "≥ 91", f"{100 * word_scores(test, predicted).f1:.2f}", "")]


def chunking(options: argparse.Namespace) -> list[Row]:
    training, test = corpora(CHUNKS, options, "columns")
    predicted = MaxEntTagger().fit(training.tokens(1, 2), training.labels(3)).predict(test.tokens(1, 2))
    return [("CoNLL-2000, chunk F1", "≥ 93.5", f"{100 * span_scores(test.labels(3), predicted).f1:.2f}", "")]


def parsing(options: argparse.Namespace) -> list[Row]:
    training, test = corpora(ENGLISH, options)
    sentences, tags, text = training.tokens(), training.labels("upos"), test.tokens()
    own_tags = MaxEntTagger().fit(sentences, tags).predict(text)
    heads, relations = training.heads(), training.labels("deprel")
    training_seconds, parser = timed(lambda: MaxEntParser().fit(sentences, tags, heads, relations))
    rows = []
    for name, target, test_tags in (("gold", "≥ 86, ≥ 83", test.labels("upos")), ("our own", "", own_tags)):
        seconds, predicted = timed(partial(parser.predict, text, test_tags))
        speed = sum(map(len, text)) / seconds
        uas, las = attachment_scores(test.heads(), test.labels("deprel"), predicted)
        rows.append((f"English EWT, UAS and LAS, {name} tags", target, f"{100 * uas:.2f}, {100 * las:.2f}", ""))
    return [*rows, ("Parser's training and speed", "", f"{training_seconds:.1f} s, {speed:,.0f} words/s", "")]


TASKS = {
    "english": english_tagging,
    "chinese": chinese_tagging,
    "segmentation": segmentation,
    "chunking": chunking,
    "parsing": parsing,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few sentences, to check that it runs")
    parser.add_argument("--only", choices=TASKS, action="append", help="may be repeated")
    options = parser.parse_args()
    rows = [row for name in options.only or TASKS for row in TASKS[name](options)]
    print(markdown(["Task", "Target", "maxent_fast", "Peers"], rows))


if __name__ == "__main__":
    main()
