"""Turn the stored races into tables and a plot: python -m bench.report"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench.race import Finish
from bench.tables import markdown
from bench.workloads import WORKLOADS

RESULTS = Path(__file__).with_name("results")
PLOTTED = {"mnist": "MNIST", "news": "20 Newsgroups", "pos": "Parts of speech", "a9a": "Census, two classes"}

Race = dict[str, Any]


def _best(race: Race, library: str, gap: str, solvers: Sequence[str] | None = None) -> tuple[Finish, str] | None:
    """The least time that any solver took, or might have taken had it been left to run."""
    found = [
        (Finish(*entry["finishes"][gap]), entry["solver"])
        for entry in race["entries"]
        if entry["library"] == library and gap in entry["finishes"] and (solvers is None or entry["solver"] in solvers)
    ]
    return min(found, key=lambda pair: (not pair[0].reached, pair[0].seconds), default=None)


def _seconds(found: tuple[Finish, str] | None) -> str:
    return "" if found is None else f"{'' if found[0].reached else '> '}{found[0].seconds:#.3g}".rstrip(".")


def _against(race: Race, library: str, gap: str) -> str:
    ours, theirs = _best(race, "maxent_fast", gap, ["auto"]), _best(race, library, gap)
    if ours is None or theirs is None:
        return ""
    ratio = f"{theirs[0].seconds / ours[0].seconds:.1f}×"
    return f"{_seconds(theirs)} `{theirs[1]}` (**{ratio}**)" if theirs[0].reached else f"{_seconds(theirs)} (> {ratio})"


def one_line(race: Race) -> str:
    times = [
        f"{entry['solver']} " + "/".join(_seconds((Finish(*finish), "")) for finish in entry["finishes"].values())
        for entry in race["entries"]
    ]
    return f"{race['workload']}, C × {race['factor']:g}, intercept {race['has_intercept']}: {', '.join(times)}"


def _peer_table(pairs: list[tuple[Race, Race]], gap: str) -> str:
    rows = [
        [
            f"`{race['workload']}`" + ("" if race["factor"] == 1 else f", C × {race['factor']:g}"),
            _seconds(_best(race, "maxent_fast", gap, ["auto"])),
            _against(race, "scikit-learn", gap),
            _seconds(_best(bare, "maxent_fast", gap, ["auto"])),
            _against(bare, "Cyanure", gap),
            _against(bare, "LIBLINEAR", gap),
        ]
        for race, bare in pairs
        if _best(race, "maxent_fast", gap)
    ]
    return markdown(["Workload", "Ours", "scikit-learn", "Ours, no intercept", "Cyanure", "LIBLINEAR"], rows)


def _own_table(races: list[Race]) -> str:
    names = ["auto", "dual", "newton", "lbfgs", "scgis", "reference"]
    rows = []
    for race in races:
        found = [_best(race, "maxent_fast", "0.0001", [name]) for name in names]
        megabytes = [
            f"{best[0].added_bytes / 1e6:.0f}" if best and best[0].reached else ""
            for best in (found[0], _best(race, "scikit-learn", "0.0001"))
        ]
        rows.append([f"`{race['workload']}`", f"{race['optimum']:.2f}", *map(_seconds, found), *megabytes])
    return markdown(["Workload", "Optimum", *(f"`{name}`" for name in names), "MB, `auto`", "MB, scikit-learn"], rows)


def _worst_choice(races: list[Race]) -> str:
    def lag(race: Race) -> float:
        auto, best = _best(race, "maxent_fast", "0.0001", ["auto"]), _best(race, "maxent_fast", "0.0001")
        return auto[0].seconds / best[0].seconds if auto and best else 1.0

    worst = max(races, key=lag)
    where = f"`{worst['workload']}` at C × {worst['factor']:g}"
    return f"At worst `auto` took {lag(worst):.2f} times as long as our best solver, on {where}.\n"


def _plot(pairs: list[tuple[Race, Race]]) -> Figure:
    """Each peer's time over ours on the same problem. Cyanure's has no intercept."""
    figure = Figure(figsize=(7, 0.9 + 0.6 * len(pairs)), layout="constrained")
    axes = figure.subplots()
    for side, (library, shift) in enumerate([("scikit-learn", -0.2), ("Cyanure", 0.2)]):
        ratios, labels = [], []
        for race in (pair[side] for pair in pairs):
            ours, theirs = _best(race, "maxent_fast", "0.0001", ["auto"])[0], _best(race, library, "0.0001")[0]
            ratios.append(theirs.seconds / ours.seconds)
            labels.append(f"{'' if theirs.reached else 'over '}{ratios[-1]:.1f}×")
        bars = axes.barh([row + shift for row in range(len(pairs))], ratios, 0.38, label=f"than {library}")
        axes.bar_label(bars, labels, padding=3)
    axes.set_yticks(range(len(pairs)), [PLOTTED[race["workload"]] for race, _ in pairs])
    axes.set(title="How many times faster maxent_fast fits", xticks=[], xmargin=0.17)
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    return figure


def main() -> None:
    races = [json.loads(path.read_text()) for path in RESULTS.glob("race-*.json")]
    races.sort(key=lambda race: (list(WORKLOADS).index(race["workload"]), race["factor"]))
    bare = {(race["workload"], race["factor"]): race for race in races if not race["has_intercept"]}
    pairs = [
        (race, bare[key])
        for race in races
        if race["has_intercept"] and (key := (race["workload"], race["factor"])) in bare
    ]
    if not pairs:
        raise SystemExit("There are no results yet. Run python -m bench.classifiers.")
    usual = [pair for pair in pairs if pair[0]["factor"] == 1]
    sections = {
        "Seconds to a gap of 1e-4": _peer_table(usual, "0.0001"),
        "Seconds to a gap of 1e-6": _peer_table(usual, "1e-06"),
        "Weaker and stronger priors": _peer_table([pair for pair in pairs if pair[0]["factor"] != 1], "0.0001"),
        "Our solvers, and added memory": _own_table([race for race, _ in usual])
        + "\n"
        + _worst_choice([race for race, _ in pairs]),
    }
    text = "\n".join(f"### {title}\n\n{table}" for title, table in sections.items())
    (RESULTS / "classifiers.md").write_text(text, encoding="utf-8")
    print(text)
    if plotted := [pair for pair in usual if pair[0]["workload"] in PLOTTED]:
        _plot(plotted).savefig(RESULTS / "race.png", dpi=110)


if __name__ == "__main__":
    main()
