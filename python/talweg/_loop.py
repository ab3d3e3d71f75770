"""The loop behind `minimize` and `least_squares`: checkpoints, progress and callbacks."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import pickle
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from talweg._arrays import Reals
from talweg._core import (
    Checkpoints,
    Ending,
    ErrorCode,
    Optimizer,
    Status,
    StepReport,
    read_checkpoint,
)
from talweg._errors import Error, InputError
from talweg._options import TABLES
from talweg._stored_values import StoredValues
from talweg._workers import Team

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

Checkpoint = str | os.PathLike[str] | Checkpoints | None
# Given the best point of a run that has been resumed, what the user's functions have given there.
Repeat = Callable[[Reals], list[StoredValues]]


def result_of(**fields: object) -> OptimizeResult:
    """SciPy is imported only here, because it takes long to load."""
    from scipy.optimize import OptimizeResult

    return OptimizeResult(**fields)


def start_from(x0: npt.ArrayLike) -> Reals:
    """A copy of the start, in float32 if it is given so, and otherwise in float64."""
    given = np.atleast_1d(x0)
    if given.ndim != 1 or given.size == 0 or np.iscomplexobj(given):
        raise InputError(f"talweg: x0 must be a real vector, and has the shape {given.shape}")
    if not np.isfinite(x := given.astype("float32" if given.dtype == "float32" else float)).all():
        raise InputError("talweg: x0 holds NaN or Inf")
    return x


def shaped(result: Any, shape: tuple[int, ...], what: str) -> Reals:
    """What one of the user's functions has returned, which may lack or have axes of length 1."""
    if type(result) is np.ndarray and result.shape == shape and result.dtype.kind == "f":
        return result
    if hasattr(result, "matmat"):  # SciPy's LinearOperator
        result = result.matmat(np.eye(result.shape[1]))
    array = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
    if array.dtype.kind not in "fiub":
        raise InputError(f"talweg: {what} must be real numbers, not {result!r:.60}")
    if array.shape != shape and array.squeeze().shape != tuple(n for n in shape if n != 1):
        raise InputError(f"talweg: {what} has the shape {array.shape}, not {shape}")
    return array.reshape(shape)


def _call_with(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any], x: Reals
) -> Any:
    return function(x, *args, **kwargs)


def bound(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any] | None = None
) -> Callable[[Reals], Any]:
    """The function of x alone, which pickle can store if it can store its parts."""
    has_more = len(args) or kwargs
    return functools.partial(_call_with, function, args, kwargs or {}) if has_more else function


def logarithms_in(transform: Any, size: int) -> npt.NDArray[np.bool_] | None:
    """Takes "log" or "none", for all entries or for each. Without any "log", it returns None."""
    words = np.char.lower(np.array(transform, str))
    if words.shape not in ((), (size,)) or not np.isin(words, ("log", "none")).all():
        raise InputError(f'talweg: transform takes "log" or "none", or {size} of those in a list')
    flags = np.full(size, words == "log")
    return flags if flags.any() else None


def drop_widths(options: dict[str, Any], *keys: str) -> None:
    """SciPy's options for the width of a difference, which Talweg chooses by itself."""
    for key in keys:
        if options.pop(key, None) is not None:
            warnings.warn(f"talweg: {key} is ignored; a scale guides the differences", stacklevel=3)


@contextlib.contextmanager
def opened(checkpoint: Checkpoint) -> Iterator[Checkpoints | None]:
    """A folder's name stands for a save after every step."""
    if checkpoint is None or isinstance(checkpoint, Checkpoints):
        yield checkpoint
    else:
        with Checkpoints(checkpoint, every=1) as checkpoints:
            yield checkpoints


def _extras_of(path: str | os.PathLike[str]) -> Any:
    return read_checkpoint(path, only_extras=True)["root"]["arrays"]


def stored_extra(checkpoints: Checkpoints | None, name: str) -> Any:
    """An extra of the newest sound checkpoint, or None. It tells sizes without an evaluation."""
    for path in checkpoints.paths if checkpoints else []:
        with contextlib.suppress(Error):
            return _extras_of(path).get(name)
    return None


def _stop_if(wish: object) -> None:
    if wish:
        raise StopIteration


