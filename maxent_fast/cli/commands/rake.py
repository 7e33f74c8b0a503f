"""`rake`: a survey's table with a column of weights that meet known totals."""

import argparse
import csv
import io
import sys
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from maxent_fast.cli.destinations import check_data_output
from maxent_fast.cli.options import add_json_option, add_output_options, add_text_options, reading_from
from maxent_fast.display import inert
from maxent_fast.io.reading import Reading, format_by_name

if TYPE_CHECKING:
    from maxent_fast.io.table import Table

TARGET_COLUMNS = ("variable", "level", "total")


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "rake",
        help="weight a survey's rows to meet known totals",
        description="Add a column of weights to a CSV or TSV table, and report each margin before and after.",
    )
    parser.add_argument("data", metavar="DATA", help="a table with a row for each respondent, or - for stdin")
    parser.add_argument("targets", metavar="TARGETS", help="a table with the columns variable, level and total")
    add_output_options(parser, default="-", metavar="FILE", help="default: the table to stdout, the report to stderr")
    parser.add_argument("--base-weight", metavar="COLUMN", help="the weights to start from (default: equal)")
    parser.add_argument("--total", type=float, metavar="N", help="scale each margin to this sum, as percentages need")
    parser.add_argument("--name", default="raked_weight", help="of the new column (default: %(default)s)")
    pair: dict[str, Any] = {"nargs": 2, "type": float, "metavar": ("LEAST", "MOST")}
    parser.add_argument("--bounds", **pair, help="for each weight; inf leaves the top open")
    parser.add_argument("--ratio-bounds", **pair, help="for each weight over its base weight, scaled to the total")
    add_json_option(parser)
    add_text_options(parser.add_argument_group("reading the tables", "--skip-lines applies to DATA alone."))
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from maxent_fast.cli.output import print_json
    from maxent_fast.files import write_text
    from maxent_fast.io.table import Table
    from maxent_fast.models.distribution.raking import rake

    check_data_output(options)
    targets = _read_targets(options)
    wanted = [*targets, *filter(None, [options.base_weight])]
    table = Table(options.data, reading_from(options, Reading(format_by_name(options.data))), wanted, targets)
    if table.has(options.name):
        raise ValueError(f"The table already has a column {options.name!r}. Give the new one another with --name.")
    weighting = rake(
        {variable: _column(table, variable, totals) for variable, totals in targets.items()},
        targets,
        total=options.total,
        base_weights=_amounts(table, options.base_weight) if options.base_weight else None,
        bounds=options.bounds,
        ratio_bounds=options.ratio_bounds,
    )
    is_printed = options.output == "-"
    if not (is_printed and options.json):
        text = _weighted_table(table, options.name, weighting.weights.tolist())
        write_text(options.output, [text], "utf-8" if is_printed else options.encoding or "utf-8")
    if options.json:
        names = ("status", "effective_sample_size", "design_effect", "weights")
        margins = [margin._asdict() for margin in weighting.margins]
        print_json({name: getattr(weighting, name) for name in names} | {"margins": margins})
    else:
        print(weighting.summary(), file=sys.stderr if is_printed else sys.stdout)


def _read_targets(options: argparse.Namespace) -> dict[str, Any]:
    """For each variable, a dict of its levels' totals, or the total of its numbers."""
    from maxent_fast.io.records import folded
    from maxent_fast.io.table import Table

    reading = replace(reading_from(options, Reading(format_by_name(options.targets))), skip_lines=0)
    table = Table(options.targets, reading, TARGET_COLUMNS, TARGET_COLUMNS[:2])
    place = table.place_of("total")
    names, (levels, codes) = table.texts(table.place_of("variable")), table.levels(table.place_of("level"))
    spellings: dict[str, str] = {}
    variables = [spellings.setdefault(folded(name), name) for name in names]
    # A variable with one row and no level is a column of numbers.
    n_rows = Counter(variables)
    is_numeric = [not levels[code] and n_rows[variable] == 1 for variable, code in zip(variables, codes, strict=True)]
    table.filled_levels(table.place_of("level"), excused=is_numeric)
    # With --total each margin may have its own units. Without it, all must be percentages or none.
    margins = {variable for variable, numeric in zip(variables, is_numeric, strict=True) if not numeric}
    for name in margins if options.total else [None]:
        table.drop_percent_signs(place, [name in (None, variable) for variable in variables])
    targets: dict[str, Any] = {}
    for row, (variable, code, total) in enumerate(zip(variables, codes, table.numbers([place])[0], strict=True)):
        if is_numeric[row]:
            targets[variable] = total
        elif total < 0:
            raise table.error_in(place, row, "a number is negative.")
        elif levels[code] in targets.setdefault(variable, {}):
            raise table.error_in(table.place_of("level"), row, f"{levels[code]!r} has a second total for {variable!r}.")
        else:
            targets[variable][levels[code]] = total
    return targets


def _amounts(table: "Table", column: str) -> Any:
    place = table.place_of(column)
    amounts = table.numbers([place])[0]
    if amounts.min() < 0:
        raise table.error_in(place, amounts.argmin(), "a number is negative.")
    return amounts


def _column(table: "Table", variable: str, totals: Any) -> Any:
    """Each row's level as the targets spell it. Case and spacing count only where two targets differ in no more."""
    import numpy as np

    from maxent_fast.io.records import folded

    if not isinstance(totals, dict):
        return table.numbers([table.place_of(variable)])[0]
    counts = Counter(map(folded, totals))
    spellings = {folded(level): level for level in totals if counts[folded(level)] == 1}
    levels, codes = table.filled_levels(table.place_of(variable))
    return np.array([spellings.get(folded(level), level) for level in levels], object)[codes]


def _weighted_table(table: "Table", name: str, weights: list[float]) -> str:
    text, decimal = io.StringIO(), table.decimal_mark
    writer = csv.writer(text, delimiter=table.separator, lineterminator="\n")
    writer.writerow(map(inert, [*table.header, name]))
    for cells, weight in zip(table.rows(), weights, strict=True):
        writer.writerow([*map(inert, cells), repr(weight).replace(".", decimal)])
    return text.getvalue()
