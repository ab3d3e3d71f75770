"""Times a step of each family of methods beside PyTorch, and prints Markdown tables.

PyTorch takes the GPU if it sees one. Shampoo and SOAP get a peer if facebookresearch/optimizers is
on PYTHONPATH.
"""

import argparse
import importlib.util
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

from workloads import SIZES, duration, parameters, run_benchmarks, torch_model

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
THREADS = len(os.sched_getaffinity(0))
PERIOD = 10
MATRICES = {"64x128": (64, 128), "2x1024": (2, 1024)}

# The floats that a step reads and writes for each element. The guard reads the gradient once more.
FLOATS_MOVED = {"adamw_unguarded": 7, "adamw": 8, "adadelta": 8}

Step = Callable[[], object]


def seconds_of(work: Step) -> float:
    """The time until the device has finished it."""
    torch.get_device_module(DEVICE).synchronize()
    start = time.perf_counter()
    work()
    torch.get_device_module(DEVICE).synchronize()
    return time.perf_counter() - start


def median_round(one_round: Callable[[], float]) -> float:
    """Seconds per step, over three rounds of PERIOD steps after one to warm up."""
    return statistics.median([one_round() for _ in range(4)][1:]) / PERIOD


def time_queued(step: Step) -> float:
    """For steps that are queued without a wait between them."""
    return median_round(lambda: seconds_of(lambda: [step() for _ in range(PERIOD)]))


def time_on_new_gradients(step: Step, tensors: list[torch.nn.Parameter]) -> float:
    """For steps that each get a Gaussian gradient, which is not timed."""

    def one_step() -> float:
        for tensor in tensors:
            tensor.grad = torch.randn_like(tensor)
        return seconds_of(step)

    return median_round(lambda: sum(one_step() for _ in range(PERIOD)))


def ours(program: Path, workload: str, names: str) -> dict[str, float]:
    """Talweg's seconds per step, for each benchmark whose name matches."""
    rows = run_benchmarks([str(program)], f"^{workload}/({names})/", THREADS)
    return {name: row["seconds"] for name, row in rows.items()}


def print_row(case: str, seconds: float, peer: float | None, note: str = "") -> None:
    """One line of a table."""
    theirs = f"{duration(peer)} | {peer / seconds:.2f}×" if peer else "not installed |"
    print(f"| {case} | {duration(seconds)} | {theirs} | {note} |")


def elementwise(program: Path) -> None:
    """Beside the fused AdamW and the foreach Adadelta."""
    floats_per_second = 2 * SIZES["large"][0] / ours(program, "large", "copy")["copy"]
    print(f"| a plain copy | | | | {4 * floats_per_second / 1e9:.0f} GB/s |")
    for workload, sizes in SIZES.items():
        tensors = parameters(sizes, DEVICE)
        adamw = time_queued(torch.optim.AdamW(tensors, fused=True).step)
        adadelta = time_queued(torch.optim.Adadelta(tensors, foreach=True).step)
        for name, seconds in ours(program, workload, "|".join(FLOATS_MOVED)).items():
            share = FLOATS_MOVED[name] * sum(sizes) / seconds / floats_per_second
            peer = adadelta if name == "adadelta" else adamw
            print_row(f"{workload}, {name}", seconds, peer, f"{share:.0%} of the copy's bandwidth")


def network(program: Path) -> None:
    """Of the widths 6-64-64-1: a prediction on 2²⁰ points, and training steps on 4,096."""
    model = torch_model([6, 64, 64, 1])
    optimizer = torch.optim.Adam(model.to(DEVICE).parameters(), fused=True)
    points = torch.rand(1 << 20, 6, device=DEVICE)

    def train() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(points[:4096]), points[:4096, :1]).backward()
        optimizer.step()

    with torch.inference_mode():
        predicting = PERIOD * median_round(lambda: seconds_of(lambda: model(points)))
    own, training = ours(program, "net", "[a-z]*"), time_queued(train)
    print_row("network, prediction", own["prediction"], predicting)
    print_row("network, adam", own["adam"], training)
    print_row("network, kfac", own["kfac"], training, "beside Adam")


