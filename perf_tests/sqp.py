"""Compares `sqp` with SciPy's SLSQP on Hock and Schittkowski's problems, in two sets of units."""

import argparse
import statistics
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, minimize

from c_api import Talweg
from constrained_tasks import (
    ConstrainedTask,
    Evaluation,
    Run,
    hock_schittkowski,
    s2mpj_task,
    with_talweg,
)
from verdicts import print_heading, print_row

BUDGET = 2000


def with_slsqp(task: ConstrainedTask) -> Run:
    """A point counts as one evaluation, however many functions are asked for there."""
    run = Run(task.start)

    @cache
    def evaluate(point: bytes) -> Evaluation:
        return run.record(task, np.frombuffer(point))

    constraints = NonlinearConstraint(
        lambda x: evaluate(x.tobytes())[2], *task.limits, jac=lambda x: evaluate(x.tobytes())[3]
    )
    found = minimize(
        lambda x: evaluate(x.tobytes())[0],
        task.start,
        method="SLSQP",
        jac=lambda x: evaluate(x.tobytes())[1].copy(),
        bounds=Bounds(*task.bounds),
        constraints=constraints,
        options={"ftol": 1e-10, "maxiter": BUDGET // 4},
    )
    run.x, run.claims_convergence = found.x, bool(found.success)
    return run


def compare(talweg: Talweg, has_odd_units: bool) -> None:
    """Solved means a violation up to 1e-6, and the best objective to 1e-5, in the first units."""

    def ours(task: ConstrainedTask) -> Run:
        return with_talweg(talweg, task, f"method=sqp max_evaluations={BUDGET}")

    random = np.random.default_rng(0)
    solved: list[dict[str, int]] = [{}, {}]
    infeasible_claims = [0, 0]
    for name, best in hock_schittkowski().items():
        task = s2mpj_task(name)
        exponents = random.uniform(-9, 9, 2 + len(task.limits[0]))
        factors = 10 ** (exponents if has_odd_units else 0 * exponents)
        for k, solve in enumerate((ours, with_slsqp)):
            run = solve(task.in_other_units(factors[0], factors[2:], factors[1]))
            x = run.x / factors[1]
            violation = task.violation(x)
            if violation <= 1e-6 and task.evaluate(x)[0] <= best + 1e-5 * max(1, abs(best)):
                solved[k][name] = len(run.objectives)
            infeasible_claims[k] += run.claims_convergence and violation > 1e-4
    both = sorted(solved[0].keys() & solved[1].keys())
    ratios = [solved[0][name] / solved[1][name] for name in both]
    print_row(
        "random" if has_odd_units else "given",
        " / ".join(str(len(own)) for own in solved),
        " / ".join(map(str, infeasible_claims)),
        " / ".join(str(sum(own[name] for name in both)) for own in solved),
        f"{statistics.median(ratios):.2f}",
        f"{statistics.geometric_mean(ratios):.2f}",
    )


def main() -> None:
    """Prints a row for each set of units. A pair of numbers is Talweg's and SLSQP's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="with libtalweg.so")
    talweg = Talweg(parser.parse_args().build)
    solved = f"Solved, of {len(hock_schittkowski())}"
    ratios = ("Their median ratio", "Its geometric mean")
    print_heading("Units", solved, "Infeasible claims", "Evaluations where both solve", *ratios)
    with np.errstate(all="ignore"):
        for has_odd_units in (False, True):
            compare(talweg, has_odd_units)


if __name__ == "__main__":
    main()
