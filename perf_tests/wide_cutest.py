"""Runs `sqp` and `gauss_newton` beside SciPy, on CUTEst's small constrained problems and systems.

It needs the package installed.
"""

import argparse
import statistics
import sys
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

import talweg
from c_api import Array
from constrained_tasks import ConstrainedTask, Evaluation, s2mpj_task
from public_problems import cutest_names
from verdicts import print_heading, print_row

BUDGET = 2000


@dataclass
class Outcome:
    """The objective is infinite unless the point is feasible."""

    objective: float
    evaluations: int
    claims_convergence: bool
    is_falsely_infeasible: bool = False


class Counted:
    """A point counts as one evaluation, however many functions are asked for there."""

    def __init__(self, task: ConstrainedTask, units: Array = 1) -> None:
        self.task, self.units = task, units
        self.found: dict[bytes, Evaluation] = {}

    def part(self, index: int, x: Array) -> Array:
        """One of the four parts of an Evaluation."""
        if (key := x.tobytes()) not in self.found:
            self.found[key] = self.task.evaluate(x)
        return np.copy(self.found[key][index])

    def violation(self, x: Array) -> float:
        """The largest one."""
        values, (lower, upper) = self.part(2, x), self.task.limits
        return float(np.max(np.maximum(lower - values, values - upper) / self.units, initial=0))


def constrained(task: ConstrainedTask, is_ours: bool, units: Array = 1) -> Outcome:
    """By `sqp`, or by SLSQP. Violations are measured in the constraints' `units`."""
    run = Counted(task, units)
    settings: dict[str, Any] = {
        "jac": partial(run.part, 1),
        "bounds": optimize.Bounds(*task.bounds),
        "constraints": optimize.NonlinearConstraint(
            partial(run.part, 2), *task.limits, partial(run.part, 3)
        ),
    }
    if is_ours:
        found = talweg.minimize(partial(run.part, 0), task.start, **settings, maxfun=BUDGET)
    else:
        settings["options"] = {"ftol": 1e-10, "maxiter": BUDGET // 4}
        found = optimize.minimize(partial(run.part, 0), task.start, method="SLSQP", **settings)
    points = [np.frombuffer(key) for key in run.found]
    is_refuted = (
        is_ours
        and found.report.ending.name == "infeasible"
        and min(map(run.violation, points)) == 0
    )
    objective = float(run.part(0, found.x)) if run.violation(found.x) <= 1e-6 else np.inf
    return Outcome(objective, len(points), bool(found.success), is_refuted)


def system(task: ConstrainedTask, is_ours: bool) -> Outcome:
    """The equalities as a least-squares problem, by `gauss_newton`, or by SciPy's `trf`."""
    run = Counted(task)
    lower, upper = task.bounds
    if not is_ours:  # it refuses an entry that is frozen
        upper = np.where(upper > lower, upper, lower + 1e-12 * (1 + abs(lower)))
    found = (talweg if is_ours else optimize).least_squares(
        lambda x: run.part(2, x) - task.limits[0],
        task.start,
        partial(run.part, 3),
        (lower, upper),
        max_nfev=BUDGET,
    )
    return Outcome(found.cost, len(run.found), bool(found.success))


def both(solve: Callable[[ConstrainedTask, bool], Outcome], name: str) -> list[Outcome]:
    """Talweg's outcome and SciPy's. A start that a solver refuses counts as a failure."""
    outcomes = []
    for is_ours in (True, False):
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                outcomes.append(solve(s2mpj_task(name), is_ours))
            except (ValueError, ArithmeticError):
                outcomes.append(Outcome(np.inf, 0, False))
    return outcomes


@dataclass
class Summary:
    """A problem is solved by each solver that is within 1e-5 of the lower objective of the two."""

    solved: int
    solved_by_scipy: int
    reported_as_failed: list[str]
    falsely_infeasible: list[str]
    evaluation_ratio: float


def summarize(names: list[str], outcomes: Iterable[list[Outcome]]) -> Summary:
    """The ratio is a geometric mean, over the problems that both solve."""
    summary, ratios = Summary(0, 0, [], [], 0), []
    for name, (ours, theirs) in zip(names, outcomes, strict=True):
        least = np.fmin(ours.objective, theirs.objective)
        enough = least + 1e-5 * max(1, abs(least)) if np.isfinite(least) else -np.inf
        summary.solved += int(ours.objective <= enough)
        summary.solved_by_scipy += int(theirs.objective <= enough)
        summary.reported_as_failed += [name] * int(
            ours.objective <= enough and not ours.claims_convergence
        )
        summary.falsely_infeasible += [name] * ours.is_falsely_infeasible
        if max(ours.objective, theirs.objective) <= enough:
            ratios.append(ours.evaluations / theirs.evaluations)
    summary.evaluation_ratio = statistics.geometric_mean(ratios)
    return summary


def main() -> None:
    """Prints a row for each kind of problem."""
    solvers = {"constrained": constrained, "systems": system}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=solvers, nargs="+", default=list(solvers))
    kinds = parser.parse_args().only
    columns = ["Of those, reported as failed", "Solved by SciPy", "Evaluations over SciPy's"]
    print_heading("Problems", "Solved", *columns)
    for kind in kinds:
        names = cutest_names(kind)
        with ProcessPoolExecutor() as pool:
            summary = summarize(names, pool.map(partial(both, solvers[kind]), names))
        counts = summary.solved, len(summary.reported_as_failed), summary.solved_by_scipy
        print_row(f"{len(names)} {kind}", *counts, f"{summary.evaluation_ratio:.2f}")
        print(summary, file=sys.stderr)


if __name__ == "__main__":
    main()
