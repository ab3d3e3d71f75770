"""Counts the simulations of fits without derivatives, beside DFO-LS.

It needs the package installed, `ngspice`, and DFO-LS from PyPI.
"""

import argparse
import contextlib
import importlib
import statistics
import warnings
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import talweg
import transistor
from c_api import Array
from public_problems import cutest_names, s2mpj_problem, without_huge_limits

WORKERS = 16
MOST_SIMULATIONS, MOST_ROUNDS = 70, 20  # the targets, as medians
LARGEST_FIT = 12  # unknowns
BUDGET = 100  # evaluations, for each unknown and one more
TOLERANCE = 1e-5  # of the way from the start to the lowest value that either solver has found


def alone(seed: int) -> tuple[float, float]:
    """The simulations until the transistor is fitted, and until Talweg says so."""
    misfit = transistor.Misfit()
    bounds = (transistor.LOWER, transistor.UPPER)
    found = talweg.least_squares(misfit, transistor.start(seed), bounds=bounds, transform="log")
    return misfit.calls_until_fitted(), found.nfev if found.success else np.inf


def in_rounds(seed: int) -> tuple[float, float]:
    """The same in rounds of `WORKERS` simulations, of which the start has one to itself."""
    misfit = transistor.Misfit()
    ends = [1]

    def run_round(function: Callable[[Array], Array], points: list[Array]) -> list[Array]:
        ends.append(ends[-1] + len(points))
        return [function(point) for point in points]

    found = talweg.least_squares(
        misfit,
        transistor.start(seed),
        bounds=(transistor.LOWER, transistor.UPPER),
        transform="log",
        workers=run_round,
        batch=WORKERS,
    )
    calls = misfit.calls_until_fitted()
    rounds = float(np.searchsorted(ends, calls) + 1) if np.isfinite(calls) else np.inf
    return rounds, len(ends) if found.success else np.inf


def by_peer(seed: int) -> tuple[float, float]:
    """DFO-LS on the logarithms, scaled by their bounds."""
    misfit = transistor.Misfit()
    found = importlib.import_module("dfols").solve(
        lambda logarithms: misfit(np.exp(logarithms)),
        np.log(transistor.start(seed)),
        bounds=(np.log(transistor.LOWER), np.log(transistor.UPPER)),
        scaling_within_bounds=True,
    )
    return misfit.calls_until_fitted(), found.nf


def compare_on_transistor(pool: ProcessPoolExecutor, starts: int) -> bool:
    """Prints a table, and returns whether it meets the targets."""
    print("| | Until χ² is within 1 of the least | Median | Until the run ends, median |")
    print("|---|---|---|---|")
    medians = []
    for title, solve in {
        "Talweg, simulations with one worker": alone,
        f"Talweg, rounds with {WORKERS} workers": in_rounds,
        "DFO-LS, simulations": by_peer,
    }.items():
        fitted, ended = zip(*pool.map(solve, range(starts)), strict=True)
        medians.append(statistics.median(fitted))
        each = ", ".join(f"{count:g}" for count in fitted)
        print(f"| {title} | {each} | {medians[-1]:g} | {statistics.median(ended):g} |", flush=True)
    return bool(medians[0] <= MOST_SIMULATIONS and medians[1] <= MOST_ROUNDS)


def solves_system(noise: float, name: str) -> list[bool]:
    """For Talweg and for DFO-LS. The noise is relative and repeatable, and scores leave it out."""
    problem = s2mpj_problem(name)
    lower, upper = without_huge_limits(problem.xlower, problem.xupper)
    start = np.clip(problem.x0.ravel(), lower, upper)
    budget = BUDGET * (start.size + 1)
    if start.size > LARGEST_FIT or (lower == upper).any():
        return []
    seen: list[float] = []

    def residuals(x: Array) -> Array:
        exact = problem.cx(x[:, None].copy()).ravel() - np.ravel(problem.clower)
        seen.append(exact @ exact)
        draws = np.random.default_rng(zlib.crc32(x.tobytes())).standard_normal(exact.size)
        return exact * (1 + noise * draws)

    is_free = np.isinf([lower, upper]).all()
    limits = None if is_free else (np.fmax(lower, -1e20), np.fmin(upper, 1e20))
    radius = min(0.1 * max(abs(start).max(), 1), (upper - lower).min() / 2)
    lowest = []
    for solve in (
        partial(talweg.least_squares, bounds=(lower, upper), max_evaluations=budget),
        partial(
            importlib.import_module("dfols").solve, bounds=limits, maxfun=budget, rhobeg=radius
        ),
    ):
        seen.clear()
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with contextlib.suppress(ValueError, ArithmeticError, talweg.Error):
                solve(residuals, start.copy())
        lowest.append(np.nanmin([np.inf, *seen[:budget]]))
    enough = min(lowest) + TOLERANCE * (seen[0] - min(lowest))
    return [bool(value <= enough) for value in lowest]


def compare_on_cutest(pool: ProcessPoolExecutor) -> bool:
    """Prints a table, and returns whether Talweg solves as many as DFO-LS."""
    print("| Noise | Fits | Talweg solves | DFO-LS solves |")
    print("|---|---|---|---|")
    is_met = True
    for noise in (0, 1e-6):
        scores = list(
            filter(None, pool.map(partial(solves_system, noise), cutest_names("systems")))
        )
        ours, theirs = np.sum(scores, axis=0)
        print(f"| {noise:g} | {len(scores)} | {ours} | {theirs} |", flush=True)
        is_met = is_met and ours >= theirs
    return is_met


def main() -> None:
    """Exits with 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["transistor", "cutest"])
    parser.add_argument("--starts", type=int, default=5, help="of the transistor")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        is_met = arguments.only == "cutest" or compare_on_transistor(pool, arguments.starts)
        is_met = (arguments.only == "transistor" or compare_on_cutest(pool)) and is_met
    raise SystemExit(not is_met)


if __name__ == "__main__":
    main()