def square_matrices(workload: str) -> list[torch.nn.Parameter]:
    """The parameters of a workload."""
    count, side = MATRICES[workload]
    return [torch.nn.Parameter(torch.randn(side, side, device=DEVICE)) for _ in range(count)]


def time_matrix_peer(method: str, workload: str) -> float | None:
    """PyTorch's Muon, which works in bfloat16, or Meta's Shampoo or SOAP."""
    tensors = square_matrices(workload)
    if method == "muon":
        return time_on_new_gradients(torch.optim.Muon(tensors).step, tensors)
    if importlib.util.find_spec("distributed_shampoo") is None:
        return None
    (optimizer,) = importlib.import_module("matrix").peers(method, tensors)
    return time_on_new_gradients(optimizer.step, tensors)


def matrix(program: Path) -> None:
    """With a refresh in every tenth step."""
    for workload in MATRICES:
        for method in ("shampoo", "soap", "muon"):
            peer = time_matrix_peer(method, workload)
            for name, seconds in ours(program, workload, f"{method}[a-z0-9_]*").items():
                print_row(f"{workload}, {name}", seconds, peer)


class PlainKfac:
    """K-FAC as one would write it in PyTorch, which has none: averages, inverses and momentum."""

    def __init__(self, weights: list[torch.nn.Parameter]) -> None:
        self.weights = weights
        self.examples = [torch.randn(2, 256, len(weight), device=DEVICE) for weight in weights]
        self.factors = [torch.zeros(2, *weight.shape, device=DEVICE) for weight in weights]
        self.inverses = [factors.clone() for factors in self.factors]
        self.velocities = [torch.zeros_like(weight) for weight in weights]
        self.steps = 0

    def step(self) -> None:
        """Inverts in every fifth step."""
        for i, weight in enumerate(self.weights):
            examples = self.examples[i]
            self.factors[i].baddbmm_(examples.mT, examples, beta=0.95, alpha=0.05 / 256)
            if self.steps % 5 == 0:
                damped = self.factors[i] + 0.03 * torch.eye(len(weight), device=DEVICE)
                self.inverses[i] = torch.cholesky_inverse(torch.linalg.cholesky(damped))
            direction = self.inverses[i][1] @ weight.grad @ self.inverses[i][0]
            weight.data.add_(self.velocities[i].mul_(0.9).add_(direction, alpha=-0.01))
        self.steps += 1


def kfac(program: Path) -> None:
    """Recording 256 examples for each layer, and the step."""
    for workload in MATRICES:
        tensors = square_matrices(workload)
        peer = time_on_new_gradients(PlainKfac(tensors).step, tensors)
        print_row(f"{workload}, kfac", ours(program, workload, "kfac")["kfac"], peer)


def lbfgs(program: Path) -> None:
    """The optimizer's own time in an iteration, on 2²² doubles with 10 pairs."""
    x = torch.ones(1 << 22, dtype=torch.float64, device=DEVICE)
    curvatures = 1 + torch.arange(len(x), dtype=torch.float64, device=DEVICE) % 10000
    optimizer = torch.optim.LBFGS(
        [x], history_size=10, max_iter=PERIOD, max_eval=100, line_search_fn="strong_wolfe"
    )
    values: list[float] = []
    evaluating: list[float] = []

    def evaluate() -> None:
        x.grad = curvatures * x
        values.append(torch.dot(x.grad, x).item() / 2)

    def closure() -> float:
        evaluating.append(seconds_of(evaluate))
        return values[-1]

    def one_round() -> float:
        evaluating.clear()
        return seconds_of(lambda: optimizer.step(closure)) - sum(evaluating)

    print_row("lbfgs", ours(program, "field", "lbfgs")["lbfgs"], median_round(one_round))


def main() -> None:
    """Runs one family."""
    families = {family.__name__: family for family in (elementwise, network, matrix, kfac, lbfgs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=families)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    arguments = parser.parse_args()
    print(f"\n| Case | Talweg | PyTorch {torch.__version__}, {DEVICE} | Ratio | |")
    print("|---|---|---|---|---|")
    families[arguments.family](arguments.build.resolve() / "perf_tests" / "families_benchmark")


if __name__ == "__main__":
    main()
