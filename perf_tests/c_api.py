"""Runs one of Talweg's solvers on NumPy arrays, through the C API."""

import atexit
import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
RUNNING, CONVERGED = 0, 1
FLOAT64 = 2


@dataclass
class Task:
    """A function that returns the objective and its gradient, with a start and two bounds."""

    evaluate: Callable[[Array], tuple[float, Array]]
    start: Array
    lower: Array
    upper: Array


@dataclass
class Result:
    """Where a solver has ended, and what it has said of that point."""

    x: Array
    evaluations: int
    claims_convergence: bool


class Talweg:
    """The shared library in a build folder. A process can load only one."""

    def __init__(self, build: Path) -> None:
        self.library = ctypes.CDLL(str(build / "libtalweg.so"))
        self.library.talweg_last_error.restype = ctypes.c_char_p
        self.call("initialize")
        atexit.register(self.library.talweg_finalize)

    def call(self, name: str, *arguments: object) -> None:
        """Calls `talweg_NAME`, and raises its error."""
        passed = [a.ctypes if isinstance(a, np.ndarray) else a for a in arguments]
        if getattr(self.library, f"talweg_{name}")(*passed) != 0:
            raise RuntimeError(self.library.talweg_last_error().decode())

    def minimize(self, task: Task, options: str) -> Result:
        """Steps until the solver ends."""
        x = task.start.copy()
        gradient, value, status = np.zeros_like(x), np.zeros(1), np.full(1, RUNNING, np.intc)
        handle = ctypes.c_void_p()
        self.call("create", options.encode(), ctypes.byref(handle))
        self.call("add", handle, b"x", FLOAT64, 1, np.array(x.shape, np.int64), x, gradient)
        self.call("set_bounds", handle, b"x", task.lower, task.upper)
        evaluations = 0
        while status[0] == RUNNING:
            value[0], gradient[:] = task.evaluate(x)
            self.call("step", handle, value, status)
            evaluations += 1
        self.library.talweg_destroy(handle)
        return Result(x, evaluations, bool(status[0] == CONVERGED))
