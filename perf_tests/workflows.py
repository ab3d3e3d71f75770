"""Times the Python package and the talweg command beside their peers, and prints Markdown tables.

It needs the package installed. The part `torch` needs a checkout of facebookresearch/optimizers on
PYTHONPATH, and Python 3.12. The part `command` writes 4 GiB into the current folder.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import scipy.optimize
import torch

import talweg
import talweg.torch
from survey.interfaces import bare_seconds
from workloads import SIZES, duration, median_seconds, parameters, ratio, torch_model


def own_seconds(size: int, method: object, **options: int) -> tuple[float, int]:
    """The time of a whole call outside of the objective, and its evaluations."""
    index = np.arange(size)
    scales, targets = 1e4 ** (index / size), index * 997 % 4001 / 1000 - 2
    outside = 0.0

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal outside
        start = time.perf_counter()
        gradient = scales * (x - targets)
        value = float(np.sum(gradient * (x - targets))) / 2
        outside += time.perf_counter() - start
        return value, gradient

    bounds = scipy.optimize.Bounds(-1.5, 1.5)
    start = time.perf_counter()
    result = scipy.optimize.minimize(
        objective, np.zeros(size), (), method, True, bounds=bounds, options=options
    )
    return time.perf_counter() - start - outside, result.nfev


def compare_minimize(_: Path) -> None:
    """Whole calls of SciPy's `minimize`, with either method."""
    print("| Unknowns | Talweg | Its evaluations | L-BFGS-B | Its evaluations | Ratio |")
    print("|---|---|---|---|---|---|")
    for size, rounds, options in [(10, 201, {}), (1 << 20, 3, {"maxiter": 40})]:
        (ours, our_count), (theirs, count) = (
            sorted(own_seconds(size, method, **options) for _ in range(rounds))[rounds // 2]
            for method in (talweg.minimize, "L-BFGS-B")
        )
        cells = f"{duration(ours)} | {our_count} | {duration(theirs)} | {count}"
        print(f"| {size} | {cells} | {ratio(theirs, ours)} |")
    print()


def compare_small(_: Path) -> None:
    """Whole calls with cheap functions: a fit of 2 unknowns, and 5 unknowns with 2 constraints."""
    times, weights = np.linspace(0, 4, 40), np.arange(1.0, 6)
    data = 2 * np.exp(-times) + 0.01 * np.sin(37 * times)
    limits = [
        {"type": "ineq", "fun": lambda x: 4 - x @ x, "jac": lambda x: -2 * x},
        {"type": "eq", "fun": lambda x: x.sum() - 4, "jac": np.ones_like},
    ]

    def residuals(x: np.ndarray) -> np.ndarray:
        return x[0] * np.exp(-x[1] * times) - data

    def jacobian(x: np.ndarray) -> np.ndarray:
        decay = np.exp(-x[1] * times)
        return np.column_stack([decay, -x[0] * times * decay])

    def bowl(x: np.ndarray) -> tuple[float, np.ndarray]:
        return weights @ np.cosh(x - 1.5), weights * np.sinh(x - 1.5)

    calls = {
        "a fit by differences": lambda of: of.least_squares(residuals, [1.0, 3], method="lm"),
        "a fit with its Jacobian": lambda of: of.least_squares(
            residuals, [1.0, 3], jacobian, method="lm"
        ),
        "constraints": lambda of: of.minimize(
            bowl, np.full(5, 0.5), (), "SLSQP", True, constraints=limits
        ),
    }
    print("| Call | Talweg | SciPy | Ratio |\n|---|---|---|---|")
    for name, call in calls.items():
        ours, theirs = (median_seconds(partial(call, of), 2000) for of in (talweg, scipy.optimize))
        print(f"| {name} | {duration(ours)} | {duration(theirs)} | {ratio(theirs, ours)} |")
    print()


def constrained_seconds(size: int, count: int, of: ModuleType, method: str) -> tuple[float, int]:
    """The time and the evaluations of a whole call, with that many dense constraints."""
    random = np.random.default_rng(1)
    costs, targets = random.random((count, size)) ** 4, random.uniform(0.5, 1, size)
    weights = random.uniform(1, 3, size)
    limits = scipy.optimize.NonlinearConstraint(
        lambda x: costs @ (x + x * x / 5),
        -np.inf,
        0.3 * costs.sum(1),
        lambda x: costs * (1 + 0.4 * x),
    )

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        gap = x - targets
        return weights @ gap**2 + np.sum(gap**4), 2 * weights * gap + 4 * gap**3

    box = scipy.optimize.Bounds(0, 1)
    start = time.perf_counter()
    result = of.minimize(
        objective, np.full(size, 0.1), (), method, True, bounds=box, constraints=limits
    )
    return time.perf_counter() - start, result.nfev


def compare_constraints(_: Path) -> None:
    """Many constraints. SLSQP would take minutes on the largest problem."""
    print("| Unknowns | Constraints | `mma` | `sqp` | SLSQP |\n|---|---|---|---|---|")
    ways = [(talweg, "mma"), (talweg, "sqp"), (scipy.optimize, "SLSQP")]
    for size, count in [(200, 100), (400, 400), (2000, 2000)]:
        runs = [constrained_seconds(size, count, *way) for way in ways[: 2 if size > 400 else 3]]
        cells = " | ".join(f"{duration(seconds)}, {evaluations}" for seconds, evaluations in runs)
        print(f"| {size} | {count} | {cells} |")
    print()


def training_seconds(width: int, make: Callable[[Any], Any]) -> float:
    """The mean of a forward pass, a backward pass and a step, on 256 samples."""
    model = torch_model([2, width, width, width, width, 1])
    optimizer = make(list(model.parameters()))

    def train() -> None:
        inputs = torch.rand(256, 2)
        optimizer.zero_grad()
        (model(inputs)[:, 0] - torch.sin(3 * inputs.sum(1))).square().mean().backward()
        optimizer.step()

    return median_seconds(train, 10, 11 if width < 500 else 5)


def compare_training(_: Path) -> None:
    """SOAP with a refresh every 10 steps."""
    from matrix import peers

    print("| Width | Talweg | Meta | Ratio |\n|---|---|---|---|")
    for width in (64, 256, 1024):
        ours = training_seconds(width, lambda tensors: talweg.torch.Optimizer(tensors, "soap"))
        theirs = training_seconds(width, lambda tensors: peers("soap", tensors)[0])
        print(f"| {width} | {duration(ours)} | {duration(theirs)} | {ratio(theirs, ours)} |")
    print()


def adamw_seconds(sizes: list[int]) -> list[tuple[float, float]]:
    """For a step and for `state_dict`: Talweg's time and PyTorch's, taken in turns."""
    pair = [
        talweg.torch.Optimizer(parameters(sizes), "adamw"),
        torch.optim.AdamW(parameters(sizes), fused=True),
    ]

    def stepping(optimizer: torch.optim.Optimizer) -> Callable[[], None]:
        """Each step finds its gradients at other addresses, as it does after `zero_grad`."""
        tensors = optimizer.param_groups[0]["params"]
        gradients = itertools.cycle([[p.grad.clone() for p in tensors] for _ in range(2)])

        def step() -> None:
            for tensor, gradient in zip(tensors, next(gradients), strict=True):
                tensor.grad = gradient
            start = time.perf_counter()
            optimizer.step()
            spent[optimizer].append(time.perf_counter() - start)

        return step

    spent: dict[Any, list[float]] = {optimizer: [] for optimizer in pair}
    steps = list(map(stepping, pair))
    for _ in range(20):
        for step in steps:
            for _ in range(max(3, min(200, 10**7 // sum(sizes)))):
                step()
    ours, theirs = (statistics.median(spent[optimizer]) for optimizer in pair)
    own, other = (median_seconds(optimizer.state_dict, 100) for optimizer in pair)
    return [(ours, theirs), (own, other)]


def compare_adamw(_: Path) -> None:
    """`talweg.torch.Optimizer` beside PyTorch's fused AdamW."""
    print("| Tensors | Call | Talweg | PyTorch | Ratio | Target |\n|---|---|---|---|---|---|")
    for name, sizes, target in [
        ("one of 2²⁴", [1 << 24], 0.9),
        ("200 small ones", SIZES["many"][:200], 1.5),
        ("a small network's", SIZES["network"], 3),
    ]:
        calls = {"step": target, "state_dict": 1}
        for (call, aim), (ours, theirs) in zip(calls.items(), adamw_seconds(sizes), strict=True):
            cells = f"{duration(ours)} | {duration(theirs)} | {ratio(theirs, ours)} | {aim}×"
            print(f"| {name} | `{call}` | {cells} |")
    print()


def warm_memory(gibibytes: int) -> None:
    """A virtual machine gives idle memory back to its host, and then takes seconds to get it again.
    That would hit whichever side comes first."""
    np.ones(gibibytes << 27)


def compare_command(build: Path) -> None:
    """The median step, once a run has its full state and removes old ones."""
    print("| Method | State | talweg step | Bare read and write | Ratio |\n|---|---|---|---|---|")
    for method, arrays in {"adam": 3, "lbfgs": 25}.items():
        with tempfile.TemporaryDirectory(dir=".") as folder:
            start, gradient, run = (Path(folder) / name for name in ("x.npy", "g.npy", "run"))
            scales = np.linspace(1, 100, (1 << 27) // arrays)
            np.save(start, np.ones_like(scales))
            words = ["--options", f"method={method}", "--parameter", f"x={start}"]
            subprocess.check_output([build / "talweg", "init", run, *words])
            times = []
            for number in range(1, 8):
                x = np.load(run / "x.npy")
                np.save(gradient, scales * x)
                words = [f"--evaluation={number}", f"--objective={x @ (scales * x) / 2}"]
                os.sync()
                warm_memory(4)
                begin = time.perf_counter()
                subprocess.check_output(
                    [build / "talweg", "step", run, *words, "--gradient", gradient]
                )
                seconds = time.perf_counter() - begin
                state = run / "state" / str(number) / "checkpoint.h5"
                warm_memory(4)
                times.append((seconds, bare_seconds(state, Path(folder) / "bare")))
            ours, bare = map(statistics.median, zip(*times[2:], strict=True))
            size = f"{state.stat().st_size / 2**30:.2f} GiB"
            print(
                f"| {method} | {size} | {duration(ours)} | {duration(bare)} | {ratio(ours, bare)} |"
            )


def main() -> None:
    """Runs every part, or those named."""
    parts = {
        "minimize": compare_minimize,
        "small": compare_small,
        "constraints": compare_constraints,
        "adamw": compare_adamw,
        "torch": compare_training,
        "command": compare_command,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    flags = parser.parse_args()
    for name in flags.only:
        parts[name](flags.build)


if __name__ == "__main__":
    main()
