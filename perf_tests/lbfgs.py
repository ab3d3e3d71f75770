"""Compares L-BFGS with SciPy's L-BFGS-B and PETSc TAO's bqnls, and prints Markdown tables."""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import Bounds, minimize

from c_api import Array, Talweg, Task
from lbfgs_problems import PROBLEMS, Problem
from workloads import duration, ratio, run_benchmarks

TOLERANCE = 1e-5


def evaluate(x: Array, problem: Problem) -> tuple[float, Array]:
    """The objective and its gradient."""
    point = torch.tensor(x, requires_grad=True)
    value = problem.objective(point)
    return value.item(), torch.autograd.grad(value, point)[0].numpy()


def box(problem: Problem) -> list[Array]:
    """Both bounds, for each entry."""
    return [
        np.zeros(len(problem.start)) + np.asarray(end) for end in (problem.lower, problem.upper)
    ]


def with_scipy(problem: Problem) -> tuple[int, float]:
    """Evaluations and the objective, once the projected gradient is within the tolerance."""
    options = {"maxcor": 10, "ftol": 0, "gtol": TOLERANCE}
    result = minimize(
        evaluate,
        problem.start.numpy(),
        problem,
        "L-BFGS-B",
        True,
        bounds=Bounds(*box(problem)),
        options=options,
    )
    return result.nfev, result.fun


def with_talweg(talweg: Talweg, problem: Problem) -> tuple[int, float]:
    """The same, through the C API."""
    lower, upper = box(problem)
    result = talweg.minimize(
        Task(lambda x: evaluate(x, problem), problem.start.numpy(), lower, upper),
        f"method=lbfgs objective_tolerance=0 gradient_tolerance={TOLERANCE}",
    )
    if not result.claims_convergence:
        raise RuntimeError("Talweg has not converged")
    return result.evaluations, evaluate(result.x, problem)[0]


def compare_evaluations(build: Path) -> None:
    """Prints a row for each problem."""
    talweg = Talweg(build)
    print("| Problem | Unknowns | Talweg | SciPy | Talweg's objective | SciPy's |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name, problem in PROBLEMS.items():
        (ours, our_value), (theirs, value) = with_talweg(talweg, problem), with_scipy(problem)
        ratios.append(ours / theirs)
        print(
            f"| {name} | {len(problem.start)} | {ours} | {theirs} | {our_value:.7g} | {value:.7g} |"
        )
    print(f"\nThe geometric mean of the ratios is {statistics.geometric_mean(ratios):.2f}.\n")


def time_scipy() -> float:
    """Its own seconds per iteration, on the problem of lbfgs_problem.hpp."""
    index = np.arange(1 << 20)
    scales, targets = 1e4 ** (index / len(index)), index * 997 % 4001 / 1000 - 2
    outside = 0.0
    marks: list[float] = []

    def objective(x: Array) -> tuple[float, Array]:
        nonlocal outside
        start = time.perf_counter()
        gradient = scales * (x - targets)
        value = float(gradient @ (x - targets)) / 2
        outside += time.perf_counter() - start
        return value, gradient

    minimize(
        objective,
        np.zeros(len(index)),
        (),
        "L-BFGS-B",
        True,
        bounds=Bounds(-1.5, 1.5),
        callback=lambda _: marks.append(time.perf_counter() - outside),
        options={"maxcor": 10, "ftol": 0, "gtol": 0, "maxiter": 42},
    )
    return (marks[41] - marks[11]) / 30


def compare_times(build: Path) -> None:
    """Prints a row for each way to use two cores or one."""
    program = str(build / "perf_tests" / "lbfgs_benchmark")
    scipy = time_scipy()
    print("| Ranks | Threads | History | Talweg | SciPy | Ratio | TAO | Ratio | Vectors kept |")
    print("|---" * 9 + "|")
    for ranks, threads in [(1, 1), (1, 2), (2, 1)]:
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        row = run_benchmarks([*launcher, program], "^lbfgs", threads)["iteration"]
        for history, ours, vectors in (
            ("double", row["talweg"], row["vectors"]),
            ("float", row["floats"], row["float_vectors"]),
        ):
            tao = f"{duration(row['tao'])} | {ratio(row['tao'], ours)}" if "tao" in row else " | "
            own = f"{duration(ours)} | {duration(scipy)} | {ratio(scipy, ours)}"
            print(f"| {ranks} | {threads} | {history} | {own} | {tao} | {vectors:.0f} |")


def main() -> None:
    """Runs everything, or one half."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--only", choices=["evaluations", "times"])
    flags = parser.parse_args()
    if flags.only != "evaluations":
        compare_times(flags.build)
    if flags.only != "times":
        compare_evaluations(flags.build)


if __name__ == "__main__":
    main()
