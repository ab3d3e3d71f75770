from collections.abc import Callable, Mapping, Sequence
import enum
import os
import pathlib
from typing import Any, overload

import numpy.typing

import talweg._arrays


class Status(enum.Enum):
    """Whether a method has more to do."""

    running = 0

    converged = 1

    stopped = 2

class Request(enum.Enum):
    """What the next step must bring."""

    none = 0

    evaluation = 1

    objective = 2

    product = 3

    preconditioner = 4

    residuals = 5

    values = 6

    differences = 7

class Ending(enum.Enum):
    """Why a solver has ended."""

    none = 0

    gradient_tolerance = 1

    objective_tolerance = 2

    max_evaluations = 3

    no_progress = 4

    failed_start = 5

    step_tolerance = 6

    rounding = 7

    gradient_share = 8

    objective_share = 9

    unbounded = 10

    objective_changed = 11

    infeasible = 12

    optimality_tolerance = 13

    target_misfit = 14

class Cause(enum.Enum):
    """The likely cause of no_progress."""

    none = 0

    wrong_gradient = 1

    failed_evaluations = 2

    rough_objective = 3

    rounding = 4

    tolerance_too_small = 5

    no_effect = 6

class Verdict(enum.Enum):
    """What a check of derivatives has shown."""

    failed = 0

    passed = 1

    inconclusive = 2

class StopReason(enum.Enum):
    """Why a run should end now."""

    none = 0

    signal = 1

    deadline = 2

class ErrorCode(enum.Enum):
    """Why a call has failed."""

    invalid_argument = 1

    invalid_option = 2

    nonfinite_gradient = 3

    ranks_disagree = 4

    io = 5

    checkpoint_mismatch = 6

    checkpoint_damaged = 7

    out_of_memory = 8

    unavailable = 9

    communication = 10

    internal = 11

    factorization_failed = 12

class ConstraintReport:
    """A constraint at the accepted point."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def name(self) -> str: ...

    @property
    def value(self) -> float: ...

    @property
    def multiplier(self) -> float:
        """λ in ∇f + Σ λ·∇c = 0."""

    @property
    def violation(self) -> float:
        """How far it is outside its limits, or 0."""

    @property
    def is_met(self) -> bool: ...

class StepReport:
    """What a step has done. A number that it lacks is NaN."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def status(self) -> Status:
        """Whether to go on."""

    @property
    def ending(self) -> Ending:
        """Why a solver has ended."""

    @property
    def cause(self) -> Cause:
        """The likely cause of no_progress."""

    @property
    def request(self) -> Request:
        """What the next step must bring."""

    @property
    def step(self) -> int:
        """The steps completed."""

    @property
    def skipped(self) -> bool:
        """A gradient was not finite, under nonfinite=skip."""

    @property
    def objective(self) -> float:
        """Reduced over the ranks. At an ending, the best one."""

    @property
    def gradient_norm(self) -> float:
        """Before clipping."""

    @property
    def clip_factor(self) -> float:
        """What clip_norm multiplied the gradients by."""

    @property
    def lr(self) -> float:
        """The learning rate, after its schedule."""

    @property
    def updated(self) -> int:
        """How many parameters were updated."""

    @property
    def absent(self) -> int:
        """How many had no gradient on any rank."""

    @property
    def replicas_equal(self) -> bool:
        """False between the averagings of local steps."""

    @property
    def roots_computed(self) -> int:
        """Roots or bases that took effect."""

    @property
    def roots_skipped(self) -> int:
        """Roots whose old basis was good enough."""

    @property
    def roots_failed(self) -> int:
        """Roots that failed, so that the previous ones stay."""

    @property
    def blocks_overflowed(self) -> int:
        """Blocks that stayed where they were."""

    @property
    def momentum(self) -> float:
        """The momentum that the step used."""

    @property
    def damping(self) -> float:
        """The damping that the step used."""

    @property
    def reduction_ratio(self) -> float:
        """The actual change over the model's."""

    @property
    def rejected(self) -> bool:
        """The step would have raised the loss."""

    @property
    def iterations(self) -> int:
        """The points that a solver has accepted, after the first."""

    @property
    def accepted(self) -> bool:
        """Whether the point just evaluated was accepted."""

    @property
    def best_objective(self) -> float:
        """At the last accepted point."""

    @property
    def projected_gradient(self) -> float:
        """Its largest entry there."""

    @property
    def evaluations(self) -> int:
        """With or without derivatives, since the last restart."""

    @property
    def products(self) -> int:
        """With the caller's curvature, since the last restart."""

    @property
    def jacobians(self) -> int:
        """That Gauss-Newton has used, since the last restart."""

    @property
    def violation(self) -> float:
        """The largest violation of a constraint."""

    @property
    def optimality(self) -> float:
        """The optimality error, which is 0 at a solution."""

    @property
    def variance(self) -> float:
        """Of the local energies."""

    @property
    def solve_unfinished(self) -> bool:
        """Conjugate gradients have ended short of their tolerance."""

    @property
    def constraints(self) -> dict[str, ConstraintReport]:
        """Each constraint's report, by its name."""

    @property
    def running(self) -> bool:
        """Whether the method wants another step."""

    @property
    def text(self) -> str:
        """The status in words, with the likely cause."""

    def __str__(self) -> str: ...

    def __repr__(self) -> str: ...

