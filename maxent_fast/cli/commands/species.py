"""`species`, with the actions `train` and `predict`."""

import argparse
import functools
from typing import Any

from maxent_fast.cli.options import (
    add_json_option,
    add_output_options,
    add_text_options,
    add_threads_option,
)


def add_commands(commands: Any) -> None:
    summary = "model where species live, from presences and background points"
    group = commands.add_parser("species", help=summary, description=f"{summary.capitalize()}.")
    actions = group.add_subparsers(title="actions", required=True, metavar="ACTION")
    train = actions.add_parser("train", help="fit a model for each species")
    train.add_argument("data", metavar="SAMPLES", help="a table of species, x and y, and then any variables")
    train.add_argument("targets", metavar="BACKGROUND", help="a table of the same form, or a folder of rasters")
    add_output_options(train, required=True, metavar="FOLDER", help="it gets NAME.maxent and NAME.lambdas for each")
    repeated: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME"}
    train.add_argument("--species", **repeated, help="fit only this one; may be repeated")
    train.add_argument("--categorical", **repeated, help="a variable of categories; may be repeated")
    train.add_argument("--ignore", **repeated, help="leave a variable out; may be repeated")
    train.add_argument("--bias", metavar="NAME", help="the column or layer that holds the sampling effort")
    train.add_argument("--features", help="letters of lqpht (default: by the number of presences)")
    train.add_argument("--beta-multiplier", type=float, metavar="B", help="larger is smoother (default: 1)")
    train.add_argument("--n-background", type=int, default=10_000, metavar="N", help="cells to sample (default: 10000)")
    train.add_argument("--seed", type=int, default=0, help="of that sample (default: 0)")
    train.add_argument("--keep-duplicates", action="store_true", help="count each record in a raster's cell")
    add_json_option(train)
    predict = actions.add_parser("predict", help="write each model's predictions or map")
    predict.add_argument("model", metavar="MODEL", help="a saved model, a .lambdas file, or a folder of models")
    predict.add_argument("data", metavar="DATA", help="a table, or a folder of rasters")
    add_output_options(
        predict, default="-", metavar="PATH", help="a table (default: stdout), a .tif, or a folder of them"
    )
    predict.add_argument(
        "--scale", choices=("cloglog", "logistic", "raw"), default="cloglog", help="(default: cloglog)"
    )
    predict.add_argument("--no-clamp", action="store_true", help="extrapolate beyond the ranges in training")
    for name, action in (("train", train), ("predict", predict)):
        add_threads_option(action)
        add_text_options(action.add_argument_group("reading tables"))
        action.set_defaults(run=functools.partial(_run, name))


def _run(action: str, options: argparse.Namespace) -> None:
    from maxent_fast.cli import species

    getattr(species, action)(options)
