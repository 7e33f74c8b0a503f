"""`train`: fit a classifier or a ranker to data files."""

import argparse
import importlib.util
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import maxent_fast
from maxent_fast.cli.destinations import check_model_output
from maxent_fast.cli.options import add_json_option, add_output_options, add_reading_options, given, reading_from
from maxent_fast.io.reading import Reading, format_by_name
from maxent_fast.messages import first_few

Fit = Callable[[Any, Sequence[str], Reading, argparse.Namespace], None]

# By the estimator's name for each setting. One that is not given keeps the estimator's default.
SETTINGS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "C": (("-C", "--C"), {"type": float, "help": "the prior's variance, or inf for none (default: 1)"}),
    "l1_ratio": (("--l1-ratio",), {"type": float, "metavar": "R", "help": "the prior's L1 proportion (default: 0)"}),
    "solver": (("--solver",), {"help": "auto (the default), dual, newton, lbfgs, scgis, iis or gis"}),
    "fit_intercept": (("--no-intercept",), {"action": "store_false", "help": "give a label no weight of its own"}),
    "pairs": (("--pairs",), {"choices": ("all", "observed"), "help": "which (feature, label) pairs get a weight"}),
    "min_count": (("--min-count",), {"type": int, "metavar": "N", "help": "drop features found in fewer rows"}),
    "class_weight": (("--class-weight",), {"choices": ["balanced"], "help": "give every label the same total weight"}),
    "bounds": (("--non-negative",), {"action": "store_const", "const": (0, None), "help": "allow no weight below 0"}),
    "tol": (("--tol",), {"type": float, "help": "the relative distance from the optimum to reach (default: 1e-6)"}),
    "max_iter": (("--max-iter",), {"type": int, "metavar": "N", "help": "the most updates to make"}),
    "n_threads": (("--threads", "--n-threads"), {"type": int, "metavar": "N", "help": "(default: all cores)"}),
    "backend": (("--backend",), {"choices": ("compiled", "reference"), "help": "reference is plain NumPy"}),
    "checkpoint": (("--checkpoint",), {"metavar": "FILE", "help": "keep the latest weights here, and go on from them"}),
    "checkpoint_seconds": (("--checkpoint-seconds",), {"type": float, "metavar": "S", "help": "(default: 60)"}),
}
LABELS_SHOWN = 10


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "train",
        help="fit a classifier or a ranker",
        description="Fit a classifier, or a ranker if the data has candidate sets.",
    )
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="files of one format, a folder of texts, or - for stdin"
    )
    add_output_options(parser, required=True, metavar="MODEL", help="where to save the model")
    add_json_option(parser)
    add_reading_options(parser, training=True)
    parser.add_argument("--rare-labels", action="store_true", help="allow fewer than two rows for each of many labels")
    group = parser.add_argument_group("the model")
    for name, (flags, details) in SETTINGS.items():
        group.add_argument(*flags, dest=name, default=None, **details)
    group = parser.add_argument_group("large data", "Any of these fits on a Dask cluster, with a shard for each file.")
    group.add_argument("--memory-limit", metavar="SIZE", help="such as 8GB, for all workers together")
    group.add_argument("--workers", type=int, metavar="N", help="processes on this machine (default: one per core)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="join a running cluster whose workers can read DATA")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from maxent_fast.io.formats import with_format

    # For IDX, --label names a file.
    check_model_output(options, options.label if (options.format or format_by_name(options.data[0])) == "idx" else None)
    reading = with_format(options.data[0], reading_from(options, Reading()))
    if reading.format in ("megam", "megam-explicit"):
        reading = replace(reading, section=reading.section or "train")
    model = _new_model(options, reading)
    _way_of_fitting(options)(model, options.data, reading, options)
    model.set_params(verbose=0).save(options.output)
    _report(model, options)


def _way_of_fitting(options: argparse.Namespace) -> Fit:
    from maxent_fast.cli import fitting

    if not given(options, "memory_limit", "workers", "scheduler"):
        return fitting.fit
    if not importlib.util.find_spec("distributed"):
        raise ImportError("A cluster needs Dask: pip install 'dask[array,distributed]'")
    from maxent_fast.cli import cluster

    return cluster.fit


def _new_model(options: argparse.Namespace, reading: Reading) -> Any:
    from maxent_fast.base.settings import check_settings

    kind = "MaxEntRanker" if reading.gives_candidates else "MaxEntClassifier"
    estimator = getattr(maxent_fast, kind)
    settings = given(options, *SETTINGS)
    for name in settings:
        if name not in inspect.signature(estimator).parameters:
            raise ValueError(f"{SETTINGS[name][0][0]} does not apply to a {kind}, which this data calls for.")
    model = estimator(**settings, **given(options, "missing"), verbose=int(sys.stderr.isatty()))
    check_settings(model)
    return model


def _report(model: Any, options: argparse.Namespace) -> None:
    from maxent_fast.cli.applying import is_ranker
    from maxent_fast.cli.output import print_json, print_table

    result, labels = model.result_, None if is_ranker(model) else model.classes_.tolist()
    summary = {
        "model": type(model).__name__,
        **({"labels": labels} if labels else {}),
        "features": len(model.vocabulary_),
        "solver": result.solver,
        "iterations": result.n_iter,
        "objective": result.objective,
        "bound": result.bound,
        **({"is_estimate": True} if result.is_estimate else {}),
        "status": str(result.status),
    }
    if options.json:
        return print_json(summary)
    summary |= {"objective": f"{result.objective:.8g}", "bound": f"{result.bound:.1e}"}
    if labels:
        summary["labels"] = first_few(labels, LABELS_SHOWN)
    print_table(summary.items(), n_left=2)