class TaylorReport:
    """The result of Optimizer.taylor_test."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def passed(self) -> bool: ...

    @property
    def verdict(self) -> Verdict: ...

    @property
    def own_verdict(self) -> Verdict:
        """The verdict without the constraints."""

    @property
    def steps(self) -> list[float]: ...

    @property
    def remainders(self) -> list[float]: ...

    @property
    def order(self) -> float: ...

    @property
    def predicted_slope(self) -> float: ...

    @property
    def measured_slope(self) -> float: ...

    @property
    def slope_uncertainty(self) -> float: ...

    @property
    def name(self) -> str:
        """The constraint's; it is empty for the objective."""

    @property
    def constraints(self) -> list[TaylorReport]: ...

    def __str__(self) -> str: ...

class JacobianColumn:
    """One entry's derivatives, beside differences."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def name(self) -> str: ...

    @property
    def verdict(self) -> Verdict: ...

    @property
    def error(self) -> float: ...

    @property
    def uncertainty(self) -> float: ...

    @property
    def rank(self) -> int: ...

    @property
    def row(self) -> int: ...

    @property
    def given(self) -> float: ...

    @property
    def measured(self) -> float: ...

class JacobianReport:
    """The result of Optimizer.check_jacobian."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def passed(self) -> bool: ...

    @property
    def columns(self) -> list[JacobianColumn]: ...

    @property
    def verdict(self) -> Verdict: ...

    def __str__(self) -> str: ...

class Uncertainty:
    """How well the data determine a fit."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def standard_errors(self) -> dict[str, Any]:
        """For each parameter, those of its entries in row-major order."""

    @property
    def covariance(self) -> Any:
        """Of all entries, with the parameters in the order of Optimizer.names."""

    @property
    def variance(self) -> float: ...

    @property
    def degrees_of_freedom(self) -> int: ...

    @property
    def undetermined(self) -> list[str]: ...

    @property
    def at_bounds(self) -> list[str]: ...

    def __str__(self) -> str: ...

class MemoryEstimate:
    """What an optimizer allocates on one rank."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def state_bytes(self) -> int: ...

    @property
    def scratch_bytes(self) -> int: ...

