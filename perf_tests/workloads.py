"""The tensors that the benchmarks update, as in workloads.hpp, and helpers to time them."""

import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable

import torch

SIZES: dict[str, list[int]] = {
    "large": [1 << 26],
    "many": [16 + i * 997 % 2033 for i in range(2000)],
    "network": [128, 64, 4096, 64, 4096, 64, 4096, 64, 64, 1],
}


def parameters(sizes: list[int], device: str = "cpu") -> list[torch.nn.Parameter]:
    """Float parameters of these sizes, each with a gradient."""
    made = [torch.nn.Parameter(torch.rand(size, device=device) + 0.5) for size in sizes]
    for parameter in made:
        parameter.grad = torch.rand_like(parameter) + 0.5
    return made


def torch_model(widths: list[int]) -> torch.nn.Module:
    """PyTorch's form of a `talweg.Network` with these widths."""
    layers = [(torch.nn.Linear(*pair), torch.nn.Tanh()) for pair in itertools.pairwise(widths)]
    return torch.nn.Sequential(*list(itertools.chain(*layers))[:-1])


def median_seconds(work: Callable[[], object], calls: int, rounds: int = 11) -> float:
    """Seconds per call: the median of several rounds, after one to warm up."""
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times[1:])


def run_benchmarks(command: list[str], pattern: str, threads: int) -> dict[str, dict[str, float]]:
    """The counters of each benchmark that matches, by the second part of its name."""
    # Some machines hold OpenBLAS to old kernels through the environment.
    kept = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    # Open MPI otherwise refuses to start as root, as in a container.
    kept |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    output = subprocess.run(
        [*command, f"--benchmark_filter={pattern}", "--benchmark_format=json"],
        env=kept | {"OMP_NUM_THREADS": str(threads), "KOKKOS_DISABLE_WARNINGS": "1"},
        check=True,
        stdout=subprocess.PIPE,
    )
    return {row["name"].split("/")[1]: row for row in json.loads(output.stdout)["benchmarks"]}


def duration(seconds: float) -> str:
    """Three significant digits, with a unit."""
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    return f"{float(f'{value:.3g}'):g} {unit}"
