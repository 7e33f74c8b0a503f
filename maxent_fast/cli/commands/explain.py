"""`explain`: a model's strongest features, or each feature's contribution to one prediction."""

import argparse
from typing import Any

from maxent_fast.cli.options import add_model_and_data


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "explain",
        help="show the strongest features, or take one prediction apart",
        description="Print each label's strongest features or, with DATA, their contributions to one prediction.",
    )
    parser.add_argument("-n", "--top", type=int, default=10, metavar="N", help="features to show (default: 10)")
    parser.add_argument("--row", type=int, metavar="N", help="the row or candidate set of DATA, from 1 (default: 1)")
    add_model_and_data(parser, data_is_optional=True)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    if options.top < 1:
        raise ValueError(f"--top must be 1 or more; got {options.top}.")
    if options.data is None and options.row is not None:
        raise ValueError("--row needs a DATA file.")
    (_show_model if options.data is None else _show_prediction)(options)


def _show_model(options: argparse.Namespace) -> None:
    from maxent_fast.cli.applying import is_ranker, open_model
    from maxent_fast.cli.output import print_json, print_table
    from maxent_fast.explain import strongest_features
    from maxent_fast.models.crf.estimator import CRF

    strongest = strongest_features(model := open_model(options, CRF), options.top)
    if is_ranker(model):
        # A ranker has one weight for each feature, and its sign is what a reader looks for.
        strongest["not chosen"] = [found._replace(weight=-found.weight) for found in strongest["not chosen"]]
    if options.json:
        return print_json({label: [feature._asdict() for feature in found] for label, found in strongest.items()})
    rows = [(label, name, f"{weight:.4g}") for label, found in strongest.items() for name, weight in found]
    print_table([("favours" if is_ranker(model) else "label", "feature", "weight"), *rows], n_left=2)


def _show_prediction(options: argparse.Namespace) -> None:
    from dataclasses import replace

    from maxent_fast.cli.applying import is_ranker, open_model, open_task
    from maxent_fast.cli.output import print_json
    from maxent_fast.explain import contributions

    task, number = open_task(open_model(options), options, labelled=False), 1 if options.row is None else options.row
    sets = task.candidate_sets() if is_ranker(task.model) else None
    if not 1 <= number <= (most := task.X.shape[0] if sets is None else len(sets)):
        raise ValueError(f"--row must be from 1 to {most:,}; got {number}.")
    if sets is None:
        parts = contributions(task.model, task.rows([number - 1]))
    else:
        rows, offsets = sets[number - 1], task.data.offsets
        parts = contributions(task.model, task.rows(rows), offset=None if offsets is None else offsets[rows])
        parts = replace(parts, labels=[task.candidate_name(rows, place) for place in parts.labels])
    if options.json:
        return print_json(vars(parts))
    print(parts.table(options.top))