class SaveReport:
    """How a checkpoint was written."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def writers(self) -> int:
        """How many ranks had the file open."""

    @property
    def fallback(self) -> str:
        """Why rank 0 had to write everything, or empty."""

def version() -> str:
    """The version of the library, as major.minor.patch."""

def build_options() -> str:
    """What the library was built with, as key=value words."""

def set_stream(stream: int) -> None:
    """
    The CUDA or HIP stream for optimizers created from now on; 0 is Kokkos's own.
    """

class Option:
    """One row of an option table."""

    @property
    def name(self) -> str: ...

    @property
    def alias(self) -> str: ...

    @property
    def meaning(self) -> str: ...

    @property
    def default(self) -> str: ...

    @property
    def allowed(self) -> str: ...

    @property
    def lifetime(self) -> str: ...

class OptionTable:
    """The options of a method, or of another call."""

    @property
    def name(self) -> str: ...

    @property
    def summary(self) -> str: ...

    @property
    def is_method(self) -> bool: ...

    @property
    def options(self) -> list[Option]: ...

    @property
    def ends(self) -> bool:
        """Whether it is a method that decides when it is done."""

def option_tables() -> list[OptionTable]:
    """Every table of options."""

def method_names() -> list[str]:
    """The names that the option method takes."""

class Box:
    """Each rank passes the rectangular part that it owns."""

    def __init__(self, global_shape: Sequence[int], offset: Sequence[int]) -> None: ...

class Indexed:
    """Each rank passes its own rows, with an id for each."""

    def __init__(self, ids: numpy.typing.ArrayLike) -> None: ...

class OwnedBy:
    """One rank passes the array, and the others any of its type."""

    def __init__(self, rank: int) -> None: ...

class Parameter:
    """
    One named array of an optimizer. The calls that change it return it, and so chain.
    """

    @property
    def name(self) -> str: ...

    @property
    def values(self) -> Any:
        """A view of the array that it is bound to."""

    @property
    def state(self) -> dict[str, Any]:
        """
        Read-only views of the state arrays that have its shape, by their names. There
        are none with shard_state, and a matrix method keeps its state by block instead.
        """

    @property
    def step_count(self) -> int:
        """How many updates it has had."""

    def get(self, key: str) -> float:
        """The value of a numeric option."""

    def options(self, options: str = '', **keywords: object) -> Parameter:
        """
        Overrides the optimizer's options here. Naming a method starts from its defaults.
        """

    def bounds(self, lower: numpy.typing.ArrayLike | None = None, upper: numpy.typing.ArrayLike | None = None) -> Parameter:
        """
        Keeps the entries within bounds. Each is a number, an array that is copied, or None.
        """

    def scale(self, size: numpy.typing.ArrayLike | None) -> Parameter:
        """
        For a solver: the size of a typical change, as a number or for each entry.
        """

    def weights(self, weights: numpy.typing.ArrayLike | None) -> Parameter:
        """
        For a solver: the diagonal of the inner product, such as a lumped mass matrix.
        """

    def logarithms(self, flags: numpy.typing.ArrayLike | None) -> Parameter:
        """
        For a solver: works on the logarithm of each entry whose flag is not 0.
        """

    def prior(self, mean: numpy.typing.ArrayLike | None, deviation: numpy.typing.ArrayLike | None) -> Parameter:
        """
        For gauss_newton: adds the rows (x − mean)/deviation, or log(x/mean)/deviation.
        """

    def jacobian(self, jacobian: talweg._arrays.Array | None) -> Parameter:
        """
        Binds the residuals' derivatives. The shape is theirs, followed by the parameter's.
        """

    def rebind(self, values: talweg._arrays.Array, gradient: talweg._arrays.Array | None = None) -> Parameter:
        """Moves to other arrays of the same shape and type, and keeps the state."""

    def gradient_present(self, present: bool) -> Parameter:
        """Says whether this rank has a gradient, from now on."""

    def donate_gradient(self, donate: bool = True) -> Parameter:
        """Lets steps overwrite the gradient, which saves a copy."""

    def gradient_ready(self) -> Parameter:
        """
        Says that this step's gradient is complete, so that its reduction may start.
        """

class Constraint:
    """A constraint lower ≤ c(x) ≤ upper."""

    @property
    def name(self) -> str: ...

    def gradient(self, parameter: str, gradient: talweg._arrays.Array | None) -> Constraint:
        """Binds the array where steps find the derivatives of c by a parameter."""

    def value(self, value: float) -> Constraint:
        """Gives this rank's c(x) for the next step."""

    def coefficients(self, parameter: str, coefficients: numpy.typing.ArrayLike) -> Constraint:
        """Makes c linear, so that it takes neither gradients nor values."""

    def bounds(self, lower: float = float('-inf'), upper: float = float('inf')) -> Constraint:
        """Changes the limits."""

class Layer:
    """A layer of K-FAC."""

    @property
    def name(self) -> str: ...

    def record(self, inputs: talweg._arrays.Array | None, cotangents: talweg._arrays.Array, pass_number: int = 0, term: int = 0) -> None:
        """Adds examples to this step's statistics. The first axis counts them."""

