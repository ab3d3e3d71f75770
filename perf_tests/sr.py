"""Compares one step of `sr` with NetKet's on the same samples, in its direction and in its time.

The samples are those of a restricted Boltzmann machine on the Ising ring. Both sides get the dense
logarithmic derivatives and the local energies, so neither is timed on those.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import jax
import netket as nk
import numpy as np
from jax.flatten_util import ravel_pytree

from c_api import Array, Talweg

DAMPING = 1e-3
CASES = [(4096, 1), (4096, 4), (512, 8)]  # samples, and hidden units for each of 20 sites


def median_time(work: Callable[[], object]) -> float:
    """The median seconds of five calls, after one that compiles or allocates."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def netket_solves(derivatives: Array, energies: Array) -> Callable[[], object]:
    """The compiled kernel of NetKet's driver VMC_SR, with the smaller matrix and Cholesky."""
    count, size = derivatives.shape
    form = "srt" if count < size else "sr"
    module = importlib.import_module(f"netket._src.ngd.{form}")
    prepare = importlib.import_module("netket._src.ngd.sr_srt_common")._prepare_input

    def solve(o: Array, e: Array) -> Array:
        return getattr(module, f"_compute_{form}_update")(
            *prepare(o, e, mode="real", scaling_factor=1 / count),
            diag_shift=DAMPING,
            solver_fn=nk.optimizer.solver.cholesky,
            mode="real",
            params_structure=None,
        )[0]

    compiled, arrays = jax.jit(solve), (jax.numpy.asarray(derivatives), jax.numpy.asarray(energies))
    return lambda: compiled(*arrays)


def compare(talweg: Talweg, samples: int, density: int) -> None:
    """Prints one row."""
    ring = nk.graph.Chain(20)
    space = nk.hilbert.Spin(0.5, 20)
    hamiltonian = nk.operator.Ising(space, ring, h=1.0, J=-1.0, dtype=float)
    machine = nk.models.RBM(alpha=density, kernel_init=jax.nn.initializers.normal(0.05))
    state = nk.vqs.MCState(nk.sampler.MetropolisLocal(space), machine, n_samples=samples, seed=0)
    gradient = state.expect_and_grad(hamiltonian)[1]
    preconditioner = nk.optimizer.SR(
        nk.optimizer.qgt.QGTJacobianDense, nk.optimizer.solver.cholesky, diag_shift=DAMPING
    )
    theirs = np.array(ravel_pytree(preconditioner(state, gradient))[0])
    spins = state.samples.reshape(-1, 20)
    derivatives = np.array(
        nk.jax.jacobian(machine.apply, state.parameters, spins, mode="real", dense=True)
    )
    neighbours, elements = hamiltonian.get_conn_padded(spins)
    ratios = np.exp(state.log_value(neighbours) - state.log_value(spins)[:, None])
    energies = np.array((elements * ratios).sum(axis=1), float)

    x = np.zeros(len(theirs))
    with talweg.on_rows(f"method=sr lr=1 damping={DAMPING}", x, energies, derivatives) as handle:
        talweg.call("step", handle, None, None)
        miss = np.linalg.norm(x + theirs) / np.linalg.norm(theirs)
        ours = median_time(lambda: talweg.call("step", handle, None, None))
    peer = median_time(netket_solves(derivatives, energies))
    times = f"{1e3 * ours:.3g} ms | {1e3 * peer:.3g} ms | {peer / ours:.1f}×"
    print(f"| {samples} | {len(x)} | {miss:.0e} | {times} |", flush=True)


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    talweg = Talweg(parser.parse_args().build)
    print(f"| Samples | Parameters | Difference | Talweg | NetKet {nk.__version__} | Ratio |")
    print("|---" * 6 + "|")
    for case in CASES:
        compare(talweg, *case)


if __name__ == "__main__":
    main()
