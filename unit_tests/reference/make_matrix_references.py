"""Writes shampoo_options.json and muon.json.

It runs `torch.optim.Muon`, and facebookresearch/optimizers from a checkout on PYTHONPATH.
"""

import random

import distributed_shampoo as meta
import torch
from distributed_shampoo.shampoo_types import ClassicMomentumConfig

from cases import case, write

BOOL = [False, True]
CHOICES = {
    "beta1": [0, 0.875],
    "beta2": [0.875, 1],
    "eps": [1e-2, 1e-4],
    "bias_correction": BOOL,
    "weight_decay": [0, 0.125],
    "decoupled_weight_decay": BOOL,
    "momentum": [0, 0.5],
    "dampening": [0, 0.25],
    "nesterov": BOOL,
    "graft": ["none", "sgd", "adagrad", "rmsprop", "adam"],
    "block_size": [3, 6],
    "merge_dims": BOOL,
    "precondition_frequency": [1, 3],
    "precondition_axes": ["all", "all", "first", "last"],
    "refresh_tolerance": [0, 0, 0.3],
}
SHAPES = [(), (4, 1), (5, 4), (2, 3, 2)]
DOUBLE = torch.float64


def grafting(name):
    if name in {"rmsprop", "adam"}:
        kind = meta.AdamPreconditionerConfig if name == "adam" else meta.RMSpropPreconditionerConfig
        return kind(beta2=0.75, epsilon=1e-3)
    if name == "adagrad":
        return meta.AdaGradPreconditionerConfig(epsilon=1e-3)
    return meta.SGDPreconditionerConfig() if name == "sgd" else None


def preconditioner(o):
    """Meta's configuration for Talweg's options."""
    kept = {
        order: {"all": range(order), "first": [0], "last": [order - 1]}[o["precondition_axes"]]
        for order in (1, 2, 3)
    }
    eigh = meta.EighEigendecompositionConfig(tolerance=float(o["refresh_tolerance"]))
    if o["method"] == "soap":
        return meta.EigenvalueCorrectedShampooPreconditionerConfig(
            amortized_computation_config=(
                meta.QREigendecompositionConfig() if o["basis"] == "qr" else eigh
            ),
            ignored_basis_change_dims={
                order: [axis for axis in range(order) if axis not in axes]
                for order, axes in kept.items()
            },
            inverse_exponent_override=dict.fromkeys(range(4), o["exponent"]),
            factor_matrix_dtype=DOUBLE,
            factor_matrix_eigenvectors_dtype=DOUBLE,
            corrected_eigenvalues_dtype=DOUBLE,
        )
    exponents = {
        order: {
            axis: (o["exponent"] or 1 / (2 * len(axes))) if axis in axes else 0.0
            for axis in range(order)
        }
        for order, axes in kept.items()
    }
    shared = {"inverse_exponent_override": exponents, "factor_matrix_dtype": DOUBLE}
    kl = o["method"] == "kl_shampoo"
    if o["refresh_tolerance"]:
        kind = meta.EigendecomposedShampooPreconditionerConfig
        return (meta.EigendecomposedKLShampooPreconditionerConfig if kl else kind)(
            amortized_computation_config=eigh,
            factor_matrix_eigenvectors_dtype=DOUBLE,
            factor_matrix_eigenvalues_dtype=DOUBLE,
            **shared,
        )
    kind = meta.RootInvShampooPreconditionerConfig
    return (meta.RootInvKLShampooPreconditionerConfig if kl else kind)(
        inv_factor_matrix_dtype=DOUBLE, **shared
    )


