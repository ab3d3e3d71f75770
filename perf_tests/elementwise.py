"""Times Talweg's element-wise steps beside a bare loop and PyTorch, and prints Markdown tables."""

import argparse
import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from workloads import SIZES, duration, environment, median_seconds, parameters

PEERS: dict[str, tuple[str, Callable[..., torch.optim.Optimizer]]] = {
    "adamw": ("`fused=True`", partial(torch.optim.AdamW, fused=True)),
    "adadelta": ("`foreach=True`", partial(torch.optim.Adadelta, foreach=True)),
}


def run_talweg(program: Path, pattern: str, threads: int) -> dict[str, dict[str, float]]:
    """The counters of each benchmark that matches, by method."""
    command = [str(program), f"--benchmark_filter={pattern}", "--benchmark_format=json"]
    output = subprocess.run(command, env=environment(threads), check=True, capture_output=True)
    return {row["name"].split("/")[1]: row for row in json.loads(output.stdout)["benchmarks"]}


def time_torch(method: str, workload: str) -> float:
    """Seconds per step."""
    optimizer = PEERS[method][1](parameters(SIZES[workload]))
    calls = {"large": 1, "many": 5, "network": 500}[workload]
    return median_seconds(optimizer.step, calls)


def main() -> None:
    """Runs everything."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    program = arguments.build / "perf_tests" / "elementwise_benchmark"
    torch.set_num_threads(arguments.threads)

    print(f"| Workload | Method | Talweg | With the guard | PyTorch {torch.__version__} | Ratio |")
    print("|---|---|---|---|---|---|")
    memory = []
    for workload in SIZES:
        for method, (label, _) in PEERS.items():
            ours = run_talweg(program, f"^{workload}/{method}/", arguments.threads)[method]
            theirs = time_torch(method, workload)
            print(
                f"| {workload} | {method} | {duration(ours['talweg'])} "
                f"| {duration(ours['guarded'])} | {duration(theirs)} ({label}) "
                f"| {theirs / ours['talweg']:.1f}× |"
            )
        memory.append((workload, ours["state_bytes"], ours["heap_bytes"] - ours["state_bytes"]))

    print("\n| Method | Talweg | Bare loop | Share of its speed | The guard adds |")
    print("|---|---|---|---|---|")
    for method, row in run_talweg(program, "^large/", arguments.threads).items():
        print(
            f"| {method} | {duration(row['talweg'])} | {duration(row['bare'])} "
            f"| {row['bare'] / row['talweg']:.0%} | {row['guarded'] / row['talweg'] - 1:.0%} |"
        )

    print("\n| Workload | State, bytes | Other memory, bytes | Share |\n|---|---|---|---|")
    for workload, state, other in memory:
        print(f"| {workload} | {state:,.0f} | {other:,.0f} | {other / state:.2%} |")


if __name__ == "__main__":
    main()
