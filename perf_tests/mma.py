"""Compares `mma` with the package mmapy and with NLopt: iterates, solves and time of its own."""

import argparse
import statistics
import time
from pathlib import Path

import mmapy
import nlopt
import numpy as np

from c_api import Array, Talweg
from constrained_tasks import (
    ConstrainedTask,
    Run,
    budgets,
    cantilever,
    mbb_beam,
    toy,
    with_talweg,
)
from verdicts import print_heading, print_row
from workloads import duration, ratio

SVANBERGS = "move_limit=0.5 asymptote_start=0.5 asymptote_shrink=0.7 asymptote_grow=1.2"
TIMED_ITERATIONS = 20


def with_mmapy(task: ConstrainedTask, iterations: int, scale: float = 1, move: float = 0.5) -> Run:
    """With the constants of Svanberg's note. `scale` multiplies the objective."""
    run, count = Run(task.start), len(task.limits[0])
    lower, upper = (bound[:, None] for bound in task.bounds)
    points, asymptotes = [task.start[:, None]] * 3, [lower, upper]
    prices = (1.0, np.zeros((count, 1)), np.full((count, 1), 1000.0), np.ones((count, 1)))
    for iteration in range(1, iterations + 1):
        f, g, c, jacobian = run.record(task, points[0].ravel())
        functions = (scale * f, scale * g[:, None], c[:, None], jacobian)
        sizes = (count, task.start.size, iteration)
        began = time.perf_counter()
        found = mmapy.mmasub(
            *sizes,
            points[0],
            lower,
            upper,
            *points[1:],
            *functions,
            *asymptotes,
            *prices,
            move=move,
        )
        run.own_seconds.append(time.perf_counter() - began)
        points, asymptotes = [found[0], *points[:2]], found[-2:]
    return run


def nlopt_seconds(task: ConstrainedTask) -> float:
    """The mean time between two of its evaluations, without the time in them."""
    moments: list[float] = []
    latest: list[Array] = []

    def objective(x: Array, gradient: Array) -> float:
        moments.append(time.perf_counter())
        f, g, *latest[:] = task.evaluate(x)
        if gradient.size:
            gradient[:] = g
        return f

    def constraints(values: Array, _: Array, jacobian: Array) -> None:
        values[:] = latest[0]
        if jacobian.size:
            jacobian[:] = latest[1]
        moments.append(time.perf_counter())

    solver = nlopt.opt(nlopt.LD_MMA, task.start.size)
    solver.set_min_objective(objective)
    solver.add_inequality_mconstraint(constraints, np.zeros(len(task.limits[0])))
    solver.set_lower_bounds(task.bounds[0])
    solver.set_upper_bounds(task.bounds[1])
    solver.set_maxeval(TIMED_ITERATIONS + 1)
    solver.optimize(task.start)
    return float(np.diff(moments)[1::2].mean())


def compare_iterates(talweg: Talweg) -> None:
    """Prints how far apart the two methods' points ever are, with the same settings."""
    print_heading("Problem", "Iterations", "Largest difference", "Objective", "mmapy's")
    for name, task in (("toy", toy()), ("cantilever", cantilever())):
        ours = with_talweg(talweg, task, f"method=mma {SVANBERGS}")
        theirs = with_mmapy(task, len(ours.points))
        gap = np.max(abs(np.array(ours.points) - theirs.points))
        ends = (f"{run.objectives[-1]:.5f}" for run in (ours, theirs))
        print_row(name, len(ours.points), f"{gap:.1e}", *ends)


def compare_on_mbb_beam(talweg: Talweg) -> None:
    """mmapy runs as it is, and with the scale and the move limit that such codes often give it."""
    task = mbb_beam()
    runs = {"Talweg": with_talweg(talweg, task, "method=mma"), "mmapy": with_mmapy(task, 100)}
    for move in (0.2, 0.5):
        runs[f"mmapy, objective/100, move {move}"] = with_mmapy(task, 100, 0.01, move)
    print_heading("Solver", "Solves to 236", "Solves", "Compliance")
    for name, run in runs.items():
        first = next((k for k, f in enumerate(run.objectives, 1) if f <= 236), "never")
        print_row(name, first, len(run.objectives), f"{run.objectives[-1]:.3f}")


def compare_times(talweg: Talweg) -> None:
    """Talweg and NLopt get the mean of their first iterations. mmapy is too slow for as many."""
    options = f"method=mma max_evaluations={TIMED_ITERATIONS}"
    print_heading("Constraints", "Talweg", "NLopt", "Ratio", "mmapy", "Ratio")
    for count in (1, 10):
        task = budgets(2**20, count)
        ours = statistics.mean(with_talweg(talweg, task, options).own_seconds)
        peers = (nlopt_seconds(task), statistics.mean(with_mmapy(task, 2).own_seconds))
        print_row(count, duration(ours), *(f"{duration(t)} | {ratio(t, ours)}" for t in peers))


def main() -> None:
    """Prints the chosen table."""
    tables = {"iterates": compare_iterates, "mbb": compare_on_mbb_beam, "time": compare_times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--build", type=Path, default=Path("build"), help="with libtalweg.so")
    flags = parser.parse_args()
    tables[flags.table](Talweg(flags.build))


if __name__ == "__main__":
    main()
