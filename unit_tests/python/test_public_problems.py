"""NIST's fits, Hock and Schittkowski's problems, and a quick part of CUTEst, with default options.

Rounding differs between processors, so each count leaves room for a few problems.
"""

import sys
from functools import partial

import numpy as np
import pytest
from scipy import optimize

import talweg
from support import ROOT

sys.path.append(str(ROOT / "perf_tests"))
from constrained_tasks import hock_schittkowski, s2mpj_task
from public_problems import cutest_names, cutest_task, in_other_units, nist_regressions
from wide_cutest import both, constrained, summarize, system

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def error_of(fit, x):
    return np.max(abs(x / fit.certified - 1))


@pytest.mark.parametrize(("jac", "seed"), [(None, 0), (None, 1), ("3-point", 0), ("2-point", 2)])
def test_gauss_newton_on_nist(jac, seed):
    right = 0
    for fit in nist_regressions():
        powers = np.random.default_rng(seed).uniform(-10, 10, len(fit.start)) * min(seed, 1)
        units = 10**powers
        found = talweg.least_squares(
            lambda x, fit=fit, units=units: fit.residuals(x / units),
            fit.start * units,
            jac or (lambda x, fit=fit, units=units: fit.jacobian(x / units) / units),
        )
        assert error_of(fit, found.x / units) < 1e-4 or not found.success, fit.name
        right += found.success
    assert right >= (53 if jac else 54)


@pytest.mark.parametrize(("factor", "unit"), [(1, 1), (1e-20, 1e-9), (1e20, 3e3)])
def test_lbfgs_on_nist(factor, unit):
    claims = []
    for fit in nist_regressions():
        task = in_other_units(fit.as_task(), factor, unit)
        found = talweg.minimize(task.evaluate, task.start, jac=True, maxfun=15000)
        claims += [error_of(fit, found.x / unit) < 1e-4] * found.success
    assert claims.count(True) >= 50 and claims.count(False) <= 1


@pytest.mark.parametrize("spread", [0, 9])
def test_sqp_on_hock_and_schittkowski(spread):
    random, solved = np.random.default_rng(0), 0
    for name, best in hock_schittkowski().items():
        task = s2mpj_task(name)
        factor, unit, *rows = 10 ** random.uniform(-spread, spread, 2 + len(task.limits[0]))
        found = constrained(task.in_other_units(factor, np.array(rows), unit), True, np.array(rows))
        assert not found.is_falsely_infeasible, name
        solved += found.claims_convergence and found.objective / factor <= best + 1e-5 * max(
            1, abs(best)
        )
    assert solved >= 50


@pytest.mark.parametrize(
    ("kind", "solve", "most_evaluations"),
    [("constrained", constrained, 1.2), ("systems", system, 1.6)],
)
def test_every_fourth_of_cutests_small_problems(kind, solve, most_evaluations):
    names = cutest_names(kind)[::4]
    summary = summarize(names, map(partial(both, solve), names))
    assert summary.solved >= max(summary.solved_by_scipy, 0.88 * len(names)), summary
    assert len(summary.reported_as_failed) <= 3 and not summary.falsely_infeasible, summary
    assert summary.evaluation_ratio < most_evaluations, summary


@pytest.mark.parametrize(("solve", "name"), [(constrained, "ORTHREGB"), (system, "PENLT1NE")])
def test_a_minimum_is_reported_as_one(solve, name):
    """The first starts at its final objective of 0. The second has curvature beyond its model."""
    found = solve(s2mpj_task(name), True)
    assert found.claims_convergence and found.objective < 1e-9 and found.evaluations < 500


@pytest.mark.parametrize("method", ["lbfgs", "newton"])
def test_scipy_gains_nothing_from_a_converged_point(method):
    tasks = {name: cutest_task(name) for name in cutest_names()[::3]}
    tasks = {name: task for name, task in tasks.items() if task.start.size <= 10}
    claims = 0
    for name, task in tasks.items():
        given = {"jac": True, "bounds": optimize.Bounds(task.lower, task.upper)}
        curvature = {"hess": task.hessian, "maxfun": 150} if method == "newton" else {"maxfun": 600}
        found = talweg.minimize(task.evaluate, task.start, **given, **curvature)
        if found.success:
            further = optimize.minimize(task.evaluate, found.x, method="L-BFGS-B", **given)
            is_as_low = further.fun >= found.fun - 1e-7 * max(1, abs(found.fun))
            assert is_as_low or further.x == pytest.approx(found.x, rel=1e-7), name
        claims += found.success
    assert claims >= 0.8 * len(tasks)
