import copy
import io
import sys

import numpy as np
import pytest

import talweg
from support import ROOT, launch, python

torch = pytest.importorskip("torch")
schedulers = torch.optim.lr_scheduler
INPUTS = torch.linspace(-1, 1, 60, dtype=torch.float64).reshape(20, 3)


def network():
    torch.manual_seed(0)
    layers = torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2)
    return torch.nn.Sequential(*layers).double()


def backward(model):
    model.zero_grad()
    loss = (model(INPUTS) - torch.sin(3 * INPUTS[:, :2])).square().mean()
    loss.backward()
    return loss


def weights(model):
    return torch.cat([tensor.flatten() for tensor in model.parameters()]).detach().numpy()


def train(model, optimizer, steps=12, scheduler=None):
    for _ in range(steps):
        backward(model)
        optimizer.step()
        if scheduler:
            scheduler.step()
    return weights(model)


def groups(model):
    return [
        {"params": model[0].parameters()},
        {"params": model[2].parameters(), "lr": 0.03, "name": "last"},
    ]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Adam", {"betas": (0.8, 0.9), "amsgrad": True, "foreach": False}),
        ("AdamW", {}),
        ("SGD", {"momentum": 0.9, "nesterov": True}),
        ("RMSprop", {"centered": True}),
        ("Adagrad", {}),
        ("Adadelta", {}),
        ("Rprop", {"etas": (0.4, 1.1)}),
    ],
)
def test_follows_torch_optim_and_takes_over_its_state(name, options):
    a, b = network(), network()
    theirs = getattr(torch.optim, name)(groups(a), lr=0.01, **options)
    ours = talweg.torch.Optimizer(groups(b), name.lower(), lr=0.01, **options)
    np.testing.assert_allclose(train(b, ours), train(a, theirs), rtol=1e-9)
    c = copy.deepcopy(a)
    heir = talweg.torch.Optimizer(groups(c), name.lower(), **options)
    heir.load_state_dict(theirs.state_dict())
    np.testing.assert_allclose(train(c, heir), train(a, theirs), rtol=1e-9)


@pytest.mark.parametrize(
    "make",
    [
        lambda opt: schedulers.OneCycleLR(opt, [0.1, 0.02], total_steps=13),
        lambda opt: schedulers.LambdaLR(opt, [lambda k: 0.5**k, lambda k: 1 / 3]),
        lambda opt: schedulers.CosineAnnealingLR(opt, 12),
    ],
)
def test_follows_schedulers(make):
    a, b = network(), network()
    theirs, ours = torch.optim.Adam(groups(a), lr=0.01), talweg.torch.Optimizer(groups(b), lr=0.01)
    np.testing.assert_allclose(
        train(b, ours, 12, make(ours)), train(a, theirs, 12, make(theirs)), rtol=1e-9
    )


def test_follows_missing_gradients_new_storage_and_new_groups():
    results = []
    for make in (torch.optim.AdamW, lambda params: talweg.torch.Optimizer(params, "adamw")):
        model = network()
        optimizer = make(model[0].parameters())
        model[0].bias.requires_grad = False
        train(model, optimizer)
        model[0].bias.requires_grad = True
        model[0].weight.data = model[0].weight.data.T.contiguous().T
        optimizer.add_param_group({"params": model[2].parameters(), "weight_decay": 0.5})
        results.append(train(model, optimizer))
    np.testing.assert_allclose(*results, rtol=1e-9)


def soap(model):
    named = list(model.named_parameters())
    parts = [{"params": named[::2]}, {"params": named[1::2], "method": "sgd", "momentum": 0.5}]
    return talweg.torch.Optimizer(parts, "soap", lr=0.01, precondition_frequency=3)


def test_state_dict_resumes_bit_for_bit_and_leaves_the_weights():
    a, b = network(), network()
    first, second = soap(a), soap(b)
    train(a, first)
    first.param_groups[0]["lr"] = 0.002
    file = io.BytesIO()
    torch.save(first.state_dict(), file)
    file.seek(0)
    second.load_state_dict(torch.load(file, weights_only=True))
    assert (weights(b) == weights(network())).all()
    b.load_state_dict(a.state_dict())
    c, third = copy.deepcopy((a, first))
    expected = train(a, first)
    assert (train(b, second) == expected).all() and (train(c, third) == expected).all()