class Network:
    """
    A fully connected network that any Optimizer can train.

    widths counts the inputs, the neurons of each hidden layer, and the outputs. Inputs are
    (points, features) and outputs are (points, outputs), in your own units.

    Options
    -------
    Networks: For `talweg::Network`.
      activation=tanh: The function after each layer but the last. It takes tanh, relu,
          gelu, silu or sine.
      loss=squares: Half the squared errors of the standardized outputs, or the cross-
          entropy of outputs that are logits. It takes squares or cross_entropy.
      precision=float: The type of the weights, and of the arithmetic. It takes float or
          double.
      seed=0: For the first weights. It takes an integer in [-2147483648, 2147483647].
      first_gain=1: Multiplies the first layer's first weights, so that it resolves finer
          detail. It takes a number in (0, 1000000].
    """

    def __init__(self, widths: Sequence[int], options: str = '', **keywords: object) -> None: ...

    def predict(self, inputs: numpy.typing.ArrayLike, out: talweg._arrays.Array | None = None) -> Any:
        """The outputs, in a new array of the inputs' type or in out."""

    def differentiate(self, inputs: numpy.typing.ArrayLike, wanted: str, out: talweg._arrays.Array | None = None) -> Any:
        """
        The terms that wanted lists, as (points, terms, outputs). In "value d0 d0d0+d1d1",
        d0 is the derivative by input 0.
        """

    def standardize(self, inputs: numpy.typing.ArrayLike, targets: numpy.typing.ArrayLike | None = None) -> bool:
        """
        Measures the means and deviations, so that you can keep your own units. It returns
        False, and does nothing, once the network is standardized or trained. Collective.
        """

    def loss(self, inputs: numpy.typing.ArrayLike, targets: numpy.typing.ArrayLike) -> float:
        """The mean loss of these points. It changes nothing."""

    def backpropagate(self, inputs: numpy.typing.ArrayLike, targets: numpy.typing.ArrayLike, wanted: str = 'value', term: int = 0, all_points: int = 0) -> float:
        """
        Gives the optimizer all that its next step wants, and returns the mean loss for it.
        The targets are those of the terms wanted.
        """

    def backpropagate_residuals(self, inputs: numpy.typing.ArrayLike, wanted: str, residuals: numpy.typing.ArrayLike, slopes: numpy.typing.ArrayLike, term: int = 0, all_points: int = 0) -> float:
        """
        The same for half the mean square of your own residuals, (points, residuals). slopes,
        (points, residuals, terms, outputs), has their derivatives by the terms wanted.
        """

    def backward(self, inputs: numpy.typing.ArrayLike, cotangents: numpy.typing.ArrayLike, wanted: str = 'value', add: bool = False) -> Any:
        """
        Fills the gradients, or adds to them, from your own objective's derivatives by the
        terms wanted. Returns its derivatives by the inputs.
        """

    def state_dict(self) -> dict[str, Any]:
        """
        Copies of the weights for PyTorch's nn.Sequential, with the standardization folded in.
        """

    def load_state_dict(self, state_dict: Mapping[str, numpy.typing.ArrayLike]) -> None:
        """Takes all weights of such a Sequential, as tensors or arrays."""

    @property
    def weights(self) -> dict[str, Any]:
        """
        Views of the arrays that the optimizer updates, which work on standardized values.
        """

    @property
    def gradients(self) -> dict[str, Any]:
        """Views of this rank's gradients by those arrays."""

    @property
    def widths(self) -> list[int]:
        """Those of the inputs, the hidden layers and the outputs."""

