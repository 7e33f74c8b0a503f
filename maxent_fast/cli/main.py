"""The entry point: it finds the commands, runs one, and turns a user's mistake into one line."""

import argparse
import gc
import importlib
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from maxent_fast import __version__
from maxent_fast.cli import commands

PROGRAM = "maxent-fast"
# Readers make a few lists for each word or row. At Python's default, looking for cycles takes a third of their time.
OBJECTS_PER_COLLECTION = 50_000
# What a shell reports for a program that SIGINT or SIGPIPE has ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say(f"{message}. See {self.prog} --help.")
        self.exit(2)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """The threshold is the whole process's, so a program that calls `main` gets its own back."""
    before = gc.get_threshold()
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_fewer_collections()
def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog=PROGRAM, description="Fast maximum-entropy models.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").add_commands(subparsers)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets what the commands read by default, whatever the locale.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    options = parser.parse_args(arguments)
    options.arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain when it flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        _say("interrupted.")
        return INTERRUPTED
    except (ValueError, OSError, MemoryError, ImportError) as error:
        _say(_cause_of(error))
        return 1
    return 0


def _cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__


def _say(message: str) -> None:
    """One line, without control characters that a terminal would obey."""
    line = " ".join(message.strip().splitlines())
    print(f"{PROGRAM}: {''.join(c if c.isprintable() else ascii(c)[1:-1] for c in line)}", file=sys.stderr)