def test_a_checkpoint_restores_the_groups():
    a, b = network(), network()
    first, second = soap(a), soap(b)
    train(a, first, 12, schedulers.LambdaLR(first, [lambda k: 0.9**k, lambda k: 1 / (1 + k)]))
    first.save("network.h5")
    train(b, second, 2, schedulers.StepLR(second, 1))
    second.load("network.h5")
    assert [group["lr"] for group in second.param_groups] == [
        group["lr"] for group in first.param_groups
    ]
    assert (train(a, first) == train(b, second)).all()


def test_refuses_the_state_of_another_method():
    model = network()
    theirs, ours = torch.optim.Adagrad(model.parameters()), talweg.torch.Optimizer(model)
    train(model, theirs)
    with pytest.raises(ValueError, match="exp_avg"):
        ours.load_state_dict(theirs.state_dict())
    train(model, ours, 1)
    assert ours.param_groups[0]["lr"] == ours.native.get("lr") == 1e-3


def test_a_simulation_carries_on_with_the_same_bits():
    a, b = network(), network()
    optimizer = talweg.torch.Optimizer(a, "soap", lr=0.01)
    train(a, optimizer, 15, schedulers.StepLR(optimizer, 10))
    optimizer.save("network.h5")
    plain = talweg.Optimizer(method="soap")
    gradients = {name: torch.zeros_like(tensor) for name, tensor in b.named_parameters()}
    for name, tensor in b.named_parameters():
        plain.add(name, tensor, gradients[name])
    plain.load("network.h5")
    for _ in range(12):
        backward(b)
        for name, tensor in b.named_parameters():
            gradients[name].copy_(tensor.grad)
        plain.step()
    assert (train(a, optimizer) == weights(b)).all()

    plain.set("lr", 5e-4)
    plain.save("back.h5")
    c = network()
    optimizer = talweg.torch.Optimizer(c, "soap", lr=0.01)
    optimizer.load("back.h5")
    assert optimizer.param_groups[0]["lr"] == 5e-4 and (weights(c) == weights(b)).all()


def test_a_solver_takes_a_closure():
    model = network()
    optimizer = talweg.torch.Optimizer(model, "lbfgs")
    losses = [optimizer.step(lambda: backward(model)).item() for _ in range(3)]
    assert losses[2] < losses[1] < 0.1 * losses[0]
    assert backward(model).item() == optimizer.report.best_objective


def test_lbfgs_takes_pytorchs_arguments_and_a_copy_keeps_them():
    model = network()
    arguments = {"lr": 1, "history_size": 7, "tolerance_grad": 1e-9, "max_iter": 3, "max_eval": 50}
    optimizer = talweg.torch.Optimizer(model, "lbfgs", line_search_fn="strong_wolfe", **arguments)
    model, optimizer = copy.deepcopy((model, optimizer))
    optimizer.step(lambda: backward(model))
    assert optimizer.report.iterations == 3 and optimizer.native.get("history") == 7


def test_autograd_notices_a_step():
    model = network()
    optimizer = talweg.torch.Optimizer(model)
    stale = model(INPUTS).sum()
    train(model, optimizer, 1)
    with pytest.raises(RuntimeError, match="inplace"):
        stale.backward()


@pytest.mark.parametrize("first", ["torch", "talweg", "talweg.torch"])
def test_imports_in_either_order(first):
    done = python(f"""
import {first}, torch, talweg
threads = torch.get_num_threads()
weight = torch.ones(300, 300, requires_grad=True)
optimizer = talweg.torch.Optimizer([weight], "soap", precondition_frequency=1)
for _ in range(3):
    (weight @ torch.randn(300, 300)).square().sum().backward()
    optimizer.step()
print(bool(weight.isfinite().all()), optimizer.report.roots_failed)
assert torch.get_num_threads() == threads
""")
    assert done.text == "True 0\n"


def test_state_dict_on_two_ranks():
    python(
        """
import torch, talweg
from mpi4py import MPI
weight = torch.ones(4, requires_grad=True)
optimizer = talweg.torch.Optimizer([weight], comm=MPI.COMM_WORLD, shard_state=True)
weight.grad = torch.full((4,), 1.0 + 2 * MPI.COMM_WORLD.rank)
optimizer.step()
state = optimizer.state_dict()
assert torch.allclose(state["state"][0]["exp_avg"], torch.tensor(0.2))
optimizer.step()
optimizer.load_state_dict(state)
assert optimizer.native.step_count == 1
""",
        ranks=2,
    )


def test_the_example():
    line = launch(sys.executable, ROOT / "examples/python/train.py").stdout.split()
    assert float(line[0].removeprefix("loss=")) < 1e-3 and line[1:] == ["steps=500", "lr=9.0e-04"]
