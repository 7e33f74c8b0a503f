"""`evaluate`: accuracy, log loss and a table by label."""

import argparse
import math
from typing import Any

from maxent_fast.cli.options import add_model_and_data


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="score a model on labelled data",
        description="Print the accuracy, the log loss and each label's precision, recall and F1.",
    )
    add_model_and_data(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from maxent_fast.cli.applying import is_ranker, open_model, open_task
    from maxent_fast.cli.output import print_json, print_table
    from maxent_fast.cli.scoring import classifier_scores, ranker_scores

    task = open_task(open_model(options), options, labelled=True)
    scores = (ranker_scores if is_ranker(task.model) else classifier_scores)(task)
    if options.json:
        return print_json(scores)
    classes = scores.pop("classes", [])
    print_table((name.replace("_", " "), _shown(name, value)) for name, value in scores.items())
    if classes:
        print()
        print_table([list(classes[0]), *([_shown(*cell) for cell in row.items()] for row in classes)])


def _shown(name: str, value: Any) -> Any:
    if name in ("label", "rows", "sets"):
        return value
    return "-" if math.isnan(value) else f"{value:.10g}" if name == "support" else f"{value:.4f}"
