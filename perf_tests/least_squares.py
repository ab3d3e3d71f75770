"""Times an iteration of `gauss_newton` on 10⁵ rows and 500 unknowns, beside Ceres and SciPy.

Run it with OMP_NUM_THREADS=1, so that SciPy has one thread as the others do.
"""

import argparse
import subprocess
import time
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from c_api import Array
from workloads import duration, ratio, run_benchmarks


def time_scipy(method: str) -> float:
    """Its own seconds from the second Jacobian to the third, as in least_squares_problem.hpp."""
    matrix = np.random.default_rng(1).normal(0, 0.1, (100_000, 500))
    outside = 0.0
    marks: list[float] = []

    def evaluate(x: Array, derivatives: bool) -> Array:
        nonlocal outside
        start = time.perf_counter()
        if derivatives and not (marks and np.all(x == 1)):
            marks.append(start - outside)
        if len(marks) == 3:
            raise StopIteration
        z = matrix @ x
        result = (1 + np.cos(z) / 4)[:, None] * matrix if derivatives else z + np.sin(z) / 4 - 1
        outside += time.perf_counter() - start
        return result

    try:
        least_squares(
            lambda x: evaluate(x, False), np.ones(500), lambda x: evaluate(x, True), method=method
        )
    except StopIteration:
        return marks[2] - marks[1]
    raise RuntimeError("SciPy has ended too early")


def main() -> None:
    """Prints one table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    program = str(parser.parse_args().build / "perf_tests" / "least_squares_benchmark")
    one = run_benchmarks([program], "^talweg", 1)["iteration"]
    two = run_benchmarks(["mpirun", "-n", "2", program], "^talweg", 1)["iteration"]
    times = {"Talweg": one["talweg"], "Talweg on 2 ranks": two["talweg"], "`dsyrk`": one["dsyrk"]}
    if "ceres" in subprocess.check_output([program, "--benchmark_list_tests"], text=True):
        ceres = run_benchmarks([program], "^ceres", 1)["iteration"]
        times |= {f"Ceres, {name}": value for name, value in ceres.items() if " by " in name}
    times |= {f"SciPy, `{method}`": time_scipy(method) for method in ("trf", "lm")}
    print("| | Own time | Over Talweg's on one rank |\n|---|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {duration(seconds)} | {ratio(seconds, one['talweg'])} |")


if __name__ == "__main__":
    main()
