"""Checks the solvers' answers and verdicts on public problems, beside SciPy's L-BFGS-B."""

import argparse
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, minimize

from c_api import Result, Talweg, Task
from public_problems import cutest_names, cutest_task, in_other_units, nist_regressions

Solver = Callable[[Task], Result]
NIST_BUDGET, LBFGS_BUDGET, NEWTON_BUDGET = 15000, 1000, 250
TOLERANCE = 1e-6
UNITS = [(1.0, 1.0), (1e-20, 1.0), (1e20, 1.0), (1.0, 1e-9), (1e-12, 3e3)]


load = cache(Talweg)


def with_scipy(task: Task, **options: float) -> Result:
    """L-BFGS-B, with its defaults apart from the options."""
    bounds = Bounds(task.lower, task.upper)
    found = minimize(
        task.evaluate, task.start, method="L-BFGS-B", jac=True, bounds=bounds, options=options
    )
    return Result(found.x, found.nfev, bool(found.success))


def print_row(*cells: object) -> None:
    """One row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: object) -> None:
    """The first two lines of one."""
    print_row(*cells)
    print("|---" * len(cells) + "|")


def score_on_nist(solve: Solver, objective_factor: float, unit: float) -> list[int]:
    """Counts the fits with four digits, those of them called converged, and false claims."""
    solved = reported = false_claims = 0
    for fit in nist_regressions():
        result = solve(in_other_units(fit.as_task(), objective_factor, unit))
        is_right = bool(np.max(abs(result.x / unit / fit.certified - 1)) <= 1e-4)
        solved += is_right
        reported += is_right and result.claims_convergence
        false_claims += result.claims_convergence and not is_right
    return [solved, reported, false_claims]


def compare_on_nist(build: Path) -> None:
    """Prints a row for each choice of units."""
    ours = partial(load(build).minimize, options=f"method=lbfgs max_evaluations={NIST_BUDGET}")
    columns = ["Right", "Of those, converged", "False claims"]
    print_heading("Objective times", "Unknowns times", *columns, *(f"SciPy: {c}" for c in columns))
    for units in UNITS:
        scores = score_on_nist(ours, *units) + score_on_nist(with_scipy, *units)
        print_row(*(f"{factor:g}" for factor in units), *scores)


@dataclass
class Score:
    """How one run has ended."""

    value: float
    is_stationary: bool
    result: Result


def run_all_solvers(build: Path, name: str) -> dict[str, Score]:
    """Runs each solver on one of CUTEst's problems."""
    lbfgs = f"method=lbfgs max_evaluations={LBFGS_BUDGET}"
    matched = f"{lbfgs} gradient_tolerance={TOLERANCE} objective_tolerance=0"
    task, talweg = cutest_task(name), load(build)
    results = {
        "`lbfgs`": talweg.minimize(task, lbfgs),
        "`newton`": talweg.minimize(task, f"method=newton max_evaluations={NEWTON_BUDGET}"),
        "SciPy": with_scipy(task, maxfun=LBFGS_BUDGET),
        "`lbfgs`, to the tolerance": talweg.minimize(task, matched),
        "SciPy, to the tolerance": with_scipy(task, maxfun=LBFGS_BUDGET, gtol=TOLERANCE, ftol=0),
    }

    def score(result: Result) -> Score:
        value, gradient = task.evaluate(result.x)
        projected = np.clip(gradient, result.x - task.upper, result.x - task.lower)
        return Score(value, bool(np.max(abs(projected)) <= TOLERANCE), result)

    return {label: score(result) for label, result in results.items()}


def compare_on_cutest(build: Path, names: list[str]) -> None:
    """Prints a row for each solver, with default options and at one tolerance."""
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(partial(run_all_solvers, build), names))
    least = np.nanmin([[score.value for score in row.values()] for row in rows], axis=1)
    columns = ["Least value found", "Within the tolerance", "Median evaluations", "Median products"]
    print_heading(f"Of {len(rows)}", *columns)
    for label in rows[0]:
        scores = [row[label] for row in rows]
        values = np.array([score.value for score in scores])
        print_row(
            label,
            sum(values <= least + 1e-5 * np.maximum(1, abs(least))),
            sum(score.is_stationary for score in scores),
            statistics.median(score.result.evaluations for score in scores),
            statistics.median(score.result.products for score in scores),
        )
    pairs = [(row["`lbfgs`, to the tolerance"], row["SciPy, to the tolerance"]) for row in rows]
    mean = statistics.geometric_mean(
        ours.result.evaluations / theirs.result.evaluations
        for ours, theirs in pairs
        if ours.is_stationary and theirs.is_stationary
    )
    print(f"\nWhere both get there, lbfgs takes {mean:.2f} times SciPy's evaluations.\n")


def main() -> None:
    """Runs everything, or one half."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--only", choices=["nist", "cutest"])
    parser.add_argument("--problems", nargs="+", default=cutest_names(), help="CUTEst's names")
    flags = parser.parse_args()
    np.seterr(all="ignore")
    if flags.only != "nist":  # first, because a process must not fork once Kokkos has started
        compare_on_cutest(flags.build, flags.problems)
    if flags.only != "cutest":
        compare_on_nist(flags.build)


if __name__ == "__main__":
    main()
