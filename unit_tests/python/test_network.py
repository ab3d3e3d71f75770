import copy
import itertools
import pickle

import numpy as np
import pytest
from safetensors.numpy import load_file

import talweg
from support import command, python

ACTIVATIONS = ["tanh", "relu", "gelu", "silu", "sine"]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def samples(count, seed=0):
    """A pressure, a tiny length and a constant, and a heat flux."""
    a, b = np.random.default_rng(seed).uniform(-1, 1, (2, count))
    inputs = np.column_stack([101325 + 40 * a, 2e-7 * b, np.full(count, 9.81)])
    return inputs, 3e6 + 1e5 * np.sin(2 * a + b)


def trained(method, steps=300, **options):
    net, opt = talweg.Network([3, 16, 16, 1], **options), talweg.Optimizer(method=method)
    opt.add_network("closure", net)
    for step in range(steps):
        inputs, targets = samples(128, step)
        net.standardize(inputs, targets)
        opt.step(net.backpropagate(inputs, targets))
    return net, opt


def sequential(torch, widths, activation):
    class Sine(torch.nn.Module):
        def forward(self, x):
            return x.sin()

    kinds = [torch.nn.Tanh, torch.nn.ReLU, torch.nn.GELU, torch.nn.SiLU, Sine]
    kind = kinds[ACTIVATIONS.index(activation)]
    layers = [(torch.nn.Linear(*pair), kind()) for pair in itertools.pairwise(widths)]
    return torch.nn.Sequential(*list(itertools.chain(*layers))[:-1]).double()


@pytest.mark.parametrize("method", ["adam", "shampoo", "soap", "muon", "kfac"])
def test_default_options_learn_in_awkward_units(method):
    net, _ = trained(method, 600)
    inputs, targets = samples(500, 1000)
    assert np.std(net.predict(inputs)[:, 0] - targets) < 0.35 * np.std(targets)


def test_takes_what_numpy_users_pass():
    net = talweg.Network([2, 5, 3], loss="cross_entropy")
    rows = [[1, 2], [3, 5]]
    expected = net.predict(np.array(rows, float))
    for given in (rows, np.array(rows), np.array(rows, ">f8"), np.array(rows, float, order="F")):
        assert np.array_equal(net.predict(given), expected)
    assert net.predict(np.float32(rows)).dtype == np.float32
    assert net.predict(np.empty((0, 2))).shape == (0, 3)
    assert net.loss(rows, np.uint8([2, 0])) == net.loss(rows, np.eye(3)[[2, 0]])
    assert np.isnan(net.predict([[np.inf, 0], [1, 2]])).tolist() == [[True] * 3, [False] * 3]
    with pytest.raises(talweg.InputError, match="points, inputs"):
        net.predict([1, 2])
    with pytest.raises(talweg.Error, match="NaN in entry 0 of point 1"):
        net.loss(np.ma.masked_equal(rows, 3), [0, 1])
    with pytest.raises(TypeError):
        net.predict(np.ones((2, 2), complex))


def test_the_command_exports_weights_in_the_users_units():
    net, opt = trained("adam", 5, precision="double")
    opt.save("run.h5")
    command("export", "run.h5", "model.safetensors")
    exported = load_file("model.safetensors")
    assert set(exported) == {f"closure.{name}" for name in net.state_dict()}
    for name, array in net.state_dict().items():
        assert np.array_equal(exported[f"closure.{name}"], array)
    command("import", "model.safetensors", "start.h5")
    inputs = samples(9)[0]
    before = net.predict(inputs)
    opt.load_parameters("start.h5")
    assert np.allclose(net.predict(inputs), before, rtol=1e-11)


def test_ranks_may_have_no_points():
    source = """
import numpy as np, talweg
from mpi4py import MPI
x = np.linspace(0, 1, 90)[: 90 * (MPI.COMM_WORLD.rank == 0)]
net, opt = talweg.Network([1, 8, 1]), talweg.Optimizer(method="kfac", comm=MPI.COMM_WORLD)
opt.add_network("f", net)
net.standardize(x, np.exp(x))
for _ in range(200):
    opt.step(net.backpropagate(x, np.exp(x)))
assert abs(net.predict([0.5])[0, 0] - np.exp(0.5)) < 0.02
"""
    python(source, ranks=2)


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-11), ("float", 1e-4)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_values_and_all_derivatives_match_torch(torch, activation, precision, tolerance):
    torch.manual_seed(1)
    model = sequential(torch, [3, 19, 7, 2], activation)
    x = (torch.randn(70, 3).double() * torch.tensor([1, 3, 0.5]) + 1).requires_grad_()
    net = talweg.Network([3, 19, 7, 2], activation=activation, precision=precision)
    net.load_state_dict(model.state_dict())
    func = torch.func
    first = func.vmap(func.jacrev(model))(x).permute(0, 2, 1)
    second = func.vmap(func.jacrev(func.jacrev(model)))(x).permute(0, 2, 3, 1)
    trace = second.diagonal(dim1=1, dim2=2).sum(-1)
    terms = torch.cat([model(x)[:, None], first, second.flatten(1, 2), trace[:, None]], 1)
    cotangents = torch.randn_like(terms)
    terms.backward(cotangents)

    def expect(found, expected):
        expected = expected.detach().numpy()
        assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max()

    wanted = "value gradient hessian laplacian"
    expect(net.backward(x, cotangents, wanted), x.grad)
    for name, parameter in model.named_parameters():
        expect(net.gradients[name], parameter.grad)
    assert net.standardize(x, 5 * model(x) + 3)  # which keeps the function
    expect(net.differentiate(x, wanted), terms)
    expect(net.backward(x, cotangents, wanted), x.grad)


