import os
import signal

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.optimize import rosen, rosen_der, rosen_hess, rosen_hess_prod

import talweg
from support import Speeds

START = [-1.2, 1.0, 0.7, 1.5]


class Counted:
    """Records its points, and is interrupted at one of its calls."""

    def __init__(self, function, fails_at=None):
        self.function, self.fails_at, self.points = function, fails_at, []

    def __call__(self, x, *rest):
        if len(self.points) == self.fails_at:
            self.fails_at = None
            raise KeyboardInterrupt
        self.points.append(tuple(x))
        return self.function(x, *rest)


@pytest.mark.parametrize(
    "given",
    [
        {"jac": rosen_der},
        {"jac": rosen_der, "hess": rosen_hess},
        {"jac": rosen_der, "hess": lambda x: sparse.csr_array(rosen_hess(x))},
        {"jac": rosen_der, "hessp": rosen_hess_prod},
        {"jac": rosen_der, "options": {"method": "sqp"}},
        {"jac": "2-point"},
        {},
    ],
)
def test_serves_as_scipys_method(given):
    fun = Counted(rosen)
    result = optimize.minimize(fun, [0.5, 0.2, 0.7, 1.5], method=talweg.minimize, **given)
    assert isinstance(result, optimize.OptimizeResult) and result.success and result.status == 0
    np.testing.assert_allclose(result.x, 1, atol=1e-6)
    assert result.fun == rosen(result.x) and result.nfev == len(fun.points)
    np.testing.assert_allclose(result.jac, rosen_der(result.x), atol=1e-6)


@pytest.mark.parametrize("with_gradient", [True, False])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e6])
def test_needs_no_scaling(unit, with_gradient):
    problem = Speeds(8)

    def fun(x, factor):
        value, gradient = problem(x / unit)
        x[:] = np.nan  # its argument is its own
        return (factor * value, factor * gradient / unit) if with_gradient else factor * value

    result = talweg.minimize(fun, unit * problem.start, args=1e-6, jac=with_gradient)
    assert result.success, result.message
    np.testing.assert_allclose(result.x / unit, problem.truth, rtol=1e-6)


@pytest.mark.parametrize("jac", [rosen_der, None])
@pytest.mark.parametrize(
    "bounds",
    [
        [(None, 0.5), (0.1, None), (0.3, 0.3)],
        optimize.Bounds([-np.inf, 0.1, 0.3], [0.5, np.inf, 0.3]),
    ],
)
def test_never_leaves_the_bounds(bounds, jac):
    fun = Counted(rosen)
    result = optimize.minimize(fun, [2, -1, 0], jac=jac, bounds=bounds, method=talweg.minimize)
    theirs = optimize.minimize(rosen, [0.5, 0.1, 0.3], jac=rosen_der, bounds=bounds, tol=1e-14)
    np.testing.assert_allclose(result.x, theirs.x, atol=1e-6)
    assert result.success and all(a <= 0.5 and b >= 0.1 and c == 0.3 for a, b, c in fun.points)


def hs71(x):
    return x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]


HS71 = {"x0": [1, 5, 5, 1], "bounds": [(1, 5)] * 4}


@pytest.mark.parametrize(
    "constraints",
    [
        [
            {"type": "ineq", "fun": lambda x, least: x.prod() - least, "args": (25,)},
            {"type": "eq", "fun": lambda x: x @ x - 40, "jac": lambda x: 2 * x},
        ],
        optimize.NonlinearConstraint(
            lambda x: [x.prod(), x @ x, x[0]], [25, 40, -np.inf], [np.inf, 40, np.inf]
        ),
    ],
)
def test_takes_scipys_constraints(constraints):
    result = optimize.minimize(hs71, **HS71, constraints=constraints, method=talweg.minimize)
    assert result.success and result.maxcv < 1e-6
    assert result.fun == pytest.approx(17.0140173)
    np.testing.assert_allclose(np.concatenate(result.v)[:2], [-0.5522937, 0.1614686], rtol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"method": "mma"}, {"method": "mma", "conservative": True}]
)
def test_takes_a_linear_constraint(options):
    fun = Counted(lambda x: np.sum([1, 4, 9] / x))
    result = talweg.minimize(
        fun,
        [1, 1, 1],
        jac=lambda x: -np.array([1, 4, 9]) / x**2,
        bounds=[(0.1, 10)] * 3,
        constraints=optimize.LinearConstraint(sparse.csr_array([[1, 1, 1]]), ub=6),
        **options,
    )
    assert result.success and len(set(fun.points)) == len(fun.points)
    np.testing.assert_allclose(result.x, [1, 2, 3], rtol=1e-4)