def shampoo_case(method, index, choose):
    o = {"method": method, "lr": 0.0625} | {key: choose(among) for key, among in CHOICES.items()}
    o |= {"graft_beta2": 0.75, "graft_eps": 1e-3, "nesterov": o["nesterov"] and o["momentum"] > 0}
    if o["graft"] == "sgd":  # otherwise Meta scales its own average in place, before the start step
        o["bias_correction"] = True
    # A basis is unique only once the longest vector's factor has full rank.
    o["start_preconditioning_step"] = 7 if method == "soap" else 4
    if method == "soap":
        o |= {"basis": choose(["eigen", "qr"]), "exponent": choose([0.5, 0.5, 0.25])}
        o["refresh_tolerance"] *= o["basis"] == "eigen"  # Meta sorts a QR basis that it keeps
    else:
        roots = (
            ["eigen"] if o["refresh_tolerance"] else ["eigen", "coupled_newton", "denman_beavers"]
        )
        o |= {"exponent": choose([0, 0, 0.375]), "root_method": choose(roots)}
        if o["refresh_tolerance"] and (o["graft"] == "none" or method == "kl_shampoo"):
            o["refresh_tolerance"] = 0  # Meta's roots from a stored basis do not start as I
    momentum = ClassicMomentumConfig(
        momentum=o["momentum"] or 0.5, dampening=o["dampening"], use_nesterov=o["nesterov"]
    )
    decay = meta.WeightDecayType

    def run(initial, gradients):
        x = torch.nn.Parameter(torch.tensor(initial))
        optimizer = meta.DistributedShampoo(
            [x],
            lr=o["lr"],
            betas=(float(o["beta1"]), float(o["beta2"])),
            epsilon=o["eps"],
            weight_decay=float(o["weight_decay"]),
            weight_decay_type=decay.DECOUPLED if o["decoupled_weight_decay"] else decay.L2,
            max_preconditioner_dim=o["block_size"],
            precondition_frequency=o["precondition_frequency"],
            start_preconditioning_step=o["start_preconditioning_step"],
            use_bias_correction=o["bias_correction"],
            iterate_averaging_config=momentum if o["momentum"] else None,
            grafting_config=grafting(o["graft"]),
            distributed_config=meta.SingleDeviceDistributedConfig(
                target_parameter_dimensionality=1 if o["merge_dims"] else float("inf")
            ),
            preconditioner_config=preconditioner(o),
        )
        return replay(optimizer, x, gradients)

    return case(f"{method}_options_{index}", o, SHAPES, run, steps=10, atol=1e-7)


def replay(optimizer, x, gradients):
    for gradient in gradients:
        x.grad = torch.tensor(gradient)
        optimizer.step()
    return x.detach().numpy()


def muon_case(index, options):
    arguments = {"lr": 0.0625} | options
    if "ns_a" in arguments:
        arguments["ns_coefficients"] = tuple(arguments.pop(f"ns_{key}") for key in "abc")

    def run(initial, gradients):
        x = torch.nn.Parameter(torch.tensor(initial))
        kind = torch.optim.Muon if x.ndim == 2 else torch.optim.AdamW
        own = {"lr": 0.0625, "weight_decay": options.get("weight_decay", 0.1)}
        return replay(kind([x], **(arguments if x.ndim == 2 else own)), x, gradients)

    # PyTorch iterates in bfloat16, which puts each of these 4 steps of about 0.05 off by some 3%.
    given = {"method": "muon", "lr": 0.0625, "ns_steps": 5} | options
    return case(f"muon_{index}", given, [(3, 5), (6, 2), (1, 4), (3,)], run, steps=4, atol=6e-3)


MUON = [
    {},
    {"nesterov": False, "momentum": 0.5, "weight_decay": 0},
    {"adjust_lr_fn": "match_rms_adamw", "ns_steps": 2, "weight_decay": 0.5},
    {"ns_a": 1.5, "ns_b": -0.5, "ns_c": 0.0, "ns_steps": 8, "eps": 1e-7},
]

if __name__ == "__main__":
    torch.set_default_dtype(DOUBLE)
    pick = random.Random(0).choice
    write(
        "shampoo_options.json",
        "facebookresearch/optimizers f606606 DistributedShampoo, float64, roots by eigenvectors",
        [
            shampoo_case(method, index, pick)
            for method, count in {"shampoo": 16, "kl_shampoo": 6, "soap": 14}.items()
            for index in range(count)
        ],
    )
    write(
        "muon.json",
        f"PyTorch {torch.__version__.split('+')[0]} torch.optim.Muon, and AdamW for vectors",
        [muon_case(*one) for one in enumerate(MUON)],
    )
