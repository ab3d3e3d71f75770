"""Runs one of Talweg's solvers on NumPy arrays, through the C API."""

import atexit
import contextlib
import ctypes
from collections.abc import Callable, Iterator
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


@dataclass
class FitResult(Result):
    """The same for least squares."""

    jacobians: int = 0
    standard_errors: Array = None


class Described(ctypes.Structure):
    """A talweg_array."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int),
        ("ndim", ctypes.c_int),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
    )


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

    @contextlib.contextmanager
    def on_rows(
        self, options: str, x: Array, residuals: Array, jacobian: Array
    ) -> Iterator[ctypes.c_void_p]:
        """An optimizer that is bound to these dense arrays of doubles."""
        handle = ctypes.c_void_p()
        shape = np.array(jacobian.shape, np.int64)
        self.call("create", options.encode(), ctypes.byref(handle))
        self.call("add", handle, b"x", FLOAT64, 1, shape[-1:], x, None)
        r, j = (
            Described(a.ctypes.data, FLOAT64, a.ndim, shape.ctypes.data)
            for a in (residuals, jacobian)
        )
        self.call("set_residuals", handle, ctypes.byref(r))
        self.call("set_jacobian", handle, b"x", ctypes.byref(j))
        yield handle
        self.library.talweg_destroy(handle)

    def fit(
        self,
        residuals: Callable[[Array], Array],
        jacobian: Callable[[Array], Array],
        start: Array,
        options: str = "",
    ) -> FitResult:
        """Steps with `gauss_newton` until it ends."""
        x, r = start.copy(), residuals(start)
        j, status, wants = np.zeros((len(r), len(x))), np.zeros(1, np.intc), np.zeros(1, np.intc)
        result = FitResult(x, 0, False, standard_errors=np.zeros_like(x))
        with self.on_rows(f"method=gauss_newton {options}", x, r, j) as handle:
            while status[0] == RUNNING:
                self.call("wants_derivatives", handle, wants)
                r[:] = residuals(x)
                if wants[0]:
                    j[:] = jacobian(x)
                self.call("step", handle, None, status)
                result.evaluations += 1
                result.jacobians += int(wants[0])
            self.call("standard_errors", handle, b"x", result.standard_errors)
        result.claims_convergence = bool(status[0] == CONVERGED)
        return result

    def request_arrays(self, handle: ctypes.c_void_p, shape: tuple[int, ...]) -> list[Array]:
        """The direction to multiply, and the place for the result."""
        product = ctypes.c_void_p()
        self.call("request_arrays", handle, ctypes.byref(product))
        pointers = [ctypes.POINTER(ctypes.c_double)() for _ in range(2)]
        self.call("product_arrays", product, b"x", *map(ctypes.byref, pointers))
        return [np.ctypeslib.as_array(pointer, shape) for pointer in pointers]
