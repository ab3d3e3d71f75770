"""Writes kfac.json, by running kfac-jax in double on the networks of tiny_network.cpp."""

import itertools

import jax
import jax.numpy as jnp
import kfac_jax

from cases import draw, rng, write

BATCH, BATCHES, STEPS = 6, 3, 12
# The shape of an example, and of each layer's weight.
NETWORKS = {
    "dense": ((3,), [(4, 3), (3, 4)]),
    "conv": ((2, 4, 3), [(2, 2, 3, 2), (2,), (2, 12)]),
    "repeated": ((3, 2), [(3, 2), (1, 3)]),
}
FIXED = {"lr": 0.125, "momentum": 0.5, "damping": 0.25, "burn_in_steps": 2}
ADAPTIVE = {"adaptive_lr": True, "adaptive_momentum": True, "adaptive_damping": True}
CASES = [
    ("dense", "normal", {}),
    ("dense", "categorical", {"norm_constraint": 0.001, "l2_reg": 0.0625, "curvature_ema": 0.75}),
    ("dense", "bernoulli", {"curvature_period": 2, "inverse_period": 3, "burn_in_steps": 0}),
    ("dense", "normal", {"damping_form": "exact", "preconditioner_damping_factor": 2}),
    ("dense", "categorical", {"damping_form": "exact", "power": -0.5, "inverse_period": 1}),
    ("dense", "normal", ADAPTIVE | {"l2_reg": 0.0625}),
    ("dense", "categorical", ADAPTIVE | {"damping_period": 2, "damped_prediction": True}),
    ("dense", "categorical", {"adaptive_lr": True}),
    ("dense", "normal", {"adaptive_damping": True, "damping_period": 3, "damping_form": "exact"}),
    # Only steps on which the damping adapts are judged rightly by kfac-jax.
    (
        "dense",
        "normal",
        {"adaptive_damping": True, "damping_period": 1, "step_rejection": True, "lr": 1.5}
        | {"rejection_damping_factor": 2, "damping": 0.0625},
    ),
    ("dense", "normal", {"curvature": "diagonal"}),
    ("dense", "categorical", {"curvature": "full"}),
    ("conv", "categorical", {}),
    ("conv", "normal", ADAPTIVE | {"damping_form": "exact"}),
    ("conv", "normal", {"curvature": "diagonal"}),
    ("conv", "normal", {"curvature": "full", "lr": 0.03125}),
    ("repeated", "normal", {}),
    ("repeated", "bernoulli", {"damping_form": "exact"}),
]
RENAMED = {
    "adaptive_lr": "use_adaptive_learning_rate",
    "adaptive_momentum": "use_adaptive_momentum",
    "adaptive_damping": "use_adaptive_damping",
    "burn_in_steps": "num_burnin_steps",
    "curvature_period": "curvature_update_period",
    "inverse_period": "inverse_update_period",
    "damping_period": "damping_adaptation_interval",
    "damped_prediction": "include_damping_in_quad_change",
    "preconditioner_damping_factor": "precon_damping_mult",
    "power": "precon_power",
    "step_rejection": "use_step_rejection",
    "rejection_damping_factor": "reject_damping_increase_factor",
}
BLOCKS = {
    "diagonal": {"dense": kfac_jax.DenseDiagonal, "conv2d": kfac_jax.Conv2DDiagonal},
    "full": {
        "dense": kfac_jax.DenseFull,
        "conv2d": kfac_jax.Conv2DFull,
        "scale_and_shift": kfac_jax.ScaleAndShiftFull,
    },
}


def to_jax(weight):
    """kfac-jax wants the outputs last."""
    return jnp.asarray(weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T)


def from_jax(weight):
    return weight.transpose(3, 2, 0, 1) if weight.ndim == 4 else weight.T


def predict(network, layers, x):
    if network == "conv":
        layout = ("NHWC", "HWIO", "NHWC")
        image = x.transpose(0, 2, 3, 1)
        z = jax.lax.conv_general_dilated(image, layers[0][0], (2, 1), "SAME", None, None, layout)
        hidden = jnp.tanh(z + layers[0][1]) * layers[1][0] + layers[1][1]
        hidden = hidden.transpose(0, 3, 1, 2).reshape(len(x), -1)
    else:
        hidden = jnp.tanh(x @ layers[0][0] + layers[0][1])
        hidden = hidden.mean(axis=1) if network == "repeated" else hidden
    return hidden @ layers[-1][0] + layers[-1][1]