class Optimizer:
    """
    Updates named arrays in place from their gradients.

    Options are keywords, or a text such as "method=adam lr=0.05". With comm, which is one of
    mpi4py's, the ranks keep in agreement. With ensemble too, they form shots × domain.
    """

    def __init__(self, options: str = '', *, comm: Any | None = None, ensemble: Any | None = None, **keywords: object) -> None: ...

    def add(self, name: str, values: talweg._arrays.Array, gradient: talweg._arrays.Array | None = None, distribution: Box | Indexed | OwnedBy | None = None) -> Parameter:
        """
        Registers an array that steps update in place, and the array where they find its
        gradient. Fill that one in place too, as in gradient[...] = g. Both are kept alive.
        """

    def add_network(self, name: str, network: Network, layer_options: str = '', **keywords: object) -> None:
        """
        Adds a network's weights as the parameters name.0.weight and so on. From now on, its
        training calls serve this optimizer. The options are for K-FAC's layers.
        """

    def parameter(self, name: str) -> Parameter: ...

    def add_constraint(self, name: str, lower: float = float('-inf'), upper: float = float('inf')) -> Constraint:
        """
        For mma and sqp: adds lower ≤ c(x) ≤ upper. Equal limits make an equality.
        """

    def constraint(self, name: str) -> Constraint: ...

    def add_layer(self, name: str, weight: str, bias: str | None = None, options: str = '', **keywords: object) -> Layer:
        """For kfac: makes a layer of the parameters with those names."""

    def layer(self, name: str) -> Layer: ...

    def residuals(self, residuals: talweg._arrays.Array | None) -> None:
        """
        For gauss_newton and sr: binds the array where steps find this rank's residuals.
        """

    def row_weights(self, weights: talweg._arrays.Array | None) -> None:
        """Binds a weight for each row, which multiplies its square."""

    def curvature_product(self, function: Callable[[Mapping[str, tuple[Any, Any]]], object] | None) -> None:
        """
        Gives newton or kfac a function that multiplies by the curvature. It gets a direction
        and a product for each parameter's name, and fills the products in place.
        """

    def preconditioner(self, function: Callable[[Mapping[str, tuple[Any, Any]]], object] | None) -> None:
        """
        Gives a solver such a function for a fixed guess at the inverse Hessian.
        """

    def loss_function(self, function: Callable[[], float] | None) -> None:
        """
        Gives kfac a function for this rank's loss at the parameters' present values.
        """

    def step(self, objective: float | None = None) -> StepReport:
        """Takes one step, without the GIL. Collective."""

    def points(self) -> list[int]:
        """
        For a solver that takes differences: the numbers of the points that can be evaluated
        side by side. The next step takes the answers that have come. Collective.
        """

    def show_point(self, number: int) -> None:
        """
        Puts one of those points into the parameters, until the next collective call.
        """

    def answer(self, number: int, objective: float | None = None) -> None:
        """
        Answers a point with its whole objective, or with the residuals that are now bound.
        """

    def accepted_rows(self) -> Any:
        """
        For gauss_newton: this rank's rows of the Jacobian at the accepted point, each followed by
        its residual, after the weights and the loss. It is empty if they have not been kept.
        """

    def add_rows(self) -> None:
        """
        For gauss_newton: adds the rows that are now bound to this evaluation, as one chunk.
        """

    def restore_best(self) -> None:
        """
        For a solver: puts the last accepted point into the parameters. Collective.
        """

    def restart(self, options: str = '', **keywords: object) -> None:
        """
        Forgets all state, and goes on from the parameters' values with these options.
        """

    def options(self, options: str = '', **keywords: object) -> None:
        """Changes options, for every parameter that does not override them."""

    def set(self, key: str, value: object) -> None:
        """Changes one option."""

    def sample_weight(self, weight: float) -> None:
        """Sets this rank's weight in the mean of the gradients, from now on."""

    def taylor_test(self, objective: Callable[[], float], options: str = '', **keywords: object) -> TaylorReport:
        """
        Checks the gradients that the arrays now hold against the objective. Collective.
        """

    def check_jacobian(self, fill_residuals: Callable[[], object], options: str = '', **keywords: object) -> JacobianReport:
        """
        Checks the Jacobian that the arrays now hold against differences. Collective.
        """

    def uncertainty(self) -> Uncertainty:
        """
        For gauss_newton: standard errors at the last accepted point. Collective.
        """

    def estimate_memory(self) -> MemoryEstimate:
        """
        What the next step will need on this rank, without allocating it. Collective.
        """

    @property
    def request(self) -> Request:
        """What the next step must bring."""

    @property
    def request_arrays(self) -> dict[str, tuple[Any, Any]]:
        """
        While a product is asked for: each parameter's direction, and the array to fill.
        """

    @property
    def wants_derivatives(self) -> bool:
        """
        Whether the next step reads derivatives. Filling them unasked does no harm.
        """

    @property
    def wants_statistics(self) -> bool:
        """
        Whether the next step needs Layer.record to have been called for every layer.
        """

    @property
    def step_count(self) -> int:
        """The steps completed, counting those before a load."""

    @property
    def standing(self) -> StepReport:
        """
        The step, objective, iterations and ending so far, as a checkpoint keeps them.
        """

    @property
    def names(self) -> list[str]:
        """The parameters' names."""

    @property
    def resolved_options(self) -> dict[str, str]:
        """Every option with its value, as text."""

    @property
    def state_bytes(self) -> int:
        """Of the method's state on this rank."""

    def get(self, key: str) -> float:
        """The value of a numeric option."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes parameters, state and options to one HDF5 file. Collective."""

    def load(self, path: str | os.PathLike[str]) -> None:
        """
        Restores what save wrote, in any language and on any ranks. Collective.
        """

    def save_group(self, group_id: int) -> None:
        """
        Saves into an empty group that is open in the HDF5 library that Talweg uses.
        """

    def load_group(self, group_id: int) -> None:
        """Restores what save_group wrote."""

    def load_parameters(self, path: str | os.PathLike[str], names: Sequence[str] = ()) -> None:
        """
        Restores only values, from a checkpoint of any method or plain HDF5. Collective.
        """

    def add_extra(self, name: str, array: talweg._arrays.Array, distribution: Box | Indexed | OwnedBy | None = None) -> None:
        """
        Makes save store an array of yours, and load restore it. Without a distribution, it
        must be the same on every rank.
        """

    def io_hints(self, info: Any) -> None:
        """Copies hints for MPI-IO in later saves, from mpi4py's MPI.Info."""

    @property
    def last_save(self) -> SaveReport:
        """How the last checkpoint was written."""

