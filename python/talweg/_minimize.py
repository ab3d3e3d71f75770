"""Minimizes a function, as `scipy.optimize.minimize` does."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from talweg._arrays import Reals
from talweg._constraints import Block, blocks_of
from talweg._core import Checkpoints, Optimizer, Request, StepReport
from talweg._errors import InputError
from talweg._loop import (
    Checkpoint,
    Loop,
    bound,
    drop_widths,
    opened,
    result_of,
    shaped,
    start_from,
    stored_extra,
)
from talweg._options import TABLES
from talweg._scipy_names import as_trust_constr, method_from, options_from
from talweg._stored_values import StoredValues
from talweg._workers import Task, Workers, batch_for, team_of

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

# Looking these up takes a while.
PRODUCT, VALUES, DIFFERENCES = Request.product, Request.values, Request.differences


def _ends_of(bounds: Any) -> tuple[npt.ArrayLike, npt.ArrayLike]:
    """Takes SciPy's Bounds, or a pair for each entry in which None is no bound."""
    if hasattr(bounds, "lb"):
        return bounds.lb, bounds.ub
    pairs = np.asarray(bounds if hasattr(bounds, "__len__") else list(bounds))
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError("talweg: bounds takes SciPy's Bounds, or a pair (lower, upper) per entry")
    if pairs.dtype == object:
        pairs = np.where(np.equal(pairs, np.array(None)), [-np.inf, np.inf], pairs)
    return pairs[:, 0], pairs[:, 1]


def _rows_of(block: Block, x: Reals, rows: list[int]) -> Reals:
    return np.array(block.values(x))[rows]


def _values_at(
    objective: Callable[[Reals], Any] | None,
    has_gradient: bool,
    constraints: list[Callable[[Reals], Any]],
    x: Reals,
) -> Reals:
    """The objective, or 0 without one, and unless that has failed, the constraints after it."""
    value: Any = objective(x.copy()) if objective else 0.0
    number = shaped(value[0] if objective and has_gradient else value, (1,), "the objective")
    others = [np.ravel(function(x.copy())) for function in constraints if np.isfinite(number[0])]
    return np.concatenate([number, *others], dtype=float)


