"""Runs the benchmarks, and writes their tables and their plot into the README and the manual.

It takes about half an hour on two idle cores, and carries on if it was interrupted. A table stands
in its page after the line `<!-- measured: NAME -->`. CONTRIBUTING.md lists what this needs.
"""

import argparse
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PRODUCT = ["src", "include", "python", "examples"]
PEERS = ["torch", "scipy", "jax", "kfac-jax", "optax", "nlopt", "mmapy", "DFO-LS"]
Rows = list[list[str]]

# These have peers with one thread, or a process on each core.
ON_ONE_THREAD = ["least_squares.py", "calibration.py", "verdicts.py", "wide_cutest.py"]


@dataclass(frozen=True)
class Table:
    """One of the tables that a script prints."""

    command: str
    index: int = 0
    on_one_core: bool = False
    keeps: Callable[[list[str]], bool] = lambda _: True


SURVEY = "run_survey.py --only library"
WORKFLOWS = "workflows.py --only minimize small constraints"
TABLES = {
    "training": Table("training.py", on_one_core=True),
    "network": Table("network.py --only training", on_one_core=True),
    "prediction": Table("network.py --only prediction", on_one_core=True),
    "elementwise": Table("elementwise.py --only peers"),
    "matrix": Table("matrix.py --only peers"),
    "ranks": Table("distributed.py"),
    "reproducible": Table("distributed.py", 2),
    "lbfgs": Table("lbfgs.py --only times", keeps=lambda row: row[2] == "double"),
    "newton": Table("newton.py"),
    "least squares": Table("least_squares.py"),
    "mma": Table("mma.py time"),
    "minimize": Table(WORKFLOWS),
    "small": Table(WORKFLOWS, 1),
    "constraints": Table(WORKFLOWS, 2),
    "checkpoints": Table("checkpoint.py"),
    "transistor": Table("calibration.py"),
    "black boxes": Table("calibration.py", 1),
    "fits": Table("nist_fits.py"),
    "cutest": Table("verdicts.py"),
    "nist": Table("verdicts.py", 1),
    "hock": Table("sqp.py"),
    "wide": Table("wide_cutest.py"),
    "losses": Table(SURVEY, keeps=lambda row: row[-1].startswith("0.")),
    "same blas": Table(
        SURVEY, keeps=lambda row: row[:2] in (["shampoo", "large"], ["soap", "large"])
    ),
}

# For the README: a title, a table, the first cells of a row, and the columns to repeat.
HEADLINES = [
    ("K-FAC, a training step at width 32; kfac-jax", "network", ["32", "128"], [6, 7, 8]),
    ("SOAP, a small network; Meta's¹", "matrix", ["network", "soap"], [2, 3, 4]),
    ("Shampoo, two 1024² matrices; Meta's¹", "matrix", ["large", "shampoo"], [2, 3, 4]),
    ("AdamW, a small network; PyTorch's fused one", "elementwise", ["network", "adamw"], [3, 4, 5]),
    ("AdamW, one tensor of 2²⁶; the same", "elementwise", ["large", "adamw"], [3, 4, 5]),
    ("L-BFGS, an iteration on 2²⁰ unknowns; SciPy", "lbfgs", ["1", "1"], [3, 4, 5]),
    (
        "A tiny fit with a Jacobian, from Python; SciPy",
        "small",
        ["a fit with its Jacobian"],
        [1, 2, 3],
    ),
]


def git(*words: str) -> str:
    """What git prints."""
    return subprocess.check_output(["git", *words], cwd=ROOT, text=True).strip()


def output_of(table: Table, folder: Path) -> str:
    """Runs the table's command, unless the folder has what it printed."""
    path = folder / re.sub(r"\W+", "_", table.command)
    if not path.exists():
        print(f"Running {table.command}", file=sys.stderr, flush=True)
        script, *flags = table.command.split()
        pin = ["taskset", "-c", "0"] if table.on_one_core else []
        threads = {"OMP_NUM_THREADS": "1"} if script in ON_ONE_THREAD or pin else {}
        command = [*pin, sys.executable, str(HERE / script), *flags]
        path.write_bytes(subprocess.check_output(command, cwd=ROOT, env=os.environ | threads))
    return path.read_text()


def rows_of(table: Table, folder: Path) -> Rows:
    """The heading, and the rows that are kept."""
    tables: list[Rows] = [[]]
    for line in output_of(table, folder).splitlines():
        if line.startswith("|---"):
            tables.append([tables[-1].pop()])
        elif line.startswith("|"):
            tables[-1].append([cell.strip() for cell in line.split("|")[1:-1]])
    heading, *rows = tables[1 + table.index]
    return [heading, *filter(table.keeps, rows)]


def headlines(tables: dict[str, Rows]) -> Rows:
    """The README's table."""
    rows = [["Work; peer", "Talweg", "Peer", "Speed"]]
    for title, name, first, columns in HEADLINES:
        row = next(row for row in tables[name] if row[: len(first)] == first)
        rows.append([title, *(row[column] for column in columns)])
    return rows


def setting(commit: str) -> Rows:
    """The machine and the versions."""
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    words = subprocess.check_output([ROOT / "build/talweg", "--version"], text=True).split()
    return [
        ["Measured with", ""],
        ["Machine", f"{len(processor)} cores of an {processor[0]}"],
        ["Talweg", f"commit {commit}: {' '.join(words[2:])}"],
        ["Peers", ", ".join(f"{name} {importlib.metadata.version(name)}" for name in PEERS)],
    ]


def markdown(rows: Rows) -> str:
    """A table's lines."""
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return "".join([lines[0], "|---" * len(rows[0]) + "|\n", *lines[1:]])


def main() -> None:
    """Changes no page unless every benchmark has run."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    if git("status", "--porcelain", "--", *PRODUCT):
        raise SystemExit("Commit your changes and build them first, so that the figures name them.")
    commit = git("log", "-1", "--format=%h", "--", *PRODUCT)
    folder = ROOT / "build" / "measurements" / commit
    folder.mkdir(parents=True, exist_ok=True)
    tables = {"setting": setting(commit)}
    tables |= {name: rows_of(table, folder) for name, table in TABLES.items()}
    tables["headlines"] = headlines(tables)
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        text = re.sub(
            r"(<!-- measured: (.*) -->\n)(\n(\|.*\n)+)?",
            lambda found: f"{found[1]}\n{markdown(tables[found[2]])}",
            page.read_text(),
        )
        page.write_text(text)
    shutil.copy(ROOT / "build/training/losses.png", ROOT / "docs/surrogate.png")


if __name__ == "__main__":
    main()
