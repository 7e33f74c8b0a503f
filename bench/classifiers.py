"""Race the classifier against its peers: python -m bench.classifiers [WORKLOAD …] [--factors 1 0.01 100]"""

import argparse
import dataclasses
import importlib
import json
import sys
from typing import Any

from bench import race, report
from bench.task import Task
from bench.workloads import WORKLOADS, available

PEERS = {"scikit-learn": "scikit_learn", "Cyanure": "cyanure", "LIBLINEAR": "liblinear"}
OWN_SOLVERS = ("dual", "newton", "lbfgs", "scgis")
# Others get this many times what `auto` took: enough to measure the lead at the usual C, and to see it at the rest.
PATIENCE = {"usual C": {"peers": 22.0, "ours": 3.0}, "other C": {"peers": 1.2, "ours": 0.6}}
# Fits under L1 are long, so peers get less.
L1_PATIENCE = 3.3


def run_task(task: Task, is_usual: bool, patience_factor: float) -> dict[str, Any]:
    gaps = (1e-4, 1e-6) if is_usual and not task.l1_ratio else (1e-4,)
    if task.l1_ratio:
        optimum, auto = race.run_ours_alone(task, gaps[0])
    else:
        optimum = race.find_optimum(task, gaps[-1] / 10)
        auto = race.run_ours(task, optimum, dict.fromkeys(gaps, 3600), "auto")
    patience = dict(PATIENCE["usual C" if is_usual else "other C"])
    if task.l1_ratio:
        patience = {"peers": min(patience["peers"], L1_PATIENCE), "ours": PATIENCE["other C"]["ours"]}

    def caps(contenders: str) -> dict[float, float]:
        return dict.fromkeys(gaps, patience_factor * patience[contenders] * auto.finishes["0.0001"].seconds)

    entries = [auto]
    if task.has_intercept:
        entries += [race.run_ours(task, optimum, caps("ours"), solver, solver=solver) for solver in OWN_SOLVERS]
        if is_usual and not task.l1_ratio:
            entries.append(race.run_ours(task, optimum, caps("ours"), "reference", backend="reference"))
    for library, module in PEERS.items():
        solvers = importlib.import_module(f"bench.peers.{module}").solvers(task)
        entries += race.run_peer(task, optimum, caps("peers"), library, solvers)
    return {"optimum": optimum, "entries": [dataclasses.asdict(entry) for entry in entries]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--factors", nargs="+", type=float, default=[1, 0.01, 100], help="factors on each usual C")
    parser.add_argument("--patience", type=float, default=1, help="a factor on every time limit")
    options = parser.parse_args()
    report.RESULTS.mkdir(exist_ok=True)
    for name, X, y in available(*options.workloads):
        workload = WORKLOADS[name]
        for factor in options.factors:
            for has_intercept in (True, False):
                task = Task(X, y, workload.C * factor, workload.l1_ratio, has_intercept)
                result = {"workload": name, "factor": factor, "has_intercept": has_intercept}
                result |= run_task(task, factor == 1, options.patience)
                (report.RESULTS / f"race-{name}-{factor:g}-{has_intercept}.json").write_text(json.dumps(result))
                print(report.one_line(result), file=sys.stderr, flush=True)
    report.main()


if __name__ == "__main__":
    main()
