"""Users' text on its way to a terminal or a spreadsheet, where it must stay text."""

import re
from typing import Any

# Also amounts and percentages, which are no formulas either.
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
