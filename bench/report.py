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
COLOURS = {"maxent_fast": "tab:red", "Cyanure": "tab:blue", "scikit-learn": "tab:orange", "LIBLINEAR": "tab:green"}
PLOTTED = ("mnist", "news", "pos", "synthetic")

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
    figure = Figure(figsize=(3.1 * len(pairs) + 0.5, 3.4), layout="constrained")
    lines = {}
    for axes, pair in zip(figure.subplots(1, len(pairs), sharey=True, squeeze=False)[0], pairs, strict=True):
        for race in pair:
            for entry in race["entries"]:
                library = entry["library"]
                if entry["curve"] and (library != "maxent_fast" or entry["solver"] == "auto"):
                    seconds, gaps = zip(*entry["curve"], strict=True)
                    width, style = 2.5 if library == "maxent_fast" else 1, "o-" if race["has_intercept"] else "o--"
                    (lines[library],) = axes.loglog(
                        seconds, [max(gap, 1e-7) for gap in gaps], style, color=COLOURS[library], lw=width, ms=2 * width
                    )
        axes.tick_params(which="minor", labelbottom=False)
        axes.axhline(1e-4, color="grey", lw=0.5)
        axes.set(title=pair[0]["workload"], xlabel="seconds for the whole fit", ylim=(7e-8, 10))
    figure.axes[0].set_ylabel("relative gap to the optimum")
    title = "A line per solver. Solid: with an intercept. Dashed: without."
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines), frameon=False, title=title)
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
