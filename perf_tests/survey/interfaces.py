"""Talweg's seconds on a task, through each interface that takes its method."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import talweg
import talweg.torch
from survey.tasks import FEATURES, Task, Work
from workloads import torch_model


def torch_tensors(task: Task) -> list[torch.nn.Parameter]:
    """Copies of the task's matrices, with their gradients."""
    tensors = [torch.nn.Parameter(torch.tensor(values)) for values in task.arrays["values"]]
    for tensor, slopes in zip(tensors, task.arrays["slopes"], strict=True):
        tensor.grad = torch.tensor(slopes)
    return tensors


def through_program(task: Task, program: Path) -> float | None:
    """A build may lack the one in Fortran."""
    case = task.case
    words = [f"method={case.method}", case.kind, str(case.count), str(case.size)]
    return float(subprocess.check_output([program, *words])) if program.exists() else None


def through_python(task: Task) -> float:
    """SciPy's interface for the solvers, and a loop of one's own for the others."""
    case, arrays = task.case, task.arrays
    if not case.takes_steps:
        return task.seconds(lambda: task.solve(talweg, "lm" if case.kind == "fit" else case.method))
    opt = talweg.Optimizer(method=case.method)
    if case.kind == "network":
        net = talweg.Network(case.widths)
        opt.add_network("net", net)
        inputs, targets = arrays["inputs"], arrays["targets"]
        return task.seconds(lambda: opt.step(net.backpropagate(inputs, targets)))
    if case.kind == "samples":
        opt.add("x", task.start()).jacobian(arrays["jacobian"])
        opt.residuals(arrays["residuals"])
    else:
        for k, pair in enumerate(zip(arrays["values"], arrays["slopes"], strict=True)):
            opt.add(str(k), *pair)
    return task.seconds(opt.step)


def torch_training(task: Task) -> Work:
    """A whole step, in which PyTorch finds the gradients."""
    model = torch_model(task.case.widths)
    optimizer = talweg.torch.Optimizer(model, task.case.method)
    inputs, targets = (torch.from_numpy(task.arrays[name]) for name in ("inputs", "targets"))

    def train() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()

    return train


def through_torch(task: Task) -> float | None:
    """For the methods that never end."""
    if task.case.kind == "network":
        return task.seconds(torch_training(task))
    if task.case.kind != "tensors":
        return None
    return task.seconds(talweg.torch.Optimizer(torch_tensors(task), task.case.method).step)


def bare_seconds(source: Path, target: Path) -> float:
    """Reads a file into memory, and writes and syncs another."""
    start = time.perf_counter()
    data = np.fromfile(source, np.uint8)
    with target.open("wb") as file:
        data.tofile(file)
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    target.unlink()
    return seconds


class CoupledRun:
    """A task that goes through the command and its files."""

    def __init__(self, task: Task, command: Path, folder: Path) -> None:
        self.task, self.command, self.folder, self.run = task, command, folder, folder / "run"
        kind, arrays = task.case.kind, task.arrays
        words = ["--options", f"method={task.case.method}"]
        if kind == "network":
            start = np.zeros((1, FEATURES), np.float32)
            words += ["--layer", "layer=x"]
        else:
            start = np.concatenate(arrays["values"]) if kind == "tensors" else task.start()
        if kind in ("smooth", "curved", "limited"):
            words += ["--bounds", "0:1"]
        if kind == "limited":
            words += ["--constraint", "limit=:0"]
        self.call("init", *words, "--parameter", self.file("x", start))

    def call(self, verb: str, *words: str) -> str:
        """Returns what it prints. It exits with 3 or 4 once a run has ended."""
        done = subprocess.run([self.command, verb, self.run, *words], stdout=subprocess.PIPE)
        if done.returncode not in (0, 3, 4):
            done.check_returncode()
        return done.stdout.decode().strip()

    def file(self, name: str, array: object, owner: str = "x=") -> str:
        """Saves the array, and returns the word that names it."""
        np.save(self.folder / f"{name}.npy", array)
        return f"{owner}{self.folder / name}.npy"

    def answer(self) -> list[str]:
        """The flags for the next step."""
        task, arrays, x = self.task, self.task.arrays, np.load(self.run / "x.npy")
        if task.case.kind == "tensors":
            return ["--gradient", self.file("g", np.concatenate(arrays["slopes"]))]
        if task.case.kind == "network":
            return [
                *("--gradient", self.file("g", arrays["inputs"][:1])),
                *("--inputs", self.file("a", arrays["inputs"], "layer=")),
                *("--cotangents", self.file("c", arrays["targets"], "layer=")),
            ]
        if "residuals" in arrays:
            return [
                *("--residuals", self.file("r", task.at(x, "residuals", "residuals")[1], "")),
                *("--jacobian", self.file("j", task.at(x, "jacobian", "jacobian")[1])),
            ]
        if self.call("status", "--get", "request") == "product":
            direction = np.load(self.run / "direction" / "x.npy")
            return ["--product", self.file("p", task.product(x, direction))]
        objective, gradient = task.at(x, "objective", "gradient")
        words = [f"--objective={objective}", "--gradient", self.file("g", gradient)]
        if task.case.kind != "limited":
            return words
        limit, slopes = task.at(x, "limit", "limit_gradient")
        words += ["--constraint", f"limit={limit}"]
        return [*words, "--constraint-gradient", self.file("l", slopes, "limit:x=")]


def through_command(task: Task, command: Path) -> tuple[float, float]:
    """The seconds of one `talweg step`, and of a bare read and write of its state."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        run = CoupledRun(task, command, Path(folder))
        times = []
        for number in range(1, 5):
            words = run.answer()
            os.sync()
            start = time.perf_counter()
            run.call("step", f"--evaluation={number}", *words)
            seconds = time.perf_counter() - start
            state = run.run / "state" / str(number) / "checkpoint.h5"
            times.append((seconds, bare_seconds(state, run.folder / "bare")))
    ours, bare = map(statistics.median, zip(*times[1:], strict=True))
    return ours, bare
