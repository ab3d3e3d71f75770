"""Seeded problems with known answers, in any units. A solver may stop, but not too often, and it
never says "converged" away from the answer, nor "infeasible"."""

import os
from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy import optimize

import talweg
from test_verdicts import jitter, printed

SEEDS = range(int(os.environ.get("TALWEG_TEST_SEEDS", "12")))


@dataclass
class Problem:
    """Residuals A·u + u³/10 and a constant one, with u = x − centre. The cost has one minimum."""

    matrix: np.ndarray
    centre: np.ndarray
    start: np.ndarray
    constant: float
    units: np.ndarray
    factor: float
    accuracy: float = 1e-5
    spoil: object = None  # of the values, given the point
    rows: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    tilt: object = 0.0  # makes the centre a solution with those multipliers

    def residuals(self, y):
        u = y / self.units - self.centre
        return np.append(self.matrix @ (u + u**3 / 10), self.constant)

    def jacobian(self, y):
        u = y / self.units - self.centre
        return np.vstack([self.matrix * (1 + 0.3 * u**2), 0 * u]) / self.units

    def cost(self, y):
        r = self.residuals(y)
        value = r @ r / 2 + np.sum(self.tilt * (y / self.units - self.centre))
        return self.factor * (self.spoil(value, y) if self.spoil else value)

    def gradient(self, y):
        return self.factor * (self.residuals(y) @ self.jacobian(y) + self.tilt / self.units)

    def hessian(self, y):
        u, jacobian = y / self.units - self.centre, self.jacobian(y)
        bends = self.residuals(y)[:-1] @ self.matrix * 0.6 * u / self.units**2
        return self.factor * (jacobian.T @ jacobian + np.diag(bends))


def problem_of(family, seed):
    random = np.random.default_rng([seed, len(family)])
    size = random.integers(2, 7)
    matrix = np.vstack([np.eye(size), np.zeros((3, size))]) + random.normal(
        0, 0.25, (size + 3, size)
    )
    centre = random.uniform(0.5, 2, size) * random.choice([-1, 1], size)
    unit, factor = 10 ** random.uniform(-9, 9, 2)
    start = centre + random.normal(0, 0.7, size)
    made = Problem(matrix, centre, start, seed % 2, np.full(size, unit), factor)
    if family == "far start":
        made.start = start * 10 ** random.uniform(1, 4)
    elif family == "solution at zero":
        made.centre = centre * (random.random(size) < 0.5 * (seed % 3))
    elif family == "start at zero":
        made.start = start * random.choice([0, 1e-17], size)
    elif family == "mixed units":
        made.units = 10 ** random.uniform(-9, 9, size)
    elif family == "noise":
        level = 10 ** random.uniform(-10, -4)
        made.spoil = lambda value, y: value + level * jitter(y, np.shape(value))
        made.accuracy = 30 * np.sqrt(level)
    elif family == "rounded output":
        digits = random.integers(5, 11)
        made.spoil = lambda value, y: printed(value + 1, digits).reshape(np.shape(value)) - 1
        made.accuracy = 30 * np.sqrt(10.0 ** (1 - digits))
    return made


def solve(problem, way):
    start = problem.start * problem.units
    method, _, derivatives = way.partition(" ")
    if method == "gauss_newton":
        spoil, root = problem.spoil or (lambda r, y: r), np.sqrt(problem.factor)
        jac = derivatives or (lambda y: root * problem.jacobian(y))
        return talweg.least_squares(lambda y: root * spoil(problem.residuals(y), y), start, jac)
    options = {"method": method, "jac": None if derivatives else problem.gradient}
    if method == "newton":
        options["hess"] = problem.hessian
    if problem.rows.size:
        limits = problem.rows @ problem.centre
        options["constraints"] = optimize.LinearConstraint(problem.rows / problem.units, ub=limits)
    return talweg.minimize(problem.cost, start, **options)


def check(problems, way, most_stops):
    stops = []
    for seed, problem in zip(SEEDS, problems, strict=True):
        with np.errstate(all="ignore"):
            found = solve(problem, way)
        error = np.abs(found.x / problem.units - problem.centre).max()
        assert found.report.ending.name != "infeasible", seed
        accuracy = max(problem.accuracy, 1e-3 if way == "mma" else 0)  # it has no curvature
        assert not found.success or error < accuracy, (seed, error, found.message)
        assert found.report.evaluations < 20000, seed
        stops += [] if found.success else [(seed, f"{error:.0e}", found.report.cause.name)]
    assert len(stops) <= most_stops * len(SEEDS), stops


WAYS = ["lbfgs", "newton", "sqp", "mma", "gauss_newton"]
WAYS += ["lbfgs 3-point", "sqp 3-point", "gauss_newton 2-point", "gauss_newton 3-point"]
FAMILIES = ["plain", "far start", "solution at zero", "start at zero", "mixed units", "noise"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("family", [*FAMILIES, "rounded output"])
def test_without_constraints(family, way):
    check([problem_of(family, seed) for seed in SEEDS], way, 0 if family == "plain" else 0.1)


@pytest.mark.parametrize("way", ["sqp", "mma"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["regular", "degenerate", "redundant"])
def test_with_constraints_that_hold_at_the_answer(kind, family, way):
    problems = [problem_of(family, seed) for seed in SEEDS]
    for seed, problem in zip(SEEDS, problems, strict=True):
        random = np.random.default_rng(seed)
        rows = random.normal(size=(problem.centre.size - seed % 2, problem.centre.size))
        multipliers = random.uniform(0.5, 2, len(rows))
        if kind == "degenerate":
            multipliers[0] = 0
        problem.tilt = -multipliers @ rows
        if kind == "redundant":
            rows = np.vstack([rows, rows[0], rows.sum(axis=0)])
        problem.rows = rows * 10 ** random.uniform(-6, 6, (len(rows), 1))
    check(problems, way, 0.1)
