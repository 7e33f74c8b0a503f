"""The default fit under L1, beside solvers that are made for it: python -m bench.lasso [WORKLOAD …]

Ours proves a gap of 1e-6. A peer gets the loosest tolerance that happens to reach that gap.
"""

import argparse
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bench import race
from bench.measure import timed
from bench.peers import glmnet, liblinear, skglm
from bench.tables import Row, markdown
from bench.task import Task
from bench.workloads import MANY_LABELS, TWO_LABELS
from maxent_fast import MaxEntClassifier
from maxent_fast.base.threads import single_threaded_blas

GAP = 1e-6
# A peer is stopped at this many times our seconds.
TWO_LABEL_PATIENCE, GLMNET_PATIENCE = 4, 11
PATH_LENGTH, PATH_RANGE = 20, 100


def beside(finish: race.Finish, ours: float) -> str:
    sign = "" if finish.reached else "> "
    return f"{sign}{finish.seconds:.3g} ({sign}{finish.seconds / ours:.1f}×)"


def two_label_row(name: str) -> Row:
    task = Task(*TWO_LABELS[name].load(), TWO_LABELS[name].C, 1, has_intercept=False)
    optimum = race.find_optimum(task, GAP / 100)
    ours = race.run_ours(task, optimum, {GAP: 3600}, "auto").finishes[f"{GAP:g}"]
    row = [f"`{name}`", "{:,} × {:,}".format(*task.X.shape), f"{task.C:g}", f"{ours.seconds:.3g}"]
    for peer in (skglm, liblinear):
        (entry,) = race.run_peer(task, optimum, {GAP: TWO_LABEL_PATIENCE * ours.seconds}, "", peer.solvers(task))
        row.append(beside(entry.finishes[f"{GAP:g}"], ours.seconds))
    return row


def many_label_rows(name: str) -> Iterator[Row]:
    task = Task(*MANY_LABELS[name].load(), MANY_LABELS[name].C, 1, has_intercept=True)
    for Cs in (np.array([task.C]), np.geomspace(task.C / PATH_RANGE, task.C, PATH_LENGTH)):
        model = MaxEntClassifier(l1_ratio=1)
        with single_threaded_blas:
            ours, results = timed(partial(list, model._path(Cs, task.X, task.y)))
        assert all(result.converged for result in results)
        finish = glmnet_finish(task, Cs, np.array([r.objective for r in results]) * Cs, GLMNET_PATIENCE * ours)
        shape = "{:,} × {:,}; {}".format(*task.X.shape, task.n_labels)
        row = [f"`{name}`", shape, f"{task.C:g}", str(len(Cs)), f"{ours:.3g}", beside(finish, ours)]
        print(*row, file=sys.stderr)
        yield row


def glmnet_finish(task: Task, Cs: np.ndarray, objectives: np.ndarray, cap: float) -> race.Finish:
    """Our objectives stand for the optima, which favours the peer."""
    threshold = 1e-7
    while threshold > 1e-16 and (answer := glmnet.path(task, Cs, threshold, cap)):
        found = [replace(task, C=C).objective(model) for C, model in zip(Cs, answer[1], strict=True)]
        gap = max(found / objectives) - 1
        print(f"glmnet: {answer[0]:.3g} s to {gap:.1e}, with a limit of {cap:.3g} s", file=sys.stderr)
        if gap <= GAP:
            return race.Finish(answer[0], True)
        # The gap falls about in step with the threshold.
        threshold *= min(GAP / gap, 0.3)
    return race.Finish(cap, False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*TWO_LABELS, *MANY_LABELS])
    names = parser.parse_args().workloads
    rows = [two_label_row(name) for name in TWO_LABELS if name in names]
    print(markdown(["Workload", "Rows × columns", "C", "Ours", "skglm", "LIBLINEAR"], rows), flush=True)
    if not shutil.which("Rscript"):
        print("glmnet is skipped: Rscript is not on the PATH.")
        return
    rows = [row for name in MANY_LABELS if name in names for row in many_label_rows(name)]
    print(markdown(["Workload", "Rows × columns; labels", "Last C", "Values of C", "Ours", "glmnet"], rows))


if __name__ == "__main__":
    main()
