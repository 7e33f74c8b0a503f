"""The model file: a ZIP archive of one JSON manifest and the arrays that it names. See docs/model-files.md."""

import io
import json
import math
import os
import re
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, Self

import numpy as np

from maxent_fast.files import FilePath, replacing

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
ZIP_SIGNATURE = b"PK\x03\x04"
MODEL_START = re.compile(rb'PK\x03\x04.{26}manifest\.json\{"version": \d+, "kind": "(?!checkpoint")', re.DOTALL)
# Numbers, booleans, fixed-width text and times: every type that holds no pointer.
ARRAY_TYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[US][1-9]\d{0,7}|[Mm]8\[\d{0,4}[A-Za-z]{1,2}\])")
JSON_TYPES = {str, int, bool, type(None)}
BLOCK_BYTES = 1 << 20

State = dict[str, Any]
"""Nested dicts, lists and tuples of strings, bytes, numbers, booleans, None and NumPy arrays."""


class Saveable:
    """A model that can be saved. `load` finds its class by name among the package's public names.

    Its `reading_`, which says how its training file was read, is saved and restored here for every kind of model.
    """

    def save(self, path: FilePath) -> None:
        """Write the model to exactly this path. If that fails, an older file there stays whole.

        Parameters
        ----------
        path : path
            The file to write. `maxent_fast.load` opens it.
        """
        reading = {"reading_": self.reading_} if hasattr(self, "reading_") else {}
        write_state(path, self._saved_class().__name__, self._to_state() | reading)

    @classmethod
    def _saved_class(cls) -> Any:
        """Loading imports no one else's code, so a user's subclass comes back as the class that it extends."""
        return next(base for base in cls.__mro__ if base.__module__.startswith("maxent_fast."))

    def _to_state(self) -> State:
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: State) -> Self:
        """The state comes from a file: check every index that a kernel will trust, and raise ValueError."""
        raise NotImplementedError


def is_model_file(path: FilePath) -> bool:
    """Whether the file starts as `save` starts one, however damaged the rest is. A checkpoint is no model."""
    with open(path, "rb") as file:
        return MODEL_START.match(file.read(200)) is not None


def write_state(path: FilePath, kind: str, state: State) -> None:
    arrays: list[np.ndarray] = []
    manifest = json.dumps({"version": FORMAT_VERSION, "kind": kind, "state": _encoded(state, arrays)})
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so that equal states give equal files.
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest)
        for number, array in enumerate(arrays):
            archive.writestr(zipfile.ZipInfo(f"{number}.bin"), _bytes_of(array))


def is_storable(value: Any) -> bool:
    try:
        _encoded(value, [])
    except ValueError:
        return False
    return True


def read_state(path: FilePath) -> tuple[str, State]:
    """The kind of model and its state. Time and memory are in proportion to the file's size."""
    with open(path, "rb") as opened:
        file: IO[bytes] = opened if opened.seekable() else io.BytesIO(opened.read())
        if not ZIP_SIGNATURE.startswith(file.read(len(ZIP_SIGNATURE))):
            raise ValueError(f"{path} is not a maxent_fast model file.")
        with damage_reported(path):
            is_whole = zipfile.is_zipfile(file)
        if not is_whole:
            raise ValueError(f"{path} is cut off: the end of the model file is missing.")
        with damage_reported(path):
            archive = _Archive(file)
            manifest = json.loads(archive.manifest())
            if manifest["version"] in range(1, FORMAT_VERSION + 1):
                return str(manifest["kind"]), {**archive.decoded(manifest["state"])}
            if not manifest["version"] > FORMAT_VERSION:
                raise ValueError("its version is unknown")
    raise ValueError(
        f"{path} is newer than this maxent_fast: it has format version {manifest['version']}, and the latest known "
        f"here is {FORMAT_VERSION}. Upgrade maxent_fast."
    )


