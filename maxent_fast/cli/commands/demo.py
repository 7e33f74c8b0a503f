"""`demo`: something to see without any data of one's own."""

import argparse
from typing import Any


def add_commands(commands: Any) -> None:
    summary = "fit handwritten digits with every solver"
    commands.add_parser("demo", help=summary, description=f"{summary.capitalize()}.").set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from maxent_fast import demo

    demo.main()
