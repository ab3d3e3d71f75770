"""Inputs on which a solver is tempted to say something false, or not to end."""

import zlib

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import rosen, rosen_der

import talweg
from designs import Cantilever, CooledPlate

TIMES = np.linspace(0, 4, 40)


def jitter(x, count=()):
    """Noise of deviation 1, which is the same whenever the point is."""
    return np.random.default_rng(zlib.crc32(np.asarray(x).tobytes())).standard_normal(count)


def printed(values, digits):
    return np.array([float(f"{value:.{digits - 1}e}") for value in np.atleast_1d(values)])


def decay(x):
    return x[0] * np.exp(-x[1] * TIMES)


@pytest.mark.parametrize(
    ("start", "bounds"), [((-50, 50), None), ((5000, -5000), [(-2e4, 2e4)] * 2)]
)
def test_mma_in_a_far_valley_finds_the_minimum_or_stops(start, bounds):
    found = talweg.minimize(rosen, start, jac=rosen_der, method="mma", bounds=bounds)
    assert found.fun < 1e-6 or not found.success


@pytest.mark.parametrize("method", ["mma", "sqp", "lbfgs"])
def test_a_gradient_of_the_wrong_sign_stops(method):
    found = talweg.minimize(rosen, [-1.2, 1], jac=lambda x: -rosen_der(x), method=method)
    assert found.report.cause.name == "wrong_gradient" and found.fun <= rosen([-1.2, 1])


@pytest.mark.parametrize("method", ["mma", "sqp"])
def test_a_small_budget_leaves_the_best_point(method):
    box = [(-2, 2)] * 2
    found = talweg.minimize(rosen, [0.9, 0.8], jac=rosen_der, method=method, bounds=box, maxfun=3)
    assert found.fun == rosen(found.x) <= rosen([0.9, 0.8])
    np.testing.assert_array_equal(found.jac, rosen_der(found.x))


@pytest.mark.parametrize("conservative", [False, True])
def test_mma_sizes_a_truss(conservative):
    truss, usages = Cantilever(20), []
    found = truss.design(
        method="mma",
        conservative=conservative,
        maxfun=300 if conservative else 114,
        callback=lambda areas: usages.append(truss.usage(areas)),
    )
    assert found.fun == pytest.approx(637, rel=2e-3) and truss.usage(found.x) < 1 + 1e-6
    assert max(usages) < (1.001 if conservative else 2)


def test_mma_copes_with_a_steep_projection():
    """It has many local minima. The lowest that is known is 1.8."""
    found = [CooledPlate().design(start, maxfun=150) for start in (0.38, 0.4, 0.42)]
    assert all(one.fun < 2.1 and one.maxcv < 1e-6 for one in found)
    assert np.median([one.fun for one in found]) < 1.9


@pytest.mark.parametrize("method", ["mma", "sqp", "lbfgs"])
def test_noise_ends_a_run(method):
    weights = np.arange(1.0, 6)

    def noisy(x):
        return 1 + weights @ (x - 1) ** 2 + 1e-4 * jitter(x), 2 * weights * (x - 1)

    found = talweg.minimize(noisy, np.full(5, 3.0), jac=True, method=method, bounds=[(-5, 5)] * 5)
    assert found.success and found.nfev < 200
    np.testing.assert_allclose(found.x, 1, atol=0.03)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "mma", "conservative": True},
        {"method": "mma"},
        {"method": "sqp"},
        {"method": "lbfgs"},
        {"hess": lambda x: np.diag([0, 2.0, 2.0])},
    ],
)
def test_a_kink_ends_a_run(options):
    def kinked(x):
        across = x[0] - x[1] / 2
        value = 3 * abs(across) + (x[1] - 1) ** 2 + (x[2] - 2) ** 2
        return value, 3 * np.sign(across) * np.array([1, -0.5, 0]) + 2 * (x - [x[0], 1, 2])

    found = talweg.minimize(kinked, [3, 3, 3], jac=True, bounds=[(-9, 9)] * 3, **options)
    assert found.nfev < 1000 and (found.fun < 1e-6 or not found.success)


