"""`predict`: a line of answers for each row or candidate set."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from maxent_fast.cli.options import add_model_and_data

if TYPE_CHECKING:
    from maxent_fast.cli.applying import Task
    from maxent_fast.cli.choosing import Scored


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "predict",
        help="label each row, or choose in each candidate set",
        description="Print the most probable label of each row, or the most probable candidate of each set.",
    )
    parser.add_argument("-p", "--probabilities", action="store_true", help="print the probabilities instead")
    parser.add_argument("--adjacent", action="store_true", help="each --group's rows are together: answer as it ends")
    add_model_and_data(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from maxent_fast.cli.applying import is_ranker, open_model, tasks_in_pieces
    from maxent_fast.cli.choosing import whole_sets
    from maxent_fast.display import printable

    tasks = tasks_in_pieces(model := open_model(options), options)
    if is_ranker(model):
        for scored in whole_sets(tasks, options.adjacent):
            _choose(scored, options)
            sys.stdout.flush()
        return
    for number, task in enumerate(tasks):
        if options.probabilities and not (options.json or number):
            print("\t".join(f"p({printable(label)})" for label in model.classes_.tolist()))
        _label(task, options)
        sys.stdout.flush()


def _label(task: "Task", options: argparse.Namespace) -> None:
    from maxent_fast.cli.output import print_json
    from maxent_fast.display import printable

    model, labels = task.model, task.model.classes_.tolist()
    shown = {label: printable(label) for label in labels}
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


def _choose(scored: "Scored", options: argparse.Namespace) -> None:
    from maxent_fast.cli.output import print_json
    from maxent_fast.display import printable

    probabilities, sets = scored.distributions()
    if options.probabilities and not options.json:
        return print("\n".join(map(repr, probabilities.tolist())))
    for rows in sets:
        place = int(probabilities[rows].argmax())
        best = place if scored.names is None else scored.names[rows[place]]
        if options.json:
            print_json({"candidate": best} | ({"probabilities": probabilities[rows]} if options.probabilities else {}))
        else:
            print(printable(best))
