"""What the methods and options of SciPy's `minimize` stand for in Talweg."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

from talweg._errors import InputError

OPTIONS = {
    "tol": "step_tolerance",
    "xtol": "step_tolerance",
    "gtol": "gradient_tolerance",
    "ftol": "objective_tolerance",
    "maxfun": "max_evaluations",
    "maxfev": "max_evaluations",
    "maxcor": "history",
    "maxls": "max_line_search",
}
METHODS = {"l-bfgs-b": "lbfgs", "bfgs": "lbfgs", "slsqp": "sqp"}

# These stand for the solver that suits the problem.
OTHER_METHODS = [
    "cg",
    "tnc",
    "newton-cg",
    "dogleg",
    "trust-ncg",
    "trust-krylov",
    "trust-exact",
    "trust-constr",
    "nelder-mead",
    "powell",
    "cobyla",
    "cobyqa",
]

# These tune algorithms that Talweg does not run.
UNUSED_OPTIONS = frozenset(
    [
        "norm",
        "xrtol",
        "c1",
        "c2",
        "hess_inv0",
        "xatol",
        "fatol",
        "adaptive",
        "initial_simplex",
        "direc",
        "rhobeg",
        "catol",
        "f_target",
        "maxCGit",
        "eta",
        "stepmx",
        "accuracy",
        "minfev",
        "rescale",
        "offset",
        "mesg_num",
        "initial_trust_radius",
        "inexact",
        "max_trust_radius",
        "subproblem_maxiter",
        "barrier_tol",
        "sparse_jacobian",
        "initial_tr_radius",
        "final_tr_radius",
        "initial_constr_penalty",
        "initial_barrier_parameter",
        "initial_barrier_tolerance",
        "factorization_method",
        "feasibility_tol",
    ]
)


def options_from(given: Mapping[str, Any], is_solver: bool) -> dict[str, Any]:
    """Renames SciPy's options, and leaves out those that are None or have no meaning here."""
    own = {OPTIONS.get(key, key): value for key, value in given.items() if value is not None}
    if own.get("max_evaluations") == math.inf:
        del own["max_evaluations"]
    if unused := sorted(UNUSED_OPTIONS & own.keys() if is_solver else ()):
        warnings.warn(f"talweg: its solvers have no use for {', '.join(unused)}", stacklevel=3)
    return {key: value for key, value in own.items() if key not in unused}


def method_from(name: str | None, suitable: str) -> str:
    """Talweg's name for a method. `suitable` is the solver that suits the problem."""
    if callable(name):
        raise InputError("talweg: method takes a name; call a method of your own directly")
    lower = (name or suitable).lower()
    return suitable if lower in OTHER_METHODS else METHODS.get(lower, lower)


def as_trust_constr(result: Any) -> None:
    """That method's result has other fields, and its status is 0 at a limit and 1 at a solution."""
    result.update(
        status={0: 1, 1: 0, 99: 3}.get(result.status, 4),
        grad=result.jac,
        niter=result.nit,
        optimality=result.report.projected_gradient,
        constr_violation=result.get("maxcv", 0.0),
    )
