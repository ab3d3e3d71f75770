"""Whatever a program may do to one of PyTorch's optimizers has the same effect on Talweg's."""

import copy

import pytest

import talweg
from support import python

torch = pytest.importorskip("torch")
METHODS = {
    "SGD": {"lr": 0.1, "momentum": 0.9},
    "AdamW": {"lr": 0.1},
    "NAdam": {"lr": 0.1},
    "Adagrad": {"lr": 0.1, "initial_accumulator_value": 0.5},
}


def tensor(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(*shape, generator=generator, dtype=torch.float64).requires_grad_()


class Run:
    """Three square matrices, two of which are trained at first."""

    def __init__(self, make):
        self.p = [tensor(3, 3, seed=seed) for seed in range(3)]
        self.optimizer = make(self.p[:2])
        self.kept = []

    @property
    def listed(self):
        return self.optimizer.param_groups[0]["params"]

    def step(self, count=2):
        for _ in range(count):
            self.kept += [p.grad for p in self.p]  # so that each gradient has a new address
            for p in self.p:
                p.grad = None
            sum((p.sin() * torch.arange(3)).sum() + p.square().sum() for p in self.p).backward()
            self.optimizer.step()


def reload(run):
    saved = copy.deepcopy(run.optimizer.state_dict())
    run.step()
    run.optimizer.load_state_dict(saved)


def load_unstepped(run):
    fresh = copy.copy(run.optimizer.state_dict()) | {"state": {}}
    fresh.pop("step_count", None)
    run.optimizer.load_state_dict(fresh)


def keep_across_clear(run):
    saved = run.optimizer.state_dict()
    run.optimizer.state.clear()
    run.step()
    run.optimizer.load_state_dict(saved)


def change_state(run, change):
    for entry in run.optimizer.state.values():
        for key in set(entry) - {"step", "mu_product"}:
            change(entry, key)


def pop_and_return(run):
    last = run.listed.pop()
    run.step()
    run.listed.insert(0, last)


def move_to_new_group(run):
    run.optimizer.add_param_group({"params": [run.listed.pop()], "lr": 0.02})


def get_distributed_state(run):
    from torch.distributed.checkpoint import state_dict

    model = torch.nn.ParameterList()
    for p in run.p[:2]:
        model._parameters[str(len(model._parameters))] = p
    run.optimizer.zero_grad()
    saved = copy.deepcopy(state_dict.get_optimizer_state_dict(model, run.optimizer))
    run.step(1)
    state_dict.set_optimizer_state_dict(model, run.optimizer, saved)


ACTIONS = {
    "append": lambda run: run.listed.append(run.p[2]),
    "replace": lambda run: run.listed.__setitem__(0, run.p[2]),
    "new_list": lambda run: run.optimizer.param_groups[0].update(params=run.p[1:]),
    "pop": pop_and_return,
    "move": move_to_new_group,
    "clear": lambda run: run.optimizer.state.clear(),
    "delete": lambda run: run.optimizer.state.pop(run.p[0]),
    "scale_in_place": lambda run: change_state(run, lambda entry, key: entry[key].mul_(0.5)),
    "assign": lambda run: change_state(run, lambda entry, key: entry.update({key: 2 * entry[key]})),
    "assign_data": lambda run: change_state(
        run, lambda e, key: setattr(e[key], "data", 2 * e[key])
    ),
    "rewind": lambda run: run.optimizer.state[run.p[0]].get("step", torch.ones(())).fill_(1),
    "transpose": lambda run: setattr(run.p[0], "data", run.p[0].data.t()),
    "tensor_rate": lambda run: run.optimizer.param_groups[0].update(lr=torch.tensor(0.25)),
    "reload": reload,
    "load_unstepped": load_unstepped,
    "keep_across_clear": keep_across_clear,
    "distributed_checkpoint": get_distributed_state,
}
# PyTorch's Adagrad makes its state in the constructor alone.
STATELESS = {
    "append",
    "replace",
    "new_list",
    "clear",
    "delete",
    "load_unstepped",
    "keep_across_clear",
}


@pytest.mark.parametrize(
    ("name", "action"),
    [(n, a) for n in METHODS for a in ACTIONS if n != "Adagrad" or a not in STATELESS],
)
def test_an_action_between_steps(name, action):
    theirs = Run(lambda p: getattr(torch.optim, name)(p, **METHODS[name]))
    ours = Run(lambda p: talweg.torch.Optimizer(p, name.lower(), **METHODS[name]))
    assert not ours.optimizer.state
    for run in (theirs, ours):
        run.step(3)
        ACTIONS[action](run)
        run.step()
    torch.testing.assert_close(ours.p, theirs.p, rtol=1e-6, atol=1e-7)
    for own, other in zip(ours.p, theirs.p, strict=True):
        expected = theirs.optimizer.state.get(other, {})
        found = {key: ours.optimizer.state[own][key] for key in expected}
        torch.testing.assert_close(found, expected, rtol=1e-6, atol=1e-7, check_dtype=False)


@pytest.mark.parametrize("method", ["adam", "muon", "shampoo", "soap", "lingvo_shampoo"])
def test_gradients_are_read_wherever_they_are(method):
    options = {"block_size": 2} if method in ("shampoo", "soap") else {}
    run = Run(lambda p: talweg.torch.Optimizer(p, method, **options))
    plain = talweg.Optimizer(method=method, **options)
    pairs = [(p.detach().clone(), torch.zeros_like(p)) for p in run.p[:2]]
    for k, pair in enumerate(pairs):
        plain.add(f"p{k}", *pair)
    forms = [torch.clone, lambda g: g.t().contiguous().t(), torch.Tensor.to_sparse, torch.clone]
    for number in range(12):
        for k, (p, (_, gradient)) in enumerate(zip(run.p, pairs, strict=False)):
            gradient.copy_(tensor(3, 3, seed=10 * number + k).detach())
            run.kept.append(p.grad)
            p.grad = None if number == 5 + k else forms[number // 3](gradient)
            plain.parameter(f"p{k}").gradient_present(p.grad is not None)
        plain.step()
        run.optimizer.step()
        if number == 7:
            run.optimizer.load_state_dict(copy.deepcopy(run.optimizer.state_dict()))
    assert all(torch.equal(p, x) for p, (x, _) in zip(run.p, pairs, strict=False))


def test_a_model_may_change_its_type_and_keeps_its_bounds():
    model = torch.nn.Linear(1, 1, bias=False)
    model.weight.data.fill_(1)
    optimizer = talweg.torch.Optimizer(model, "sgd", lr=0.1, momentum=0.9)
    optimizer.native.parameter("weight").bounds(0.5, None)
    values = []
    for convert in (model.float, model.double, model.double):
        convert()
        model.weight.grad = torch.ones_like(model.weight)
        optimizer.step()
        values.append(model.weight.item())
    assert values == pytest.approx([0.9, 0.71, 0.5])
    model, optimizer = copy.deepcopy((model, optimizer))
    model.weight.grad = torch.ones_like(model.weight)
    optimizer.step()
    assert model.weight.item() == 0.5


@pytest.mark.parametrize("first", ["muon", "adamw"])
def test_one_cycle_schedules_two_methods_as_two_optimizers(first):
    def train(make):
        run = Run(lambda p: None)
        optimizers = make(run.p)
        schedules = [torch.optim.lr_scheduler.OneCycleLR(o, 0.1, 9) for o in optimizers]
        for _ in range(8):
            for k, p in enumerate(run.p):
                p.grad = p.detach().cos() + k
            for one in (*optimizers, *schedules):
                one.step()
        return run.p

    def together(p):
        groups = [{"params": p[:1], "method": "muon"}, {"params": p[1:], "method": "adamw"}]
        return [talweg.torch.Optimizer(groups, first)]

    def apart(p):
        return [talweg.torch.Optimizer(p[:1], "muon"), talweg.torch.Optimizer(p[1:], "adamw")]

    torch.testing.assert_close(train(together), train(apart), rtol=0, atol=0)


def test_takes_frozen_tensors_of_any_type_and_repeated_names():
    layers = [torch.nn.Linear(2, 2) for _ in range(2)]
    frozen = [torch.ones(2, dtype=torch.bfloat16), torch.arange(2)]
    groups = [{"params": layer.named_parameters()} for layer in layers] + [{"params": frozen}]
    optimizer = talweg.torch.Optimizer(groups, "sgd", lr=1)
    before = [layer.weight.detach().clone() for layer in layers]
    for layer in layers:
        layer.weight.grad = torch.ones(2, 2)
    optimizer.step()
    assert all(torch.equal(layer.weight, b - 1) for layer, b in zip(layers, before, strict=True))
    assert copy.deepcopy(optimizer).native.names == ["bias", "bias#1", "weight", "weight#1"]
    frozen[0].grad = frozen[0].clone()
    with pytest.raises(TypeError, match="bfloat16"):
        optimizer.step()


def test_every_hook_fires():
    run, calls = Run(talweg.torch.Optimizer), []
    kinds = [
        f"{call}_{when}"
        for call in ("step", "state_dict", "load_state_dict")
        for when in ("pre", "post")
    ]
    for kind in kinds:
        getattr(run.optimizer, f"register_{kind}_hook")(lambda *_, kind=kind: calls.append(kind))
    run.step(1)
    run.optimizer.load_state_dict(run.optimizer.state_dict())
    assert calls == kinds


def test_a_solver_follows_too():
    p = [tensor(3, seed=seed) for seed in range(3)]
    p[1].requires_grad = False
    start = p[1].clone()
    optimizer = talweg.torch.Optimizer(p[:2], "lbfgs")

    def closure():
        optimizer.zero_grad()
        loss = sum((x - 1).cosh().sum() for x in p)
        loss.backward()
        return loss

    optimizer.step(closure, 2)
    twin, other = copy.deepcopy((p, optimizer))
    optimizer.param_groups[0]["params"].append(p[2])
    optimizer.step(closure, 100)
    torch.testing.assert_close(
        [p[0], p[1], p[2]], [torch.ones(3).double(), start, torch.ones(3).double()]
    )
    assert other.report.iterations == 2 and other.state[twin[0]]["s0"].any()
    optimizer.state.clear()
    optimizer.step(closure, 1)
    assert optimizer.report.iterations <= 1


def test_state_follows_a_native_load():
    run = Run(talweg.torch.Optimizer)
    run.step(3)
    run.optimizer.save("three.h5")
    other = Run(talweg.torch.Optimizer)
    other.optimizer.native.load("three.h5")
    torch.testing.assert_close(
        other.optimizer.state_dict()["state"], run.optimizer.state_dict()["state"]
    )


def test_resumes_under_zero_redundancy():
    python("""
import copy, torch, talweg.torch
from torch.distributed.optim import ZeroRedundancyOptimizer
store = "file://" + __file__ + ".store"
torch.distributed.init_process_group("gloo", init_method=store, rank=0, world_size=1)
def make(p):
    return ZeroRedundancyOptimizer([p], talweg.torch.Optimizer, method="sgd", lr=0.1, momentum=0.9)
p = torch.ones(1, requires_grad=True)
p.grad = torch.ones(1)
first = make(p)
first.step()
first.consolidate_state_dict()
second = make(p)
second.load_state_dict(copy.deepcopy(first.state_dict()))
second.step()
assert abs(p.item() - 0.71) < 1e-6, p
""")


def test_a_lazy_module_is_trained_once_it_has_its_parameters():
    weights = []
    for make in (torch.optim.Adam, talweg.torch.Optimizer):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.LazyLinear(3), torch.nn.Linear(3, 1))
        optimizer = make(model.parameters(), lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(torch.rand(5, 4)).square().sum().backward()
            optimizer.step()
        weights.append(model.state_dict())
    torch.testing.assert_close(*weights)


def test_a_checkpoint_holds_the_modules_buffers_too():
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
    for dtype in (torch.bool, torch.bfloat16, torch.complex64):
        model.register_buffer(f"of_{str(dtype)[6:]}", torch.zeros(2, 3, dtype=dtype).t())
    other = copy.deepcopy(model)
    optimizer = talweg.torch.Optimizer(model)
    talweg.torch.Optimizer(model.named_parameters()).save("bare.h5")
    model(torch.rand(8, 3)).square().sum().backward()
    optimizer.step()
    for buffer in model.buffers(recurse=False):
        buffer[0] = 1
    optimizer.save("network.h5")
    talweg.torch.Optimizer(other).load("network.h5")
    torch.testing.assert_close(other.state_dict(), model.state_dict(), rtol=0, atol=0)
    optimizer.load("bare.h5")
    assert optimizer.native.step_count == 0