class _Problem:
    """Answers a solver's requests with the user's functions."""

    def __init__(
        self,
        loop: Loop,
        gradient: Reals,
        functions: Mapping[str, Any],
        args: tuple[Any, ...],
        blocks: list[Block],
    ) -> None:
        self.loop, self.gradient, self.args = loop, gradient, args
        self.fun, self.jac = functions["fun"], functions["jac"]
        self.hess, self.hessp = functions["hess"], functions["hessp"]
        self.blocks = blocks
        self.nonlinear = [block for block in blocks if block.function]
        self.lacks_gradient = self.jac is not True and not callable(self.jac)
        self.hessian: Any = None
        self.is_saved = False
        self.is_prepared = False  # whether this call has evaluated the objective
        self.last: tuple[Reals, float, list[list[float]]] | None = None
        self.first_gradient = loop.marks["first_gradient"] = np.full(1, np.nan)  # its largest entry
        self.reported = [np.zeros(0)] * len(blocks)

    def declare(self, checkpoints: Checkpoints | None) -> None:
        """Adds the constraints, and what a checkpoint must keep."""
        loop, optimizer = self.loop, self.loop.optimizer
        self.is_saved = checkpoints is not None
        for index, block in enumerate(self.blocks):
            stored = stored_extra(checkpoints, block.name)
            rows = block.count_rows(loop.x) if stored is None else stored.shape[1]
            block.declare(optimizer, loop.x, rows)
            self.reported[index] = np.full((3, rows), np.nan)
            optimizer.add_extra(block.name, self.reported[index])

    def _objective(self, x: Reals) -> float:
        self.loop.counts[0] += 1
        self.is_prepared = True
        value = self.fun(x.copy(), *self.args)
        if self.jac is True:
            value, gradient = value
        number = value if isinstance(value, float) else float(shaped(value, (), "the objective"))
        if self.jac is True and math.isfinite(number):
            self._take_gradient(gradient)
        return number

    def repeat(self, best: Reals) -> list[StoredValues]:
        """The objective, the nonlinear constraints and the gradient, once a point is accepted."""
        unused: list[Any] = []  # a gradient that has come with the objective

        def objective() -> Reals:
            self.is_prepared = bool((best == self.loop.x).all())
            value = self.fun(best.copy(), *self.args)
            if self.jac is True:
                value, unused[:] = value[0], [value[1]]
            return shaped(value, (1,), "the objective")

        def gradient() -> Reals:
            if self.jac is True and not unused:
                objective()
            found = unused.pop() if unused else self.jac(best.copy(), *self.args)
            return shaped(found, best.shape, "the gradient") * factor

        if math.isnan(last := self.loop.report.objective):
            return []
        stored = [StoredValues(np.array([last]), objective)]
        for block, kept in zip(self.blocks, self.reported, strict=True):
            if rows := list(block.handles) if block.function else []:
                evaluate = functools.partial(_rows_of, block, best, rows)
                stored.append(StoredValues(kept[0, rows], evaluate))
        factor = self.loop.optimizer.get("gradient_scale")
        if not self.lacks_gradient and math.isfinite(size := self.first_gradient[0] * factor):
            stored.append(StoredValues(self._gradient_at(best), gradient, size))
        return stored

    def _take_gradient(self, gradient: object) -> None:
        self.loop.counts[1] += 1
        self.gradient[:] = shaped(gradient, self.gradient.shape, "the gradient")

    def _gradient_at(self, x: Reals) -> Reals:
        """At the accepted point, or at the best feasible one if a stop has gone back there."""
        state, key = self.loop.parameter.state, x.tobytes()
        is_best = "best" in state and state["accepted"].tobytes() != key
        gradient = state["best_gradient" if is_best else "gradient"]
        logarithms = self.loop.logarithms  # the solver's gradient is by those
        return gradient if logarithms is None else gradient / np.where(logarithms, x, 1)

    def _blocks_in(self, is_difference: bool) -> list[Block]:
        return [block for block in self.nonlinear if not (is_difference and block.derivative)]

    def tasks(self) -> list[Task]:
        """What workers evaluate: all functions, or for a difference those without derivatives."""
        return [
            functools.partial(
                _values_at,
                bound(self.fun, self.args) if self.lacks_gradient or not is_difference else None,
                self.jac is True,
                [block.function for block in self._blocks_in(is_difference) if block.function],
            )
            for is_difference in (False, True)
        ]

    def _answer_points(self, points: dict[int, Reals], is_difference: bool) -> None:
        loop = self.loop
        assert loop.team is not None
        results = loop.team.evaluate(is_difference, list(points.values()))
        loop.counts[0] += len(points) if self.lacks_gradient or not is_difference else 0
        blocks = self._blocks_in(is_difference)
        ends = np.cumsum([1] + [len(block.jacobian) for block in blocks])
        for number, values in zip(points, results, strict=True):
            if math.isfinite(values[0]):
                all_values = shaped(values, (ends[-1],), "the objective with the constraints")
                for block, own in zip(blocks, np.split(all_values, ends)[1:], strict=False):
                    block.give(own.tolist())
            loop.optimizer.answer(number, values[0])

    def _evaluate_for_differences(self) -> float:
        """Only the functions without derivatives count here."""
        objective = self._objective(self.loop.x) if self.lacks_gradient else 0.0
        for block in self.nonlinear if math.isfinite(objective) else ():
            if block.derivative is None:
                block.give(block.values(self.loop.x))
        return objective

    def _differences_for_a_step(self, objective: float) -> Reals:
        """A method that is no solver borrows the differences of one, at its start."""
        x, loop = self.loop.x.copy(), self.loop
        solver = Optimizer(method="lbfgs", derivatives="central_differences")
        parameter = solver.add("x", x)
        parameter.bounds(loop.lower, loop.upper)
        while solver.step(objective).request is DIFFERENCES:
            objective = self._objective(x)
        return parameter.state["gradient"].copy()

    def evaluate(self, with_derivatives: bool = True) -> float:
        """Fills the arrays that the optimizer reads, and returns the objective."""
        x = self.loop.x
        if self.last is not None and np.array_equal(x, self.last[0]):
            _, objective, values = self.last  # only the derivatives are new
        else:
            objective, values = self._objective(x), []
            if self.nonlinear and math.isfinite(objective):
                values = [block.values(x) for block in self.nonlinear]
        self.last = None if with_derivatives else (x.copy(), objective, values)
        if not math.isfinite(objective):
            return objective
        if self.nonlinear:
            self._give_constraints(values, with_derivatives)
        if with_derivatives and self.lacks_gradient and self.loop.ends:
            self.loop.counts[1] += 1
        elif with_derivatives and callable(self.jac):
            self._take_gradient(self.jac(x.copy(), *self.args))
        elif with_derivatives and self.lacks_gradient and not self.loop.ends:
            self._take_gradient(self._differences_for_a_step(objective))
        return objective

    def _give_constraints(self, values: list[list[float]], with_derivatives: bool) -> None:
        for block, found in zip(self.nonlinear, values, strict=True):
            block.give(found)
            if with_derivatives and block.derivative:
                block.differentiate(self.loop.x)

    def _multiply(self) -> None:
        x = self.loop.x
        if not self.is_prepared:  # a product may use what an evaluation has left behind
            self.fun(x.copy(), *self.args)
            self.is_prepared = True
        direction, product = self.loop.optimizer.request_arrays["x"]
        if callable(self.hessp):
            self.loop.counts[2] += 1
            found = self.hessp(x.copy(), direction.copy(), *self.args)
        else:
            if self.hessian is None:
                self.loop.counts[2] += 1
                matrix = self.hess(x.copy(), *self.args)
                self.hessian = matrix if hasattr(matrix, "dot") else np.atleast_2d(matrix)
            found = self.hessian.dot(direction)
        product[:] = shaped(found, x.shape, "the product with the Hessian")

    def answer(self) -> StepReport:
        """Takes one step."""
        optimizer = self.loop.optimizer
        request = self.loop.report.request
        if self.loop.team and (points := self.loop.points()):
            self._answer_points(points, request is DIFFERENCES)
            self.hessian, self.is_prepared = None, False
            evaluations, report = self.loop.report.evaluations, optimizer.step()
            self.loop.counts[1] += self.lacks_gradient and report.evaluations > evaluations
        elif request is PRODUCT:
            self._multiply()
            report = optimizer.step()
        elif request is DIFFERENCES:
            report = optimizer.step(self._evaluate_for_differences())
        else:
            self.hessian = None
            report = optimizer.step(self.evaluate(request is not VALUES))
        if self.is_saved:
            if report.step == 1 and not self.lacks_gradient:
                self.first_gradient[0] = np.abs(self.gradient).max()
            self._keep_constraints(report)
        return report

    def _keep_constraints(self, report: StepReport) -> None:
        for block, kept in zip(self.blocks, self.reported, strict=True):
            kept[:] = block.reported(report)

    def result(self) -> OptimizeResult:
        """SciPy's fields, and Talweg's report."""
        loop = self.loop
        objective = loop.objective() if loop.ends else self.evaluate()
        success = loop.has_converged()
        stop = 99 if loop.interruption == "callback" else 1 if loop.is_out_of_budget() else 2
        result = result_of(
            x=loop.x,
            fun=objective,
            jac=(self._gradient_at(loop.x) if loop.ends else self.gradient).copy(),
            success=success,
            status=0 if success else stop,
            message=loop.message(),
            nit=loop.iterations(),
            **dict(zip(("nfev", "njev", "nhev"), loop.counts.tolist(), strict=False)),
            report=loop.report,
        )
        if self.lacks_gradient:  # an entry that equal bounds freeze has had no difference
            result.jac[np.broadcast_to(loop.lower == loop.upper, loop.x.shape)] = np.nan
        if self.blocks:
            if loop.has_stepped:
                self._keep_constraints(loop.report)
            result.constr = [kept[0] for kept in self.reported]
            result.v = [kept[1] for kept in self.reported]
            result.maxcv = float(max(kept[2].max(initial=0) for kept in self.reported))
        return result


