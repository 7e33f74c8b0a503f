"""Environmental layers on one grid: sampling them, and writing a model's map. It needs the `rasters` extra."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.settings import check_values
from maxent_fast.base.threads import thread_count
from maxent_fast.files import FilePath, replacing
from maxent_fast.messages import check_count, first_few, warn
from maxent_fast.species.layer_files import DRIVERS, MAP_TAG, check_text_grid, layers_in, open_layer, read_window
from maxent_fast.species.suitability import OUTPUT
from maxent_fast.species.variables import MAX_LISTED, warn_of_unseen
from maxent_fast.tables.cells import level_name

# isort: split
# After layer_files, whose error names the extra to install.
import rasterio
from rasterio.windows import Window

# A window of this side, with 20 layers, takes 40 MB.
TILE = 512
# GDAL would otherwise keep blocks in a twentieth of the machine's memory.
CACHE_BYTES = 64 << 20
# Grids whose corners differ by less than this part of a cell are the same.
SAME_GRID = 0.01


class TrainingData(NamedTuple):
    """`X` is a dict of columns, and `coordinates` has the x and y of each row's cell."""

    X: dict[str, Array]
    y: Array
    coordinates: Array


class Rasters:
    """Layers on one grid. Each is named by its file, or by its band's description in a file of several.

    Parameters
    ----------
    layers : path, list of paths or dict
        A folder of GeoTIFF, .asc, .grd, .bil or .img files; some such files; or a dict from names to them.
    n_threads : int or None, default=None
        None uses all cores.

    Examples
    --------
    >>> from pathlib import Path
    >>> from maxent_fast.species.rasters import Rasters
    >>> _ = Path("rain.asc").write_text("ncols 2\\nnrows 1\\nxllcorner 0\\nyllcorner 0\\ncellsize 1\\n5 7\\n")
    >>> Rasters(["rain.asc"]).at([[1.5, 0.5]])["rain"].tolist()
    [7.0]
    """

    def __init__(self, layers: Any, *, n_threads: int | None = None) -> None:
        check_values(n_threads=n_threads)
        self._n_threads = n_threads
        self._bands: dict[str, tuple[Path, int]] = {}
        for number, (name, path) in enumerate(layers_in(layers)):
            with open_layer(path) as file:
                if not number:
                    self._first, self.shape, self.transform, self.crs = path, file.shape, file.transform, file.crs
                    self._is_tiled = file.block_shapes[0][1] < file.width
                self._require_same_grid(path, file)
                if file.driver == "AAIGrid":
                    check_text_grid(path, file.height * file.width)
                for band, description in enumerate(file.descriptions, 1):
                    own = name if file.count == 1 else description or f"{name}_{band}"
                    if self._bands.setdefault(own, (path, band)) != (path, band):
                        raise ValueError(f"{self._bands[own][0]} and {path} both give a layer named {own!r}.")
        self.names = list(self._bands)

    def _require_same_grid(self, path: Path, file: Any) -> None:
        corners = np.array([[0, 0], [self.shape[1], 0], [0, self.shape[0]]], float).T
        offsets = _mapped(~self.transform, *_mapped(file.transform, *corners)) - corners
        for what, differs in [
            (f"size ({file.shape} against {self.shape})", file.shape != self.shape),
            ("extent or cell size", np.abs(offsets).max() > SAME_GRID),
            (
                "coordinate system",
                file.crs and self.crs and file.crs != self.crs and file.crs.to_proj4() != self.crs.to_proj4(),
            ),
        ]:
            if differs:
                raise ValueError(f"{path} is on another grid than {self._first}: they differ in {what}. Resample one.")

    def at(self, coordinates: Any) -> dict[str, Array]:
        """The layers' values at some points.

        Parameters
        ----------
        coordinates : array of shape (points, 2)
            x and y, such as longitude and latitude, in the layers' own system.

        Returns
        -------
        dict
            A column for each layer, with NaN where it has no data, and off the map.
        """
        return self._columns(self._values_of(self._cells_of(coordinates)))

    def background(self, n: int = 10_000, random_state: Any = 0) -> TrainingData:
        """A uniform sample of the cells that have every value, or all of them if there are no more.

        Parameters
        ----------
        n : int, default=10000
            The most cells.
        random_state : int or None, default=0
            The seed.

        Returns
        -------
        TrainingData
            A named tuple of `X`, `y` and `coordinates`.
        """
        check_count("n", n)
        random, keys = np.random.default_rng(random_state), np.empty(0)
        cells, kept = np.empty(0, np.int64), np.empty((len(self.names), 0))
        for window, values in self._each_window(self._windows(), self.names, lambda values: values):
            drawn = random.random((values.shape[1],))
            own = np.flatnonzero((drawn < (keys.max() if len(keys) == n else 1)) & ~np.isnan(values).any(axis=0))
            rows, columns = np.divmod(own, window.width)
            keys, kept = np.append(keys, drawn[own]), np.hstack([kept, values[:, own]])
            cells = np.append(cells, (rows + window.row_off) * self.shape[1] + columns + window.col_off)
            if len(keys) > n:
                lowest = np.argpartition(keys, n)[:n]
                keys, cells, kept = keys[lowest], cells[lowest], kept[:, lowest]
        if not len(cells):
            raise ValueError("No cell has a value in every layer.")
        order = np.argsort(cells)
        return TrainingData(self._columns(kept[:, order]), np.zeros(len(cells), int), self._centres(cells[order]))

    def training_data(self, presences: Any, background: Any = 10_000, *, drop_duplicates: bool = True) -> TrainingData:
        """The presences' cells, followed by background ones. Presences off the map or without data get a warning.

        Parameters
        ----------
        presences : array of shape (points, 2)
            x and y, in the layers' own system.
        background : int or TrainingData, default=10000
            How many cells to sample, or the result of `background`, to share among species.
        drop_duplicates : bool, default=True
            Count the records in one cell as one.

        Returns
        -------
        TrainingData
            A named tuple of `X`, `y` and `coordinates`.
        """
        if not isinstance(background, TrainingData):
            check_count("background", background)
        cells = self._cells_of(presences)
        values = self._values_of(cells)
        is_off, has_gap = cells < 0, np.isnan(values).any(axis=0)
        if has_gap.all():
            raise ValueError(
                "No presence lies on a cell with data. Are x and y swapped, or in another coordinate system?"
            )
        if has_gap.any():
            counts = f"{is_off.sum():,} off the map and {(has_gap & ~is_off).sum():,} on cells without data"
            warn(f"Some presences are left out: {counts}. The first is at position {has_gap.argmax()}.")
        kept = np.flatnonzero(~has_gap)
        kept = kept[np.sort(np.unique(cells[kept], return_index=True)[1])] if drop_duplicates else kept
        others = background if isinstance(background, TrainingData) else self.background(background)
        X = {name: np.append(own[kept], others.X[name]) for name, own in self._columns(values).items()}
        return TrainingData(
            X, np.append(np.ones(len(kept), int), others.y), np.vstack([self._centres(cells[kept]), others.coordinates])
        )

    def predict(self, model: Any, path: FilePath, output: str = "cloglog", *, clamp: bool = True) -> None:
        """Write a model's map as a GeoTIFF, window by window. A cell that lacks one of its variables gets NaN.

        Parameters
        ----------
        model : MaxEntSpeciesModel
            A fitted model.
        path : path
            The file to write. If that fails, an older file there stays whole.
        output : {"cloglog", "logistic", "raw"}, default="cloglog"
            The scale.
        clamp : bool, default=True
            Hold each variable and feature within its range in training.
        """
        OUTPUT.check("output", output)
        if DRIVERS.get(Path(path).suffix.lower()) != "GTiff":
            raise ValueError(f"A map is a GeoTIFF, so its name must end in .tif; got {path}.")
        fitted = getattr(model, "best_estimator_", model)._fitted
        variables = fitted.variables
        unseen: set[tuple[str, str]] = set()
        if absent := [name for name in variables.names if name not in self._bands]:
            raise ValueError(
                f"There is no layer for {first_few(absent, MAX_LISTED, repr)}, which the model was trained on."
            )
        if os.path.exists(path) and (
            not os.path.isfile(path) or any(os.path.samefile(path, own) for own, _ in self._bands.values())
        ):
            raise ValueError(f"{path} is one of the layers, or no plain file. Name another for the map.")

        def predicted(values: Array) -> Array:
            answers, is_whole = np.full(values.shape[1], np.nan, np.float32), ~np.isnan(values).any(axis=0)
            columns = dict(
                zip(variables.names, values if is_whole.all() else values.compress(is_whole, axis=1), strict=True)
            )
            points = variables.points(columns, warns=False)
            for name, codes in zip(variables.names, points, strict=False):
                if name in variables.levels and variables.are_all_levels:
                    unseen.update(
                        (name, level_name(level)) for level in np.unique(columns[name][codes < 0])[:MAX_LISTED].tolist()
                    )
            answers[is_whole] = fitted.output(points, output, clamp, 1)
            return answers

        profile = {"driver": "GTiff", "height": self.shape[0], "width": self.shape[1], "count": 1, "dtype": "float32"}
        profile |= {"crs": self.crs, "transform": self.transform, "nodata": np.nan, "BIGTIFF": "IF_SAFER"}
        profile |= {"tiled": True, "blockxsize": TILE, "blockysize": TILE} if self._is_tiled else {}
        with (
            replacing(path) as file,
            rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES),
            rasterio.open(file.name, "w", **profile) as map_file,
        ):
            map_file.update_tags(**{MAP_TAG: output})
            for window, answers in self._each_window(self._windows(), variables.names, predicted):
                map_file.write(answers.reshape(window.height, window.width), 1, window=window)
        for name in sorted({name for name, _ in unseen}):
            warn_of_unseen(name, sorted(level for own, level in unseen if own == name))

    def _columns(self, values: Array) -> dict[str, Array]:
        return dict(zip(self.names, values, strict=True))

    def _cells_of(self, coordinates: Any) -> Array:
        """Numbered row by row, with −1 off the map."""
        places = np.asarray(coordinates, np.float64)
        if places.ndim != 2 or places.shape[1] != 2:
            raise ValueError(f"The coordinates have shape {places.shape}; expected a row of x and y for each point.")
        with np.errstate(invalid="ignore"):
            columns, rows = np.floor(_mapped(~self.transform, *places.T) + 1e-9)
            is_inside = (columns >= 0) & (columns < self.shape[1]) & (rows >= 0) & (rows < self.shape[0])
            return np.where(is_inside, rows * self.shape[1] + columns, -1).astype(np.int64)

    def _centres(self, cells: Array) -> Array:
        rows, columns = np.divmod(cells, self.shape[1])
        return _mapped(self.transform, columns + 0.5, rows + 0.5).T

    def _values_of(self, cells: Array) -> Array:
        (rows, columns), (height, width) = np.divmod(cells, self.shape[1]), self._window_shape
        found, windows = np.full((len(self.names), len(cells)), np.nan), self._windows()
        numbers = np.where(cells < 0, -1, rows // height * -(-self.shape[1] // width) + columns // width)
        order = np.flatnonzero(cells >= 0)[np.argsort(numbers[cells >= 0], kind="stable")]
        needed, firsts = np.unique(numbers[order], return_index=True)
        read = self._each_window([windows[number] for number in needed], self.names, lambda values: values)
        for (window, values), own in zip(read, np.split(order, firsts[1:]), strict=False):
            found[:, own] = values[:, (rows[own] - window.row_off) * window.width + columns[own] - window.col_off]
        return found

    @property
    def _window_shape(self) -> tuple[int, int]:
        """Whole blocks of the files, so that none is unpacked twice."""
        return (TILE, TILE) if self._is_tiled else (max(TILE * TILE // self.shape[1], 1), self.shape[1])

    def _windows(self) -> list[Any]:
        (n_rows, n_columns), (height, width) = self.shape, self._window_shape
        corners = ((row, column) for row in range(0, n_rows, height) for column in range(0, n_columns, width))
        return [
            Window(column, row, min(width, n_columns - column), min(height, n_rows - row)) for row, column in corners
        ]

    def _each_window(
        self, windows: list[Any], names: Sequence[str], use: Callable[[Array], Array]
    ) -> Iterator[tuple[Any, Array]]:
        """In order, with what `use` makes of its layers × cells. Each thread opens the files for itself."""
        own, n_threads = threading.local(), thread_count(self._n_threads)

        def work(window: Any) -> tuple[Any, Array]:
            if not hasattr(own, "files"):
                own.files = {path: open_layer(path) for path in {self._bands[name][0] for name in names}}
                for file in own.files.values():
                    opened.callback(file.close)
            values = np.empty((len(names), window.height, window.width))
            for layer, (path, band) in zip(values, map(self._bands.__getitem__, names), strict=True):
                read_window(own.files[path], band, window, layer)
            return window, use(values.reshape(len(names), -1))

        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), ExitStack() as opened, ThreadPoolExecutor(n_threads) as pool:
            waiting: deque[Future[tuple[Any, Array]]] = deque()
            for window in windows:
                waiting.append(pool.submit(work, window))
                if len(waiting) > n_threads:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)


def _mapped(transform: Any, x: Array, y: Array) -> Array:
    return np.reshape(transform[:6], (2, 3)) @ np.array([x, y, np.ones(len(x))])
