"""Evaluates a solver's points side by side, for `minimize` and `least_squares`."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from talweg._arrays import Reals
from talweg._errors import InputError

Task = Callable[[Reals], Reals]
Map = Callable[[Task, list[Reals]], Iterable[Reals]]
Workers = int | Map | None

_inherited: dict[int, Task] = {}  # in a process of Talweg's own pool, what it may be asked to run
_busy = threading.Lock()  # held there while it runs one


def _run_inherited(key: int, x: Reals) -> Reals:
    with _busy:
        return _inherited[key](x)


def _run_once(task: Task, journal: Path, x: Reals) -> Reals:
    """The worker itself stores its result, since a map may hold it back until the round ends."""
    path = journal / f"{hashlib.sha256(x.tobytes()).hexdigest()[:32]}.npy"
    with contextlib.suppress(OSError, ValueError, EOFError):  # it is missing, or cut short
        stored: Reals = np.load(path)
        return stored
    result = task(x)
    with contextlib.suppress(OSError):  # a worker on another machine may not see the folder
        np.save(path, result)
    return result


def batch_for(workers: Workers, useful: int) -> int:
    """How many points a round has. A map does not say how many it can take, and gets `useful`."""
    if callable(workers):
        return useful
    count = (os.cpu_count() or 1) if workers == -1 else 1 if workers is None else workers
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError("talweg: workers must be a map, a number of processes, or -1 for all")
    return int(count)


class Team:
    """Runs some tasks at many points. With a `folder` of checkpoints, no finished run is lost."""

    def __init__(self, tasks: list[Task], run: Map | None, folder: str | None) -> None:
        self.run = run
        self.journal = Path(folder).resolve() / "answers" if folder else None
        self.tasks = [
            functools.partial(_run_once, task, self.journal) if self.journal else task
            for task in tasks
        ]

    def evaluate(self, task: int, points: list[Reals]) -> list[Reals]:
        """The results, in the order of the points."""
        assert self.run is not None
        if self.journal:
            self.journal.mkdir(exist_ok=True)
        results = list(self.run(self.tasks[task], points)) if points else []
        if len(results) != len(points):
            raise InputError(
                f"talweg: workers gave {len(results)} results for {len(points)} points"
            )
        return results

    def forget_answers(self) -> None:
        """A checkpoint has them now, or they are of another run."""
        if self.journal:
            shutil.rmtree(self.journal, ignore_errors=True)


@contextlib.contextmanager
def team_of(workers: Workers, tasks: list[Task], folder: str | None) -> Iterator[Team | None]:
    """Forked processes inherit the tasks, so those need not be ones that pickle can store."""
    if callable(workers) or (count := batch_for(workers, 1)) == 1:
        yield Team(tasks, workers, folder) if callable(workers) else None
        return
    from concurrent.futures import ProcessPoolExecutor

    team = Team(tasks, None, folder)
    own = dict(enumerate(team.tasks))
    team.tasks = [functools.partial(_run_inherited, key) for key in own]
    with ProcessPoolExecutor(count, initializer=_inherit, initargs=(own,)) as pool:
        team.run = pool.map
        yield team


def _inherit(tasks: dict[int, Task]) -> None:
    _inherited.update(tasks)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would outlive a killed parent. They first finish and store their run."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        with _busy:
            os._exit(1)
