"""The peers' seconds on a task. Each library is imported only when a case needs it."""

import importlib
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.optimize
import torch

from c_api import Array
from survey.interfaces import torch_tensors
from survey.tasks import Task

Peer = Callable[[Task], float]

IN_PYTORCH = "SGD Adam AdamW Adamax NAdam RAdam Adagrad Adadelta RMSprop Rprop"
FUSED = ("sgd", "adam", "adamw", "adagrad")
IN_SCIPY = {
    "lbfgs": ["L-BFGS-B"],
    "newton": ["Newton-CG", "trust-ncg"],
    "sqp": ["SLSQP"],
    "gauss_newton": ["lm", "trf"],
}


def pytorch(task: Task, name: str, form: str) -> float:
    """One of its element-wise optimizers."""
    return task.seconds(getattr(torch.optim, name)(torch_tensors(task), **{form: True}).step)


def optax(task: Task) -> float:
    """Jitted, and in place."""
    jax, library = map(importlib.import_module, ("jax", "optax"))
    rule = getattr(library, task.case.method)(1e-3)
    values, slopes = (list(map(jax.numpy.array, task.arrays[key])) for key in ("values", "slopes"))
    carried = [values, rule.init(values)]

    def update(before: list[object], gradients: object) -> list[object]:
        moves, state = rule.update(gradients, before[1], before[0])
        return [library.apply_updates(before[0], moves), state]

    jitted = jax.jit(update, donate_argnums=0)

    def step() -> None:
        carried[:] = jax.block_until_ready(jitted(carried, slopes))

    return task.seconds(step)


def pytorch_muon(task: Task) -> float:
    """It multiplies in bfloat16, which takes a processor without such instructions 90 times as
    long. So a round has one step."""
    return task.seconds(torch.optim.Muon(torch_tensors(task)).step, calls=1)


def meta(task: Task) -> float:
    """With the same blocks and period."""
    (optimizer,) = importlib.import_module("matrix").peers(task.case.method, torch_tensors(task))
    return task.seconds(optimizer.step)


def kfac_jax(task: Task) -> float:
    """Its work is five steps."""
    steps = importlib.import_module("network").jax_kfac(task.case.widths, task.case.count)
    return task.seconds(steps, 2) / 5


def in_scipy(task: Task, method: str) -> float:
    """With its default tolerances, which are looser than Talweg's."""
    return task.seconds(lambda: task.solve(scipy.optimize, method))


def nlopt(task: Task) -> float:
    """Its MMA has no default tolerance."""
    library = importlib.import_module("nlopt")

    def evaluate(function: str, result: str, x: Array, gradient: Array) -> float:
        value, gradient[:] = task.at(x, function, result)
        return value

    def solve() -> None:
        solver = library.opt(library.LD_MMA, task.case.size)
        solver.set_min_objective(partial(evaluate, "objective", "gradient"))
        solver.add_inequality_constraint(partial(evaluate, "limit", "limit_gradient"))
        solver.set_lower_bounds(np.zeros(task.case.size))
        solver.set_upper_bounds(np.ones(task.case.size))
        solver.set_ftol_rel(1e-8)
        solver.optimize(task.start())

    return task.seconds(solve)


def peers_of(method: str) -> dict[str, Peer]:
    """By name. Lingvo's Shampoo has none that installs, and sr.py has the one for `sr`."""
    for name in IN_PYTORCH.split():
        if name.lower() == method:
            forms = ["foreach", "fused"] if method in FUSED else ["foreach"]
            return {f"PyTorch, {f}": partial(pytorch, name=name, form=f) for f in forms}
    if method in IN_SCIPY:
        return {f"SciPy's {name}": partial(in_scipy, method=name) for name in IN_SCIPY[method]}
    others: dict[str, dict[str, Peer]] = {
        "lars lamb lion": {"Optax": optax},
        "shampoo kl_shampoo soap": {"Meta": meta},
        "muon": {"PyTorch": pytorch_muon},
        "kfac": {"kfac-jax": kfac_jax},
        "mma": {"NLopt": nlopt},
    }
    return next((peers for methods, peers in others.items() if method in methods.split()), {})
