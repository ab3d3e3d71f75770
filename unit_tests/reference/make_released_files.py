"""Wrote the files in released_python/, with the package of commit 396a8c3. They record what that
release stored, so never write them again. unit_tests/python/test_released.py carries them on."""

import os
import pickle
import sys
from pathlib import Path

import h5py
import numpy as np
import torch

import talweg
import talweg.torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from released import (
    COUPLED,
    SOLVED,
    TRAINED,
    answer,
    fit,
    network,
    solve,
    solve_by_differences,
    train,
)
from support import Speeds, command

os.chdir(Path(__file__).with_name("released_python"))
for name, options in COUPLED.items():
    np.save("start.npy", Speeds().start)
    command("init", name, "--options", options, "--parameter=vp=start.npy", "--bounds=1500:4500")
    for _ in range(3):
        answer(name)
with h5py.File("original.h5", "w") as file:
    file["vp"] = Speeds().start
with h5py.File("start.h5", "w") as file:
    file["vp"] = h5py.ExternalLink("original.h5", "vp")
command("init", "linked", "--options", "method=lbfgs", "--parameter=vp=start.h5:vp")
for method in SOLVED:
    solve(method, checkpoint=f"minimize_{method}", maxiter=2)
solve_by_differences(checkpoint="minimize_by_differences", maxiter=2)
fit(checkpoint="least_squares", max_nfev=8)
for method, options in TRAINED.items():
    model = network()
    optimizer = talweg.torch.Optimizer(model, method, **options)
    train(model, optimizer)
    torch.save([model.state_dict(), optimizer.state_dict()], f"{method}.pt")
    if method == "adam":
        Path("adam.pickle").write_bytes(pickle.dumps((model, optimizer)))
for name in ("start.npy", "start.h5", "answer.npy"):
    os.remove(name)
