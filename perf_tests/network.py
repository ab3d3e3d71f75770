"""Times talweg.Network beside PyTorch, jitted JAX and kfac-jax, and prints Markdown tables.

Every library takes the cores that the process may use, so run it under `taskset -c 0` for one.
"""

import argparse
import itertools
import os
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import kfac_jax
import numpy as np
import torch
from scipy.linalg.blas import sgemm

import talweg
from c_api import Array
from workloads import duration, median_seconds, ratio, torch_model

Work = Callable[[], object]
Layers = list[tuple[jax.Array, jax.Array]]
POINTS = 1 << 20
BATCHES = [1 << 10, 1 << 12, 1 << 14, 1 << 16, POINTS]


def seconds(work: Work) -> float:
    """Of one call, after any compilation."""
    work()
    start = time.perf_counter()
    work()
    return median_seconds(work, int(0.03 / (time.perf_counter() - start)) + 1, 5)


def data(count: int) -> tuple[Array, Array]:
    """Inputs and targets."""
    inputs = np.random.default_rng(0).standard_normal((count, 6), np.float32)
    return inputs, np.sin(inputs[:, :1])


def jax_layers(widths: list[int]) -> Layers:
    """Its weights in JAX."""
    draw, key = jax.nn.initializers.glorot_uniform(), jax.random.PRNGKey(0)
    return [(draw(key, shape), jnp.zeros(shape[1])) for shape in itertools.pairwise(widths)]


def jax_predict(layers: Layers, x: jax.Array) -> jax.Array:
    """Its outputs in JAX."""
    for weight, bias in layers[:-1]:
        x = jnp.tanh(x @ weight + bias)
    return x @ layers[-1][0] + layers[-1][1]


def jax_loss(layers: Layers, batch: tuple[jax.Array, jax.Array]) -> jax.Array:
    """Registering the loss costs nothing outside kfac-jax."""
    outputs = jax_predict(layers, batch[0])
    kfac_jax.register_normal_predictive_distribution(outputs, batch[1], variance=1.0)
    return jnp.mean((outputs - batch[1]) ** 2) / 2


def talweg_step(widths: list[int], batch: int, method: str) -> Work:
    """With default options."""
    net, opt = talweg.Network(widths), talweg.Optimizer(method=method)
    opt.add_network("net", net)
    inputs, targets = data(batch)

    def steps() -> None:
        for _ in range(5):  # one period of K-FAC's inverses
            opt.step(net.backpropagate(inputs, targets))

    steps()
    steps()
    return steps


def torch_adam(widths: list[int], batch: int) -> Work:
    """With the fused Adam."""
    model = torch_model(widths)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    inputs, targets = map(torch.from_numpy, data(batch))

    def steps() -> None:
        for _ in range(5):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(inputs), targets).backward()
            optimizer.step()

    return steps


def jax_adam(widths: list[int], batch: int) -> Work:
    """The gradient and the update are one jitted function."""
    layers, arrays = jax_layers(widths), tuple(map(jnp.asarray, data(batch)))
    state = [layers, *(jax.tree.map(jnp.zeros_like, layers) for _ in range(2)), jnp.zeros(())]

    def update(before: list[Any], points: tuple[jax.Array, jax.Array]) -> list[Any]:
        weights, first, second, count = before
        gradient, count = jax.grad(jax_loss)(weights, points), count + 1
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
        rate = 1e-3 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        moved = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), weights, first, second
        )
        return [moved, first, second, count]

    jitted = jax.jit(update, donate_argnums=0)

    def steps() -> None:
        for _ in range(5):
            state[:] = jitted(state, arrays)
        jax.block_until_ready(state)

    return steps


def jax_kfac(widths: list[int], batch: int) -> Work:
    """With Talweg's default settings."""
    layers, arrays = jax_layers(widths), tuple(map(jnp.asarray, data(batch)))
    optimizer = kfac_jax.Optimizer(
        jax.value_and_grad(jax_loss),
        l2_reg=0.0,
        learning_rate_schedule=lambda _: 0.01,
        momentum_schedule=lambda _: 0.9,
        damping_schedule=lambda _: 1e-3,
        norm_constraint=1e-6,
        num_burnin_steps=0,
    )
    key = jax.random.PRNGKey(0)
    state = [layers, optimizer.init(layers, key, arrays)]

    def steps() -> None:
        for _ in range(5):
            state[:] = optimizer.step(*state, key, batch=arrays)[:2]
        jax.block_until_ready(state)

    return steps


def prediction_row(widths: list[int], sgemm_rate: float) -> str:
    """Each peer has its best batch size."""
    inputs, outputs = data(POINTS)
    net, model, layers = talweg.Network(widths), torch_model(widths), jax_layers(widths)
    own = seconds(lambda: net.predict(inputs, outputs))
    jitted = jax.jit(jax_predict)

    def by_torch(batch: int) -> float:
        parts = torch.from_numpy(inputs).split(batch)
        with torch.inference_mode():
            return seconds(lambda: [model(part) for part in parts])

    def by_jax(batch: int) -> float:
        parts = [jnp.asarray(part) for part in np.split(inputs, POINTS // batch)]
        return seconds(lambda: jax.block_until_ready([jitted(layers, part) for part in parts]))

    peers = min(map(by_torch, BATCHES)), min(map(by_jax, BATCHES))
    share = 2 * POINTS * sum(a * b for a, b in itertools.pairwise(widths)) / own / sgemm_rate
    times = " | ".join(map(duration, (own, *peers)))
    return f"| {widths[1]} | {times} | {ratio(min(peers), own)} | {share:.0%} |"


def training_row(widths: list[int], batch: int) -> str:
    """The time of one step."""
    works = [talweg_step(widths, batch, "adam"), torch_adam(widths, batch), jax_adam(widths, batch)]
    works += [talweg_step(widths, batch, "kfac"), jax_kfac(widths, batch)]
    adam, by_torch, by_jax, kfac, peer = (seconds(work) / 5 for work in works)
    cells = [*map(duration, (adam, by_torch, by_jax)), f"{ratio(min(by_torch, by_jax), adam)}"]
    cells += [duration(kfac), duration(peer), f"{ratio(peer, kfac)}"]
    return f"| {widths[1]} | {batch:,} | {' | '.join(cells)} |"


def main() -> None:
    """Prints both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[16, 32, 64, 128])
    parser.add_argument("--only", choices=["prediction", "training"])
    flags = parser.parse_args()
    networks = [[6, width, width, 1] for width in flags.widths]
    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(cores)
    if flags.only != "training":
        square = np.ones((2048, 2048), np.float32, order="F")
        rate = 2 * 2048**3 / seconds(lambda: sgemm(1, square, square))
        print(f"Prediction on {cores} cores, target 2×; sgemm makes {rate / 1e9:.0f} GFlop/s\n")
        print("| Width | Talweg | PyTorch | JAX | Ratio | Of `sgemm` |", "|---" * 6 + "|", sep="\n")
        for widths in networks:
            print(prediction_row(widths, rate), flush=True)
    if flags.only != "prediction":
        print(f"\nSteps on {cores} cores; targets 6× and 1.7× for Adam, and 4× for K-FAC\n")
        print("| Width | Batch | Adam | PyTorch | JAX | Ratio | K-FAC | kfac-jax | Ratio |")
        print("|---" * 9 + "|")
        for batch, widths in itertools.product([128, 4096], networks):
            print(training_row(widths, batch), flush=True)


if __name__ == "__main__":
    main()