@pytest.mark.parametrize("classes", [1, 4])
def test_the_cross_entropy_matches_torch(torch, classes):
    model = sequential(torch, [3, 9, classes], "relu")
    x, labels = 30 * torch.randn(50, 3).double(), torch.arange(50) % max(classes, 2)
    functional = torch.nn.functional
    if classes == 1:
        loss = functional.binary_cross_entropy_with_logits(model(x)[:, 0], labels.double())
    else:
        loss = functional.cross_entropy(model(x), labels)
    loss.backward()
    net = talweg.Network([3, 9, classes], "activation=relu loss=cross_entropy precision=double")
    net.load_state_dict(model.state_dict())
    assert net.backpropagate(x, labels) == pytest.approx(loss.item(), rel=1e-12)
    for name, parameter in model.named_parameters():
        assert np.allclose(net.gradients[name], parameter.grad, rtol=0, atol=1e-12)


def test_torch_loads_a_trained_state_dict_strictly(torch):
    net, _ = trained("kfac", 30, precision="double")
    model = sequential(torch, net.widths, "tanh")
    model.load_state_dict({k: torch.from_numpy(v) for k, v in net.state_dict().items()})
    inputs = samples(40)[0]
    assert np.allclose(model(torch.from_numpy(inputs)).detach(), net.predict(inputs), rtol=1e-11)


def convolutional(torch):
    nn = torch.nn
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(1, 4, 3, padding="same"),
        nn.ReLU(inplace=True),
        nn.Conv2d(4, 4, 3, stride=2, padding=(1, 0), bias=False),
        nn.BatchNorm2d(4),
        nn.Conv2d(4, 4, 1, groups=2),
        nn.Flatten(2),
        nn.Linear(6, 5),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Linear(20, 3),
    )


def train_classifier(torch, model, optimizer, steps):
    images = torch.randn(96, 1, 6, 6, generator=torch.Generator().manual_seed(1))
    labels = images[:, 0, :3].sum(2).argmax(1)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
    return loss.item()


@pytest.mark.parametrize("options", [{}, {"loss": "categorical"}])
def test_kfac_finds_the_layers_of_a_torch_module(torch, options):
    model = convolutional(torch)
    optimizer = talweg.torch.Optimizer(model, method="kfac", **options)
    train_classifier(torch, model, optimizer, 15)
    assert [optimizer.native.layer(name).name for name in "0269"] == list("0269")
    optimizer.save("run.h5")
    copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model)), convolutional(torch)]
    straight = train_classifier(torch, model, optimizer, 100)
    assert straight < 0.2
    for other in copies:
        resumed = talweg.torch.Optimizer(other, method="kfac", **options)
        resumed.load("run.h5")
        assert train_classifier(torch, other, resumed, 100) == straight


def test_kfac_in_torch_takes_the_steps_of_a_network(torch):
    model, x = sequential(torch, [3, 8, 1], "tanh"), torch.randn(40, 3).double()
    net, opt = talweg.Network([3, 8, 1], precision="double"), talweg.Optimizer(method="kfac")
    net.load_state_dict(model.state_dict())
    opt.add_network("", net)
    optimizer = talweg.torch.Optimizer(model, method="kfac", loss="normal")
    for _ in range(25):
        optimizer.zero_grad()
        ((model(x) - x[:, :1].sin()).square().mean() / 2).backward()
        optimizer.step()
        opt.step(net.backpropagate(x, x[:, :1].sin()))
    for name, parameter in model.named_parameters():
        assert np.allclose(net.weights[name], parameter.detach(), rtol=0, atol=1e-9)


def test_kfac_in_torch_is_not_disturbed_by_derivatives_by_the_inputs(torch):
    torch.manual_seed(0)
    model, x = sequential(torch, [2, 16, 1], "tanh"), torch.randn(200, 2).double().requires_grad_()
    optimizer = talweg.torch.Optimizer(model, method="kfac")
    for _ in range(300):
        optimizer.zero_grad()
        energy = model(x)
        (slope,) = torch.autograd.grad(energy.sum(), x, create_graph=True)
        loss = (energy[:, 0] - x.sin().sum(1)).square().mean() + (slope - x.cos()).square().mean()
        loss.backward()
        optimizer.step()
    assert loss < 1e-2


def test_layers_that_a_torch_program_adds_itself_stay_its_own(torch):
    model, x = torch.nn.Linear(3, 1), torch.randn(20, 3)
    optimizer = talweg.torch.Optimizer(model, method="kfac", burn_in_steps=0)
    layer = optimizer.native.add_layer("mine", "weight", "bias")
    before = model.weight.detach().clone()
    model(x).square().mean().backward()
    layer.record(x, torch.ones(20, 1))
    optimizer.step()
    assert not torch.equal(model.weight, before)
