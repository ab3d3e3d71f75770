"""Starts one training run on one core, and reads its history."""

import csv
import hashlib
import math
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from cases import Contender, Problem

Settings = dict[str, float]

# The allocator's settings spare PyTorch the page faults of its temporaries, a third of its time.
ENVIRONMENT = {
    key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")
} | {
    "OMP_NUM_THREADS": "1",
    "KOKKOS_DISABLE_WARNINGS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}

DIVERGENCE = re.compile(r" refused: .*(NaN|Inf|not finite|has failed|cannot be inverted)")


class Point(NamedTuple):
    """A row of a history."""

    step: int
    seconds: float
    error: float


@dataclass(frozen=True)
class History:
    """A run's rows. They end early if it diverged."""

    points: list[Point]

    @property
    def steps(self) -> int:
        """Up to the last row."""
        return self.points[-1].step if self.points else 0

    @property
    def seconds(self) -> float:
        """Likewise."""
        return self.points[-1].seconds if self.points else 0

    @property
    def least_error(self) -> float:
        """Over the whole run."""
        return min((point.error for point in self.points), default=math.inf)

    def arrival(self, target: float) -> Point | None:
        """The first row whose error is that small."""
        return next((point for point in self.points if point.error <= target), None)

    def rank(self, target: float) -> tuple[float, float]:
        """Lower for a run that gets there sooner, or else nearer."""
        arrival = self.arrival(target)
        return arrival.seconds if arrival else math.inf, self.least_error

    def until(self, seconds: float) -> "History":
        """The rows up to then."""
        return History([point for point in self.points if point.seconds <= seconds])


def read_history(path: Path, every: int) -> History:
    """Either example's CSV file, or the peer's. The classifier's rows at the ends of epochs are
    left out, because the peer has none there."""
    with path.open(newline="") as lines:
        rows = list(csv.DictReader(lines))
    rows = [row for row in rows if int(row["step"]) % every == 0 or row is rows[-1]]
    errors = [float(row.get("rms_error") or 1 - float(row["test_accuracy"])) for row in rows]
    return History(
        [
            Point(int(row["step"]), float(row["seconds"]), round(error, 12))
            for row, error in zip(rows, errors, strict=True)
            if math.isfinite(error)
        ]
    )


def as_words(settings: Settings) -> str:
    """As --options takes them."""
    return " ".join(f"{key}={value:g}" for key, value in settings.items())


@dataclass(frozen=True)
class Runner:
    """Keeps each history in `folder`, and uses it again until the program that wrote it changes."""

    build: Path
    data: Path
    folder: Path

    def run(
        self, problem: Problem, contender: Contender, settings: Settings, seed: int, steps: int
    ) -> History:
        """A schedule is one cosine over the whole run."""
        options = as_words(settings)
        if contender.has_schedule:
            options += f" schedule=cosine decay_steps={steps} min_lr_factor=0.01"
        # A single row is for a schedule's end. Without one, any row may be the first to arrive.
        rows = 40 if problem.rows == 1 and not contender.has_schedule else problem.rows
        every = max(1, steps // rows)
        here = Path(__file__).parent
        if contender.library == "Talweg":
            sources = [self.build / "examples" / problem.program, self.build / "libtalweg.so"]
            command = [str(sources[0])]
        else:
            sources = [here / name for name in ("peer.py", "peer_models.py", "streams.py")]
            command = [sys.executable, str(sources[0]), problem.program, f"--build={self.build}"]
        command += [f"--method={contender.method}", f"--options={options}", f"--seed={seed}"]
        command += [f"--steps={steps}", f"--log-every={every}"]
        if problem.program == "classify_idx":
            command.append(f"--data={self.data}")

        key = hashlib.sha256(
            b"".join([repr([command, version("torch")]).encode(), *map(Path.read_bytes, sources)])
        )
        path = self.folder / f"{problem.program}_{contender.method}_{key.hexdigest()[:12]}.csv"
        if not path.exists():
            unfinished = path.with_suffix(".part")
            ended = subprocess.run(
                [*command, f"--history={unfinished}"],
                env=ENVIRONMENT,
                capture_output=True,
                text=True,
            )
            if ended.returncode != 0 and not DIVERGENCE.search(ended.stderr):
                raise RuntimeError(f"{' '.join(command)} failed:\n{ended.stderr}")
            unfinished.rename(path)
        return read_history(path, every)
