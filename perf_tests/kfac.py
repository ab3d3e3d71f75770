"""Times a whole K-FAC training step beside jitted kfac-jax, which takes every core there is."""

import argparse
import itertools
import os
from pathlib import Path

import jax
import jax.numpy as jnp
import kfac_jax

from workloads import duration, median_seconds, ratio, run_benchmarks

WIDTHS = [784, 256, 128, 100, 10]
BATCH = 256
Layers = list[tuple[jax.Array, jax.Array]]


def loss(layers: Layers, batch: tuple[jax.Array, jax.Array]) -> jax.Array:
    """The mean cross-entropy of a ReLU network."""
    x, labels = batch
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    logits = x @ layers[-1][0] + layers[-1][1]
    kfac_jax.register_softmax_cross_entropy_loss(logits, labels)
    return -jnp.mean(jax.nn.log_softmax(logits)[jnp.arange(BATCH), labels])


def time_kfac_jax() -> float:
    """Seconds per step, after compiling."""
    key = jax.random.PRNGKey(0)
    draw = jax.nn.initializers.glorot_uniform()
    layers = [(draw(key, shape), jnp.zeros(shape[1])) for shape in itertools.pairwise(WIDTHS)]
    batch = (jax.random.uniform(key, (BATCH, 784)), jax.random.randint(key, (BATCH,), 0, 10))
    optimizer = kfac_jax.Optimizer(
        jax.value_and_grad(loss),
        l2_reg=0.0,
        learning_rate_schedule=lambda _: 0.01,
        momentum_schedule=lambda _: 0.9,
        damping_schedule=lambda _: 1e-2,
        norm_constraint=1e-3,
        num_burnin_steps=0,
        estimation_mode="fisher_gradients",
    )
    state = optimizer.init(layers, key, batch)
    keys = iter(list(jax.random.split(key, 200)))

    def step() -> None:
        nonlocal layers, state
        layers, state, _ = optimizer.step(layers, state, next(keys), batch=batch)
        jax.block_until_ready(layers)

    return median_seconds(step, 10)


def main() -> None:
    """Runs everything."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    program = str(parser.parse_args().build / "perf_tests" / "kfac_benchmark")
    ours = run_benchmarks([program], "^classify", len(os.sched_getaffinity(0)))["kfac"]["step"]
    theirs = time_kfac_jax()
    print(f"Talweg {duration(ours)}, kfac-jax {duration(theirs)}: {ratio(theirs, ours)}")


if __name__ == "__main__":
    main()
