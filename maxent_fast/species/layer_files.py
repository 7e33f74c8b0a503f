"""Raster files: finding, opening and reading them. It needs the `rasters` extra."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.files import FilePath
from maxent_fast.io.source import error_at, quoted
from maxent_fast.species.variables import LARGEST_VALUE, NO_DATA

try:
    import rasterio
    from rasterio.enums import MaskFlags
except ImportError as error:
    raise ImportError("Rasters need rasterio: pip install 'maxent-fast[rasters]'") from error

# By ending. A file is opened only as what its name says, so that it cannot lead GDAL to other files or to a server.
DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".asc": "AAIGrid", ".grd": "RRASTER", ".bil": "EHdr", ".img": "HFA"}
# A map says under this name what its values are.
MAP_TAG = "maxent_fast_output"
_HEADER_KEYS = frozenset(b"ncols nrows xllcorner yllcorner xllcenter yllcenter cellsize dx dy nodata_value".split())
_NUMERALS = b"0123456789+-.,eE \t\r\n\x1a"


def layers_in(layers: Any) -> list[tuple[str, Path]]:
    if isinstance(layers, Mapping):
        files = [(str(name), Path(path)) for name, path in layers.items()]
    else:
        paths = [Path(layers)] if isinstance(layers, str | os.PathLike) else list(map(Path, layers))
        if len(paths) == 1 and paths[0].is_dir():
            paths = [
                path for path in sorted(paths[0].iterdir()) if path.suffix.lower() in DRIVERS and path.name[0] != "."
            ]
            paths = [path for path in paths if not is_map_file(path)]
        files = [(path.stem, path) for path in paths]
    if not files:
        raise ValueError(f"There is no raster in {layers}. Their names must end in {', '.join(DRIVERS)}.")
    return files


def is_map_file(path: FilePath) -> bool:
    with suppress(OSError, ValueError), open_layer(Path(path)) as file:
        return MAP_TAG in file.tags()
    return False


def read_window(file: Any, band: int, window: Any, out: Array) -> None:
    """In the layer's own units, with NaN for a missing cell."""
    # GDAL takes the last of four bands of bytes for transparency, but here it is a layer like the others.
    found = file.read(band, window=window, masked=MaskFlags.alpha not in file.mask_flag_enums[band - 1])
    out[...] = np.ma.getdata(found)
    out[np.ma.getmask(found) | (out == NO_DATA) | (np.abs(out) > LARGEST_VALUE)] = np.nan
    if (file.scales[band - 1], file.offsets[band - 1]) != (1, 0):
        out *= file.scales[band - 1]
        out += file.offsets[band - 1]


def open_layer(path: Path) -> Any:
    found, driver = path.resolve(strict=True), DRIVERS.get(path.suffix.lower())
    if driver is None:
        raise ValueError(f"The name of {path} must end in one of {', '.join(DRIVERS)}.")
    # GDAL would guess a text grid's type, and read "nan" among whole numbers as 0.
    return rasterio.open(found, driver=driver, **{"DATATYPE": "Float64"} if driver == "AAIGrid" else {})


def check_text_grid(path: Path, n_cells: int) -> None:
    """GDAL would take a word such as NA for 0, and likewise the cells that a cut-off file lacks."""
    found = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            words = line.split()
            if words and words[0].lower() in _HEADER_KEYS:
                words = words[1:2]
            else:
                found += len(words)
            for word in set(words) if line.translate(None, _NUMERALS) else ():
                if word.translate(None, _NUMERALS).lower() not in (b"", b"nan"):
                    text = quoted(word.decode("latin-1"))
                    raise error_at(path, number, f"{text} is not a number. Mark missing cells with {NO_DATA}.")
    if found < n_cells:
        raise error_at(path, None, f"it has {found:,} cells, but its header says {n_cells:,}. It may be cut off.")
