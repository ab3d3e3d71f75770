"""Compares the methods' times to a solution on two examples, beside PyTorch's Adam and L-BFGS.

It takes about 45 minutes on one core of an idle machine, and carries on if it was interrupted.
"""

import argparse
from pathlib import Path

import report
from cases import CLASSIFIER, POISSON, TITLES
from protocol import Outcome, compete
from runs import Runner


def parse_flags() -> argparse.Namespace:
    """Also checks that the programs and the data are there, before anything has taken time."""
    programs = [POISSON.program, CLASSIFIER.program]
    parser = argparse.ArgumentParser(prog="time_to_solution", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, help="a folder; by default BUILD/time_to_solution")
    parser.add_argument("--problems", nargs="+", choices=programs, default=programs)
    parser.add_argument("--methods", nargs="+", choices=list(TITLES), default=list(TITLES))
    flags = parser.parse_args()
    flags.build = flags.build.resolve()
    for name in ["libtalweg.so", *(f"examples/{program}" for program in flags.problems)]:
        if not (flags.build / name).exists():
            parser.error(f"{flags.build} has no {name}; run scripts/build.sh")
    if CLASSIFIER.program in flags.problems and not flags.data.is_dir():
        parser.error(f"{flags.data} is not a folder; name Fashion-MNIST's with --data")
    return flags


def main() -> None:
    """Prints each method's row as it comes, and draws a plot for each problem."""
    flags = parse_flags()
    output = flags.output or flags.build / "time_to_solution"
    runner = Runner(flags.build, flags.data, output / "histories")
    runner.folder.mkdir(parents=True, exist_ok=True)
    for problem in (each for each in (POISSON, CLASSIFIER) if each.program in flags.problems):
        print(report.heading(problem), flush=True)
        outcomes: list[Outcome] = []
        for contender in (each for each in problem.contenders if each.method in flags.methods):
            outcomes.append(compete(runner, problem, contender))
            print(report.row(problem, outcomes[-1]), flush=True)
        print("", *report.verdicts(problem, outcomes), "", sep="\n")
        picture = output / f"{problem.program}.png"
        report.plot(problem, outcomes).savefig(picture, dpi=110)
        print(f"The plot is {picture}\n")


if __name__ == "__main__":
    main()