def minimize(
    fun: Callable[..., Any],
    x0: npt.ArrayLike,
    args: Any = (),
    method: str | None = None,
    jac: Callable[..., Any] | bool | str | None = None,
    hess: Any = None,
    hessp: Callable[..., Any] | None = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Callable[..., object] | None = None,
    options: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> OptimizeResult:
    """Minimizes `fun(x, *args)` from `x0`. It also serves as the `method` of SciPy's `minimize`.

    The arguments and the result are SciPy's. The method is sqp if there are constraints, newton
    if there is `hess` or `hessp`, and otherwise lbfgs. Without `jac`, each gradient costs two
    evaluations for each entry. Return NaN where your simulation fails.

    Options are keywords, or entries of `options`. Beside Talweg's own, there are:

      checkpoint: a folder, or a Checkpoints. The run is saved after each evaluation, and the same
          call carries on from there. It first evaluates the stored point, and refuses a folder of
          another problem.
      check_resume: with False, it trusts the folder, and saves that evaluation.
      progress, or disp: prints a line for each iteration.
      maxiter: the most iterations. A method that never ends by itself needs it.
      scale: the size of a typical change, as a number or for each entry.
      transform: "log" works on logarithms. A list has "log" or "none" for each entry.
      workers: a number of processes, or a map such as `pool.map`, which then evaluates the points
          of the differences side by side. The option `batch` says how many a map gets at once.
      gtol, ftol, xtol, maxfun, maxfev, maxcor and maxls: SciPy's names for Talweg's options.
    """
    given = {"tol": tol, **(options or {}), **keywords}
    x = start_from(x0)
    blocks = blocks_of(constraints, x.size)
    has_curvature = callable(hess) or callable(hessp)
    suitable = "sqp" if blocks else "newton" if has_curvature else "lbfgs"
    name = given["method"] = method_from(given.get("method", method), suitable)
    is_solver = name in TABLES and TABLES[name].ends
    own = options_from(given, is_solver)
    checkpoint: Checkpoint = own.pop("checkpoint", None)
    workers: Workers = own.pop("workers", None)
    wishes = [own.pop(key, 0) for key in ("progress", "disp", "iprint", "verbose")]
    progress = any(wish > 0 for wish in wishes)
    maxiter = own.pop("maxiter", None)
    visited = [x.copy()] if own.pop("return_all", False) else []
    if name == "newton" and not has_curvature:
        raise InputError("talweg: method=newton needs hess or hessp")
    if name in ("gauss_newton", "sr", "kfac") or own.get("preconditioned") or own.get("maximize"):
        raise InputError("talweg: minimize cannot serve these options; use talweg.Optimizer")

    if is_solver:
        drop_widths(own, "eps", "finite_diff_rel_step")

    has_gradient = jac is True or callable(jac)
    if is_solver and not (has_gradient and all(b.derivative for b in blocks if b.function)):
        own.setdefault("derivatives", "central_differences")
        own.setdefault("batch", batch_for(workers, 1 + 2 * x.size))
    else:
        workers = None
    gradient = np.zeros_like(x)
    loop = Loop(x, gradient if has_gradient or not is_solver else None, own)
    if not loop.ends and maxiter is None:
        raise InputError(f"talweg: method={name} never ends by itself, so give maxiter")
    if bounds is not None:
        loop.set_bounds(*_ends_of(bounds))
    loop.declared += [(block.lower, block.upper, block.matrix) for block in blocks]
    if loop.logarithms is not None:
        blocks = [block.as_function() for block in blocks]
    if type(fun).__name__ == "MemoizeJac" and getattr(jac, "__self__", None) is fun:
        fun, jac = vars(fun)["fun"], True  # SciPy's wrapper for jac=True copies x at every call
    functions = {"fun": fun, "jac": jac, "hess": hess, "hessp": hessp}
    problem = _Problem(
        loop, gradient, functions, args if isinstance(args, tuple) else (args,), blocks
    )
    with opened(checkpoint) as checkpoints:
        problem.declare(checkpoints)
        tasks = problem.tasks() if workers is not None else []
        with team_of(workers, tasks, checkpoints.folder if checkpoints else None) as loop.team:
            loop.visited = visited
            loop.run(problem.answer, problem.repeat, checkpoints, callback, progress, maxiter)
    result = problem.result()
    if str(method).lower() == "trust-constr":
        as_trust_constr(result)
    if visited:
        result.allvecs = visited
    return result
