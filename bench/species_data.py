"""The species of three regions in the disdat collection (Elith and others 2020), with independent surveys of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.datasets import locate

CATEGORIES = ["ontveg", "vegsys"]
# The columns that come before the variables.
N_LEADING = 6


class Species(NamedTuple):
    name: str
    X: Any
    y: Any
    categorical: list[str]
    sites: Any
    is_present: Any


def all_species(regions: tuple[str, ...] = ("AWT", "CAN", "NSW")) -> Iterator[Species]:
    for region in regions:
        presences, background = (
            pd.read_csv(locate(f"species/disdat/{region}train_{part}.csv.gz")) for part in ("po", "bg")
        )
        variables = list(presences.columns[N_LEADING:])
        for (group, name), own in presences.groupby(["group", "spid"]):
            ending = "" if region == "CAN" else f"_{group}"
            sites, found = (
                pd.read_csv(locate(f"species/disdat/{region}test_{part}{ending}.csv.gz")) for part in ("env", "pa")
            )
            X = pd.concat([own[variables], background[variables]], ignore_index=True)
            y, categorical = np.repeat([1, 0], [len(own), len(background)]), [c for c in CATEGORIES if c in variables]
            yield Species(name, X, y, categorical, sites[variables], found[name].to_numpy())
