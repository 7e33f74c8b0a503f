"""Documents in folders, as text collections are often shipped: a folder for each label, and a file for each text."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, text_blocks
from maxent_fast.tables.frames import Levels, table_cells

COLUMN = "text"


def read_folders(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    """Rows come in the order of the files' paths. Hidden files, whose names start with a point, are skipped."""
    root = Path(path)
    if not root.is_dir():
        raise error_at(path, None, "this is not a folder.")
    found = (file.relative_to(root) for file in root.rglob("*") if file.is_file())
    files = sorted(file for file in found if not any(part.startswith(".") for part in file.parts))
    if labelled and (loose := [file for file in files if len(file.parts) == 1]):
        raise error_at(root / loose[0], None, "it has no label. Move it into a label's folder, or out of this one.")
    texts = ["".join(block for _, block in text_blocks(root / file, reading)).strip() for file in files]
    cells = table_cells([], np.empty((len(files), 0)), {COLUMN: Levels(texts, np.arange(len(files)))})
    labels = np.array([file.parts[0] for file in files], object) if labelled else None
    data = Dataset.of_cells(path, replace(reading, text=(COLUMN,)), cells, np.zeros(len(files), int), labels=labels)
    return replace(data, sources=tuple((row, root / file) for row, file in enumerate(files)))
