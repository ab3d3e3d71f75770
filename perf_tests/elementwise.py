"""Times Talweg's element-wise steps beside a bare loop and PyTorch, and prints Markdown tables."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from workloads import SIZES, duration, median_seconds, parameters, ratio, run_benchmarks

PEERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, fused=True),
    "adadelta": partial(torch.optim.Adadelta, foreach=True),
}


def time_torch(method: str, workload: str, device: str) -> float:
    """Seconds per step."""
    optimizer = PEERS[method](parameters(SIZES[workload], device))
    calls = {"large": 1, "many": 5, "network": 500}[workload]

    def steps() -> None:
        for _ in range(calls):
            optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return median_seconds(steps, 1) / calls


def main() -> None:
    """Runs everything."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="PyTorch's")
    parser.add_argument("--only", choices=["peers"], help="leaves out the bare loop and the memory")
    arguments = parser.parse_args()
    program = [str(arguments.build / "perf_tests" / "elementwise_benchmark")]
    torch.set_num_threads(arguments.threads)

    print("| Workload | Method | Unguarded | Talweg | PyTorch | Ratio |")
    print("|---|---|---|---|---|---|")
    memory = []
    for workload in SIZES:
        for method in PEERS:
            ours = run_benchmarks(program, f"^{workload}/{method}/", arguments.threads)[method]
            theirs = time_torch(method, workload, arguments.device)
            print(
                f"| {workload} | {method} | {duration(ours['talweg'])} "
                f"| {duration(ours['guarded'])} | {duration(theirs)} "
                f"| {ratio(theirs, ours['guarded'])} |"
            )
        memory.append((workload, ours["state_bytes"], ours["heap_bytes"] - ours["state_bytes"]))

    if arguments.device != "cpu" or arguments.only:
        return
    print("\n| Method | Talweg | Bare loop | Share of its speed | The guard adds |")
    print("|---|---|---|---|---|")
    for method, row in run_benchmarks(program, "^large/", arguments.threads).items():
        print(
            f"| {method} | {duration(row['talweg'])} | {duration(row['bare'])} "
            f"| {row['bare'] / row['talweg']:.0%} | {row['guarded'] / row['talweg'] - 1:.0%} |"
        )

    print("\n| Workload | State, bytes | Other memory, bytes | Share |\n|---|---|---|---|")
    for workload, state, other in memory:
        print(f"| {workload} | {state:,.0f} | {other:,.0f} | {other / state:.2%} |")


if __name__ == "__main__":
    main()
