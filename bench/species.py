"""Species models: beside R's maxnet, at scale, in a search, and on a large map: python -m bench.species

maxnet runs in R, which must be on the PATH, and times itself.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window

from bench.measure import in_new_process, peak_bytes, timed
from bench.species_data import Species, all_species
from bench.tables import Row, markdown
from maxent_fast import MaxEntSpeciesModel, MaxEntSpeciesSearch
from maxent_fast.species.rasters import Rasters

SCRIPT = """
suppressMessages(library(maxnet))
X <- read.csv("X.csv")
for (name in intersect(names(X), c("ontveg", "vegsys"))) X[[name]] <- factor(X[[name]])
cat(system.time(maxnet(X$presence, X[names(X) != "presence"]))[["elapsed"]])
"""
# One species in so many is raced.
STRIDE = 9
SIDE = 10_000
N_LAYERS = 8


def maxnet_seconds(species: Species) -> float:
    """NaN if it fails, as it does where glmnet cannot finish its path."""
    with tempfile.TemporaryDirectory() as folder:
        species.X.assign(presence=species.y).to_csv(Path(folder, "X.csv"), index=False)
        done = subprocess.run(["Rscript", "-e", SCRIPT.strip()], cwd=folder, capture_output=True, text=True)
    return np.nan if done.returncode else float(done.stdout)


def race() -> Iterator[Row]:
    times = []
    for species in list(all_species())[::STRIDE]:
        seconds, _ = timed(partial(MaxEntSpeciesModel(categorical=species.categorical).fit, species.X, species.y), 3)
        times.append((seconds, maxnet_seconds(species)))
    ours, theirs = np.array([pair for pair in times if not np.isnan(pair[1])]).T
    ratios = theirs / ours
    yield [f"Median fit of {len(ours)} species", f"{np.median(ours):.3f} s; maxnet {np.median(theirs):.1f} s"]
    yield [
        "Ratio to maxnet: median, least, greatest",
        f"{np.median(ratios):.0f}×, {ratios.min():.0f}×, {ratios.max():.0f}×",
    ]


def climate(random: Any, n: int) -> Any:
    """Variables that go together, with no two values alike."""
    return random.normal(size=(n, 4)) @ np.random.default_rng(1).normal(size=(4, N_LAYERS)) + random.normal(
        0, 0.5, (n, N_LAYERS)
    )


def records(n: int) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    pool = climate(random, 10 * n)
    scores = -np.abs(pool[:, 0] - 1) / 2 + np.tanh(pool[:, 1]) - pool[:, 2] ** 2 / 10 + pool[:, 3] * pool[:, 4] / 20
    chosen = np.argpartition(-(scores + random.gumbel(size=len(pool))), n)[:n]
    return np.vstack([pool[chosen], climate(random, n)]), np.repeat([1, 0], n)


def large() -> Iterator[Row]:
    seconds, model = timed(partial(MaxEntSpeciesModel().fit, *records(120_000)))
    assert model.result_.converged
    yield [f"120,000 presences and as many background points, {N_LAYERS} variables", f"{seconds:.1f} s"]


def search() -> Iterator[Row]:
    ratios = []
    for species in [species for species in all_species() if species.y.sum() >= 80][::8]:
        data, settings = (species.X, species.y), {"categorical": species.categorical}
        one, whole = (
            timed(partial(MaxEntSpeciesModel(**settings).fit, *data), 3)[0],
            timed(partial(MaxEntSpeciesSearch(**settings).fit, *data))[0],
        )
        ratios.append(whole / one)
    yield [
        "5 multipliers × 4 sets of classes × 4 folds, in single fits",
        f"{np.median(ratios):.0f} ({min(ratios):.0f} to {max(ratios):.0f})",
    ]


def project(folder: str) -> tuple[float, int]:
    model, began = MaxEntSpeciesModel().fit(*records(2000)), time.perf_counter()
    Rasters(folder).predict(model, Path(folder, "map.tif"))
    return time.perf_counter() - began, peak_bytes()


def map_() -> Iterator[Row]:
    profile = {"driver": "GTiff", "height": SIDE, "width": SIDE, "count": 1, "dtype": "float32", "tiled": True}
    strip = climate(np.random.default_rng(0), 256 * SIDE).T.reshape(N_LAYERS, 256, SIDE).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        for number, values in enumerate(strip):
            with rasterio.open(
                Path(folder, f"x{number}.tif"), "w", transform=rasterio.Affine(30, 0, 0, 0, -30, 0), **profile
            ) as file:
                for row in range(0, SIDE, 256):
                    file.write(values[: SIDE - row], 1, window=Window(0, row, SIDE, min(256, SIDE - row)))
        seconds, n_bytes = in_new_process(project, folder)
    yield [
        f"A map of 100 million cells from {N_LAYERS} layers",
        f"{seconds:.0f} s, {n_bytes / 1e6:.0f} MB for the whole process",
    ]


PARTS = {"map": map_, "race": race, "large": large, "search": search}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    print(markdown(["Job", "Result"], [row for name in parser.parse_args().only or PARTS for row in PARTS[name]()]))