class ResumeReport:
    """It is true if a checkpoint has been loaded."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def path(self) -> str:
        """That checkpoint's, or empty."""

    @property
    def passed_over(self) -> dict[str, str]:
        """The newer checkpoints that are damaged, and what is wrong with each."""

    def __bool__(self) -> bool: ...

class CheckpointReport:
    """The result of Checkpoints.update."""

    def __getstate__(self) -> dict[str, Any]: ...

    def __setstate__(self, arg: Mapping[str, Any], /) -> None: ...

    @property
    def saved(self) -> bool: ...

    @property
    def stop(self) -> StopReason: ...

    @property
    def should_stop(self) -> bool:
        """Whether the run should end now. If so, it has been saved."""

class Checkpoints:
    """
    Keeps an optimizer's recent checkpoints in a folder, and watches for signals and
    deadlines. As a context manager, it closes itself.
    """

    def __init__(self, folder: str | os.PathLike[str], options: str = '', **keywords: object) -> None: ...

    def resume(self, optimizer: Optimizer) -> ResumeReport:
        """Loads the newest sound checkpoint, if there is any at all. Collective."""

    def update(self, optimizer: Optimizer) -> CheckpointReport:
        """Call it after each step. It saves if that is due. Collective."""

    def save(self, optimizer: Optimizer) -> str:
        """Saves now, and returns the path. Collective."""

    @property
    def paths(self) -> list[pathlib.Path]:
        """The checkpoints in the folder, with the newest first."""

    @property
    def folder(self) -> str:
        """Its path."""

    def close(self) -> None:
        """Unlocks the folder, and puts the earlier signal handlers back."""

    def __enter__(self) -> Checkpoints: ...

    def __exit__(self, *args: object) -> None: ...

def read_checkpoint(path: str | os.PathLike[str], only_extras: bool = False) -> dict[str, Any]:
    """
    Verifies a checkpoint, and returns its records: one under "root", which has the
    extras, and one for each name under "parameters" and "shared". A record has
    "attributes" and "arrays". With only_extras, no other arrays are read.
    """

def write_checkpoint(path: str | os.PathLike[str], records: dict[str, Any]) -> None:
    """Writes such records as a checkpoint, on this process alone."""

def fill_random(array: talweg._arrays.Array, options: str = '', part: Box | Indexed | OwnedBy | None = None, **keywords: object) -> None:
    """
    Fills an array, or this rank's part of one, as the options distribution, seed0 and seed1
    say. Every language and layout gets the same numbers.
    """

def derive_seed(seed: tuple[int, int], name: str) -> tuple[int, int]:
    """An unrelated seed for each name."""

def fill_cotangents(cotangents: talweg._arrays.Array, predictions: talweg._arrays.Array, options: str = '', seed: tuple[int, int] = (0, 0), first_example: int = 0, targets: talweg._arrays.Array | None = None, **keywords: object) -> int:
    """
    Turns predictions into the cotangents for K-FAC's statistics, and returns how many passes
    the estimator has.
    """

class State:
    """What a method keeps for one parameter between updates."""

    def __init__(self, arrays: dict[str, talweg._arrays.Array], step: int = 0, scalar: float = 1) -> None: ...

    @property
    def arrays(self) -> dict[str, talweg._arrays.Array]:
        """An array for each of state_names, which starts as zeros."""

    @arrays.setter
    def arrays(self, arg: dict[str, talweg._arrays.Array], /) -> None: ...

    @property
    def step(self) -> int:
        """The number of updates so far."""

    @step.setter
    def step(self, arg: int, /) -> None: ...

    @property
    def scalar(self) -> float:
        """NAdam's running product of momentum factors."""

    @scalar.setter
    def scalar(self, arg: float, /) -> None: ...

    def __reduce__(self) -> Any: ...