def test_callbacks_see_accepted_points_and_may_stop():
    points, results = [], []
    whole = talweg.minimize(rosen, START, jac=rosen_der, callback=points.append)
    values = np.array([rosen(x) for x in points])
    above_rounding = values[:-1] - whole.fun > 1e-15 * whole.fun  # below it, the slopes decide
    assert len(points) == whole.nit and np.all(np.diff(values)[above_rounding] < 0)
    assert np.ptp(values[1:][~above_rounding]) <= 1e-15 * whole.fun

    def stop(intermediate_result):
        results.append(intermediate_result)
        if len(results) == 3:
            raise StopIteration

    part = optimize.minimize(rosen, START, jac=rosen_der, callback=stop, method=talweg.minimize)
    assert (part.success, part.status, part.nit) == (False, 99, 3)
    assert (part.x == points[2]).all() and part.fun == results[2].fun == rosen(part.x)


@pytest.mark.parametrize(
    "options", [{"maxiter": 4}, {"maxfun": 6}, {"method": "adam", "maxiter": 5}]
)
def test_a_limit_is_no_success(options):
    result = talweg.minimize(rosen, START, jac=rosen_der, options=options)
    assert (result.success, result.status) == (False, 1)
    assert result.fun == rosen(result.x) < rosen(START)


def test_claims_nothing_falsely():
    assert not talweg.minimize(lambda x: np.nan, [1.0]).success
    assert not talweg.minimize(lambda x: np.round(x[0] / 1e9), [1.0]).success
    assert not talweg.minimize(rosen, START, jac=lambda x: -rosen_der(x)).success
    assert not talweg.minimize(lambda x: -x[0], [1.0]).success


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"jac": lambda x: 1.0}, "the gradient has the shape"),
        ({"jac": lambda x: None}, "the gradient must be real numbers"),
        ({"bounds": [(0, 1)] * 3}, "1 or 4 entries"),
        ({"bounds": [(1, 0)] * 4}, "bounds"),
        ({"method": "adam"}, "maxiter"),
        ({"method": "newton"}, "hessp"),
        ({"histroy": 5}, "history"),
        ({"constraints": {"type": "<", "fun": sum}}, "ineq"),
    ],
)
def test_names_a_mistake(given, words):
    with pytest.raises(talweg.InputError, match=words):
        talweg.minimize(rosen, START, **given)


def test_entries_of_very_different_sizes_need_no_scale():
    sizes = np.array([2e11, 1e-9])

    def fun(x):
        return np.sum((x / sizes - 1) ** 2), 2 * (x / sizes - 1) / sizes

    for scale in (None, sizes):
        result = talweg.minimize(fun, sizes / 2, jac=True, scale=scale)
        assert result.success and result.fun < 1e-15


@pytest.mark.parametrize(
    ("centre", "width", "given"),
    [(1e-9, 1e-9, {}), (9.19263177e9, 1e3, {}), (5.4e6, 3, {"scale": 1}), (3e-3, 1e-3, {})],
)
def test_differences_find_a_narrow_feature(centre, width, given):
    result = talweg.minimize(
        lambda x: -np.exp(-(((x[0] - centre) / width) ** 2)), [centre - width], **given
    )
    assert result.success and abs(result.x[0] - centre) < 1e-3 * width


def test_bounds_may_fix_every_entry():
    with pytest.warns(UserWarning, match="eps is ignored"):
        assert talweg.minimize(rosen, [0, 0], bounds=[(0.5, 0.5), (1, 1)], eps=1e-6).success


def test_a_finished_run_goes_on_if_the_problem_has_changed():
    def solve(fun=rosen, **more):
        return talweg.minimize(fun, [-1.2, 1], jac=rosen_der, checkpoint="run", **more)

    assert solve(tol=0.1).fun > 1e-12 > solve(tol=1e-9).fun
    fun = Counted(rosen)
    np.testing.assert_allclose(solve(fun, bounds=[(-2, 0.5)] * 2).x, [0.5, 0.25])
    assert np.max(fun.points) <= 0.5


def test_prints_only_if_asked(capsys):
    talweg.minimize(rosen, START, jac=rosen_der)
    assert not capsys.readouterr().out
    result = optimize.minimize(
        rosen, START, jac=rosen_der, method=talweg.minimize, options={"disp": True}
    )
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) > result.nit and lines[-1] == result.message


