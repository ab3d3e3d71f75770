"""Fits of black boxes from Python: workers, logarithms, priors and SciPy's arguments."""

import multiprocessing
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize

import talweg
from support import ROOT, python

TIMES = np.linspace(0.1, 4, 30)
TRUTH = np.array([3e-9, 1.3, 4e5])
DATA = 3 * np.exp(-1.3 * TIMES) + 0.4 + np.random.default_rng(0).normal(0, 0.01, 30)
START = np.array([1e-9, 0.5, 1e6])


def residuals(p, deviation=0.01):
    return (1e9 * p[0] * np.exp(-p[1] * TIMES) + 1e-6 * p[2] - DATA) / deviation


def jacobian(p):
    decay = np.exp(-p[1] * TIMES)
    return np.column_stack([1e9 * decay, -1e9 * p[0] * TIMES * decay, 0 * decay + 1e-6]) / 0.01


def misfit(p):
    return residuals(p) @ residuals(p) / 2


BEST = talweg.least_squares(residuals, START, jacobian)


@pytest.mark.parametrize("jac", [jacobian, "3-point"])
@pytest.mark.parametrize("transform", ["log", ["log", "none", "log"]])
def test_logarithms_leave_all_results_in_the_users_units(jac, transform):
    found = talweg.least_squares(residuals, START, jac, transform=transform)
    assert found.success
    assert found.x == pytest.approx(BEST.x, rel=1e-6, abs=0)
    assert found.standard_errors == pytest.approx(BEST.standard_errors, rel=1e-4, abs=0)
    assert found.covariance == pytest.approx(BEST.covariance, rel=1e-4, abs=0)
    assert found.jac == pytest.approx(jacobian(found.x), rel=1e-3, abs=0)


@pytest.mark.parametrize("method", ["lbfgs", "sqp", "mma"])
def test_minimize_gives_its_gradient_in_the_users_units(method):
    def gradient(p):
        return residuals(p) @ jacobian(p)

    bounds = [(0, None), (0, 1), (1, 1e9)]
    found = talweg.minimize(misfit, START, (), method, gradient, bounds=bounds, transform="log")
    assert found.success
    assert found.x[1] == 1
    assert found.jac[1] == pytest.approx(gradient(found.x)[1])


def test_a_linear_constraint_holds_beside_logarithms():
    budget = optimize.LinearConstraint([[1e9, 0, 1e-6]], ub=3)
    found = talweg.minimize(misfit, START, constraints=budget, transform="log")
    assert found.success
    assert budget.A @ found.x == pytest.approx(3)


@pytest.mark.parametrize("transform", ["none", "log"])
@pytest.mark.parametrize("jac", [jacobian, "3-point"])
def test_a_prior_adds_its_rows(transform, jac):
    mean = np.array([2e-9, 1.0, 5e5])
    into = np.log if transform == "log" else np.array
    deviation = np.array([0.01, np.inf, 0.02]) * (1 if transform == "log" else mean)
    found = talweg.least_squares(
        residuals, START, jac, transform=transform, prior=(mean, deviation)
    )
    by_hand = talweg.least_squares(
        lambda p: np.append(residuals(p), ((into(p) - into(mean)) / deviation)[[0, 2]]), START
    )
    assert found.x == pytest.approx(by_hand.x, rel=1e-6, abs=0)
    assert found.standard_errors == pytest.approx(by_hand.standard_errors, rel=1e-4, abs=0)
    assert found.fun == pytest.approx(residuals(found.x))


def test_a_prior_does_not_hide_that_printed_output_needs_wider_differences():
    def printed(p):
        return np.array([float(f"{value:.3g}") for value in p[0] * np.exp(-p[1] * TIMES)]) - DATA

    found, exact = (
        talweg.least_squares(function, [1, 1], prior=([1, 1], 10))
        for function in (printed, lambda p: p[0] * np.exp(-p[1] * TIMES) - DATA)
    )
    assert found.x == pytest.approx(exact.x, rel=0.02)


def test_a_tolerance_in_the_users_units_is_not_met_by_logarithms():
    found = talweg.least_squares(lambda x: x - 1, [1e-10], transform="log", gtol=1e-8)
    assert not found.success or found.x == pytest.approx(1)


