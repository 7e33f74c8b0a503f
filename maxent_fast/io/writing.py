"""Writing a data file."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from maxent_fast.io.source import is_named_gzip
from maxent_fast.storage import FilePath, replacing


@contextmanager
def output_file(path: FilePath) -> Iterator[Any]:
    """A binary file that takes the place of `path` once it is whole. A name that ends in .gz is packed."""
    with (
        replacing(path) as file,
        gzip.GzipFile("", "wb", fileobj=file, mtime=0) if is_named_gzip(path) else nullcontext(file) as output,
    ):
        yield output
