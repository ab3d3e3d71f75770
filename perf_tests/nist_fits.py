"""Fits NIST's regressions with `gauss_newton` in several units, beside MINPACK through SciPy."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from c_api import Array, FitResult, Talweg
from public_problems import Regression, nist_regressions
from verdicts import print_heading, print_row

Function = Callable[[Array], Array]
Fitter = Callable[[Function, Function, Array], FitResult]


def with_minpack(residuals: Function, jacobian: Function, start: Array) -> FitResult:
    """At its tightest tolerances. It has no standard errors, so those come from NumPy's SVD."""
    tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
    found = least_squares(
        residuals, start, jacobian, method="lm", x_scale="jac", max_nfev=20000, **tolerances
    )
    norms = np.linalg.norm(found.jac, axis=0) + 1e-300
    spread = np.linalg.norm(np.linalg.pinv(found.jac / norms), axis=1) / norms
    errors = spread * np.sqrt(2 * found.cost / (len(found.fun) - len(start)))
    return FitResult(found.x, found.nfev + found.njev, found.success, 0, found.njev, errors)


def fit_in_units(fitter: Fitter, fit: Regression, seed: int) -> FitResult:
    """Unless the seed is 0, the residuals and each parameter get a unit from 10⁻¹⁰ to 10¹⁰."""
    powers = np.random.default_rng(seed).uniform(-10, 10, len(fit.start) + 1)
    factor, *rest = 10 ** (powers * min(seed, 1))
    units = np.array(rest)
    result = fitter(
        lambda x: factor * fit.residuals(x / units),
        lambda x: factor * fit.jacobian(x / units) / units,
        fit.start * units,
    )
    result.x, result.standard_errors = result.x / units, result.standard_errors / units
    return result


def score(label: str, fitter: Fitter, seed: int = 0) -> None:
    """Prints one row, with the fits that have missed."""
    results = [(fit, fit_in_units(fitter, fit, seed)) for fit in nist_regressions()]
    misses = [np.max(abs(result.x / fit.certified - 1)) for fit, result in results]
    claims = [result.claims_convergence for _, result in results]
    print_row(
        label,
        sum(miss <= 1e-6 and claim for miss, claim in zip(misses, claims, strict=True)),
        sum(not miss <= 1e-4 and claim for miss, claim in zip(misses, claims, strict=True)),
        sum(np.allclose(r.standard_errors, fit.standard_errors, 1e-4, 0) for fit, r in results),
        statistics.median(result.jacobians for _, result in results),
        statistics.median(result.evaluations for _, result in results),
        " ".join(
            fit.name
            for (fit, _), miss, claim in zip(results, misses, claims, strict=True)
            if not (miss <= 1e-6 and claim)
        ),
    )


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    talweg = Talweg(parser.parse_args().build)
    np.seterr(all="ignore")
    columns = ["Converged, to six digits", "False claims", "Standard errors to four digits"]
    print_heading("Of 54", *columns, "Median Jacobians", "Median evaluations", "Missed")
    for seed in range(4):
        score(f"default options, units {seed}", talweg.fit, seed)
    for way in ("always", "forward_differences", "central_differences"):
        score(f"`derivatives={way}`", partial(talweg.fit, options=f"derivatives={way}"))
    score("MINPACK", with_minpack)


if __name__ == "__main__":
    main()
