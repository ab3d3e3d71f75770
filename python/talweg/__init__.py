"""Optimizers for simulation codes, which update your arrays in place.

`minimize` and `least_squares` take functions, as SciPy's do. An `Optimizer` leaves the loop to you,
and works on any number of MPI ranks. It can train a `Network`, and `talweg.torch` has an optimizer
for PyTorch.
"""

import importlib
from types import ModuleType

# In a conda environment, NumPy loads that environment's C++ library, which its other packages need.
# The compiled module would load the system's, which may be older, and a process has only one.
import numpy  # noqa: F401

from talweg import _options
from talweg._arrays import Array
from talweg._core import (
    Accumulator,
    Box,
    Cause,
    CheckpointReport,
    Checkpoints,
    Constraint,
    ConstraintReport,
    Ending,
    ErrorCode,
    Gatherer,
    Indexed,
    JacobianColumn,
    JacobianReport,
    Layer,
    MemoryEstimate,
    Network,
    Optimizer,
    OwnedBy,
    Parameter,
    Request,
    ResumeReport,
    SampleOrder,
    SaveReport,
    State,
    Status,
    StepReport,
    StopReason,
    TaylorReport,
    Uncertainty,
    Verdict,
    build_options,
    derive_seed,
    fill_cotangents,
    fill_random,
    method_names,
    read_checkpoint,
    set_stream,
    state_names,
    update,
    version,
)
from talweg._errors import Error, InputError
from talweg._least_squares import least_squares
from talweg._minimize import minimize
from talweg._options import describe_options
from talweg._plot import plot

__version__ = version()
__all__ = [
    "Accumulator",
    "Array",
    "Box",
    "Cause",
    "CheckpointReport",
    "Checkpoints",
    "Constraint",
    "ConstraintReport",
    "Ending",
    "Error",
    "ErrorCode",
    "Gatherer",
    "Indexed",
    "InputError",
    "JacobianColumn",
    "JacobianReport",
    "Layer",
    "MemoryEstimate",
    "Network",
    "Optimizer",
    "OwnedBy",
    "Parameter",
    "Request",
    "ResumeReport",
    "SampleOrder",
    "SaveReport",
    "State",
    "Status",
    "StepReport",
    "StopReason",
    "TaylorReport",
    "Uncertainty",
    "Verdict",
    "build_options",
    "derive_seed",
    "describe_options",
    "fill_cotangents",
    "fill_random",
    "least_squares",
    "method_names",
    "minimize",
    "plot",
    "read_checkpoint",
    "set_stream",
    "state_names",
    "update",
    "version",
]

_options.add_options_to_help(Optimizer, "The optimizer", "Every method", *method_names())
_options.add_options_to_help(Network, "Networks")
_options.add_options_to_help(Checkpoints, "Checkpoints")
_options.add_options_to_help(minimize, "lbfgs", "newton", "sqp", "mma")
_options.add_options_to_help(least_squares, "gauss_newton")


def __getattr__(name: str) -> ModuleType:
    """Imports `talweg.torch` only once it is used, because PyTorch takes seconds to load."""
    if name != "torch":
        raise AttributeError(f"module 'talweg' has no attribute {name!r}")
    return importlib.import_module("talweg.torch")
