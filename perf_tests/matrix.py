"""Times Talweg's matrix methods beside Meta's and PyTorch's, and prints Markdown tables.

Put a checkout of facebookresearch/optimizers on PYTHONPATH. It needs Python 3.12.
"""

import argparse
import statistics
import time
from pathlib import Path

import distributed_shampoo as meta
import torch

from workloads import duration, ratio, run_benchmarks

PERIOD = 10
SHAPES: dict[str, list[tuple[int, ...]]] = {
    "network": [(64, 2), (64,), *[(64, 64), (64,)] * 3, (1, 64), (1,)],
    "many": [(128, 128)] * 64,
    "large": [(1024, 1024)] * 2,
}
ROUNDS = {"network": 51, "many": 7, "large": 5}

# Operations in a step without a refresh, over n³. A Gram matrix counts as half a product.
OPERATIONS = {"shampoo": 6, "soap": 10, "muon": 7}


def peers(method: str, tensors: list[torch.nn.Parameter]) -> list[torch.optim.Optimizer]:
    """The peers of a method with its default options, set to the same blocks and period."""
    if method == "muon":
        vectors = [tensor for tensor in tensors if tensor.ndim < 2]
        companions = [torch.optim.AdamW(vectors, fused=True)] if vectors else []
        return [torch.optim.Muon([tensor for tensor in tensors if tensor.ndim == 2]), *companions]
    shampoo = {"grafting_config": meta.AdamPreconditionerConfig(beta2=0.999, epsilon=1e-8)}
    soap = {"preconditioner_config": meta.DefaultSOAPConfig}
    if method == "kl_shampoo":
        shampoo["preconditioner_config"] = meta.RootInvKLShampooPreconditionerConfig()
    return [
        meta.DistributedShampoo(
            tensors,
            lr=1e-3,
            betas=(0.9, 0.99 if method == "soap" else 0.999),
            epsilon=1e-12 if method == "shampoo" else 1e-8,
            max_preconditioner_dim=tensors[0].shape[0],
            precondition_frequency=PERIOD,
            start_preconditioning_step=PERIOD,
            **(soap if method == "soap" else shampoo),
        )
    ]


def time_peer(method: str, workload: str) -> float:
    """The median over periods of the mean seconds per step."""
    tensors = [torch.nn.Parameter(torch.rand(shape)) for shape in SHAPES[workload]]
    draws = [[torch.randn_like(tensor) for tensor in tensors] for _ in range(PERIOD)]
    optimizers = peers(method, tensors)
    means = []
    for _ in range(ROUNDS[workload] + 1):
        seconds = 0.0
        for draw in draws:
            for tensor, gradient in zip(tensors, draw, strict=True):
                tensor.grad = gradient.clone()
            start = time.perf_counter()
            for optimizer in optimizers:
                optimizer.step()
            seconds += time.perf_counter() - start
        means.append(seconds / PERIOD)
    return statistics.median(means[1:])


def main() -> None:
    """Runs everything."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--only", choices=["peers"], help="leaves out the rates and the ranks")
    flags = parser.parse_args()
    program = str(flags.build / "perf_tests" / "matrix_benchmark")
    torch.set_num_threads(2)

    print("| Workload | Method | Talweg | Peer | Ratio |\n|---|---|---|---|---|")
    large = {}
    for workload in SHAPES:
        for method in OPERATIONS:
            large[method] = run_benchmarks([program], f"^{workload}/{method}/", 2)[method]
            ours, theirs = large[method]["mean"], time_peer(method, workload)
            print(
                f"| {workload} | {method} | {duration(ours)} | {duration(theirs)} "
                f"| {ratio(theirs, ours)} |"
            )

    if flags.only:
        return
    print("\n| Method | Without a refresh | GFlop/s | gemm | Share |\n|---|---|---|---|---|")
    for method, row in large.items():
        rate = 2 * OPERATIONS[method] * 1024**3 / row["plain"]
        print(
            f"| {method} | {duration(row['plain'])} | {rate / 1e9:.0f} "
            f"| {row['gemm_rate'] / 1e9:.0f} | {rate / row['gemm_rate']:.0%} |"
        )

    print("\n| Method | One rank | Two | Two, gradients already reduced | Two independent |")
    print("|---|---|---|---|---|")
    for method, row in run_benchmarks(["mpirun", "-n", "2", program], "^scaling", 1).items():
        gains = [row["alone"] / row[name] for name in ("together", "reduced", "independent")]
        cells = " | ".join(f"{gain:.2f}×" for gain in gains)
        print(f"| {method} | {duration(row['alone'])} | {cells} |")


if __name__ == "__main__":
    main()
