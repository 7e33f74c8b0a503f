"""`lm train`, `lm perplexity`, `lm score`, `lm prune` and `lm export`: language models."""

import argparse
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from maxent_fast.cli.destinations import check_arpa_output, check_model_output
from maxent_fast.cli.options import add_encoding_option, add_output_options, add_threads_option


def add_commands(commands: Any) -> None:
    summary = "train, test and export language models"
    actions = commands.add_parser("lm", help=summary, description=summary).add_subparsers(
        title="actions", required=True, metavar="ACTION"
    )

    train = actions.add_parser("train", help="fit a model to a text")
    _add_text(train)
    add_output_options(train, type=Path, required=True, metavar="MODEL", help="where to save the model")
    train.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    # A setting that is not given is left to the model.
    settings = train.add_argument_group("settings", argument_default=argparse.SUPPRESS)
    by_order = "; one number, or one for each order with commas between"
    flags: list[tuple[str, Callable[[str], Any], str]] = [
        ("order", int, "words in the longest n-grams (3)"),
        ("features", _names, "some of classes, skips, syntax and cache, with commas between (none)"),
        ("treebank", Path, "for syntax: a CoNLL-U file from which to train the parser"),
        ("l1", _by_order(float), "strength of the L1 penalty" + by_order),
        ("l2", _by_order(float), "strength of the L2 penalty" + by_order),
        ("min-count", _by_order(int), "drop rarer n-grams, and take rarer words for <unk> (1)" + by_order),
        ("max-vocabulary", int, "take all but this many words for <unk>"),
        ("topic-l1", float, "strength of the L1 penalty on topic-word weights"),
        ("topic-l2", float, "strength of the L2 penalty on topic-word weights"),
        ("topic-min-count", int, "drop rarer (topic, word) pairs (1)"),
        ("solver", str, "auto, lbfgs, iis or gis (auto)"),
        ("tol", float, "stop within this fraction of the best objective (1e-4, or 0.02 with features)"),
        ("max-iter", int, "stop after this many iterations"),
    ]
    for name, kind, text in flags:
        settings.add_argument(f"--{name}", type=kind, help=text)
    add_threads_option(settings)
    train.set_defaults(run=_train)

    perplexity = actions.add_parser("perplexity", help="measure how well a model predicts a text")
    perplexity.add_argument("model", type=Path)
    _add_text(perplexity)
    perplexity.set_defaults(run=_perplexity)

    score = actions.add_parser("score", help="give each line's natural log-probability and its unknown words")
    score.add_argument("model", type=Path)
    _add_text(score)
    score.add_argument("--by-word", action="store_true", help="add the score of each word and of the line's end")
    score.add_argument(
        "--unknown-penalty", type=float, default=0.0, metavar="X", help="take this from each unknown word's score (0)"
    )
    score.set_defaults(run=_score)

    prune = actions.add_parser("prune", help="keep the n-grams that matter most")
    prune.add_argument("model", type=Path)
    prune.add_argument("--ngrams", type=int, required=True, metavar="N", help="how many to keep")
    add_output_options(prune, type=Path, required=True, metavar="MODEL", help="where to save the smaller model")
    prune.set_defaults(run=_prune)

    export = actions.add_parser("export", help="write a model as an ARPA file, for KenLM and speech decoders")
    export.add_argument("model", type=Path)
    add_output_options(export, type=Path, required=True, metavar="ARPA", help="the file to write")
    export.add_argument("--topic", help="the one topic to export, if the model has topics")
    export.set_defaults(run=_export)


def _add_text(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", type=Path, help="text with a sentence a line; .gz, .bz2 and .xz are unpacked; - for stdin"
    )
    parser.add_argument("--topics", type=Path, metavar="FILE", help="a file with the topic of each line of the text")
    add_encoding_option(parser, "utf-8")


def _by_order(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def numbers(text: str) -> Any:
        return [kind(part) for part in text.split(",")] if "," in text else kind(text)

    return numbers


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _train(options: argparse.Namespace) -> None:
    from maxent_fast.language.estimator import MaxEntLanguageModel

    check_model_output(options)
    model = MaxEntLanguageModel(verbose=not options.quiet)
    model.set_params(**{name: getattr(options, name) for name in model.get_params() if name in options})
    if not options.quiet:
        print(
            f"{'Finding the word classes' if model.features else 'Counting the n-grams'} of {options.text}",
            file=sys.stderr,
        )
    model.fit(options.text, options.topics, encoding=options.encoding).save(options.output)
    if not options.quiet:
        _report_saved(model, options.output)


def _report_saved(model: Any, path: Path) -> None:
    if model.features:
        contents = f"{len(model.vocabulary_):,} words in {len(model.word_classes_):,} classes"
    else:
        contents = ", ".join(f"{count:,} {order}-grams" for order, count in enumerate(model.ngram_counts_, 1))
    print(f"Saved {contents} to {path}", file=sys.stderr)


def _perplexity(options: argparse.Namespace) -> None:
    from maxent_fast.cli.output import print_table

    model = _load(options.model)
    found = model.evaluate(options.text, _topics(model, options), encoding=options.encoding)
    figures = {
        "perplexity": f"{found.perplexity:.2f}",
        "perplexity without unknown words": f"{found.perplexity_without_unknown:.2f}",
        "sentences": found.n_sentences,
        "words": found.n_words,
        "unknown words": found.n_unknown,
    }
    print_table(figures.items(), n_left=2)


def _score(options: argparse.Namespace) -> None:
    import numpy as np

    model = _load(options.model)
    scores = model.score_words(
        options.text, _topics(model, options), encoding=options.encoding, unknown_penalty=options.unknown_penalty
    )
    starts, n_unknown = scores.starts.tolist(), np.add.reduceat(scores.is_unknown, scores.starts[:-1], dtype=int)
    columns = [map("{:.4f}".format, scores.totals().tolist()), map(str, n_unknown.tolist())]
    if options.by_word:
        runs = (scores.log_probabilities[start:end].tolist() for start, end in pairwise(starts))
        columns.append(map(" ".join, (map("{:.4f}".format, run) for run in runs)))
    sys.stdout.writelines("\t".join(cells) + "\n" for cells in zip(*columns, strict=True))


def _prune(options: argparse.Namespace) -> None:
    check_model_output(options)
    smaller = _load(options.model).prune(options.ngrams)
    smaller.save(options.output)
    _report_saved(smaller, options.output)


def _export(options: argparse.Namespace) -> None:
    check_arpa_output(options)
    model = _load(options.model)
    model.to_arpa(options.output, *_as_topics(model, [options.topic]))


def _topics(model: Any, options: argparse.Namespace) -> list[Any] | None:
    from maxent_fast.language.corpus import read_lines

    if options.topics is None:
        return None
    return _as_topics(model, [line.strip() for line in read_lines(options.topics, options.encoding)])


def _as_topics(model: Any, names: list[Any]) -> list[Any]:
    """A model fitted in Python may have integers for topics."""
    by_name = {str(label): label for label in model.topics_}
    return [by_name.get(name, name) for name in names]


def _load(path: Path) -> Any:
    from maxent_fast.language.estimator import MaxEntLanguageModel
    from maxent_fast.loading import load_as

    return load_as(path, MaxEntLanguageModel, "language model")
