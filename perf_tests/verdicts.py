"""Checks L-BFGS's answers and verdicts on public problems, beside SciPy's L-BFGS-B."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, minimize

from c_api import Array, Result, Talweg, Task
from public_problems import cutest_names, cutest_task, in_other_units, nist_fits

Solver = Callable[[Task], Result]
NIST_BUDGET, CUTEST_BUDGET = 15000, 2000
TOLERANCE = 1e-6
UNITS = [(1.0, 1.0), (1e-20, 1.0), (1e20, 1.0), (1.0, 1e-9), (1e-12, 3e3)]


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


def score_on_nist(solve: Solver, objective_factor: float, unit: float) -> list[int]:
    """Fits with four digits in every parameter, those of them called converged, and false claims."""
    solved = reported = false_claims = 0
    for task, certified in nist_fits():
        result = solve(in_other_units(task, objective_factor, unit))
        is_right = bool(np.max(abs(result.x / unit / certified - 1)) <= 1e-4)
        solved += is_right
        reported += is_right and result.claims_convergence
        false_claims += result.claims_convergence and not is_right
    return [solved, reported, false_claims]


def compare_on_nist(talweg: Talweg) -> None:
    """Prints a row for each choice of units."""
    ours = partial(talweg.minimize, options=f"method=lbfgs max_evaluations={NIST_BUDGET}")
    columns = ["Right", "Of those, converged", "False claims"]
    print_row("Objective times", "Unknowns times", *columns, *(f"SciPy: {c}" for c in columns))
    print("|---" * 8 + "|")
    for units in UNITS:
        scores = score_on_nist(ours, *units) + score_on_nist(with_scipy, *units)
        print_row(*(f"{factor:g}" for factor in units), *scores)


def is_stationary(task: Task, x: Array) -> bool:
    """Whether the projected gradient is within the tolerance."""
    projected = np.clip(task.evaluate(x)[1], x - task.upper, x - task.lower)
    return bool(np.max(abs(projected)) <= TOLERANCE)


def compare_on_cutest(talweg: Talweg, names: list[str]) -> None:
    """Prints a row for each solver, with default options and at one tolerance."""
    base = f"method=lbfgs max_evaluations={CUTEST_BUDGET}"
    matched = f"{base} gradient_tolerance={TOLERANCE} objective_tolerance=0"
    solvers: dict[str, Solver] = {
        "Talweg": partial(talweg.minimize, options=base),
        "Talweg, in other units": lambda task: in_own_units(
            talweg.minimize(in_other_units(task, *UNITS[-1]), base)
        ),
        "SciPy": partial(with_scipy, maxfun=CUTEST_BUDGET),
        "Talweg, to the tolerance": partial(talweg.minimize, options=matched),
        "SciPy, to the tolerance": partial(with_scipy, maxfun=CUTEST_BUDGET, gtol=TOLERANCE, ftol=0),
    }
    tasks = [cutest_task(name) for name in names]
    results = {label: [solve(task) for task in tasks] for label, solve in solvers.items()}
    values = {
        label: np.array([task.evaluate(r.x)[0] for task, r in zip(tasks, runs, strict=True)])
        for label, runs in results.items()
    }
    least = np.nanmin(list(values.values()), axis=0)
    stationary = {
        label: [is_stationary(task, r.x) for task, r in zip(tasks, runs, strict=True)]
        for label, runs in results.items()
    }
    print_row(f"Of {len(tasks)}", "Least value found", "Within the tolerance", "Median evaluations")
    print("|---" * 4 + "|")
    for label, runs in results.items():
        is_least = values[label] <= least + 1e-5 * np.maximum(1, abs(least))
        median = statistics.median(run.evaluations for run in runs)
        print_row(label, sum(is_least), sum(stationary[label]), median)
    ours, theirs = "Talweg, to the tolerance", "SciPy, to the tolerance"
    ratios = [
        results[ours][i].evaluations / results[theirs][i].evaluations
        for i in range(len(tasks))
        if stationary[ours][i] and stationary[theirs][i]
    ]
    mean = statistics.geometric_mean(ratios)
    print(f"\nWhere both get there, Talweg takes {mean:.2f} times SciPy's evaluations.")


def in_own_units(result: Result) -> Result:
    """Undoes the last of the units."""
    return Result(result.x / UNITS[-1][1], result.evaluations, result.claims_convergence)


def main() -> None:
    """Runs everything, or one half."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--only", choices=["nist", "cutest"])
    parser.add_argument("--problems", nargs="+", default=cutest_names(), help="CUTEst's names")
    flags = parser.parse_args()
    np.seterr(all="ignore")
    talweg = Talweg(flags.build)
    if flags.only != "cutest":
        compare_on_nist(talweg)
    if flags.only != "nist":
        compare_on_cutest(talweg, flags.problems)


if __name__ == "__main__":
    main()
