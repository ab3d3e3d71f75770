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
REQUEST_EVALUATION, REQUEST_PRODUCT = 1, 3
FLOAT64 = 2


@dataclass
class Task:
    """A function that returns the objective and its gradient, with a start and two bounds."""

    evaluate: Callable[[Array], tuple[float, Array]]
    start: Array
    lower: Array
    upper: Array
    hessian: Callable[[Array], Array] | None = None


@dataclass
class Result:
    """Where a solver has ended, and what it has said of that point."""

    x: Array
    evaluations: int
    claims_convergence: bool
    products: int = 0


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
        request = np.full(1, REQUEST_EVALUATION, np.intc)
        evaluations, products, hessian = 0, 0, None
        while status[0] == RUNNING:
            if request[0] == REQUEST_PRODUCT and task.hessian:
                hessian = task.hessian(x) if hessian is None else hessian
                direction, result = self.request_arrays(handle, x.shape)
                result[:] = hessian @ direction
                self.call("step", handle, None, status)
                products += 1
            else:
                value[0], gradient[:] = task.evaluate(x)
                self.call("step", handle, value, status)
                evaluations, hessian = evaluations + 1, None
            self.call("request", handle, request)
        self.library.talweg_destroy(handle)
        return Result(x, evaluations, bool(status[0] == CONVERGED), products)

    def request_arrays(self, handle: ctypes.c_void_p, shape: tuple[int, ...]) -> list[Array]:
        """The direction to multiply, and the place for the result."""
        product = ctypes.c_void_p()
        self.call("request_arrays", handle, ctypes.byref(product))
        pointers = [ctypes.POINTER(ctypes.c_double)() for _ in range(2)]
        self.call("product_arrays", product, b"x", *map(ctypes.byref, pointers))
        return [np.ctypeslib.as_array(pointer, shape) for pointer in pointers]
