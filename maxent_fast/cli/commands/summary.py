"""`summary`: a model's estimates with their standard errors."""

import argparse
from typing import Any

from maxent_fast.cli.options import add_model_and_data


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "summary",
        help="show the weights with standard errors",
        description="Print the weights with standard errors, intervals and odds ratios. DATA is the training file, "
        "which a ranker needs only for --cluster. For p-values, train with -C inf.",
    )
    errors = parser.add_mutually_exclusive_group()
    errors.add_argument("--robust", action="store_true", help="errors that allow for a model that is not quite right")
    errors.add_argument("--cluster", metavar="COLUMN", help="errors that also allow for correlation within each value")
    parser.add_argument(
        "--reference", nargs=2, action="append", metavar=("COLUMN", "LEVEL"), help="default: each column's first level"
    )
    parser.add_argument("--confidence", type=float, default=0.95, metavar="P", help="of the intervals (default: 0.95)")
    add_model_and_data(parser, data_is_optional=True)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from maxent_fast.cli.applying import is_ranker, open_model
    from maxent_fast.cli.output import print_json

    model, kind = open_model(options), "clustered" if options.cluster else "robust" if options.robust else "plain"
    settings = {"reference": dict(options.reference or ()), "confidence": options.confidence}
    if options.data is None and (options.cluster or not is_ranker(model)):
        raise ValueError("This summary needs DATA, the file that the model was trained on.")
    summary = model.summary(kind, **settings) if options.data is None else _from_data(model, options, kind, settings)
    if not options.json:
        return print(summary)
    rows = [dict(zip(summary.columns, row, strict=True)) for row in zip(*summary.columns.values(), strict=True)]
    print_json(summary.facts | {"estimates": rows, "notes": summary.notes})


def _from_data(model: Any, options: argparse.Namespace, kind: str, settings: dict[str, Any]) -> Any:
    import math

    from maxent_fast.cli.applying import is_ranker, open_task
    from maxent_fast.cli.scoring import numbered_labels
    from maxent_fast.io.source import error_at

    task = open_task(model, options, labelled=True)
    data, X = task.data, task.rows()
    clusters = _clusters(options, data.reading) if options.cluster else None
    mismatch = error_at(data.path, None, "this is not the data that the model was trained on.")
    assert data.labels is not None
    if is_ranker(model):
        beside = data.labels, data.groups, data.offsets, data.weights
        if not math.isclose(model.log_likelihood(X, *beside), model.log_likelihood_, rel_tol=1e-6, abs_tol=1e-9):
            raise mismatch
        return (model if clusters is None else model._with_clusters(X, *beside, clusters)).summary(kind, **settings)
    labels, places = numbered_labels(data.labels, model.classes_.tolist())
    if len(labels) > len(model.classes_):
        raise mismatch
    y = model.classes_[places] if data.probabilities is None else data.soft_labels()
    return model.summary(X, y, kind, sample_weight=data.weights, clusters=clusters, **settings)


def _clusters(options: argparse.Namespace, reading: Any) -> Any:
    """A second reading of the table, with the column as if it named sets."""
    import os
    from dataclasses import replace

    from maxent_fast.io.formats import read_unencoded
    from maxent_fast.io.reading import TABLE_FORMATS

    if reading.format not in TABLE_FORMATS or not os.path.isfile(options.data):
        raise ValueError("--cluster needs DATA to be a CSV, TSV or JSON Lines file, and not a pipe.")
    return read_unencoded(options.data, replace(reading, group=options.cluster), labelled=False).groups
