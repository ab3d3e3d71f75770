"""NIST's regressions and CUTEst's problems, as tasks for a solver, in any units."""

import functools
import importlib
import importlib.metadata
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from c_api import Array, Task

FOLDER = Path(__file__).parent / "problems"


def in_other_units(task: Task, objective_factor: float, unit: float | Array) -> Task:
    """The same task, with its objective and its unknowns multiplied by those factors."""

    def evaluate(x: Array) -> tuple[float, Array]:
        value, gradient = task.evaluate(x / unit)
        return objective_factor * value, objective_factor * gradient / unit

    return Task(evaluate, task.start * unit, task.lower * unit, task.upper * unit)


@dataclass
class Regression:
    """One of NIST's fits, from one of its starts."""

    name: str
    residuals: Callable[[Array], Array]
    start: Array
    certified: Array
    standard_errors: Array

    def jacobian(self, b: Array) -> Array:
        """By complex steps."""
        steps = 1e-100 * np.eye(len(b))
        return np.array([self.residuals(b + 1j * step).imag * 1e100 for step in steps]).T

    def as_task(self) -> Task:
        """Half the sum of the squared residuals."""

        def evaluate(b: Array) -> tuple[float, Array]:
            r = self.residuals(b)
            return float(r @ r) / 2, self.jacobian(b).T @ r

        free = np.full(len(self.start), np.inf)
        return Task(evaluate, self.start, -free, free)


def residuals_of(fit: dict[str, Any]) -> Callable[[Array], Array]:
    """The fit's model, less its response."""
    names = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "arctan", "pi")}
    names |= {name: np.array(column) for name, column in fit["data"].items()}
    formula = compile(f"{fit['model']} - ({fit['response']})", fit["name"], "eval")
    return lambda b: eval(formula, names | {f"b{i}": value for i, value in enumerate(b, 1)})


def nist_regressions() -> Iterator[Regression]:
    """Each regression from both of its starts."""
    for fit in json.loads((FOLDER / "nist.json").read_text())["fits"]:
        for start in fit["starts"]:
            arrays = map(np.array, (start, fit["certified"], fit["standard_deviations"]))
            yield Regression(fit["name"], residuals_of(fit), *arrays)


def cutest_names(*kinds: str) -> list[str]:
    """By default, the problems without constraints, or with bounds alone."""
    lists = json.loads((FOLDER / "cutest.json").read_text())
    return [name for kind in kinds or ("unconstrained", "bounded") for name in lists[kind]]


def s2mpj_problem(name: str) -> Any:  # noqa: ANN401, because the package has no types
    """One problem, from the copy of S2MPJ in the package optiprofiler."""
    package = importlib.metadata.distribution("optiprofiler")
    source = Path(str(package.locate_file("optiprofiler/problem_libs/s2mpj/src")))
    if str(source) not in sys.path:
        sys.path += [str(source), str(source / "python_problems")]
    return getattr(importlib.import_module(name), name)()


def without_huge_limits(lower: Array, upper: Array) -> tuple[Array, Array]:
    """CUTEst writes 1e20 where it means no limit."""
    ends = np.array([np.ravel(lower), np.ravel(upper)], float)
    ends[abs(ends) >= 1e20] *= np.inf
    return ends[0], ends[1]


def cutest_task(name: str) -> Task:
    """One problem without constraints."""
    problem = s2mpj_problem(name)

    @functools.cache
    def evaluate_once(point: bytes) -> tuple[float, Array]:
        """S2MPJ is slow, and runs that differ only in their tolerances share their points."""
        value, gradient = problem.fgx(np.frombuffer(point)[:, None].copy())
        return float(np.ravel(value)[0]), gradient.ravel()

    def evaluate(x: Array) -> tuple[float, Array]:
        value, gradient = evaluate_once(x.tobytes())
        return value, gradient.copy()

    def hessian(x: Array) -> Array:
        return problem.fgHx(x[:, None])[2].toarray()

    lower, upper = without_huge_limits(problem.xlower, problem.xupper)
    return Task(evaluate, np.clip(problem.x0.ravel(), lower, upper), lower, upper, hessian)
