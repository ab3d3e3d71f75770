"""Fits parameters to data, as `scipy.optimize.least_squares` does."""

from __future__ import annotations

import contextlib
import functools
import math
import zlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from talweg._arrays import Reals
from talweg._core import Checkpoints, Request, StepReport
from talweg._errors import InputError
from talweg._loop import (
    Checkpoint,
    Loop,
    bound,
    drop_widths,
    opened,
    shaped,
    start_from,
    stored_extra,
)
from talweg._stored_values import StoredValues
from talweg._workers import Workers, batch_for, team_of

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

RESIDUALS = Request.residuals  # looking it up takes a while
DIFFERENCES = {
    "2-point": "forward_differences",
    "3-point": "central_differences",
    "cs": "central_differences",
}
LOSSES = ("linear", "squares", "huber", "cauchy", "soft_l1", "arctan")
SPARE_TRIALS = 3  # beside a trial and its differences, in a round of a map


def _residuals_at(fun: Callable[[Reals], Any], count: int, x: Reals) -> Reals:
    return shaped(fun(x), (count,), "the vector of residuals")


def _sums_of(jacobian: Reals) -> Reals:
    """A number for each column, which a change of any entry alters."""
    sums: Reals = np.linspace(1, 2, len(jacobian)) @ jacobian
    return sums


