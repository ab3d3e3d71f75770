"""Problems with constraints, and Talweg's solvers on them through the C API."""

import ctypes
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from c_api import CONVERGED, FLOAT64, RUNNING, Array, Talweg
from public_problems import FOLDER, s2mpj_problem, without_huge_limits

Evaluation = tuple[float, Array, Array, Array]


@dataclass
class ConstrainedTask:
    """`evaluate` returns the objective, its gradient, the constraints and their Jacobian."""

    evaluate: Callable[[Array], Evaluation]
    start: Array
    bounds: tuple[Array, Array]
    limits: tuple[Array, Array]

    def violation(self, x: Array) -> float:
        """The largest one."""
        values = self.evaluate(x)[2]
        return float(np.max([self.limits[0] - values, values - self.limits[1]], initial=0))

    def in_other_units(
        self, objective: float, constraints: Array, unit: float
    ) -> "ConstrainedTask":
        """The same task, with each kind of quantity multiplied by those factors."""

        def evaluate(x: Array) -> Evaluation:
            f, g, c, jacobian = self.evaluate(x / unit)
            rows = constraints[:, None] / unit
            return objective * f, objective * g / unit, constraints * c, rows * jacobian

        bounds = (unit * self.bounds[0], unit * self.bounds[1])
        limits = (constraints * self.limits[0], constraints * self.limits[1])
        return ConstrainedTask(evaluate, unit * self.start, bounds, limits)


@dataclass
class Run:
    """Where a solver has ended, and what it has evaluated on its way."""

    x: Array
    claims_convergence: bool = False
    objectives: list[float] = field(default_factory=list)
    points: list[Array] = field(default_factory=list)
    own_seconds: list[float] = field(default_factory=list)

    def record(self, task: ConstrainedTask, x: Array) -> Evaluation:
        """Evaluates the task. Only small points are kept."""
        found = task.evaluate(x)
        self.objectives.append(found[0])
        if x.size <= 100:
            self.points.append(x.copy())
        return found


def with_talweg(talweg: Talweg, task: ConstrainedTask, options: str) -> Run:
    """Steps until the solver ends."""
    run = Run(task.start.copy())
    gradient, status = np.zeros_like(run.x), np.full(1, RUNNING, np.intc)
    jacobian = np.zeros((len(task.limits[0]), run.x.size))
    names = [f"c{k}".encode() for k in range(len(jacobian))]
    handle = ctypes.c_void_p()
    talweg.call("create", options.encode(), ctypes.byref(handle))
    talweg.call("add", handle, b"x", FLOAT64, 1, np.array(run.x.shape, np.int64), run.x, gradient)
    talweg.call("set_bounds", handle, b"x", *task.bounds)
    for name, row, *limits in zip(names, jacobian, *task.limits, strict=True):
        talweg.call("add_constraint", handle, name, *map(ctypes.c_double, limits))
        talweg.call("set_constraint_gradient", handle, name, b"x", row)
    while status[0] == RUNNING:
        objective, gradient[:], values, jacobian[:] = run.record(task, run.x)
        began = time.perf_counter()
        for name, value in zip(names, values, strict=True):
            talweg.call("set_constraint_value", handle, name, ctypes.c_double(value))
        talweg.call("step", handle, np.array([objective]), status)
        run.own_seconds.append(time.perf_counter() - began)
    talweg.library.talweg_destroy(handle)
    run.claims_convergence = bool(status[0] == CONVERGED)
    return run


def design_task(
    evaluate: Callable[[Array], Evaluation], start: Array, lower: float, upper: float
) -> ConstrainedTask:
    """A task with one box for all entries, whose constraints must be at most 0."""
    count = len(evaluate(start)[2])
    bounds = (np.full(start.size, lower), np.full(start.size, upper))
    return ConstrainedTask(evaluate, start, bounds, (np.full(count, -np.inf), np.zeros(count)))


def toy() -> ConstrainedTask:
    """Svanberg's point nearest to the origin within two balls."""
    centres = np.array([[5.0, 2, 1], [3, 4, 3]])

    def evaluate(x: Array) -> Evaluation:
        return x @ x, 2 * x, ((x - centres) ** 2).sum(1) - 9, 2 * (x - centres)

    return design_task(evaluate, np.array([4.0, 3, 2]), 0.0, 5.0)


