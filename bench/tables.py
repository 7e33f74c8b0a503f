"""Results as Markdown."""

from collections.abc import Iterable, Sequence

Row = Sequence[object]


def markdown(header: Sequence[str], rows: Iterable[Row]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])
