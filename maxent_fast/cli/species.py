"""What `species train` and `species predict` do."""

import argparse
import csv
import io
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.cli.destinations import check_data_output, check_model_output, check_output_of_kind
from maxent_fast.cli.options import given, reading_from
from maxent_fast.cli.output import print_json, print_table
from maxent_fast.display import inert
from maxent_fast.files import write_text
from maxent_fast.io.reading import Reading
from maxent_fast.io.records import folded
from maxent_fast.loading import load_as
from maxent_fast.messages import first_few, warn
from maxent_fast.species.estimator import MaxEntSpeciesModel
from maxent_fast.species.lambdas import is_lambdas_file
from maxent_fast.species.samples import Samples
from maxent_fast.species.variables import MAX_LISTED

FIGURES = ("n_presences", "n_background", "regularised_gain", "entropy", "auc", "aicc")
Points = Callable[[Array], tuple[dict[str, Array], Array]]
"""From the mask of a species' records to the columns and y of its presences and the background."""


def train(options: argparse.Namespace) -> None:
    samples = Samples.read(options.data, reading_from(options, Reading()), options.categorical)
    records = samples.species
    species = list(dict.fromkeys(records))
    if unknown := [name for name in options.species if name not in species]:
        raise ValueError(f"There is no species {unknown[0]!r}. The file has {first_few(species, MAX_LISTED, repr)}.")
    stems = _file_names(options.species or species, options.output)
    for stem in stems.values() if os.path.isdir(options.output) else ():
        check_model_output(_writing(options, f"{stem}.maxent"))
        check_output_of_kind(_writing(options, f"{stem}.lambdas"), is_lambdas_file, "a .lambdas file")
    names, points_of = (_from_rasters if os.path.isdir(options.targets) else _from_table)(samples, options)
    categorical, ignored, bias = (
        _among(names, own) for own in (options.categorical, options.ignore, filter(None, [options.bias]))
    )
    settings, rows = given(options, "features", "beta_multiplier", "n_threads"), []
    failures: list[str] = []
    for name, stem in stems.items():
        with _collecting(failures), _about(name):
            columns, y = points_of(records == name)
            X = {key: column for key, column in columns.items() if key not in ignored + bias}
            model = MaxEntSpeciesModel(categorical=[key for key in categorical if key in X], **settings)
            model.fit(X, y, columns[bias[0]] if bias else None)
            os.makedirs(options.output, exist_ok=True)
            model.to_lambdas(f"{stem}.lambdas")
            model.set_params(n_threads=None).save(f"{stem}.maxent")
            rows.append({"species": name} | {figure: getattr(model, f"{figure}_") for figure in FIGURES})
    if options.json and rows:
        print_json(rows)
    elif rows:
        cells = ([f"{cell:.4f}" if isinstance(cell, float) else cell for cell in row.values()] for row in rows)
        print_table([[name.removeprefix("n_").replace("_", " ") for name in rows[0]], *cells])
    if failures:
        raise ValueError(f"{len(failures)} of {len(stems)} species got no model. {first_few(failures, MAX_LISTED)}")


def _from_table(samples: Samples, options: argparse.Namespace) -> tuple[list[str], Points]:
    background = Samples.read(options.targets, reading_from(options, Reading()), options.categorical, samples.variables)
    names = [*samples.variables, *background.variables]
    known = set(map(folded, [*background.variables, *_among(names, options.ignore)]))
    if lacking := [name for name in samples.variables if folded(name) not in known]:
        raise ValueError(
            f"{options.targets} lacks the variable {lacking[0]!r} after its first three columns, which are the "
            "species, x and y. To leave the variable out, give --ignore."
        )
    ignored = set(map(folded, options.ignore))
    others = background.columns([name for name in background.variables if folded(name) not in ignored])
    own = samples.columns(others, {name: set(column) for name, column in others.items() if column.dtype == object})

    def points_of(is_chosen: Array) -> tuple[dict[str, Array], Array]:
        y = np.repeat([1, 0], [is_chosen.sum(), len(background.table.lines)])
        return {name: np.append(own[name][is_chosen], others[name]) for name in others}, y

    return names, points_of


def _from_rasters(samples: Samples, options: argparse.Namespace) -> tuple[list[str], Points]:
    from maxent_fast.species.layer_files import layers_in
    from maxent_fast.species.rasters import Rasters

    layers = layers_in(options.targets)
    ignored = {folded(name) for name in options.ignore}
    rasters = Rasters({name: path for name, path in layers if folded(name) not in ignored}, n_threads=options.n_threads)
    background, coordinates = rasters.background(options.n_background, options.seed), samples.coordinates

    def points_of(is_chosen: Array) -> tuple[dict[str, Array], Array]:
        found = rasters.training_data(coordinates[is_chosen], background, drop_duplicates=not options.keep_duplicates)
        return found.X, found.y

    return [*rasters.names, *(name for name, _ in layers)], points_of