def test_updates_give_no_standard_errors():
    found = talweg.least_squares(lambda x: np.exp(np.append(x, x[0])) - 9, np.ones(9), max_nfev=3)
    assert found.standard_errors is None
    assert found.nit > 0


def test_a_target_is_of_the_data_alone():
    found = talweg.least_squares(residuals, START, prior=(START, START), target_misfit=300)
    assert found.report.ending == talweg.Ending.target_misfit
    assert BEST.fun @ BEST.fun + 1 < found.fun @ found.fun <= 300


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"transform": "ln"}, "transform takes"),
        ({"transform": ["log"]}, "transform takes"),
        ({"prior": (START, 0)}, "above 0"),
        ({"prior": (START[:2], 1)}, "3 entries"),
        ({"prior": (np.log(START), 1), "transform": "log"}, "parameter's own unit"),
        ({"workers": 0}, "workers must"),
        ({"workers": lambda f, points: []}, "0 results"),
        ({"loss": abs}, "takes one of"),
    ],
)
def test_bad_arguments_are_named(settings, words):
    with pytest.raises(talweg.InputError, match=words):
        talweg.least_squares(residuals, START, **settings)


def test_every_kind_of_workers_gives_the_same_bits():
    with multiprocessing.Pool(2) as pool:
        results = [
            talweg.least_squares(residuals, START, args=(0.01,), workers=workers, batch=5)
            for workers in (map, pool.map, pool.imap, 2)
        ]
    assert results[0].x == pytest.approx(BEST.x, rel=1e-6, abs=0)
    assert all((result.x == results[0].x).all() for result in results)
    assert results[0].fun == pytest.approx(residuals(results[0].x))


@pytest.mark.parametrize("lacking", ["objective", "constraint", "both"])
def test_minimize_has_workers_take_the_differences(lacking):
    sizes = []

    def counting(function, points):
        sizes.append(len(points))
        return map(function, points)

    circle = {"type": "ineq", "fun": lambda x: 2 - x @ x}
    if lacking == "objective":
        circle["jac"] = lambda x: -2 * x
    jac = optimize.rosen_der if lacking == "constraint" else None
    settings = {"jac": jac, "constraints": circle}
    found = talweg.minimize(optimize.rosen, np.full(4, 0.3), workers=counting, **settings)
    alone = talweg.minimize(optimize.rosen, np.full(4, 0.3), **settings)
    assert found.success
    assert found.x == pytest.approx(alone.x, abs=1e-6)
    assert np.median(sizes) >= 8


@pytest.mark.parametrize("solve", [talweg.least_squares, talweg.minimize])
def test_a_kill_within_a_round_loses_no_simulation(solve):
    seen = []

    def simulate(p):
        if len(seen) == limit:
            raise KeyboardInterrupt
        seen.append(p.tobytes())
        return residuals(p) if solve is talweg.least_squares else misfit(p)

    settings = {"transform": "log", "workers": lambda f, points: [f(x) for x in points]}
    limit = -1
    straight = solve(simulate, START, **settings)
    whole = list(seen)
    seen.clear()
    for limit in (4, 11, 12, 23):  # noqa: B007, since `simulate` reads it
        with pytest.raises(KeyboardInterrupt):
            solve(simulate, START, checkpoint="run", check_resume=False, **settings)
    limit = -1
    resumed = solve(simulate, START, checkpoint="run", check_resume=False, **settings)
    assert (resumed.x == straight.x).all()
    assert seen[: len(whole)] == whole
    assert not Path("run/answers").exists()


def test_workers_finish_their_run_and_end_once_their_parent_is_killed():
    source = """
import os, signal, time, talweg
parent = os.getpid()
def residuals(x):
    if os.getpid() != parent and os.getppid() == parent:
        os.kill(parent, signal.SIGKILL)
        time.sleep(0.3)
    return x - 2
talweg.least_squares(residuals, [1.0, 3], workers=2, checkpoint="run")
"""
    python(source, code=-9)  # it returns once no worker holds the output's pipe
    assert list(Path("run/answers").glob("*.npy"))


def test_a_folder_with_another_prior_is_refused():
    talweg.least_squares(residuals, START, prior=(START, START), checkpoint="run", max_nfev=3)
    with pytest.raises(talweg.Error, match="another prior"):
        talweg.least_squares(residuals, START, prior=(START, 2 * START), checkpoint="run")


