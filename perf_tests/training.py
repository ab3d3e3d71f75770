"""Trains three of the examples with each method, prints a table, and draws the demo's plot."""

import argparse
import csv
import statistics
import subprocess
import time
from pathlib import Path

from verdicts import print_heading, print_row

ROOT = Path(__file__).parents[1]
METHODS = ["adam", "shampoo", "soap", "muon", "kfac"]


def results_of(program: Path, *words: str, folder: Path) -> dict[str, str]:
    """The words of an example's last line."""
    output = subprocess.check_output([program, *words], cwd=folder, text=True)
    return dict(word.split("=") for word in output.splitlines()[-1].split())


def surrogate(examples: Path, method: str, folder: Path) -> list[str]:
    """The median loss of the last 500 steps, and the seconds of the whole program."""
    log = folder / f"{method}.csv"
    log.unlink(missing_ok=True)
    start = time.perf_counter()
    results_of(examples / "surrogate", f"method={method} log={log.name}", folder=folder)
    seconds = time.perf_counter() - start
    losses = [float(row["objective"]) for row in csv.DictReader(log.read_text().splitlines())]
    return [f"{statistics.median(losses[-500:]):.1e}", f"{seconds:.2f}"]


def burgers(examples: Path, method: str, steps: int, folder: Path) -> list[str]:
    """The error, and the seconds of the training."""
    words = ["--method", method, "--steps", str(steps), "--options", f"decay_steps={steps}"]
    found = results_of(examples / "pinn_burgers", *words, folder=folder)
    return [f"{float(found['rms_error']):.1e}", found["seconds"]]


def main() -> None:
    """The plot is losses.png in the folder `training` of the build."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    build = parser.parse_args().build.resolve()
    examples, folder = build / "examples", build / "training"
    folder.mkdir(exist_ok=True)
    columns = ["`surrogate`: loss", "Seconds", "`online_closure`: error", "`pinn_burgers`: error"]
    print_heading("Method", *columns, "Seconds")
    for method in METHODS:
        closure = results_of(examples / "online_closure", "--method", method, folder=folder)
        print_row(
            f"`{method}`",
            *surrogate(examples, method, folder),
            f"{float(closure['error']):.3f}",
            *burgers(examples, method, 3000, folder),
        )
    print_row("`gauss_newton`", "", "", "", *burgers(examples, "gauss_newton", 500, folder))
    subprocess.check_output(["gnuplot", ROOT / "scripts/lib/demo.gp"], cwd=folder)


if __name__ == "__main__":
    main()