def state_names(options: str = '', **keywords: object) -> list[str]:
    """The names of the arrays that a State needs."""

@overload
def update(values: talweg._arrays.Array, gradient: talweg._arrays.Array | None, state: State, options: str = '', **keywords: object) -> None:
    """
    Updates an array and its state in place, with an element-wise method. It runs on one
    process, with no guard against NaN. A gradient of None leaves both alone.
    """

@overload
def update(values: Sequence[talweg._arrays.Array], gradients: Sequence[talweg._arrays.Array | None], states: Sequence[State], options: str = '', **keywords: object) -> None:
    """Updates lists of arrays and states, in one launch for each type."""

class Gatherer:
    """
    Brings arrays and numbers from every rank to every rank. Every call is collective.
    """

    def __init__(self, comm: object | None = None, *, on_device: bool = False) -> None: ...

    @overload
    def concatenate(self, arrays: Mapping[str, numpy.typing.ArrayLike], pad: float | None = None, total: int | None = None) -> dict[str, Any]:
        """Joins the ranks' arrays of each name."""

    @overload
    def concatenate(self, array: numpy.typing.ArrayLike, pad: float | None = None, total: int | None = None) -> Any:
        """
        Joins the ranks' arrays along axis 0, in rank order. Other axes are filled with `pad`
        up to their longest extent. Only the first `total` rows are kept.
        """

    @overload
    def mean(self, values: Mapping[str, float], weight: float = 1) -> dict[str, float]:
        """The weighted mean over the ranks of each named number."""

    @overload
    def mean(self, values: numpy.typing.ArrayLike, weight: float = 1) -> Any:
        """
        The weighted mean over the ranks of a number, or of each entry of an array.
        """

class SampleOrder(enum.Enum):
    """How the samples were dealt to the ranks."""

    blocked = 0

    round_robin = 1

    batched = 2

    indexed = 3

class Accumulator:
    """
    Collects the rows of an evaluation loop, and puts them in the data set's order.
    """

    def __init__(self, order: SampleOrder, comm: object | None = None, pad: float | None = None, total: int | None = None, *, on_device: bool = False) -> None: ...

    def add(self, batch: Mapping[str, numpy.typing.ArrayLike], indices: numpy.typing.ArrayLike | None = None) -> None:
        """Keeps a copy of one step's rows. It is not collective."""

    def finish(self) -> dict[str, Any]:
        """
        Gathers every rank's rows, and empties the accumulator. It is collective.
        """

class Watch:
    """For talweg.torch: remembers lists and dictionaries."""

    def __init__(self, containers: Sequence[object]) -> None: ...

    def sees_change(self) -> bool:
        """Whether any has other objects in it by now."""

class Tracker:
    """For talweg.torch: an optimizer's gradients and state."""

    def __init__(self, optimizer: Optimizer) -> None: ...

    def arrange(self, names: Sequence[str], strides: Sequence[Sequence[int]]) -> None:
        """
        Gives all parameters an order, and says which strides their gradients have.
        """

    def step(self, addresses: Sequence[int | None], objective: float | None) -> StepReport:
        """
        Takes a step, with a gradient at each address that is not None. Collective.
        """

    def catch_up(self) -> tuple[list[str], list[str]]:
        """
        Exchanges the counters with their views. Returns the parameters that have views and
        no longer a state, and those that have a state and lack its views.
        """

    def settle(self) -> None:
        """Makes every state exist and be complete. Collective."""

    def show(self, name: str) -> dict[str, Any]:
        """Writable views of a settled state, by name."""

    def forget(self, names: Sequence[str]) -> None:
        """
        Gives these parameters fresh state, in other memory than their views have.
        """

    def settings(self, name: str) -> dict[str, Any]:
        """A parameter's bounds, weights and scales."""

    def remove(self, name: str) -> None:
        """Takes a parameter out. Then arrange again."""

    def remove_extras(self, names: Sequence[str]) -> None:
        """Takes those extras out again."""

    def continue_from(self, step: int) -> None:
        """Sets the optimizer's step count."""