def cantilever() -> ConstrainedTask:
    """Svanberg's lightest beam of five parts."""
    loads = np.array([[61.0, 37, 19, 7, 1]])

    def evaluate(x: Array) -> Evaluation:
        return 0.0624 * x.sum(), np.full(5, 0.0624), (loads / x**3).sum(1) - 1, -3 * loads / x**4

    return design_task(evaluate, np.full(5, 5.0), 1.0, 10.0)


def budgets(size: int, count: int) -> ConstrainedTask:
    """A sum of reciprocals under `count` linear limits, all of which hold at the solution."""
    random = np.random.default_rng(0)
    weights, costs = random.uniform(0.1, 1, size) / size, random.random((count, size)) ** 3
    costs /= costs.sum(1, keepdims=True)

    def evaluate(x: Array) -> Evaluation:
        return float((weights / x).sum()), -weights / x**2, costs @ x - 0.3, costs

    return design_task(evaluate, np.full(size, 0.5), 0.01, 1.0)


def cell_stiffness() -> Array:
    """Of a unit square in plane stress, with its corners in the order 00, 01, 10, 11."""
    material = np.array([[1, 0.3, 0], [0.3, 1, 0], [0, 0, 0.35]]) / 0.91
    stiffness = np.zeros((8, 8))
    points = (1 + np.array([-1, 1]) / np.sqrt(3)) / 2
    for x in points:
        for y in points:
            strain = np.zeros((3, 8))
            strain[0, 0::2] = strain[2, 1::2] = np.outer([-1, 1], [1 - y, y]).ravel()
            strain[1, 1::2] = strain[2, 0::2] = np.outer([1 - x, x], [-1, 1]).ravel()
            stiffness += strain.T @ material @ strain / 4
    return stiffness


def mbb_beam(nx: int = 60, ny: int = 20) -> ConstrainedTask:
    """The problem of examples/topology, with a direct solver."""
    i, j = (index.ravel() for index in np.mgrid[:nx, :ny])
    corner = 2 * (i * (ny + 1) + j)
    dofs = corner[:, None] + np.r_[0:4, 2 * (ny + 1) + np.arange(4)]
    cone = np.maximum(0, 0.04 * nx - np.hypot(i - i[:, None], j - j[:, None]))
    blur = sparse.csr_array(cone / cone.sum(1, keepdims=True))
    load = np.zeros(2 * (nx + 1) * (ny + 1))
    load[2 * ny + 1] = -1
    free = np.setdiff1d(np.arange(load.size), np.r_[0 : 2 * ny + 1 : 2, 2 * nx * (ny + 1) + 1])
    stiffness, places = cell_stiffness(), (dofs.repeat(8), np.tile(dofs, 8).ravel())

    def evaluate(x: Array) -> Evaluation:
        density, u = blur @ x, np.zeros_like(load)
        moduli = 1e-9 + (1 - 1e-9) * density**3
        matrix = sparse.csc_array((np.outer(moduli, stiffness).ravel(), places))
        u[free] = spsolve(matrix[free][:, free], load[free])
        by_density = -3 * (1 - 1e-9) * density**2 * ((u[dofs] @ stiffness) * u[dofs]).sum(1)
        by_volume = blur.T @ np.full(x.size, 2 / x.size)
        return load @ u, blur.T @ by_density, np.array([2 * density.mean() - 1]), by_volume[None]

    return design_task(evaluate, np.full(nx * ny, 0.5), 0.0, 1.0)


def hock_schittkowski() -> dict[str, float]:
    """The names of the problems, and the best objective that is known of each."""
    best: dict[str, float] = json.loads((FOLDER / "hock_schittkowski.json").read_text())["best"]
    return best


def s2mpj_task(name: str) -> ConstrainedTask:
    """One of CUTEst's problems with constraints."""
    problem = s2mpj_problem(name)
    has_objective = len(getattr(problem, "objgrps", ())) > 0 or hasattr(problem, "H")

    def evaluate(x: Array) -> Evaluation:
        value, gradient = problem.fgx(x[:, None].copy()) if has_objective else (0, 0 * x)
        values, jacobian = problem.cJx(x[:, None].copy())
        return float(np.ravel(value)[0]), gradient.ravel(), values.ravel(), jacobian.toarray()

    bounds = without_huge_limits(problem.xlower, problem.xupper)
    limits = without_huge_limits(problem.clower, problem.cupper)
    return ConstrainedTask(evaluate, np.clip(problem.x0.ravel(), *bounds), bounds, limits)
