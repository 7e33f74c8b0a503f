"""The options that several commands share."""

import argparse
from dataclasses import fields, replace
from typing import Any

from maxent_fast.io.reading import FORMATS, SECTIONS, VALUE_STYLES, ZERO_LABELS, Reading

# By the tagger's and the parser's name for each setting. One that is not given keeps the model's default.
TEXT_SETTINGS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "C": (("-C", "--C"), {"type": float, "help": "the prior's variance"}),
    "extra_templates": (("--template",), {"action": "append", "metavar": "T", "help": "add one; may be repeated"}),
    "min_count": (("--min-count",), {"type": int, "metavar": "N", "help": "drop predicates that occur fewer times"}),
    "solver": (("--solver",), {"help": "as for maxent-fast train"}),
    "tol": (("--tol",), {"type": float, "help": "the relative distance from the optimum to reach"}),
    "max_iter": (("--max-iter",), {"type": int, "metavar": "N", "help": "the most updates to make"}),
}


def add_encoding_option(group: Any, default: str | None = None) -> None:
    """Without a default, the encoding is that of the `Reading`, which a model may remember."""
    summary = "such as utf-16, cp1252 or gb18030 (default: utf-8)"
    group.add_argument("--encoding", default=default, metavar="NAME", help=summary)


def add_threads_option(group: Any) -> None:
    group.add_argument("--threads", dest="n_threads", type=int, metavar="N", help="(default: all cores)")


def add_text_options(group: Any) -> None:
    add_encoding_option(group)
    group.add_argument("--skip-lines", type=int, metavar="N", help="pass over the first N lines")
    group.add_argument("--separator", type=_separator, metavar="C", help="between cells; 'tab' for a tab")
    group.add_argument("--decimal", choices=(".", ","), metavar="C", help="the decimal mark, where . and , both fit")
    group.add_argument("--na-is-text", action="store_true", default=None, help="a label or set may be named NA")
    group.add_argument("--no-quotes", action="store_true", default=None, help='in a table, " is a plain character')


def add_reading_options(parser: argparse.ArgumentParser, *, training: bool) -> None:
    note = None if training else "By default, as the model's training file was read."
    group = parser.add_argument_group("reading DATA", note)
    group.add_argument("--format", choices=FORMATS, metavar="F", help=f"{', '.join(FORMATS)} (default: by file name)")
    group.add_argument(
        "--label",
        metavar="COLUMN",
        help="the column of labels (default: label); for events first, last or none; for idx the file of labels",
    )
    group.add_argument("--values", choices=VALUE_STYLES, help="bare names, name:value, name=value, or name value")
    group.add_argument("--section", choices=SECTIONS, help="the part of a megam file")
    group.add_argument("--zero-label", choices=ZERO_LABELS, help="what 0 among +1 and -1 means in an SVMlight file")
    group.add_argument("--weight", metavar="COLUMN", help="how many times each row counts")
    group.add_argument("--offset", metavar="COLUMN", help="added to each candidate's score")
    columns: dict[str, Any] = {"action": "append", "metavar": "COLUMN"}
    group.add_argument("--group", **columns, help="rank: rows that agree in this column compete; may be repeated")
    group.add_argument("--ignore", **columns, help="leave a column out; may be repeated")
    if training:
        group.add_argument("--categorical", **columns, help="take a column's numbers as categories; may be repeated")
        group.add_argument("--text", **columns, help="take a column as free text, by its words; may be repeated")
        group.add_argument("--missing", choices=("error", "indicator"), help="indicator: fill in the mean, and mark it")
    add_text_options(group)


def add_model_and_data(parser: argparse.ArgumentParser, *, data_is_optional: bool = False) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved classifier or ranker")
    parser.add_argument("data", metavar="DATA", nargs="?" if data_is_optional else None, help="a file, or - for stdin")
    parser.add_argument("--model-format", choices=["zhang-le"], help="MODEL is a text model of Zhang Le's toolkit")
    parser.add_argument("--index-base", type=int, choices=(0, 1), help="for a model fitted on a matrix in Python")
    add_json_option(parser)
    add_reading_options(parser, training=False)


def add_output_options(parser: argparse.ArgumentParser, **details: Any) -> None:
    parser.add_argument("-o", "--output", **details)
    parser.add_argument("--force", action="store_true", help="replace a file of another kind, though never an input")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that the command has and the user gave."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def reading_from(options: argparse.Namespace, defaults: Reading) -> Reading:
    choices = given(options, *(field.name for field in fields(Reading)))
    choices |= {name: tuple(value) for name, value in choices.items() if isinstance(value, list)}
    return replace(defaults, **choices)


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