class _Fit(Loop):
    """Answers Gauss-Newton's requests with the user's functions."""

    fun: Callable[[Reals], Any]
    jac: Callable[[Reals], Any] | None

    def declare(self, checkpoints: Checkpoints | None) -> None:
        """Binds the arrays. Their size comes from a checkpoint, or from the first evaluation."""
        # Two points, each followed by its residuals: the last one evaluated, and the best.
        stored = stored_extra(checkpoints, "evaluated")
        self.evaluated = self._evaluate_start() if stored is None else stored
        self.optimizer.add_extra("evaluated", self.evaluated)
        self.last = self.evaluated[0]
        self.point, self.residuals = self.last[: self.x.size], self.last[self.x.size :]
        self.key = self.point.astype(self.x.dtype).tobytes()  # of the last point evaluated
        self.optimizer.residuals(self.residuals)
        self.jacobian: Reals | None = None
        self.candidates: dict[bytes, Reals] = {}  # the rows evaluated since a point was accepted
        if checkpoints and self.jac:  # the best point with a Jacobian, and `_sums_of` that
            self.marks["jacobian_sums"] = np.full((3, self.x.size), np.nan)

    def _start_anew(self) -> None:
        super()._start_anew()
        self.key = b""  # so that its residuals are not used again

    def _jacobian_at(self, x: Reals) -> Reals:
        assert self.jac is not None
        return shaped(self.jac(x.copy()), (self.residuals.size, x.size), "the Jacobian")

    def _evaluate_start(self) -> Reals:
        self.counts[0] += 1
        residuals = self.fun(self.x.copy())
        residuals = shaped(residuals, (np.size(residuals),), "the vector of residuals")
        return np.array([np.concatenate([self.x, residuals])] * 2, float)

    def _evaluate(self) -> None:
        if (key := self.x.tobytes()) != self.key:
            self.counts[0] += 1
            found = self.fun(self.x.copy())
            self.residuals[:] = shaped(found, self.residuals.shape, "the vector of residuals")
            self.point[:], self.key = self.x, key

    def set_prior(self, prior: Any) -> None:
        """Takes a mean and a deviation, each as a number or for each entry."""
        try:
            mean, deviation = (
                np.broadcast_to(np.asarray(one, float), self.x.shape) for one in prior
            )
        except (TypeError, ValueError):
            raise InputError(
                f"talweg: prior takes (mean, deviation), each with 1 or {self.x.size} entries"
            ) from None
        self.parameter.prior(mean.copy(), deviation.copy())
        self.prior_checksum = zlib.crc32(mean.tobytes() + deviation.tobytes())

    def _answer_points(self, points: dict[int, Reals]) -> None:
        assert self.team is not None
        results = self.team.evaluate(0, [x.copy() for x in points.values()])
        self.counts[0] += len(points)
        for (number, x), residuals in zip(points.items(), results, strict=True):
            self.point[:], self.residuals[:], self.key = x, residuals, x.tobytes()
            self.candidates[self.key] = self.last.copy()
            self.optimizer.answer(number)

    def answer(self) -> StepReport:
        """Takes one step. A point whose Jacobian is asked for has been evaluated already."""
        if self.team and self.report.step:
            self._answer_points(self.points())
        else:
            self._evaluate()
        key = self.key
        self.candidates[key] = self.last.copy()
        mark = None
        if self.jac and self.report.request is not RESIDUALS:
            if self.jacobian is None:
                self.jacobian = np.zeros((self.residuals.size, self.x.size))
                self.parameter.jacobian(self.jacobian)
            if math.isfinite(self.residuals.dot(self.residuals)):
                self.counts[1] += 1
                self.jacobian[:] = self._jacobian_at(self.x)
                if "jacobian_sums" in self.marks:
                    mark = np.vstack(
                        [self.x, _sums_of(self.jacobian), _sums_of(abs(self.jacobian))]
                    )
        report = self.optimizer.step()
        if mark is not None and np.array_equal(mark[0], self.best()):
            self.marks["jacobian_sums"][:] = mark
        if report.accepted or not report.running:
            # A Jacobian is accepted at its own point, and differences at an earlier one.
            best = key if self.jac and report.running else self.best().tobytes()
            self.evaluated[1] = self.candidates.get(best, self.evaluated[1])
            self.candidates.clear()
        return report

    def repeat(self, _: Reals) -> list[StoredValues]:
        """The residuals at the best point that the checkpoint has them for, and its Jacobian."""
        point, residuals = np.split(self.evaluated[1], [self.x.size])
        point = point.astype(self.x.dtype)
        stored = [StoredValues(residuals, lambda: np.ravel(self.fun(point.copy())).astype(float))]
        mark = self.marks.get("jacobian_sums")
        if mark is not None and np.array_equal(mark[0], point):
            sizes = np.where(mark[2] > 0, mark[2], 1)  # each column has a unit of its own
            stored.append(
                StoredValues(mark[1] / sizes, lambda: _sums_of(self._jacobian_at(point)) / sizes, 1)
            )
        return stored

    def summary(self) -> OptimizeResult:
        """In SciPy's fits, `fun` has the residuals, and `cost` the objective."""
        summary = super().summary()
        summary.update(cost=summary.fun, fun=self.evaluated[1, self.x.size :].copy())
        return summary

    def result(self) -> OptimizeResult:
        """SciPy's fields, the standard errors, and Talweg's report."""
        stop = -2 if self.interruption == "callback" else 0 if self.is_out_of_budget() else -1
        if self.evaluated[1, : self.x.size].tolist() != self.x.tolist():
            self._evaluate()  # the run has resumed amid the differences at this point
            self.evaluated[1] = self.evaluated[0]
        result = self.summary()
        rows = self.optimizer.accepted_rows().reshape(-1, self.x.size + 1)
        has_rows = len(rows) > 0
        takes_rows = has_rows and (not self.jac or self.jacobian is None)
        jacobian = rows[: self.residuals.size, :-1] if takes_rows else self.jacobian
        if has_rows:
            gradient = rows[:, -1] @ rows[:, :-1]
        else:
            gradient = None if jacobian is None else result.fun @ jacobian
        result.update(
            x=self.x,
            jac=jacobian,
            grad=gradient,
            optimality=self.report.projected_gradient,
            active_mask=(self.x >= self.upper).astype(int) - (self.x <= self.lower),
            success=self.has_converged(),
            status=1 if self.has_converged() else stop,
            message=self.message(),
            njev=int(self.counts[1]) if self.jac else None,
            standard_errors=None,
            covariance=None,
            report=self.report,
        )
        with contextlib.suppress(InputError):  # there are too few rows, or no Jacobian yet
            found = self.optimizer.uncertainty()
            result.update(standard_errors=found.standard_errors["x"], covariance=found.covariance)
        return result