def test_a_degenerate_minimax_ends():
    """Polak's fifth problem, whose minimum is quartic in the second unknown."""

    def both(x):
        shifts = x[0] - x[1] ** 4 + np.array([-1, 1])
        slopes = [6 * x[0] + 100 * shifts, -400 * x[1] ** 3 * shifts, [-1, -1]]
        return 3 * x[0] ** 2 + 50 * shifts**2 - x[2], np.transpose(slopes)

    limits = optimize.NonlinearConstraint(lambda x: both(x)[0], -np.inf, 0, lambda x: both(x)[1])
    found = talweg.minimize(
        lambda x: (x[2], [0, 0, 1]), [0.1, 0.1, 0], jac=True, constraints=limits
    )
    assert found.nfev < 1000 and found.fun == pytest.approx(50) and found.success


@pytest.mark.parametrize("jac", ["3-point", lambda x: [2 * x]])
def test_a_fit_whose_jacobian_vanishes_ends(jac):
    found = talweg.least_squares(lambda x: x**2 + 5, [2.0], jac)
    assert found.success and abs(found.x[0]) < 1e-6 and found.nfev < 150


@pytest.mark.parametrize("method", ["sqp", "mma"])
def test_a_solution_at_zero_is_feasible(method):
    rows = [[1, -1, 0], [1, 1, 0], [1, 0, -1], [1, 0, 1]]
    limits = optimize.LinearConstraint(rows, 0, np.inf)
    found = talweg.minimize(
        lambda x: (x[0], [1, 0, 0]), [6, 5, 1], jac=True, constraints=limits, method=method
    )
    assert found.success and abs(found.x).max() < 1e-7
    assert found.nfev < (10 if method == "sqp" else 100)


@pytest.mark.parametrize("jac", ["2-point", "3-point"])
@pytest.mark.parametrize(
    "error", [lambda x: jitter(x, 40), lambda x: np.sin(1e9 * (x[0] + 3 * x[1]) + 40 * TIMES)]
)
def test_a_fit_sees_through_repeatable_noise(error, jac):
    found = talweg.least_squares(
        lambda x: decay(x) - decay([2, 1]) + 1e-3 * error(x), [2.7, 1.4], jac
    )
    assert found.success and found.x == pytest.approx([2, 1], abs=3e-3)
    assert 1e-4 < found.standard_errors[0] < 3e-3


@pytest.mark.parametrize("noise", [0, 1e-2])
@pytest.mark.parametrize("jac", ["2-point", "3-point"])
@pytest.mark.parametrize("digits", [5, 7, 10])
def test_differences_see_through_printed_digits(digits, jac, noise):
    data = decay([2, 1]) + 0.01 * jitter(0, 40)
    best = optimize.least_squares(lambda x: decay(x) - data, [2, 1]).cost
    found = talweg.least_squares(
        lambda x: printed(decay(x), digits) - data, [5, 3], jac, noise=noise
    )
    assert found.success and found.cost < 1.01 * best and found.nfev < 250


@pytest.mark.parametrize("digits", [6, 10])
def test_differences_of_an_objective_do_too(digits):
    found = talweg.minimize(lambda x: printed(1 + rosen(x), digits)[0], [-1.2, 1])
    assert found.success and rosen(found.x) < 10.0 ** (3 - digits)


def test_a_model_that_ignores_its_parameters_says_so():
    for found in (
        talweg.least_squares(lambda x: decay([2, 1]), [1.0, 1.0]),
        talweg.least_squares(lambda x: decay([2, 1]), [1.0, 1.0], lambda x: np.zeros((40, 2))),
        talweg.minimize(lambda x: 3.0, [1.0, 1.0]),
    ):
        assert not found.success and "no effect" in found.message


def test_a_column_that_is_wrongly_zero_shows():
    def jacobian(x):
        return np.column_stack([decay([1, x[1]]), 0 * TIMES])

    found = talweg.least_squares(lambda x: decay(x) - decay([2, 1]), [1.0, 2.0], jacobian)
    assert found.report.cause.name == "wrong_gradient"


@pytest.mark.parametrize("least_baseline", [-np.inf, 1.0])
@pytest.mark.parametrize("centre", [9, 30])
def test_a_peak_outside_the_data_is_no_fit(centre, least_baseline):
    def peak(x):
        return x[0] * np.exp(-(((TIMES - x[1]) / x[2]) ** 2)) + x[3]

    lower = [-np.inf] * 3 + [least_baseline]
    found = talweg.least_squares(
        lambda x: peak(x) - peak([3, 2, 0.3, 0]), [1, centre, 0.5, 2], bounds=(lower, np.inf)
    )
    assert not found.success or abs(found.x[1] - 2) < 0.1