def test_a_checkpoint_wastes_no_evaluation():
    def solve(fun, limit, **more):
        constraint = {"type": "ineq", "fun": limit, "jac": lambda x: -2 * x}
        return talweg.minimize(fun, START, jac=rosen_der, constraints=constraint, **more)

    first, limit = Counted(rosen), Counted(lambda x: 2 - x @ x)
    whole = solve(first, limit)
    fun, limit = Counted(rosen, fails_at=7), Counted(limit.function)
    with pytest.raises(KeyboardInterrupt):
        solve(fun, limit, checkpoint="run")
    for check in (False, False, True):
        result = solve(fun, limit, checkpoint="run", check_resume=check)
        assert fun.points == limit.points == first.points + [tuple(whole.x)] * check
        assert all(
            np.array_equal(result[key], whole[key])
            for key in ["x", "fun", "jac", "nit", "nfev", "success", "v"]
        )
    assert "no step has been taken" in result.message


def test_carries_on_after_a_budget_or_a_signal():
    def solve(fun, **more):
        return talweg.minimize(fun, [0.5, 0.2], jac=rosen_der, **more)

    assert [solve(rosen, checkpoint="a", maxfun=5).nfev for _ in range(2)] == [5, 5]
    assert solve(rosen, checkpoint="a", maxfun=500).success

    def signalling(x):
        os.kill(os.getpid(), signal.SIGUSR1)
        return rosen(x)

    with talweg.Checkpoints("b", signals="usr1") as checkpoints:
        assert "signal" in solve(signalling, checkpoint=checkpoints).message
    assert solve(rosen, checkpoint="b").nfev == solve(rosen).nfev


TIMES = np.linspace(0, 5e-6, 40)
DATA = 4e3 * np.exp(-TIMES / 1e-6) + np.random.default_rng(0).normal(0, 10, 40)


def decay(x, data=DATA):
    return x[0] * np.exp(-TIMES / x[1]) - data


def decay_jacobian(x, data=DATA):
    return np.exp(-TIMES / x[1])[:, None] * np.stack([TIMES**0, x[0] * TIMES / x[1] ** 2], 1)


@pytest.mark.parametrize("jac", [decay_jacobian, "2-point", "3-point"])
def test_a_fit_has_scipys_values_and_errors(jac):
    fun = Counted(decay)
    fit = talweg.least_squares(fun, [1e3, 3e-6], jac, args=(DATA,))
    x, covariance = optimize.curve_fit(
        lambda _, *x: decay(x), TIMES, 0 * DATA, [4e3, 1e-6], xtol=1e-14, ftol=1e-14
    )
    assert fit.success and fit.status > 0 and fit.nfev == len(fun.points)
    np.testing.assert_allclose(fit.x, x, rtol=1e-6)
    np.testing.assert_allclose(fit.standard_errors, np.sqrt(np.diag(covariance)), rtol=1e-3)
    assert (fit.fun == decay(fit.x)).all() and fit.cost == pytest.approx(fit.fun @ fit.fun / 2)
    assert all(a != b for a, b in zip(fun.points, fun.points[1:], strict=False))


def test_a_fit_takes_bounds_and_a_robust_loss():
    data = DATA + 500 * (np.arange(40) == 5)
    given = {
        "bounds": ([0, 0], [3900, 1]),
        "loss": "huber",
        "f_scale": 20,
        "kwargs": {"data": data},
    }
    fit = talweg.least_squares(decay, [1e3, 3e-6], decay_jacobian, **given)
    theirs = optimize.least_squares(
        decay, fit.x * 0.99, decay_jacobian, x_scale="jac", ftol=1e-15, xtol=1e-15, **given
    )
    np.testing.assert_allclose(fit.x, theirs.x, rtol=1e-6)
    assert fit.success and fit.active_mask.tolist() == [1, 0]


@pytest.mark.parametrize("jac", [decay_jacobian, "3-point"])
def test_a_fit_resumes(jac):
    first, fun = Counted(decay), Counted(decay, fails_at=3)
    whole = talweg.least_squares(first, [1e3, 3e-6], jac)
    with pytest.raises(KeyboardInterrupt):
        talweg.least_squares(fun, [1e3, 3e-6], jac, checkpoint="run")
    for check in (False, False, True):
        fit = talweg.least_squares(fun, [1e3, 3e-6], jac, checkpoint="run", check_resume=check)
        assert fun.points == first.points + [tuple(whole.x)] * check
        assert all(np.array_equal(fit[key], whole[key]) for key in ("x", "fun", "standard_errors"))


def test_a_fit_may_stop_early_or_lack_rows():
    assert talweg.least_squares(decay, [1e3, 3e-6], max_nfev=2).status == 0
    fit = talweg.least_squares(lambda x: x.sum() - 1, np.ones(40), lambda x: np.ones(40))
    assert fit.success and fit.x.sum() == pytest.approx(1)