@contextmanager
def damage_reported(path: FilePath) -> Iterator[None]:
    """Whatever goes wrong while a file's contents are taken apart is the file's fault."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}.") from error
    except (
        *(ValueError, TypeError, IndexError, AttributeError, ArithmeticError, RuntimeError),
        *(EOFError, OSError, struct.error, zipfile.BadZipFile),
    ) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.') or 'a part ends early'}.") from error


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _encoded(value: Any, arrays: list[np.ndarray]) -> Any:
    """The value in strict JSON. What JSON lacks becomes an object whose first key starts with "$"."""
    if isinstance(value, np.ndarray):
        return _encoded_array(value, arrays)
    if isinstance(value, np.generic) and value.dtype.char not in "gG":
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, tuple):
        return {"$tuple": _encoded(list(value), arrays)}
    if isinstance(value, list):
        return value if set(map(type, value)) <= JSON_TYPES else [_encoded(item, arrays) for item in value]
    if not isinstance(value, Mapping):
        raise ValueError(f"A model file cannot hold a {type(value).__name__}.")
    values = _encoded(list(value.values()), arrays)
    if all(isinstance(key, str) and not key.startswith("$") for key in value):
        return dict(zip(value, values, strict=True))
    return {"$keys": _encoded(list(value), arrays), "values": values}


def _encoded_array(array: np.ndarray, arrays: list[np.ndarray]) -> State:
    if array.dtype.kind in "OT":
        return {"$objects": _encoded(array.reshape(-1).tolist(), arrays), "shape": array.shape}
    dtype = array.dtype.newbyteorder("<")
    if not ARRAY_TYPE.fullmatch(dtype.str):
        raise ValueError(f"A model file cannot hold an array of {array.dtype}.")
    arrays.append(np.asarray(array, dtype, order="C"))
    return {"$array": len(arrays) - 1, "dtype": dtype.str, "shape": array.shape}


class _Archive:
    """Members are uncompressed, lie within the file and are read once each, so no small file unpacks to much."""

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, os.SEEK_END)
        self._zip = zipfile.ZipFile(file)
        members = self._zip.infolist()
        if any(info.compress_type != zipfile.ZIP_STORED or info.compress_size != info.file_size for info in members):
            raise ValueError("a part is compressed or has two sizes, which `save` never writes")
        if sum(info.file_size for info in members) > size:
            raise ValueError("its parts claim more bytes than the file has")
        self._unread = {info.filename: info for info in members}

    def manifest(self) -> bytes:
        return self._zip.read(self._unread.pop(MANIFEST))

    def decoded(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decoded(item) for item in value] if {list, dict} & set(map(type, value)) else value
        if not isinstance(value, dict):
            return value
        if "$array" in value:
            return self._array(self._unread.pop(f"{value['$array']}.bin"), value["dtype"], value["shape"])
        if "$objects" in value:
            return np.fromiter(self.decoded(value["$objects"]), object).reshape(value["shape"])
        if "$float" in value:
            return float(value["$float"])
        if "$bytes" in value:
            return bytes.fromhex(value["$bytes"])
        if "$tuple" in value:
            return tuple(self.decoded(value["$tuple"]))
        if "$keys" in value:
            return dict(zip(self.decoded(value["$keys"]), self.decoded(value["values"]), strict=True))
        return dict(zip(value, self.decoded(list(value.values())), strict=True))

    def _array(self, member: zipfile.ZipInfo, type_name: str, shape: list[int]) -> np.ndarray:
        if not ARRAY_TYPE.fullmatch(type_name):
            raise ValueError(f"{member.filename} has the unknown type {type_name!r}")
        dtype = np.dtype(type_name)
        array = np.empty(member.file_size // dtype.itemsize, dtype)
        if array.nbytes != member.file_size:
            raise ValueError(f"{member.filename} does not hold a whole number of values")
        raw = _bytes_of(array)
        with self._zip.open(member) as stream:
            for start in range(0, len(raw), BLOCK_BYTES):
                raw[start : start + BLOCK_BYTES] = stream.read(BLOCK_BYTES)
        if dtype.kind == "U" and array.view("<u4").max(initial=0) > 0x10FFFF:
            raise ValueError(f"{member.filename} is not text")
        return array.astype(dtype.newbyteorder("="), copy=False).reshape(shape)
