"""Trains an example's problem with PyTorch. It takes the same flags, and writes a like history."""

import argparse
import contextlib
import math
import time
from pathlib import Path
from typing import TextIO

import torch

from peer_models import Burgers, Classifier, Poisson
from streams import Streams


class FinishedError(Exception):
    """Ends a run, from inside a line search too."""


class Run:
    """Counts evaluations as steps, and stops the clock while it measures the error."""

    def __init__(
        self, model: Poisson | Burgers | Classifier, flags: argparse.Namespace, history: TextIO
    ) -> None:
        self.parameters = [tensor for layer in model.layers for tensor in layer]
        self.step = 0
        self._model, self._flags, self._history = model, flags, history
        self._loss = torch.zeros(())
        self._start = time.perf_counter()
        print(f"step,seconds,loss,{model.column}", file=history)

    def evaluate(self, scale: float = 1) -> torch.Tensor:
        """The loss times `scale`, with its gradients."""
        if self.step == 0:
            self._start = time.perf_counter()
        elif self.step % self._flags.log_every == 0 or self.step == self._flags.steps:
            self.record()
        for parameter in self.parameters:
            parameter.grad = None
        self._loss = self._model.loss(self.step)
        scaled = self._loss if scale == 1 else scale * self._loss
        scaled.backward()
        self.step += 1
        return scaled

    def record(self) -> None:
        """Adds a row to the history."""
        paused = time.perf_counter()
        seconds = paused - self._start
        with torch.no_grad():
            value = self._model.measure()
        print(f"{self.step},{seconds},{self._loss.item()},{value}", file=self._history)
        if self.step == self._flags.steps:
            raise FinishedError
        self._start += time.perf_counter() - paused


def adam(run: Run, options: dict[str, str]) -> None:
    """The fused form, with Talweg's cosine schedule."""
    lr, floor = float(options["lr"]), float(options["min_lr_factor"])
    length = int(options["decay_steps"])
    betas = (float(options.get("beta1", 0.9)), float(options.get("beta2", 0.999)))
    optimizer = torch.optim.Adam(run.parameters, lr=lr, betas=betas, fused=True)
    while True:
        wave = (1 + math.cos(math.pi * min(run.step / length, 1))) / 2
        optimizer.param_groups[0]["lr"] = lr * (floor + (1 - floor) * wave)
        run.evaluate()
        optimizer.step()


def lbfgs(run: Run, options: dict[str, str]) -> None:
    """With the strong-Wolfe search, and no tolerance that could end it early. PyTorch drops any
    pair with sᵀy ≤ 1e-10, and so stalls on a small loss unless `loss_scale` magnifies it."""
    optimizer = torch.optim.LBFGS(
        run.parameters,
        history_size=int(options["history"]),
        line_search_fn="strong_wolfe",
        max_iter=10**9,
        tolerance_grad=0,
        tolerance_change=0,
    )
    optimizer.step(lambda: run.evaluate(float(options.get("loss_scale", 1))))
    run.record()


def main() -> None:
    """Runs on one thread."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=["pinn_poisson", "pinn_burgers", "classify_idx"])
    parser.add_argument("--method", choices=["adam", "lbfgs"], required=True)
    parser.add_argument("--options", required=True, help="key=value words, with Talweg's names")
    for name in ("--seed", "--steps", "--log-every"):
        parser.add_argument(name, type=int, required=True)
    for name in ("--build", "--history"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--data", type=Path, help="the folder of IDX files")
    flags = parser.parse_args()

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's moments decay into them, and would slow it down
    with contextlib.closing(Streams(flags.build, flags.seed)) as streams:
        model = (
            Poisson(streams)
            if flags.program == "pinn_poisson"
            else Burgers(streams)
            if flags.program == "pinn_burgers"
            else Classifier(streams, flags.data, whole=flags.method == "lbfgs")
        )
        options = dict(word.split("=") for word in flags.options.split())
        with flags.history.open("w") as history, contextlib.suppress(FinishedError):
            {"adam": adam, "lbfgs": lbfgs}[flags.method](Run(model, flags, history), options)


if __name__ == "__main__":
    main()