def mean_loss(loss, y, t):
    if loss == "normal":
        kfac_jax.register_normal_predictive_distribution(y, t, variance=1.0)
        return jnp.sum((y - t) ** 2) / 2 / BATCH
    if loss == "bernoulli":
        kfac_jax.register_sigmoid_cross_entropy_loss(y, t)
        return jnp.sum(jax.nn.softplus(y) - t * y) / BATCH
    kfac_jax.register_softmax_cross_entropy_loss(y, t)
    return -jnp.sum(t * jax.nn.log_softmax(y)) / BATCH


def make_optimizer(objective, options, curvature):
    arguments = {RENAMED.get(key, key): value for key, value in options.items()}
    for key, schedule in {
        "lr": "learning_rate",
        "momentum": "momentum",
        "damping": "damping",
    }.items():
        value = arguments.pop(key)
        if not options.get(f"adaptive_{key}"):
            arguments[f"{schedule}_schedule"] = lambda _, value=value: value
    return kfac_jax.Optimizer(
        jax.value_and_grad(objective),
        l2_reg=arguments.pop("l2_reg", 0.0),
        use_exact_inverses=arguments.pop("damping_form", "pi") == "exact",
        initial_damping=options["damping"],
        estimation_mode="fisher_exact",
        always_use_exact_qmodel_for_damping_adjustment=True,
        layer_tag_to_block_ctor=BLOCKS.get(curvature),
        **arguments,
    )


def case(index, network, loss, given):
    options = FIXED | given
    curvature = options.pop("curvature", "auto")
    example, weights = NETWORKS[network]
    initial = [(draw(shape) / 2, draw(shape[:1]) / 2) for shape in weights]
    x = draw((BATCHES, BATCH, *example))
    classes = weights[-1][0]
    t = {
        "normal": draw((BATCHES, BATCH, classes)),
        "bernoulli": rng.integers(2, size=(BATCHES, BATCH, classes)) * 1.0,
        "categorical": jnp.eye(classes)[rng.integers(classes, size=(BATCHES, BATCH))],
    }[loss]

    def objective(layers, batch):
        penalty = sum(jnp.sum(part**2) for layer in layers for part in layer) / 2
        fit = mean_loss(loss, predict(network, layers, batch[0]), batch[1])
        return fit + options["l2_reg"] * penalty if "l2_reg" in options else fit

    optimizer = make_optimizer(objective, options, curvature)
    layers = [(to_jax(weight), jnp.asarray(bias)) for weight, bias in initial]
    batches = ((jnp.asarray(x[k]), jnp.asarray(t[k])) for k in itertools.cycle(range(BATCHES)))
    key = jax.random.PRNGKey(0)
    state = optimizer.init(layers, key, (x[0], t[0]))
    rejected = 0
    for _ in range(STEPS):
        layers, state, report = optimizer.step(layers, state, key, data_iterator=batches)
        rejected += int(report.get("step_rejected", 0))
    return {
        "name": f"{network}_{index}",
        "network": network,
        "loss": loss,
        "curvature": curvature,
        "options": " ".join(f"{key}={value}".lower() for key, value in options.items()),
        "steps": options["burn_in_steps"] + STEPS,
        "inputs": x.reshape(BATCHES, -1).tolist(),
        "targets": t.reshape(BATCHES, -1).tolist(),
        "initial": [v for layer in initial for part in layer for v in part.ravel().tolist()],
        "final": [v for w, b in layers for part in (from_jax(w), b) for v in part.ravel().tolist()],
        "damping": float(report["damping"]),
        "rejected": rejected,
    }


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    write(
        "kfac.json",
        f"kfac-jax {kfac_jax.__version__} on JAX {jax.__version__}, float64, fisher_exact",
        [case(index, *one) for index, one in enumerate(CASES)],
    )
