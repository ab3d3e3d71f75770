"""Writes optax.json and torch_options.json, by running Optax and PyTorch in double."""

import random

import jax
import numpy as np
import optax
import torch

from cases import case, write

SHAPES = [(), (2, 3)]
BOOL = [False, True]
DECAY = {"weight_decay": [0, 0.125]}
ADAM = {"beta1": [0, 0.5, 0.875], "beta2": [0.75, 0.96875], "eps": [1e-8, 0.01]} | DECAY
DECOUPLED = {"decoupled_weight_decay": BOOL}
TORCH = {
    "SGD": {"momentum": [0, 0.875], "dampening": [0, 0, 0.25], "nesterov": BOOL} | DECAY,
    "Adam": ADAM | DECOUPLED | {"amsgrad": BOOL},
    "AdamW": ADAM | {"amsgrad": BOOL},
    "Adamax": ADAM,
    "NAdam": ADAM | DECOUPLED | {"momentum_decay": [0, 0.5]},
    "RAdam": ADAM | DECOUPLED,
    "Adagrad": {"lr_decay": [0, 0.25], "initial_accumulator_value": [0, 0.5]} | DECAY,
    "Adadelta": {"rho": [0, 0.5, 1], "eps": [1e-6, 0.01]} | DECAY,
    "RMSprop": {"alpha": [0.5, 0.875], "momentum": [0, 0.5], "centered": BOOL} | DECAY,
    "Rprop": {"eta_minus": [0.25, 0.75], "eta_plus": [1.5], "step_min": [0.05], "step_max": [0.2]},
}
PAIRS = {
    "betas": ("beta1", "beta2"),
    "etas": ("eta_minus", "eta_plus"),
    "step_sizes": ("step_min", "step_max"),
}
OPTAX = {
    "lars": [
        {},
        {"weight_decay": 0.125, "trust_coefficient": 0.25, "eps": 0.01, "momentum": 0.5},
        {"nesterov": True, "trust_coefficient": 0.5},
        {"trust_ratio": False, "weight_decay": 0.125},
    ],
    "lamb": [
        {},
        {"b1": 0.75, "b2": 0.875, "eps": 0.01, "weight_decay": 0.125},
        {"eps": 0, "eps_root": 0.01},
    ],
    "lion": [{}, {"b1": 0.5, "b2": 0.75, "weight_decay": 0.25}],
}


def torch_case(method, index, choose):
    options = {key: choose(values) for key, values in TORCH[method].items()}
    options |= {"lr": 0.0625, "maximize": choose(BOOL)}
    if options.get("nesterov"):
        options |= {"momentum": 0.875, "dampening": 0}
    arguments = dict(options)
    for pair, keys in PAIRS.items():
        if keys[0] in arguments:
            arguments[pair] = tuple(float(arguments.pop(key)) for key in keys)

    def run(initial, gradients):
        x = torch.tensor(initial)
        optimizer = getattr(torch.optim, method)([x], **arguments)
        for gradient in gradients:
            x.grad = torch.tensor(gradient)
            optimizer.step()
        return x.numpy()

    name = f"{method.lower()}_{index}"
    return case(name, {"method": method} | options, SHAPES, run, zeros=index == 1)


def optax_case(method, index, options):
    arguments = {key.replace("_ratio", "_ratio_mask"): value for key, value in options.items()}

    def run(initial, gradients):
        optimizer = getattr(optax, method)(0.0625, **arguments)
        x = jax.numpy.asarray(initial)
        state = optimizer.init(x)
        for gradient in gradients:
            update, state = optimizer.update(jax.numpy.asarray(gradient), state, x)
            x = optax.apply_updates(x, update)
        return np.asarray(x)

    given = {"method": method, "lr": 0.0625} | options
    return case(f"{method}_{index}", given, SHAPES, run, zeros=index == 1)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    torch.set_default_dtype(torch.float64)
    pick = random.Random(0).choice
    write(
        "torch_options.json",
        f"PyTorch {torch.__version__.split('+')[0]} torch.optim, float64",
        [torch_case(method, index, pick) for method in TORCH for index in range(8)],
    )
    write(
        "optax.json",
        f"Optax {optax.__version__}, float64",
        [optax_case(method, *one) for method, many in OPTAX.items() for one in enumerate(many)],
    )
