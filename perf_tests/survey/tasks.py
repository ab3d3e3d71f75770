"""The cases of the survey, and the tasks of task.h as NumPy's arrays and SciPy's functions."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import Bounds

from c_api import Array

Work = Callable[[], object]
PERIOD = 10
FEATURES = 6
ELEMENTWISE = "sgd adam adamw adamax nadam radam adagrad adadelta rmsprop rprop lars lamb lion"
MATRIX = "shampoo kl_shampoo soap lingvo_shampoo muon"

# The methods, their kind of task, and its count and size when it is small and when it is large.
FAMILIES = [
    (ELEMENTWISE, "tensors", (4, 64), (16, 1024)),
    (MATRIX, "tensors", (4, 64), (2, 1024)),
    ("kfac", "network", (128, 32), (4096, 128)),
    ("sr", "samples", (100, 20), (4000, 500)),
    ("lbfgs", "smooth", (0, 10), (0, 1 << 17)),
    ("newton", "curved", (0, 10), (0, 1 << 17)),
    ("mma", "limited", (0, 10), (0, 1 << 16)),
    ("sqp", "limited", (0, 10), (0, 300)),
    ("gauss_newton", "fit", (40, 3), (20000, 100)),
]


@dataclass(frozen=True)
class Case:
    """A method with its default options, on one task."""

    method: str
    kind: str
    scale: str
    count: int
    size: int

    @property
    def takes_steps(self) -> bool:
        """Whether single steps are timed, and not whole runs."""
        return self.kind in ("tensors", "network", "samples")

    @property
    def widths(self) -> list[int]:
        """Of the network, in a task of that kind."""
        return [FEATURES, self.size, self.size, 1]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the task's arrays."""
        if self.kind == "tensors":
            return dict.fromkeys(("values", "slopes"), (self.count, self.size, self.size))
        if self.kind == "network":
            return {"inputs": (self.count, FEATURES), "targets": (self.count, 1)}
        if self.kind in ("fit", "samples"):
            rows = (self.count,)
            return {"x": (self.size,), "residuals": rows, "jacobian": (*rows, self.size)}
        return dict.fromkeys(("x", "gradient", "limit_gradient"), (self.size,))


CASES = [
    Case(method, kind, scale, *extents)
    for methods, kind, *both in FAMILIES
    for method in methods.split()
    for scale, extents in zip(("small", "large"), both, strict=True)
]


class Task:
    """Opens a case's task, in place of any earlier one."""

    def __init__(self, build: Path, case: Case) -> None:
        self.case = case
        self.c = ctypes.CDLL(str(build / "perf_tests" / "survey" / "libsurvey_task.so"))
        self.c.task_array.restype = ctypes.c_void_p
        for function in (self.c.task_objective, self.c.task_limit, self.c.task_seconds):
            function.restype = ctypes.c_double
        self.c.task_open(case.kind.encode(), ctypes.c_int64(case.count), ctypes.c_int64(case.size))
        shapes = case.shapes()
        number = ctypes.c_double if "x" in shapes else ctypes.c_float
        self.arrays: dict[str, Array] = {
            name: np.ctypeslib.as_array(
                ctypes.cast(self.c.task_array(name.encode()), ctypes.POINTER(number)), shape
            )
            for name, shape in shapes.items()
        }

    def seconds(self, work: Work, calls: int | None = None) -> float:
        """Times it as the compiled programs are timed."""
        time.sleep(0.25)  # until the last library's threads have stopped spinning
        work()  # an error in a callback from C would be lost

        def call() -> None:
            work()

        calls = calls or (PERIOD if self.case.takes_steps else 1)
        return float(self.c.task_seconds(ctypes.CFUNCTYPE(None)(call), calls))

    def start(self) -> Array:
        """A solver's first point."""
        self.c.task_restart()
        return self.arrays["x"].copy()

    def at(self, x: Array, function: str, result: str) -> tuple[float, Array]:
        """What a function returns at x, and a copy of the array that it fills."""
        self.arrays["x"][:] = x
        return getattr(self.c, f"task_{function}")(), self.arrays[result].copy()

    def product(self, x: Array, direction: Array) -> Array:
        """With the Hessian."""
        self.arrays["x"][:] = x
        direction, result = np.ascontiguousarray(direction, float), np.empty_like(x)
        self.c.task_multiply(direction.ctypes, result.ctypes)
        return result

    def solve(self, library: Any, method: str) -> object:  # noqa: ANN401
        """A whole run through SciPy's interface, which Talweg has too."""
        if self.case.kind == "fit":
            return library.least_squares(
                lambda x: self.at(x, "residuals", "residuals")[1],
                self.start(),
                lambda x: self.at(x, "jacobian", "jacobian")[1],
                method=method,
            )
        limit = {
            "type": "ineq",
            "fun": lambda x: -self.at(x, "limit", "limit_gradient")[0],
            "jac": lambda x: -self.at(x, "limit", "limit_gradient")[1],
        }
        return library.minimize(
            lambda x: self.at(x, "objective", "gradient"),
            self.start(),
            method=method,
            jac=True,
            hessp=self.product if self.case.kind == "curved" else None,
            bounds=None if self.case.kind == "curved" else Bounds(0, 1),
            constraints=[limit] if self.case.kind == "limited" else (),
        )
