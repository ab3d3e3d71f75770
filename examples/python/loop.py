"""Fits a decay with Adam, in a loop of its own. Under mpirun, each rank has some of the data."""

import numpy as np
from mpi4py import MPI

import talweg

comm = MPI.COMM_WORLD
times = np.linspace(0, 2, 50)[comm.rank :: comm.size]
data = 3 * np.exp(-1.5 * times)

values, gradient = np.ones(2), np.zeros(2)
opt = talweg.Optimizer(method="adam", lr=0.05, comm=comm)
opt.add("height and rate", values, gradient).bounds(0, 10)
opt.sample_weight(len(times))

with talweg.Checkpoints("decay", every=100) as checkpoints:
    checkpoints.resume(opt)
    while opt.step_count < 500:
        decay = np.exp(-values[1] * times)
        error = values[0] * decay - data
        gradient[:] = np.mean(error * decay), np.mean(-error * values[0] * times * decay)
        opt.step(np.mean(error**2) / 2)
        if checkpoints.update(opt).should_stop:
            break

if comm.rank == 0:
    print(f"height={values[0]:.4f} rate={values[1]:.4f}")
