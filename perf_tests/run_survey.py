"""Times every method through every interface, small and large, and prints the worst ratios first.

It needs the package, PyTorch and SciPy. The other peers are Optax, kfac-jax, NLopt, and a checkout
of facebookresearch/optimizers on PYTHONPATH. It says which of those it has not found.
"""

import argparse
import sys
from pathlib import Path

from survey import interfaces
from survey.peers import peers_of
from survey.tasks import CASES, Case, Task
from workloads import duration, ratio

PROGRAMS = {"C++": "through_cpp", "C": "through_c", "Fortran": "through_fortran"}
Row = tuple[float, str]


def fastest_peer(build: Path, case: Case) -> tuple[float, str] | None:
    """Its seconds and its name."""
    times = []
    for name, peer in peers_of(case.method).items():
        try:
            times.append((peer(Task(build, case)), name))
        except ModuleNotFoundError as error:
            print(f"{case.method} is not compared with {name}: {error}", file=sys.stderr)
    return min(times, default=None)


def library_row(build: Path, case: Case) -> Row:
    """With the ratio of the slowest interface, which is infinite without a peer."""
    print(f"Timing {case.method}, {case.scale}", file=sys.stderr)
    folder = build / "perf_tests" / "survey"
    task = Task(build, case)
    ours = [interfaces.through_program(task, folder / name) for name in PROGRAMS.values()]
    ours += [interfaces.through_python(task), interfaces.through_torch(task)]
    cells = [case.method, case.scale, *(duration(own) if own else "" for own in ours)]
    peer = fastest_peer(build, case)
    if peer is None:
        return float("inf"), " | ".join([*cells, "", ""])
    slowest = max(filter(None, ours))
    cells += [f"{duration(peer[0])}, {peer[1]}", ratio(peer[0], slowest)]
    return peer[0] / slowest, " | ".join(cells)


def command_row(build: Path, case: Case) -> Row:
    """The command has no peer. It is ranked by the time that it adds to its I/O."""
    ours, bare = interfaces.through_command(Task(build, case), build / "talweg")
    return bare - ours, " | ".join([case.method, case.scale, duration(ours), duration(bare)])


def print_table(headings: list[str], rows: list[Row]) -> None:
    """The worst row comes first."""
    print(f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", sep="\n")
    print(*(f"| {text} |" for _, text in sorted(rows)), "", sep="\n", flush=True)


def main() -> None:
    """Prints a table for the library, and one for the command."""
    methods = list(dict.fromkeys(case.method for case in CASES))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--only", choices=["library"], help="leaves out the command")
    flags = parser.parse_args()
    build, cases = flags.build.resolve(), [case for case in CASES if case.method in flags.methods]
    print_table(
        ["Method", "Size", *PROGRAMS, "Python", "`talweg.torch`", "Fastest peer", "Worst ratio"],
        [library_row(build, case) for case in cases],
    )
    if flags.only:
        return
    print_table(
        ["Method", "Size", "`talweg step`", "Bare read and write"],
        [command_row(build, case) for case in cases],
    )


if __name__ == "__main__":
    main()