def test_a_term_that_a_bound_switches_off_is_no_plateau():
    found = talweg.least_squares(
        lambda x: decay(x) + x[2] - 1 + 0.1 * decay([1, 1]), [1, 1, 0.5], bounds=([0, 0.5, 0], 9)
    )
    assert found.success and found.x[0] == 0


def test_a_circle_that_runs_off_is_no_fit():
    """Gander, Golub and Strebel's six points, from a start on the wrong side."""
    points = np.array([[1, 7], [2, 6], [5, 8], [7, 7], [9, 5], [3, 7]])

    def jacobian(x):
        offsets = x[:2] - points
        return np.column_stack([offsets / np.hypot(*offsets.T)[:, None], -np.ones(6)])

    for start in ([105, 96, 230], [5, 40, 30], [-40, 90, 100]):
        found = talweg.least_squares(
            lambda x: np.hypot(*(x[:2] - points).T) - x[2], start, jacobian
        )
        assert found.cost < 0.62 or not found.success


@pytest.mark.parametrize("none", [1e20, 1e30, 1e10])
def test_a_huge_box_is_no_size(none):
    found = talweg.minimize(rosen, [0, 0], bounds=[(-none, none)] * 2)
    assert found.success and found.x == pytest.approx([1, 1], abs=1e-5)


def test_one_short_step_meets_no_tolerance_on_the_gain():
    fit = talweg.least_squares(lambda x: x - 1e8, [1.0], ftol=1e-8)
    assert fit.success and fit.x[0] == pytest.approx(1e8)
    found = talweg.minimize(lambda x: rosen(x) + 1e4, [-1.2, 1], method="SLSQP", ftol=1e-6)
    assert found.success and found.x == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize(
    "options", [{"hess": lambda x: np.diag(-np.cos(x))}, {}, {"method": "sqp"}]
)
def test_a_saddle_is_no_minimum(options):
    found = talweg.minimize(lambda x: (np.cos(x).sum(), -np.sin(x)), [0, 0.5], jac=True, **options)
    assert found.success and found.fun == pytest.approx(-2)


def test_an_objective_in_float_needs_no_option():
    weights, target = np.linspace(1, 4, 150), np.linspace(1, 2, 150)

    def rounded(x):
        return float(np.float32(weights @ (x - target) ** 2 - 5e4)), 2 * weights * (x - target)

    found = talweg.minimize(rounded, np.full(150, 3.0), jac=True)
    assert found.success and found.nfev < 35 and found.x == pytest.approx(target, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"gradient_share": 1e-6}])
def test_each_named_parameter_has_its_own_size(options):
    truth = {"a": 3e-4, "b": 10.0}
    values = {name: np.full(20, 1.5 * size) for name, size in truth.items()}
    slopes = {name: np.zeros(20) for name in truth}
    optimizer = talweg.Optimizer(method="lbfgs", **options)
    for name in truth:
        optimizer.add(name, values[name], slopes[name])
    weights, report = np.linspace(1, 5, 20), optimizer.standing
    while report.running:
        misfits = {name: values[name] / size - 1 for name, size in truth.items()}
        for name, size in truth.items():
            slopes[name][:] = 2 * weights * misfits[name] / size
        report = optimizer.step(sum(weights @ misfit**2 for misfit in misfits.values()))
    assert report.status.name == "converged" and report.evaluations < 40
    for name, size in truth.items():
        np.testing.assert_allclose(values[name], size, rtol=1e-4)


def test_an_ending_names_only_the_worst_violations():
    limits = optimize.LinearConstraint(np.eye(200), np.arange(2, 202), np.inf)
    found = talweg.minimize(
        lambda x: (x.sum(), x**0), np.ones(200), jac=True, bounds=[(0, 1)], constraints=limits
    )
    assert "[199]" in found.message and "195 more" in found.message and len(found.message) < 500


