"""Solves the torsion problem with `newton`, `lbfgs` and TAO's bntr, and prints a table."""

import argparse
from pathlib import Path

from verdicts import print_heading, print_row
from workloads import benchmark_rows, duration


def main() -> None:
    """TAO is left out if the build has not found PETSc."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    program = str(parser.parse_args().build / "perf_tests" / "newton_benchmark")
    print_heading("Mesh", "Solver", "Evaluations", "Products", "Own time")
    for side in (50, 100):
        for row in benchmark_rows([program], f"/{side}/", 1):
            counts = (f"{row[key]:,.0f}" for key in ("evaluations", "products"))
            solver = row["name"].partition("/")[0]
            print_row(f"{side}²", f"`{solver}`", *counts, duration(row["own_seconds"]))


if __name__ == "__main__":
    main()
