"""Times Talweg's distributions beside their baselines and PyTorch, and prints Markdown tables."""

import argparse
import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.optim import ZeroRedundancyOptimizer

from workloads import duration, median_seconds, parameters, ratio, run_benchmarks

RANKS = 2


def torch_rank(rank: int, folder: Path) -> None:
    """Times gloo's all-reduce plus a ZeRO step on one rank, and lets rank 0 write the seconds."""
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    # ZeRO shares out whole tensors, so it gets one for each rank.
    tensors = parameters([(1 << 24) // RANKS] * RANKS)
    optimizer = ZeroRedundancyOptimizer(tensors, torch.optim.AdamW, fused=True)

    def step() -> None:
        for tensor in tensors:
            dist.all_reduce(tensor.grad)
            tensor.grad /= RANKS
        optimizer.step()

    seconds = median_seconds(step, 1, rounds=21)
    if rank == 0:
        (folder / "seconds").write_text(str(seconds))
    dist.destroy_process_group()


def time_torch() -> float:
    """Seconds per step."""
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(torch_rank, (Path(folder),), RANKS)
        return float((Path(folder) / "seconds").read_text())


def main() -> None:
    """Runs everything."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    program = str(parser.parse_args().build / "perf_tests" / "distributed_benchmark")

    row = run_benchmarks(["mpirun", "-n", str(RANKS), program], "^data_parallel", 1)["adamw"]
    baseline = row["allreduce"] + row["alone"]
    theirs = time_torch()
    print("| Step | Talweg | PyTorch | Ratio | A bare allreduce and a step on one rank |")
    print("|---" * 5 + "|")
    for name in ("replicated", "sharded", "guarded"):
        times = f"{duration(row[name])} | {duration(theirs)} | {ratio(theirs, row[name])}"
        print(f"| {name} | {times} | {duration(baseline)} |")

    print("\n| Edge | With ghosts | Contiguous | Share of its speed |\n|---|---|---|---|")
    for edge, row in run_benchmarks([program], "^ghosts", 2).items():
        ghosted, contiguous = row["ghosted"], row["contiguous"]
        share = contiguous / ghosted
        print(f"| {edge} | {duration(ghosted)} | {duration(contiguous)} | {share:.0%} |")

    print("\n| Method and log2(size) | Reproducible | Plain | Ratio |\n|---|---|---|---|")
    for name, row in run_benchmarks([program], "^reproducible", 2).items():
        exact, plain = row["exact"], row["plain"]
        print(f"| {name} | {duration(exact)} | {duration(plain)} | {ratio(exact, plain)} |")


if __name__ == "__main__":
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    main()
