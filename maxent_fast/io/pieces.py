"""A data file read a piece at a time, so that memory stays bounded and a pipe is answered as its lines arrive."""

from collections.abc import Iterator
from dataclasses import replace

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.formats import read_unencoded, with_format
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import Feed, NoRows

# These have no lines to cut at, or a layout that only the whole file shows.
WHOLE_FORMATS = ("idx", "folders", "otsoft")


def read_pieces(path: FilePath, reading: Reading) -> Iterator[Dataset]:
    """Rows without labels, not yet encoded. Only a set that is named by a column can span two pieces."""
    reading = with_format(path, reading)
    if reading.format in WHOLE_FORMATS:
        yield read_unencoded(path, reading, labelled=False)
        return
    feed, has_rows, has_points = Feed(path, reading), False, False
    while not feed.has_ended:
        try:
            data = read_unencoded(feed, reading, labelled=False)
        except NoRows:
            if feed.has_ended and not has_rows:
                raise
            continue
        if reading.format in ("csv", "tsv"):
            mark = reading.decimal if has_rows and reading.decimal else "." if has_points else None
            if mark and data.reading.decimal not in (None, mark):
                cause = "from here on the numbers have another decimal mark than before."
                raise data.error_in_row(0, f"{cause} If the earlier marks were thousands, say so with --decimal.")
            values = data.cells().matrix.values
            has_points = has_points or (values is not None and bool((values % 1 > 0).any()))
            reading = replace(reading, decimal=data.reading.decimal)
        elif reading.format == "tadm":
            reading = data.reading
        has_rows = True
        yield data
