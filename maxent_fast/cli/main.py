"""The entry point: it finds the commands, runs one, and turns a user's mistake into one line."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from maxent_fast import __version__
from maxent_fast.cli import commands


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="maxent-fast", description="Fast maximum-entropy models.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").add_commands(subparsers)
    options = parser.parse_args(arguments)
    try:
        options.run(options)
    except (ValueError, OSError, MemoryError, ImportError) as error:
        print(f"maxent-fast: {error}", file=sys.stderr)
        return 1
    return 0