def predict(options: argparse.Namespace) -> None:
    is_folder = os.path.isdir(options.model)
    paths = sorted(Path(options.model).glob("*.maxent")) or sorted(Path(options.model).glob("*.lambdas"))
    if is_folder and not paths:
        raise ValueError(f"{options.model} holds no .maxent or .lambdas file.")
    models = {
        path.stem: _opened(path).set_params(n_threads=options.n_threads) for path in paths or [Path(options.model)]
    }
    (_write_maps if os.path.isdir(options.data) else _write_table)(models, options)


def _opened(path: Path) -> Any:
    if path.suffix.lower() == ".lambdas":
        return MaxEntSpeciesModel.from_lambdas(path)
    return load_as(path, MaxEntSpeciesModel, "species model")


def _write_maps(models: dict[str, Any], options: argparse.Namespace) -> None:
    from maxent_fast.species.layer_files import is_map_file
    from maxent_fast.species.rasters import Rasters

    is_one_file = options.output.lower().endswith((".tif", ".tiff"))
    if options.output == "-" or (is_one_file and len(models) > 1):
        raise ValueError("Maps need -o: a .tif for one model, or a folder.")
    rasters = Rasters(options.data, n_threads=options.n_threads)
    paths = {name: options.output if is_one_file else os.path.join(options.output, f"{name}.tif") for name in models}
    if not is_one_file:
        os.makedirs(options.output, exist_ok=True)
    for path in paths.values():
        check_output_of_kind(_writing(options, path), is_map_file, "a map of this program's")
    for name, model in models.items():
        with _about(name):
            rasters.predict(model, paths[name], options.scale, clamp=not options.no_clamp)


def _write_table(models: dict[str, Any], options: argparse.Namespace) -> None:
    check_data_output(options)
    fitted = {name: model._fitted for name, model in models.items()}
    names = {name: None for model in fitted.values() for name in model.variables.names}
    levels = {name: own for model in fitted.values() for name, own in model.variables.levels.items()}
    samples = Samples.read(options.data, reading_from(options, Reading()), levels, names)
    columns, table, answers = samples.columns(names, levels), samples.table, []
    for name, model in fitted.items():
        with _about(name):
            points = model.variables.points(columns)
            is_whole, found = ~np.isnan(points).any(axis=0), np.full(points.shape[1], "", object)
            if not is_whole.all():
                warn(f"{np.count_nonzero(~is_whole):,} rows lack a value, and get an empty cell.")
            outputs = model.output(points.compress(is_whole, axis=1), options.scale, not options.no_clamp, 1)
            found[is_whole] = [repr(value).replace(".", table.decimal_mark) for value in outputs.tolist()]
            answers.append(found)
    used, text = set(map(table.place_of, names)), io.StringIO()
    kept = [place for place in range(len(table.header)) if place not in used]
    writer = csv.writer(text, delimiter=table.separator, lineterminator="\n")
    for cells, own in zip([table.header, *table.rows()], [list(models), *zip(*answers, strict=True)], strict=True):
        writer.writerow(map(inert, [*(cells[place] for place in kept), *own]))
    write_text(options.output, [text.getvalue()])


def _among(names: list[str], wanted: Iterable[str]) -> list[str]:
    """As the data spell them."""
    spellings = {folded(name): name for name in names}
    try:
        return [spellings[folded(name)] for name in wanted]
    except KeyError as error:
        raise ValueError(f"There is no variable {error}. They are {first_few(names, MAX_LISTED, repr)}.") from None


def _file_names(species: list[str], folder: str) -> dict[str, str]:
    """Without their endings. A name in the data must not lead out of the folder."""
    stems = {name: re.sub(r"[^\w.-]+|^[.-]", "_", name)[:100] for name in species}
    owners: dict[str, str] = {}
    for name, stem in stems.items():
        if (first := owners.setdefault(stem.casefold(), name)) != name:
            raise ValueError(
                f"The species {first!r} and {name!r} would share a file. Spell them alike, or further apart."
            )
    return {name: os.path.join(folder, stem) for name, stem in stems.items()}


def _writing(options: argparse.Namespace, path: str) -> argparse.Namespace:
    return argparse.Namespace(**vars(options) | {"output": path})


@contextmanager
def _collecting(failures: list[str]) -> Iterator[None]:
    """So that one species' fault does not stop the others."""
    try:
        yield
    except ValueError as error:
        failures.append(str(error))


@contextmanager
def _about(species: str) -> Iterator[None]:
    """Put its name before warnings and errors."""
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            yield
    except ValueError as error:
        raise ValueError(f"{species}: {error}") from None
    for warning in caught:
        warn(f"{species}: {warning.message}")