class Loop:
    """An optimizer with the one parameter "x", which runs until it ends or is stopped."""

    def __init__(self, x: Reals, gradient: Reals | None, options: dict[str, Any]) -> None:
        scale = options.pop("scale") if np.ndim(options.get("scale", 0)) > 0 else None
        checks_resume = options.pop("check_resume", True)
        transform = options.pop("transform", None)
        self.optimizer = Optimizer(**options)
        self.x = x
        self.start = x.copy()
        self.parameter = self.optimizer.add("x", x, gradient)
        if scale is not None:
            self.parameter.scale(scale)
        self.logarithms = None if transform is None else logarithms_in(transform, x.size)
        if self.logarithms is not None:
            self.parameter.logarithms(self.logarithms)
        self.team: Team | None = None
        self.ends = TABLES[str(options["method"]).lower()].ends
        self.lower: Any = -np.inf
        self.upper: Any = np.inf
        # The calls of the function, its derivative and its curvature, and the solver's own count.
        self.counts = np.zeros(4, np.int64)
        self.optimizer.add_extra("counts", self.counts)
        self.declared: list[object] = [scale]  # what else makes up the problem, but its functions
        self.report = self.optimizer.standing
        self.prior_checksum = 0
        self.visited: list[Reals] = []  # if it has the start, it gets each accepted point
        self.interruption = ""
        self.has_stepped = False
        self.checks_resume = checks_resume
        # Extras that tell one problem from another. Not every folder has them.
        self.marks: dict[str, npt.NDArray[Any]] = {}

    def set_bounds(self, lower: npt.ArrayLike, upper: npt.ArrayLike) -> None:
        """Also moves the start into them, which saves an evaluation."""
        if isinstance(lower, float) and isinstance(upper, float) and -lower == upper == np.inf:
            return
        ends = [np.asarray(end, float).ravel() for end in (lower, upper)]
        if any(end.size not in (1, self.x.size) for end in ends):
            raise InputError(f"talweg: the bounds must have 1 or {self.x.size} entries")
        self.lower, self.upper = (float(end[0]) if (end == end[0]).all() else end for end in ends)
        self.parameter.bounds(self.lower, self.upper)
        np.clip(self.x, self.lower, self.upper, out=self.x)

    def points(self) -> dict[int, Reals]:
        """What the workers are to evaluate next. The start is evaluated alone."""
        points = {}
        for number in self.optimizer.points() if self.team and self.report.step else ():
            self.optimizer.show_point(number)
            points[number] = self.x.copy()
        return points

    def best(self) -> Reals:
        """A copy of the last accepted point, since `x` may hold a trial."""
        return (self.parameter.state["accepted"] if self.ends else self.x).copy()

    def iterations(self) -> int:
        """The points accepted after the start."""
        return self.report.iterations if self.ends else self.report.step

    def objective(self) -> float:
        """At the last accepted point, or without a solver, at the last one evaluated."""
        is_trial = self.ends and self.has_stepped and self.report.running
        return self.report.best_objective if is_trial else self.report.objective

    def _check_problem(
        self, checkpoints: Checkpoints, is_other_start: bool, is_other_prior: bool, repeat: Repeat
    ) -> None:
        """Raises unless the run that has been resumed is of this problem."""
        has_stopped = self.report.status == Status.stopped and "best" in self.parameter.state
        best = self.x.copy() if has_stopped else self.best()
        reason = "another start" if is_other_start and (self.start != best).any() else ""
        reason = reason or ("another prior" if is_other_prior else "")
        # A method that never ends may draw other samples each time, and claims no success.
        if not reason and self.ends and (np.clip(best, self.lower, self.upper) == best).all():
            tolerance = np.fmax(self.optimizer.get("noise"), np.sqrt(np.finfo(best.dtype).eps))
            if not all(stored.come_again(tolerance) for stored in repeat(best)):
                reason = "other data, another function or another derivative"
        if reason:
            raise Error(
                f"talweg: {checkpoints.folder} holds a run with {reason}; choose another folder, "
                "or pass check_resume=False to go on with that run",
                ErrorCode.checkpoint_mismatch,
            )

    def _put_back(self, options: dict[str, str]) -> None:
        """A load restores the saving call's options, also those that this call has left out."""
        loaded = self.optimizer.resolved_options
        for table in ("The optimizer", "Every method", options["method"]):
            for option in TABLES[table].options:
                name = option.name
                if option.lifetime == "changeable" and options.get(name) != loaded.get(name):
                    self.optimizer.set(name, options[name])

    def _start_anew(self) -> None:
        """A start that has failed is worth nothing, and the function may have been mended since."""
        self.optimizer.restart()
        self.x[:] = self.start

    def _resume(self, checkpoints: Checkpoints, repeat: Repeat) -> bool:
        """Returns whether the run has more to do."""
        options = self.optimizer.resolved_options
        telling = options | {"log": "", "max_evaluations": "", "batch": ""}
        problem = zlib.crc32(pickle.dumps([telling, self.lower, self.upper, self.declared], 4))
        stored = np.array([problem], np.int64)
        self.optimizer.add_extra("problem", stored)
        start = zlib.crc32(self.start.tobytes())
        self.marks["start_checksum"] = stored_start = np.array([start], np.int64)
        self.marks["prior_checksum"] = stored_prior = np.array([self.prior_checksum], np.int64)
        for reason in (resumed := checkpoints.resume(self.optimizer)).passed_over.values():
            warnings.warn(f"talweg: passed over a checkpoint: {reason}", stacklevel=4)
        self._put_back(options)
        if has_failed := self.optimizer.standing.ending == Ending.failed_start:
            self._start_anew()
        goes_on = resumed and not has_failed
        self.report = self.optimizer.standing
        extras = _extras_of(resumed.path) if goes_on else {}
        for name, mark in self.marks.items():
            mark[...] = extras.get(name, mark)
            self.optimizer.add_extra(name, mark)
        if goes_on and self.checks_resume:
            is_other_prior = stored_prior[0] != self.prior_checksum
            self._check_problem(checkpoints, stored_start[0] != start, is_other_prior, repeat)
        stored_prior[0] = self.prior_checksum
        if self.team and not goes_on:
            self.team.forget_answers()
        has_changed, stored[0] = stored[0] != problem, problem
        np.clip(self.x, self.lower, self.upper, out=self.x)
        if self.report.ending == Ending.max_evaluations:
            budget = self.optimizer.get("max_evaluations")
            return budget > self.counts[3] or (budget == 0 and self._may_try_more(has_changed))
        return self.report.running or bool(has_changed)

    def _may_try_more(self, has_changed: bool) -> bool:
        """A fit may have ended by its budget of trials, which is among the options that tell."""
        return bool(has_changed) or self.optimizer.resolved_options.get("max_trials", "0") == "0"

    def _notifier(self, callback: Callable[..., object]) -> Callable[[], object]:
        """SciPy's callbacks take the point, unless their parameter has this name."""
        with contextlib.suppress(ValueError):  # a built-in may have no signature
            parameters = inspect.signature(callback).parameters.values()
            if [one.name for one in parameters] == ["intermediate_result"]:
                return lambda: callback(intermediate_result=self.summary())
            kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
            if sum(one.kind in kinds and one.default is one.empty for one in parameters) == 2:
                return lambda: _stop_if(callback(self.best(), self.summary()))  # trust-constr's
        return lambda: callback(self.best())

    def summary(self) -> OptimizeResult:
        """What a callback gets."""
        nfev = int(self.counts[0])
        return result_of(x=self.best(), fun=self.objective(), nit=self.iterations(), nfev=nfev)

    def run(
        self,
        answer: Callable[[], StepReport],
        repeat: Repeat,
        checkpoints: Checkpoints | None,
        callback: Callable[..., object] | None,
        progress: bool,
        most_iterations: float | None = None,
    ) -> None:
        """Calls `answer` for each step, and leaves the best point in `x`."""
        running = self._resume(checkpoints, repeat) if checkpoints else True
        notify = self._notifier(callback) if callback else None
        reached = self.iterations()
        while running and not self.interruption:
            if most_iterations is not None and reached >= most_iterations and self.report.step:
                self.interruption = "maxiter"
                break
            report = self.report = answer()
            self.has_stepped, running = True, report.running
            before, reached = reached, self.iterations()
            if checkpoints:
                self.counts[3] = report.evaluations
                if (update := checkpoints.update(self.optimizer)).should_stop and running:
                    self.interruption = update.stop.name
                if self.team and update.saved:
                    self.team.forget_answers()
            if progress and (reached != before or report.step == 1 or not running):
                print(report, flush=True)
            if self.visited and reached != before:
                self.visited.append(self.best())
            if notify and reached != before:
                try:
                    notify()
                except StopIteration:
                    self.interruption = "callback" if running else ""
        if checkpoints and self.has_stepped and not self._is_saved(checkpoints):
            checkpoints.save(self.optimizer)
            if self.team:
                self.team.forget_answers()
        if self.interruption and self.ends:
            self.optimizer.restore_best()

    def _is_saved(self, checkpoints: Checkpoints) -> bool:
        return any(path.stem == f"step_{self.report.step}" for path in checkpoints.paths)

    def has_converged(self) -> bool:
        """Whether the solver says so."""
        return self.report.status == Status.converged

    def is_out_of_budget(self) -> bool:
        """Whether a limit on iterations or evaluations has ended the run."""
        return self.interruption == "maxiter" or self.report.ending == Ending.max_evaluations

    def message(self) -> str:
        """Why the run has ended."""
        reasons = {
            "maxiter": "It has taken as many iterations as it may.",
            "callback": "The callback has raised StopIteration.",
            "signal": "A signal has come. Call again to go on from the checkpoint.",
            "deadline": "Time is running out. Call again to go on from the checkpoint.",
        }
        if self.interruption:
            return f"Stopped ({self.interruption}). {reasons[self.interruption]}"
        note = " The checkpoint holds this result, so no step has been taken."
        return self.report.text + ("" if self.has_stepped else note)
