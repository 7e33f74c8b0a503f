"""`lm train`, `lm perplexity` and `lm export`: n-gram language models."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from maxent_fast.cli.destinations import check_arpa_output, check_model_output
from maxent_fast.cli.options import add_output_options


def add_commands(commands: Any) -> None:
    summary = "train, test and export n-gram language models"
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
        ("l1", _by_order(float), "strength of the L1 penalty" + by_order),
        ("l2", _by_order(float), "strength of the L2 penalty" + by_order),
        ("min-count", _by_order(int), "drop rarer n-grams, and take rarer words for <unk> (1)" + by_order),
        ("max-vocabulary", int, "take all but this many words for <unk>"),
        ("topic-l1", float, "strength of the L1 penalty on topic-word weights"),
        ("topic-l2", float, "strength of the L2 penalty on topic-word weights"),
        ("topic-min-count", int, "drop rarer (topic, word) pairs (1)"),
        ("solver", str, "auto, lbfgs, iis or gis (auto)"),
        ("tol", float, "stop within this fraction of the best objective (1e-4)"),
        ("max-iter", int, "stop after this many iterations"),
    ]
    for name, kind, text in flags:
        settings.add_argument(f"--{name}", type=kind, help=text)
    settings.add_argument("--threads", type=int, dest="n_threads", metavar="N", help="threads to use (all cores)")
    train.set_defaults(run=_train)

    perplexity = actions.add_parser("perplexity", help="measure how well a model predicts a text")
    perplexity.add_argument("model", type=Path)
    _add_text(perplexity)
    perplexity.set_defaults(run=_perplexity)

    export = actions.add_parser("export", help="write a model as an ARPA file, for KenLM and speech decoders")
    export.add_argument("model", type=Path)
    add_output_options(export, type=Path, required=True, metavar="ARPA", help="the file to write")
    export.add_argument("--topic", help="the one topic to export, if the model has topics")
    export.set_defaults(run=_export)


def _add_text(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", type=Path, help="text with a sentence a line; may end in .gz, .bz2 or .xz")
    parser.add_argument("--topics", type=Path, metavar="FILE", help="a file with the topic of each line of the text")
    parser.add_argument("--encoding", default="utf-8", metavar="NAME", help="such as utf-16 or cp1252 (default: utf-8)")


def _by_order(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def numbers(text: str) -> Any:
        return [kind(part) for part in text.split(",")] if "," in text else kind(text)

    return numbers


def _train(options: argparse.Namespace) -> None:
    from maxent_fast.language.estimator import MaxEntLanguageModel

    check_model_output(options)
    model = MaxEntLanguageModel(verbose=not options.quiet)
    model.set_params(**{name: getattr(options, name) for name in model.get_params() if name in options})
    if not options.quiet:
        print(f"Counting the n-grams of {options.text}", file=sys.stderr)
    model.fit(options.text, options.topics, encoding=options.encoding).save(options.output)
    if not options.quiet:
        sizes = ", ".join(f"{count:,} {order}-grams" for order, count in enumerate(model.ngram_counts_, 1))
        print(f"Saved {sizes} to {options.output}", file=sys.stderr)


def _perplexity(options: argparse.Namespace) -> None:
    from maxent_fast.cli.output import print_table
    from maxent_fast.language.corpus import read_lines

    model = _load(options.model)
    topics = options.topics and _as_topics(
        model, [line.strip() for line in read_lines(options.topics, options.encoding)]
    )
    found = model.evaluate(options.text, topics, encoding=options.encoding)
    figures = {
        "perplexity": f"{found.perplexity:.2f}",
        "perplexity without unknown words": f"{found.perplexity_without_unknown:.2f}",
        "sentences": found.n_sentences,
        "words": found.n_words,
        "unknown words": found.n_unknown,
    }
    print_table(figures.items(), n_left=2)


def _export(options: argparse.Namespace) -> None:
    check_arpa_output(options)
    model = _load(options.model)
    model.to_arpa(options.output, *_as_topics(model, [options.topic]))


def _as_topics(model: Any, names: list[Any]) -> list[Any]:
    """A model fitted in Python may have integers for topics."""
    by_name = {str(label): label for label in model.topics_}
    return [by_name.get(name, name) for name in names]


def _load(path: Path) -> Any:
    from maxent_fast.language.estimator import MaxEntLanguageModel
    from maxent_fast.loading import load_as

    return load_as(path, MaxEntLanguageModel, "language model")
