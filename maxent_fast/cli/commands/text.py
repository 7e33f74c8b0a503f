"""`tagger`, `segmenter` and `parser`, each with the actions `train`, `predict` and `evaluate`."""

import argparse
import functools
from typing import Any

from maxent_fast.cli.options import (
    TEXT_SETTINGS,
    add_encoding_option,
    add_json_option,
    add_output_options,
    add_threads_option,
)

FORMATS = ("conllu", "columns", "tagged", "plain")
KINDS = {
    "tagger": ("tag words: parts of speech, chunks or named entities", "tags"),
    "segmenter": ("split text that has no spaces, such as Chinese, into words", "word boundaries"),
    "parser": ("give tagged words their heads and relations", "heads and relations"),
}


def add_commands(commands: Any) -> None:
    for kind, (summary, answers) in KINDS.items():
        group = commands.add_parser(kind, help=summary, description=f"{summary.capitalize()}.")
        actions = group.add_subparsers(title="actions", required=True, metavar="ACTION")

        train = _add_action(actions, kind, "train", f"fit a {kind}")
        train.add_argument("data", nargs="+", metavar="DATA", help="files of one format, or - for stdin")
        add_output_options(train, required=True, metavar="MODEL", help="where to save the model")
        add_json_option(train)
        for name, (flags, details) in TEXT_SETTINGS.items():
            train.add_argument(*flags, dest=name, **details)

        predict = _add_action(actions, kind, "predict", f"write a file back with the predicted {answers}")
        add_output_options(predict, default="-", metavar="FILE", help="(default: stdout)")
        evaluate = _add_action(actions, kind, "evaluate", f"compare the predicted {answers} with a file's")
        add_json_option(evaluate)
        for action in (predict, evaluate):
            action.add_argument("model", metavar="MODEL", help=f"a saved {kind}")
            action.add_argument("data", metavar="DATA", help="a file, or - for stdin")
            if kind == "parser":
                action.add_argument("--tagger", metavar="MODEL", help="take the tags from this tagger")


def _add_action(actions: Any, kind: str, name: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
    parser.set_defaults(run=functools.partial(_run, kind, name), comments=False)
    parser.add_argument("--beam", type=int, metavar="N", help="how many partial answers the search keeps")
    add_threads_option(parser)
    note = None if name == "train" or kind == "segmenter" else "By default, as the model's training file was read."
    group = parser.add_argument_group("reading DATA", note)
    if kind == "tagger":
        group.add_argument("--format", choices=FORMATS, help="tagged is word/TAG text; not needed for a .conllu file")
        group.add_argument(
            "--comments", action="store_true", help="lines that start with # before a sentence are comments"
        )
    elif kind == "segmenter" and name != "predict":
        group.add_argument(
            "--format", choices=FORMATS, help="(default: plain, with spaces between words, or by a .conllu name)"
        )
    elif kind == "parser" and name == "predict":
        group.add_argument("--format", choices=("conllu", "tagged", "plain"), help="the output is always CoNLL-U")
    if kind != "segmenter":
        group.add_argument(
            "--columns", type=_columns, metavar="A,B", help="the words and other inputs, by number or name"
        )
        group.add_argument("--tag-column", type=_column, metavar="C", help="(default: upos, or the last column)")
    add_encoding_option(group, "utf-8")
    return parser


def _run(kind: str, action: str, options: argparse.Namespace) -> None:
    from maxent_fast.cli.text import ACTIONS

    ACTIONS[kind][action](options)


def _column(text: str) -> str | int:
    try:
        return int(text)
    except ValueError:
        return text.strip()


def _columns(text: str) -> tuple[str | int, ...]:
    return tuple(map(_column, text.split(",")))