@pytest.mark.parametrize("seed", range(int(os.environ.get("TALWEG_TEST_SEEDS", "12"))))
def test_sketches_end_where_full_jacobians_do(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(7, 16)
    units, mix = 10.0 ** rng.uniform(-9, 9, size), rng.normal(size=(3 * size, size)) / size**0.5
    offsets = np.where(rng.random(size) < 0.1, 1e4, 0)
    noise = rng.normal(0, 0.01, 3 * size)

    def model(p):
        z = mix @ (p / units - offsets - 1)
        return z + 0.3 * np.sin(z) + noise

    start = units * (offsets + rng.uniform(0.3, 3, size))
    sketched, full = (talweg.least_squares(model, start, sketch=wish) for wish in (True, False))
    assert sketched.success
    assert sketched.cost == pytest.approx(full.cost, rel=1e-9)
    assert sketched.standard_errors == pytest.approx(full.standard_errors, rel=1e-3, abs=0)


@pytest.mark.skipif(not shutil.which("ngspice"), reason="it needs ngspice")
def test_the_transistor_meets_its_targets():
    sys.path.insert(0, str(ROOT / "perf_tests"))
    import calibration

    simulations, until_converged = calibration.alone(1)
    assert simulations <= calibration.MOST_SIMULATIONS < until_converged < np.inf
    assert calibration.in_rounds(1)[0] <= calibration.MOST_ROUNDS


def test_curve_fit_runs_on_talwegs_fit(monkeypatch):
    def model(t, a, b):
        return a * np.exp(-b * t)

    theirs = optimize.curve_fit(model, TIMES, DATA, method="trf")
    monkeypatch.setattr(optimize._minpack_py, "least_squares", talweg.least_squares)
    ours = optimize.curve_fit(model, TIMES, DATA, method="trf", tr_options={})
    for own, other in zip(ours, theirs, strict=True):
        assert own == pytest.approx(other, rel=1e-4)


@pytest.mark.parametrize("loss", ["soft_l1", "arctan", "huber", "cauchy"])
def test_losses_are_scipys(loss):
    settings = {"loss": loss, "f_scale": 1.5, "x_scale": TRUTH}
    theirs = optimize.least_squares(residuals, TRUTH, jacobian, ftol=1e-15, xtol=1e-15, **settings)
    ours = talweg.least_squares(residuals, TRUTH, jacobian, (-np.inf, np.inf), "trf", **settings)
    assert ours.cost == pytest.approx(theirs.cost, rel=1e-9)
    assert abs(ours.grad * TRUTH).max() < 1e-3


def test_max_nfev_leaves_out_the_differences():
    goal = np.linspace(2, 3, 60)
    found = talweg.least_squares(
        lambda x: x**2 - goal, np.ones(60), max_nfev=100, jac_sparsity=np.eye(60)
    )
    assert found.success
    stopped = talweg.least_squares(lambda x: x**2 - goal, np.ones(60), max_nfev=1)
    assert (stopped.status, stopped.nit) == (0, 0)


@pytest.mark.parametrize(
    "method", ["TNC", "CG", "trust-constr", "trust-ncg", "Newton-CG", "Powell"]
)
def test_scipys_methods_stand_for_a_solver(method):
    bounds = zip([-2, -2], [2, 0.25], strict=True)
    settings = {"jac": optimize.rosen_der, "bounds": bounds, "options": {"maxfun": np.inf}}
    found = talweg.minimize(optimize.rosen, [0.3, 0.1], method=method, **settings)
    assert found.success
    assert found.x[1] == 0.25


def test_differences_start_at_the_edge_of_a_domain():
    with np.errstate(invalid="ignore"):
        assert talweg.minimize(lambda x: (np.sqrt(x[0]) - 1) ** 2, [0.0]).x == pytest.approx(1)
        assert talweg.least_squares(lambda x: np.sqrt(x) - 1, [0.0]).x == pytest.approx(1)


@pytest.mark.parametrize("workers", [None, map])
def test_newton_takes_a_hessian_beside_differences_for_the_gradient(workers):
    optimize = pytest.importorskip("scipy.optimize")
    found = talweg.minimize(optimize.rosen, [0.1, 0.4], hess=optimize.rosen_hess, workers=workers)
    assert found.success and found.nhev > 0 and np.allclose(found.x, 1, atol=1e-6)
