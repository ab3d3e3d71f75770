"""Times Talweg's checkpoints beside bare I/O and PyTorch's, and prints Markdown tables.

Files go into the current folder.
"""

import argparse
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp

from workloads import duration, run_benchmarks

Tensors = dict[str, torch.Tensor]


def save_whole(tensors: Tensors, folder: Path) -> None:
    """`torch.save`, made as durable as Talweg's."""
    with (folder / "state.pt").open("wb") as file:
        torch.save(tensors, file)
        file.flush()
        os.fsync(file.fileno())


def load_whole(tensors: Tensors, folder: Path) -> None:
    """`torch.load`, into the arrays that exist."""
    for name, stored in torch.load(folder / "state.pt", mmap=True).items():
        tensors[name].copy_(stored)


PEERS: dict[str, tuple[Callable[[Tensors, Path], object], ...]] = {
    "torch.save": (save_whole, load_whole),
    "torch.distributed.checkpoint": (
        lambda tensors, folder: dcp.save(tensors, checkpoint_id=folder, no_dist=True),
        lambda tensors, folder: dcp.load(tensors, checkpoint_id=folder, no_dist=True),
    ),
}


def drop_cached(folder: Path) -> None:
    """Makes the next read come from the disk."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_peer(name: str) -> list[float]:
    """Median seconds of a save, a cold load and a cached load of 1 GiB."""
    tensors = {key: torch.rand((1 << 30) // 12) for key in ("x", "exp_avg", "exp_avg_sq")}
    save, load = PEERS[name]
    times: list[list[float]] = [[], [], []]
    for _ in range(3):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            for seconds, work in zip(times, (save, load, load), strict=True):
                start = time.perf_counter()
                work(tensors, Path(folder))
                seconds.append(time.perf_counter() - start)
                if work is save:
                    drop_cached(Path(folder))
    return [statistics.median(seconds) for seconds in times]


def main() -> None:
    """Runs everything."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    program = str(parser.parse_args().build / "perf_tests" / "checkpoint_benchmark")
    torch.set_num_threads(2)
    warnings.filterwarnings("ignore", "torch.distributed is disabled")

    rows = {"one rank": run_benchmarks([program], "^large/replicated", 2)["replicated"]}
    boxes = run_benchmarks(["mpirun", "-n", "2", program], "^large/(rows|columns)", 1)
    rows |= {f"two ranks, by {name}": row for name, row in boxes.items()}
    print("| 1 GiB | Save | Cold load | Cached load | Extra MiB |\n|---|---|---|---|---|")
    for name, row in rows.items():
        # A load reads twice, the second time from the cache.
        bare = {
            "save": row["write"],
            "cold_load": row["cold_read"] + row["cached_read"],
            "cached_load": 2 * row["cached_read"],
        }
        cells = " | ".join(f"{duration(row[key])}, {bare[key] / row[key]:.0%}" for key in bare)
        print(f"| {name} | {cells} | {row['extra_bytes'] / 2**20:.0f} |")
    for name in PEERS:
        print(f"| {name} | {' | '.join(duration(seconds) for seconds in time_peer(name))} | |")

    print("\n| Tensors | Save | Load |\n|---|---|---|")
    for count, row in run_benchmarks([program], "^many", 2).items():
        print(f"| {count} | {duration(row['save'])} | {duration(row['load'])} |")


if __name__ == "__main__":
    main()
