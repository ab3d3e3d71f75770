"""How soon each method reaches, on pinn_burgers, the error with which a tuned Adam ends.

It takes about half an hour on one core, and carries on if it was interrupted.
"""

import argparse
import statistics
from dataclasses import replace
from pathlib import Path

import report
from cases import BURGERS
from protocol import SEEDS, compete, tune
from runs import Runner, as_words


def main() -> None:
    """Prints a row for each method."""
    adam, *others = BURGERS.contenders
    methods = [contender.method for contender in others]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--methods", nargs="*", choices=methods, default=methods)
    flags = parser.parse_args()
    build = flags.build.resolve()
    runner = Runner(build, Path(), build / "time_to_solution" / "histories")
    runner.folder.mkdir(parents=True, exist_ok=True)

    settings = tune(runner, BURGERS, adam)
    finals = []
    for contender in (adam, replace(adam, library="PyTorch")):
        runs = [runner.run(BURGERS, contender, settings, seed, adam.trial_steps) for seed in SEEDS]
        finals.append(statistics.median(run.least_error for run in runs))
        seconds = ", ".join(f"{run.seconds:.3g}" for run in runs)
        print(f"{contender.name} ends at {finals[-1]:.2g} after {seconds} s: {as_words(settings)}")
    problem = replace(BURGERS, target=finals[0])
    print(report.heading(problem), flush=True)
    for contender in (each for each in others if each.method in flags.methods):
        print(report.row(problem, compete(runner, problem, contender)), flush=True)


if __name__ == "__main__":
    main()
