"""`predict`: a line of answers for each row or candidate set."""

import argparse
from typing import TYPE_CHECKING, Any

from maxent_fast.cli.options import add_model_and_data

if TYPE_CHECKING:
    from maxent_fast.cli.applying import Task


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "predict",
        help="label each row, or choose in each candidate set",
        description="Print the most probable label of each row, or the most probable candidate of each set.",
    )
    parser.add_argument("-p", "--probabilities", action="store_true", help="print the probabilities instead")
    add_model_and_data(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from maxent_fast.cli.applying import is_ranker, open_task

    task = open_task(options, labelled=False)
    (_choose if is_ranker(task.model) else _label)(task, options)


def _label(task: "Task", options: argparse.Namespace) -> None:
    from maxent_fast.cli.output import print_json
    from maxent_fast.display import printable

    model, labels = task.model, task.model.classes_.tolist()
    shown = {label: printable(label) for label in labels}
    if options.probabilities and not options.json:
        print("\t".join(f"p({name})" for name in shown.values()))
    for rows in task.batches():
        X = task.rows(rows)
        if options.json:
            for label, row in zip(model.predict(X).tolist(), model.predict_proba(X).tolist(), strict=True):
                more = {"probabilities": dict(zip(labels, row, strict=True))} if options.probabilities else {}
                print_json({"label": label} | more)
        elif options.probabilities:
            print("\n".join("\t".join(map(repr, row)) for row in model.predict_proba(X).tolist()))
        else:
            print("\n".join(map(shown.__getitem__, model.predict(X).tolist())))


def _choose(task: "Task", options: argparse.Namespace) -> None:
    import numpy as np

    from maxent_fast.cli.output import print_json
    from maxent_fast.display import printable

    probabilities = np.exp(task.candidate_log_probabilities())
    if options.probabilities and not options.json:
        return print("\n".join(map(repr, probabilities.tolist())))
    for rows in task.candidate_sets():
        best = task.candidate_name(rows, int(probabilities[rows].argmax()))
        if options.json:
            print_json({"candidate": best} | ({"probabilities": probabilities[rows]} if options.probabilities else {}))
        else:
            print(printable(best))
