"""Response curves. They need the `plot` extra."""

from typing import Any

from matplotlib import pyplot as plt

from maxent_fast.arrays import Array, Vector
from maxent_fast.display import printable

PANELS_ACROSS = 4
MAX_PANELS = 60
# With more levels than this, their names stand upright.
MAX_LYING_LABELS = 8


def responses(curves: dict[str, tuple[Array, Vector]], output: str) -> Any:
    if not 0 < len(curves) <= MAX_PANELS:
        raise ValueError(f"A figure holds from 1 to {MAX_PANELS} variables; got {len(curves)}. Choose with variables=.")
    n_down = -(-len(curves) // PANELS_ACROSS)
    n_across, plain = -(-len(curves) // n_down), {"parse_math": False, "usetex": False}
    figure = plt.figure(figsize=(0.5 + 2.6 * n_across, 2.1 * n_down), layout="constrained")
    top = 1.05 * max(heights.max() for _, heights in curves.values()) if output == "raw" else 1.02
    for place, (name, (values, heights)) in enumerate(curves.items(), 1):
        ax: Any = figure.add_subplot(n_down, n_across, place)
        if values.dtype.kind == "U":
            ax.bar(range(len(values)), heights)
            style = {"rotation": 90, "fontsize": "x-small"} if len(values) > MAX_LYING_LABELS else {}
            ax.set_xticks(range(len(values)), list(map(printable, values)), **style, **plain)
        else:
            ax.plot(values, heights)
        ax.set_xlabel(printable(name), **plain)
        ax.set_ylim(0, top)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supylabel(f"{output} output", fontsize="medium")
    return figure
