"""The model file: a ZIP archive of one JSON manifest and the arrays that it names."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

FORMAT_VERSION = 1

FilePath = str | os.PathLike[str]
State = dict[str, Any]
"""Nested dicts and lists of strings, numbers, booleans, None and NumPy arrays of numbers."""


class Saveable:
    """A model that can be saved. `load` finds its class by name among the package's public names."""

    def save(self, path: FilePath) -> None:
        """Write the model to exactly this path. If that fails, an older file there stays whole."""
        write_state(path, type(self).__name__, self._to_state())

    def _to_state(self) -> State:
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: State) -> Self:
        """The state comes from a file: check every index that a kernel will trust, and raise ValueError."""
        raise NotImplementedError


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is whole."""
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_state(path: FilePath, kind: str, state: State) -> None:
    arrays: list[np.ndarray] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiub":
            raise ValueError(f"A model file cannot hold a {type(value).__name__}.")
        arrays.append(value.astype(value.dtype.newbyteorder("<"), order="C", copy=False))
        return {"$array": len(arrays) - 1, "dtype": arrays[-1].dtype.str, "shape": value.shape}

    manifest = json.dumps({"version": FORMAT_VERSION, "kind": kind, "state": state}, default=set_aside)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("manifest.json", manifest)
        for number, array in enumerate(arrays):
            archive.writestr(f"{number}.bin", array.tobytes())


def read_state(path: FilePath) -> tuple[str, State]:
    with zipfile.ZipFile(path) as archive:

        def restore(entry: State) -> Any:
            if "$array" not in entry:
                return entry
            return np.frombuffer(archive.read(f"{entry['$array']}.bin"), entry["dtype"]).reshape(entry["shape"]).copy()

        manifest = json.loads(archive.read("manifest.json"), object_hook=restore)
    return manifest["kind"], manifest["state"]
