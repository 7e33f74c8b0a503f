"""Users' text on its way to a terminal or a spreadsheet, where it must stay text."""

import re
import unicodedata
from typing import Any

# It also matches amounts and percentages, which a spreadsheet does not run as formulas either.
_is_signed_number = re.compile(r"[-+][$€£¥ ]*(?:[.,]?\d[\d., \u00a0\u202f'’]*(?:[eE][-+]?\d+)?[%$€£¥]?|inf)").fullmatch
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(name: Any) -> str:
    """A user's name for a feature or label, on one line and without control characters."""
    text = str(name)
    return text if text.isprintable() else repr(text)


def inert(cell: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    text = cell.strip()
    return f"'{cell}" if len(text) > 1 and text[0] in "=+-@" and not _is_signed_number(text) else cell


def table_cell(name: Any) -> str:
    """For a printed table, which may be pasted into a spreadsheet."""
    return inert(printable(name))


def without_controls(text: str) -> str:
    """With escapes for the characters that a terminal would obey, but for tabs and line feeds."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


class Summary(str):
    """Text that a console or notebook shows as it is, without quotes. `columns` holds the figures of its table."""

    columns: dict[str, Any]

    def __repr__(self) -> str:
        return str(self)

    def to_frame(self) -> Any:
        """The table as a pandas data frame."""
        import pandas as pd

        return pd.DataFrame(self.columns).infer_objects()


def aligned(rows: list[list[str]], n_left: int = 1) -> str:
    """A table whose first `n_left` columns are flush left, and the others flush right. A row may end early."""
    widths = [max(_width(row[c]) for row in rows if c < len(row)) for c in range(max(map(len, rows)))]

    def padded(place: int, cell: str) -> str:
        gap = " " * (widths[place] - _width(cell))
        return cell + gap if place < n_left else gap + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows)


def _width(text: str) -> int:
    return len(text) + (0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text))