def least_squares(
    fun: Callable[..., Any],
    x0: npt.ArrayLike,
    jac: Callable[..., Any] | str | None = "3-point",
    bounds: Any = (-np.inf, np.inf),
    method: str | None = None,
    ftol: float | None = None,
    xtol: float | None = None,
    gtol: float | None = None,
    x_scale: npt.ArrayLike | str | None = None,
    loss: str = "linear",
    f_scale: float | None = None,
    diff_step: npt.ArrayLike | None = None,
    tr_solver: str | None = None,
    tr_options: Mapping[str, Any] | None = None,
    jac_sparsity: Any = None,
    max_nfev: float | None = None,
    verbose: int = 0,
    args: tuple[Any, ...] = (),
    kwargs: Mapping[str, Any] | None = None,
    callback: Callable[..., object] | None = None,
    workers: Workers = None,
    *,
    prior: tuple[npt.ArrayLike, npt.ArrayLike] | None = None,
    checkpoint: Checkpoint = None,
    progress: bool = False,
    **options: Any,
) -> OptimizeResult:
    """Minimizes half the sum of the squares of `fun(x, *args, **kwargs)`, by gauss_newton.

    The arguments and the result are SciPy's, and the result also has `standard_errors` and
    `covariance`. Each of SciPy's methods stands for gauss_newton, which has no use for `tr_solver`,
    `tr_options` and `jac_sparsity`. `max_nfev` leaves out the differences, and `nfev` counts them.

    `prior` is a mean and a deviation, and adds the rows (x - mean)/deviation. For an entry with
    transform="log" they are log(x/mean)/deviation. `transform`, `workers`, `checkpoint`,
    `check_resume` and `progress` are as in `talweg.minimize`. Other keywords are Talweg's options.
    """
    del tr_solver, tr_options, jac_sparsity
    if method not in (None, "gauss_newton", "trf", "dogbox", "lm"):
        raise InputError("talweg: least_squares has only the method gauss_newton")
    if not callable(jac) and (jac or "3-point") not in DIFFERENCES:
        raise InputError('talweg: jac must be a function, "2-point" or "3-point"')
    if loss not in LOSSES:
        raise InputError(f"talweg: loss is {loss!r}; it takes one of {', '.join(LOSSES)}")
    if isinstance(x_scale, str) and x_scale != "jac":  # which is what Talweg does by default
        raise InputError('talweg: x_scale must be "jac", a number, or one for each entry')
    if not hasattr(bounds, "lb") and len(bounds := tuple(bounds)) != 2:
        raise InputError("talweg: bounds takes SciPy's Bounds, or (lower, upper)")
    scipys = {
        "objective_tolerance": ftol,
        "step_tolerance": xtol,
        "gradient_tolerance": gtol,
        "scale": None if isinstance(x_scale, str) else x_scale,
        "loss": "squares" if loss == "linear" else loss,
        "loss_scale": f_scale,
        "max_trials": None if max_nfev == np.inf else max_nfev,
        "diff_step": diff_step,
    }
    own = {key: value for key, value in (scipys | options).items() if value is not None}
    drop_widths(own, "diff_step")
    x = start_from(x0)
    if not callable(jac):
        own.setdefault("derivatives", DIFFERENCES[jac or "3-point"])
    if workers is not None and not callable(jac):
        own.setdefault("batch", batch_for(workers, 1 + x.size + SPARE_TRIALS))

    fit = _Fit(x, None, own | {"method": "gauss_newton"})
    fit.fun = bound(fun, args, kwargs)
    fit.jac = bound(jac, args, kwargs) if callable(jac) else None
    fit.set_bounds(*((bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds))
    if prior is not None:
        fit.set_prior(prior)
    with opened(checkpoint) as checkpoints:
        fit.declare(checkpoints)
        task = functools.partial(_residuals_at, fit.fun, fit.residuals.size)
        folder = checkpoints.folder if checkpoints else None
        with team_of(None if fit.jac else workers, [task], folder) as fit.team:
            fit.run(fit.answer, fit.repeat, checkpoints, callback, progress or verbose > 0)
    return fit.result()
