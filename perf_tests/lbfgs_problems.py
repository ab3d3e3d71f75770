"""Standard test problems, from Moré, Garbow and Hillstrom (1981), CUTEst and COPS.

PyTorch supplies their gradients, to both solvers alike.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

torch.set_default_dtype(torch.float64)


@dataclass
class Problem:
    """An objective, where to start, and the box."""

    objective: Callable[[Tensor], Tensor]
    start: Tensor
    lower: Tensor | float = -math.inf
    upper: Tensor | float = math.inf


def cycle(pattern: list[float], size: int) -> Tensor:
    """The pattern, again and again."""
    return torch.tensor(pattern).repeat(size // len(pattern))


def ramp(size: int) -> Tensor:
    """1, 2, …, size."""
    return torch.arange(1.0, size + 1)


def rosenbrock(x: Tensor) -> Tensor:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def powell(x: Tensor) -> Tensor:
    a, b, c, d = x.reshape(-1, 4).T
    return ((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4).sum()


def wood(x: Tensor) -> Tensor:
    a, b, c, d = x
    valleys = 100 * (b - a**2) ** 2 + (1 - a) ** 2 + 90 * (d - c**2) ** 2 + (1 - c) ** 2
    return valleys + 10 * (b + d - 2) ** 2 + (b - d) ** 2 / 10


def beale(x: Tensor) -> Tensor:
    return ((torch.tensor([1.5, 2.25, 2.625]) - x[0] * (1 - x[1] ** ramp(3))) ** 2).sum()


def trigonometric(x: Tensor) -> Tensor:
    return ((len(x) - x.cos().sum() + ramp(len(x)) * (1 - x.cos()) - x.sin()) ** 2).sum()


def penalty(x: Tensor) -> Tensor:
    return 1e-5 * ((x - 1) ** 2).sum() + ((x**2).sum() - 0.25) ** 2


def variably_dimensioned(x: Tensor) -> Tensor:
    weighted = (ramp(len(x)) * (x - 1)).sum()
    return ((x - 1) ** 2).sum() + weighted**2 + weighted**4


def broyden(x: Tensor) -> Tensor:
    padded = torch.nn.functional.pad(x, (1, 1))
    return (((3 - 2 * x) * x - padded[:-2] - 2 * padded[2:] + 1) ** 2).sum()


def tridia(x: Tensor) -> Tensor:
    return (x[0] - 1) ** 2 + (ramp(len(x))[1:] * (2 * x[1:] - x[:-1]) ** 2).sum()


def edensch(x: Tensor) -> Tensor:
    a, b = x[:-1], x[1:]
    return 16 + ((a - 2) ** 4 + (a * b - 2 * b) ** 2 + (b + 1) ** 2).sum()


def mccormick(x: Tensor) -> Tensor:
    a, b = x[:-1], x[1:]
    return (-1.5 * a + 2.5 * b + 1 + (a - b) ** 2 + (a + b).sin()).sum()


SIDE = 50
SPACING = 1 / (SIDE + 1)
Y, X = (axis.flatten() for axis in torch.meshgrid(*[ramp(SIDE) * SPACING] * 2, indexing="ij"))
DISTANCE = 0.5 - torch.maximum((X - 0.5).abs(), (Y - 0.5).abs())
OBSTACLE = (9.2 * X).sin() * (9.3 * Y).sin()


def membrane(load: float) -> Callable[[Tensor], Tensor]:
    """The energy of a loaded membrane on the unit square."""

    def energy(x: Tensor) -> Tensor:
        v = torch.nn.functional.pad(x.reshape(SIDE, SIDE), (1, 1, 1, 1))
        stretch = (v.diff(dim=0) ** 2).sum() + (v.diff(dim=1) ** 2).sum()
        return stretch / 2 - load * SPACING**2 * x.sum()

    return energy


PROBLEMS = {
    "Rosenbrock": Problem(rosenbrock, cycle([-1.2, 1], 2)),
    "chained Rosenbrock": Problem(rosenbrock, cycle([-1.2, 1], 100)),
    "Powell": Problem(powell, cycle([3, -1, 0, 1.0], 1000)),
    "Wood": Problem(wood, cycle([-3, -1.0], 4)),
    "Beale": Problem(beale, torch.ones(2)),
    "trigonometric": Problem(trigonometric, torch.ones(100) / 100),
    "penalty I": Problem(penalty, ramp(1000)),
    "variably dimensioned": Problem(variably_dimensioned, 1 - ramp(100) / 100),
    "Broyden tridiagonal": Problem(broyden, -torch.ones(1000)),
    "TRIDIA": Problem(tridia, torch.ones(1000)),
    "Rosenbrock, bounded": Problem(rosenbrock, torch.full((24,), 3.0), cycle([1, -100.0], 24), 100),
    "Powell, bounded": Problem(powell, cycle([3, 1, 0.5, 1], 1000), cycle([0.1, -5.0], 1000)),
    "penalty I, bounded": Problem(penalty, torch.ones(1000), cycle([0.1, -1.0], 1000), 1),
    "EDENSCH, bounded": Problem(edensch, torch.zeros(2000), -1, cycle([0.99, 10], 2000)),
    "MCCORMCK": Problem(mccormick, torch.zeros(1000), -1.5, 3),
    "torsion": Problem(membrane(5), DISTANCE, -DISTANCE, DISTANCE),
    "obstacle": Problem(membrane(1), OBSTACLE**3, OBSTACLE**3, OBSTACLE**2 + 0.02),
}
