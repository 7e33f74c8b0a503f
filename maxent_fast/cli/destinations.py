"""The one place that decides whether a command may write to a path. It is asked before the work, which may be long."""

import argparse
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from maxent_fast.cli.options import given

# The options of any command that name files to read.
INPUTS = ("data", "text", "topics", "treebank", "targets", "model", "tagger", "checkpoint")


def check_model_output(options: argparse.Namespace, *more_inputs: Any) -> None:
    from maxent_fast.storage import is_model_file

    check_output_of_kind(options, is_model_file, "a model", *more_inputs)


def check_arpa_output(options: argparse.Namespace) -> None:
    from maxent_fast.language.arpa import is_arpa_file

    check_output_of_kind(options, is_arpa_file, "an ARPA file")


def check_output_of_kind(
    options: argparse.Namespace, is_one: Callable[[Any], bool], kind: str, *more_inputs: Any
) -> None:
    _check(options, more_inputs, lambda path: None if is_one(path) else f"is not {kind}")


def check_data_output(options: argparse.Namespace) -> None:
    """Here `-` is standard output."""
    from maxent_fast.storage import is_model_file

    if options.output == "-":
        _refuse_inputs(options, (), _identity("-", sys.stdout))
    else:
        _check(options, (), lambda path: "is a model" if is_model_file(path) else _wildcard_objection(options))


def _wildcard_objection(options: argparse.Namespace) -> str | None:
    """In `-o part*.csv` the shell makes the first file the output and the next, in sorted order, the data."""
    output, data = Path(options.output), Path(options.data)
    is_next = (options.output, options.data) in pairwise(options.arguments)
    is_alike = (output.parent, output.suffix) == (data.parent, data.suffix) and output.name.lower() < data.name.lower()
    return "looks like the first match of a wildcard" if is_next and is_alike else None


def _check(options: argparse.Namespace, more_inputs: tuple[Any, ...], objection: Callable[[Any], str | None]) -> None:
    from maxent_fast.files import open_descriptor

    path = options.output
    if str(path) == "-" or os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"-o must name a file in a folder that exists; got {path}.")
    if any(os.path.realpath(other) == os.path.realpath(path) for other in given(options, "checkpoint").values()):
        raise ValueError("--checkpoint and -o must name different files.")
    _refuse_inputs(options, more_inputs, _identity(path, None))
    is_replaced = os.path.isfile(path) and os.path.getsize(path) > 0 and open_descriptor(path) is None
    if is_replaced and not options.force and (cause := objection(path)):
        raise ValueError(f"-o {path} would overwrite a file that {cause}. Name another, or give --force.")


def _refuse_inputs(options: argparse.Namespace, more_inputs: tuple[Any, ...], output: tuple[int, int] | None) -> None:
    for name, value in [*given(options, *INPUTS).items(), *(("data", path) for path in more_inputs if path)]:
        # For `train`, --text names columns.
        if name == "text" and isinstance(value, list):
            continue
        paths = value if isinstance(value, list) else [value]
        if output is not None and any(_identity(path, sys.stdin) == output for path in paths):
            what = "the model" if name in ("model", "tagger") else "an input"
            raise ValueError(f"-o {options.output} would overwrite {what}.")


def _identity(path: Any, standard_stream: Any) -> tuple[int, int] | None:
    """The same for every name of one regular file. A terminal or a pipe may be both read and written."""
    with suppress(OSError, ValueError, AttributeError):
        status = os.fstat(standard_stream.fileno()) if str(path) == "-" else os.stat(path)
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None
