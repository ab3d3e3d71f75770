"""SciPy's three kinds of constraint, as Talweg's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from talweg._arrays import Reals
from talweg._core import Constraint, Optimizer, StepReport
from talweg._errors import InputError
from talweg._loop import bound, shaped


@dataclass
class Block:
    """Some constraints that one function, or one matrix, gives together."""

    name: str
    lower: Any
    upper: Any
    function: Callable[[Reals], Any] | None = None
    derivative: Callable[[Reals], Any] | None = None
    matrix: Reals | None = None
    handles: dict[int, Constraint] = field(default_factory=dict)  # of the rows that have a limit
    jacobian: Reals = field(init=False)
    known: Reals | None = None  # the values at the start, until the first evaluation takes them

    def as_function(self) -> "Block":
        """A matrix is not linear in logarithms, so it then goes by its values and derivatives."""
        if (matrix := self.matrix) is None:
            return self
        return Block(self.name, self.lower, self.upper, matrix.dot, lambda _: matrix)

    def count_rows(self, x: Reals) -> int:
        """This costs an evaluation, which `values` makes use of."""
        if self.function is None:
            return len(np.asarray(self.matrix))
        self.known = np.array(self.function(x.copy()), float).ravel()
        return len(self.known)

    def declare(self, optimizer: Optimizer, x: Reals, rows: int) -> None:
        """Adds a constraint for each row."""
        self.jacobian = np.zeros((rows, x.size), x.dtype)
        if any(np.size(end) not in (1, rows) for end in (self.lower, self.upper)):
            raise InputError(f"talweg: {self.name} has {rows} values, and other counts of limits")
        limits = np.empty((2, rows))
        limits[0], limits[1] = np.ravel(self.lower), np.ravel(self.upper)
        for row, (lower, upper) in enumerate(limits.T.tolist()):
            if -lower == upper == np.inf:
                continue
            handle = optimizer.add_constraint(f"{self.name}[{row}]", lower, upper)
            if self.derivative:
                handle.gradient("x", self.jacobian[row])
            elif self.matrix is not None:
                handle.coefficients("x", self.matrix[row])
            self.handles[row] = handle

    def values(self, x: Reals) -> list[float]:
        """Evaluates the function."""
        assert self.function is not None
        found = self.function(x.copy()) if self.known is None else self.known
        self.known = None
        shape = self.jacobian.shape[:1]
        if isinstance(found, float) and shape == (1,):
            return [found]
        values: list[float] = shaped(np.ravel(found), shape, f"the value of {self.name}").tolist()
        return values

    def give(self, values: list[float]) -> None:
        """Passes the values on, for the next step."""
        for row, handle in self.handles.items():
            handle.value(values[row])

    def differentiate(self, x: Reals) -> None:
        """Fills the Jacobian."""
        assert self.derivative is not None
        shape = self.jacobian.shape if len(self.jacobian) > 1 else x.shape
        self.jacobian[...] = shaped(
            self.derivative(x.copy()), shape, f"the Jacobian of {self.name}"
        )

    def reported(self, report: StepReport) -> Reals:
        """For each row, a line each of its value, its multiplier and its violation."""
        found = np.zeros((3, len(self.jacobian)))
        found[0] = np.nan
        reports = report.constraints
        for row, handle in self.handles.items():
            if one := reports.get(handle.name):
                found[:, row] = one.value, one.multiplier, one.violation
        return found


def _from_dictionary(name: str, given: Mapping[str, Any]) -> Block:
    kind, args, derivative = str(given.get("type")).lower(), given.get("args", ()), given.get("jac")
    if kind not in ("eq", "ineq") or not callable(given.get("fun")):
        raise InputError(f"talweg: {name} needs a 'type' of 'eq' or 'ineq', and a 'fun'")
    return Block(
        name,
        0.0,
        0.0 if kind == "eq" else np.inf,
        bound(given["fun"], args),
        bound(derivative, args) if callable(derivative) else None,
    )


def blocks_of(constraints: Any, size: int) -> list[Block]:
    """Takes one constraint or several: dictionaries, LinearConstraint or NonlinearConstraint."""
    if isinstance(constraints, Mapping) or hasattr(constraints, "lb"):
        constraints = [constraints]
    blocks = []
    for index, given in enumerate(constraints or ()):
        name = f"constraints[{index}]"
        if isinstance(given, Mapping):
            blocks.append(_from_dictionary(name, given))
        elif not hasattr(given, "A") and not hasattr(given, "fun"):
            raise InputError(f"talweg: {name} is not one of SciPy's kinds of constraint")
        elif np.any(given.keep_feasible):
            raise InputError(f"talweg: {name} has keep_feasible, which holds only for bounds")
        elif hasattr(given, "A"):
            matrix = shaped(given.A, (given.A.shape[0], size), f"the matrix of {name}")
            blocks.append(Block(name, given.lb, given.ub, matrix=matrix))
        else:
            derivative = given.jac if callable(given.jac) else None
            blocks.append(Block(name, given.lb, given.ub, given.fun, derivative))
    return blocks