@pytest.mark.parametrize("method", ["lbfgs", "sqp"])
def test_a_model_that_has_not_met_the_softest_direction_goes_on(method):
    """A parabola over years has a condition of up to 10²⁴, so double cannot always tell."""
    right = 0
    for seed in range(40):
        random, since = np.random.default_rng(seed), np.arange(30.0)
        powers = np.vander(10 ** random.uniform(1, 3.5) + since, 3)
        data = 350 + 1.5 * since + 0.02 * since**2 + random.normal(size=30)

        def misfit(x, powers=powers, data=data):
            return np.sum((powers @ x - data) ** 2), 2 * (powers @ x - data) @ powers

        found = talweg.minimize(misfit, np.full(3, seed % 3.0), jac=True, method=method)
        right += found.fun < 1.001 * np.polyfit(since, data, 2, full=True)[1][0]
    assert right >= 36


@pytest.mark.parametrize("method", ["lbfgs", "sqp", "mma"])
@pytest.mark.parametrize("jac", [None, lambda x: 2 * (x - [1, -1])])
def test_bounds_that_are_no_floats_hold_floats(method, jac):
    found = talweg.minimize(
        lambda x: np.sum((x - [1, -1]) ** 2),
        np.float32([0.05, 0.05]),
        (),
        method,
        jac,
        bounds=[(0.01, 0.1)] * 2,
        maxfun=100,
    )
    assert found.success and found.x.tolist() == np.float32([0.1, 0.01]).tolist()


@pytest.mark.parametrize("method", ["sqp", "mma"])
@pytest.mark.parametrize("start", [0, 1e-6])
def test_a_start_where_the_violation_is_worst_is_not_infeasible(method, start):
    outside = {"type": "ineq", "fun": lambda x: x @ x - 4}
    box = [(-5, 5)] * 2
    found = talweg.minimize(
        lambda x: x @ x, [start] * 2, (), method, bounds=box, constraints=outside
    )
    assert found.success and found.fun == pytest.approx(4)


def test_a_bound_holds_no_entry_on_a_summit():
    def ridge(x):
        return 1 + np.cos(x[0]) + (x[1] - 1) ** 2, [1e-14 - np.sin(x[0]), 2 * (x[1] - 1)]

    found = talweg.minimize(ridge, [0, 3], jac=True, bounds=[(0, 5)] * 2)
    assert found.success and found.x == pytest.approx([np.pi, 1], abs=1e-4)


@pytest.mark.parametrize("method", ["lbfgs", "sqp"])
def test_a_rate_that_has_run_off_is_no_fit(method):
    def stress(x):
        return x[0] - x[1] * np.expm1(-abs(x[2]) * TIMES / 20)

    data = stress([250e6, 180e6, 15])
    found = talweg.minimize(lambda x: np.sum((stress(x) - data) ** 2), [1, 1, 1.0], method=method)
    assert found.fun < 1e6 or not found.success


@pytest.mark.parametrize("method", ["lbfgs", "sqp"])
@pytest.mark.parametrize("origin", [0, 5.4e6])
def test_coordinates_with_a_scale_do_not_depend_on_their_origin(origin, method):
    beacons = np.array([[0, 0], [900, 50], [400, 800], [-200, 500]])
    ranges = np.hypot(*(beacons - [310, 270]).T) + [1, -2, 0.5, 0]

    def misfit(x, origin):
        return np.sum((np.hypot(*(beacons - (x - origin)).T) - ranges) ** 2)

    best = optimize.minimize(misfit, [310, 270], (0,), tol=1e-9).x
    start = np.array([510.0, 120]) + origin
    found = talweg.minimize(misfit, start, (origin,), method, scale=100, max_step=200)
    assert found.success and found.x - origin == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("method", ["sqp", "mma"])
@pytest.mark.parametrize("units", [(1e-6, 1e3), (1e-12, 1), (1e-12, 1e9)])
@pytest.mark.parametrize("second", [0, 1])
def test_a_zero_in_a_far_smaller_unit_hides_no_violation(second, units, method):
    limit = {"type": "ineq", "fun": lambda x: np.prod(x / units) - 4}
    start, box = [0, second * units[1]], [(0, None)] * 2
    found = talweg.minimize(
        lambda x: np.sum(x / units), start, (), method, bounds=box, constraints=limit
    )
    assert found.maxcv < 1e-4 or not found.success
    assert second == 0 or (found.success and found.fun == pytest.approx(4, abs=1e-4))
