"""The tensors that the benchmarks update, as in workloads.hpp, and helpers to time them."""

import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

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


def benchmark_rows(command: list[str], pattern: str, threads: int) -> list[dict[str, Any]]:
    """The name and the counters of each benchmark that matches."""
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
    return list(json.loads(output.stdout)["benchmarks"])


def run_benchmarks(command: list[str], pattern: str, threads: int) -> dict[str, dict[str, float]]:
    """The same, by the second part of the name."""
    return {row["name"].split("/")[1]: row for row in benchmark_rows(command, pattern, threads)}


def rounded(seconds: float) -> float:
    """To the three significant digits that are printed."""
    return float(f"{seconds:.3g}")


def duration(seconds: float) -> str:
    """Three significant digits, with a unit."""
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{rounded(seconds) * factor:g} {unit}"


def ratio(theirs: float, ours: float) -> str:
    """The quotient of two times as they are printed, to two significant digits."""
    quotient = rounded(theirs) / rounded(ours)
    return f"{quotient:.{2 if quotient < 0.995 else 1 if quotient < 9.95 else 0}f}×"
