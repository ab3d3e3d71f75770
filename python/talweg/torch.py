"""Talweg's methods as an optimizer of PyTorch's."""

import contextlib
import copy
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import talweg
from talweg import _core
from talweg._options import TABLES, add_options_to_help

Group = dict[str, Any]

# PyTorch's options that have two values, and those that only choose its own implementation.
PAIRS = {
    "betas": ("beta1", "beta2"),
    "etas": ("eta_minus", "eta_plus"),
    "step_sizes": ("step_min", "step_max"),
}
IGNORED = ("foreach", "fused", "capturable", "differentiable")


def _as_value(word: str) -> Any:
    with contextlib.suppress(ValueError):
        return float(word)
    return {"true": True, "false": False}.get(word, word)


def _keys_of(method: str) -> list[str]:
    """The options that a group with that method has."""
    tables = (TABLES["Every method"], TABLES[method.lower()])
    return [option.name for table in tables for option in table.options]


def _in_pytorchs_form(options: dict[str, Any]) -> Group:
    for key, names in PAIRS.items():
        if all(name in options for name in names):
            options[key] = tuple(options.pop(name) for name in names)
    return options


def _options_of(group: Group) -> dict[str, Any]:
    """A group's options as Talweg names them. Its other keys are those of schedulers and users."""
    options = dict(group)
    for key, names in PAIRS.items():
        if key in group:
            options = dict(zip(names, group[key], strict=True)) | options
    keys = _keys_of(group["method"])
    return {
        key: value.item() if isinstance(value, torch.Tensor) else value
        for key, value in options.items()
        if key in keys
    }


def _resolved(optimizer: talweg.Optimizer) -> Group:
    words = optimizer.resolved_options
    keys = _keys_of(words["method"])
    return _in_pytorchs_form({key: _as_value(words[key]) for key in keys if key in words})


def _stored_options(record: Group) -> dict[str, Any]:
    words = (word.partition("=") for word in record["attributes"]["options"].split())
    return {key: _as_value(value) for key, _, value in words}


@dataclass
class _Bound:
    """A parameter, with the array of Talweg's own into which its gradients are copied."""

    tensor: torch.Tensor
    gradient: torch.Tensor
    handle: talweg.Parameter
    address: int
    has_gradient: bool = True


class Optimizer(torch.optim.Optimizer):
    """Stands in for the optimizers of torch.optim, with any method that takes only gradients.

    `params` is what they take, or a module. Give a module or its `named_parameters()` if a
    simulation is to load the checkpoint, since state belongs to names. Without names they are p0,
    p1 and so on. Options are keywords, and a group may have its own, `method` among them.

    `native` is the talweg.Optimizer behind it, for bounds, checkpoints and K-FAC's layers.
    """

    def __init__(
        self, params: torch.nn.Module | Iterable[Any], method: str = "adam", **options: Any
    ) -> None:
        options = {key: value for key, value in options.items() if key not in IGNORED}
        if isinstance(params, torch.nn.Module):
            params = params.named_parameters()
        if isinstance(params, torch.Tensor | set):
            raise TypeError("talweg: params must be a sequence of tensors or groups, or a module")
        given: list[Any] = list(params)
        groups = (
            [dict(group) for group in given]
            if given and isinstance(given[0], dict)
            else [{"params": given}]
        )
        tensors = [item for group in groups for item in self._list_parameters(group)]
        if not tensors:
            raise ValueError("talweg: the optimizer got no parameters")
        self._is_on_device = any(
            (item[1] if isinstance(item, tuple) else item).device.type != "cpu" for item in tensors
        )
        self._arguments = {"method": method, **options}
        memory = {"memory": "device"} if self._is_on_device else {}
        self.native = talweg.Optimizer(**(memory | self._arguments))
        self.report = self.native.standing
        self._bound: list[list[_Bound]] = []
        self._seen: list[Group] = []  # each group, as it was when its options were last applied
        self._own: list[dict[str, Any]] = []  # the options that its parameters override
        super().__init__(groups, _resolved(self.native))
        self._shared = _options_of(self.defaults)
        self._apply_options()

    @staticmethod
    def _list_parameters(group: Group) -> list[Any]:
        given = group["params"]
        if isinstance(given, set):
            raise TypeError("talweg: the parameters of a group must be in an order, unlike a set")
        listed = group["params"] = [given] if isinstance(given, torch.Tensor) else list(given)
        return listed

    def add_param_group(self, param_group: Group) -> None:
        """Adds parameters, which may come with names. A group with a method has its defaults."""
        group = dict(param_group)
        items = self._list_parameters(group)
        count = sum(map(len, self._bound))
        names = group.pop("param_names", None) or [
            item[0] if isinstance(item, tuple) else f"p{count + k}" for k, item in enumerate(items)
        ]
        group["params"] = [item[1] if isinstance(item, tuple) else item for item in items]
        method = group.get("method", self.defaults["method"])
        is_own = method != self.defaults["method"]
        defaults = _resolved(talweg.Optimizer(method=method)) if is_own else self.defaults
        group = defaults | group
        super().add_param_group(dict(group))
        self.param_groups.pop()  # PyTorch has checked it, but added another method's defaults
        bound = []
        for name, tensor in zip(names, group["params"], strict=True):
            gradient = torch.zeros_like(tensor, requires_grad=False)
            handle = self.native.add(name, tensor, gradient)
            bound.append(_Bound(tensor, gradient, handle, tensor.data_ptr()))
        self.param_groups.append(group)
        self._bound.append(bound)
        self._own.append({})
        self._seen.append({})

    def _snapshots(self) -> list[Group]:
        return [
            {
                key: copy.copy(value)
                if isinstance(value, list)
                else value.tolist()
                if isinstance(value, torch.Tensor)
                else value
                for key, value in group.items()
                if key != "params"
            }
            for group in self.param_groups
        ]

    def _apply_options(self) -> None:
        """The first group sets the optimizer's options, so that a simulation can change them."""
        if (snapshots := self._snapshots()) == self._seen:
            return
        wanted = [_options_of(group) for group in self.param_groups]
        shared = wanted[0] if wanted[0]["method"] == self._shared["method"] else self._shared
        for options, own, bound in zip(wanted, self._own, self._bound, strict=True):
            inherits = options["method"] == shared["method"]
            changes = {
                key: value
                for key, value in options.items()
                if (value != own[key] if key in own else not inherits or value != shared[key])
            }
            for parameter in bound if changes else ():
                parameter.handle.options(**changes)
            own.update(changes)
        if changes := {
            key: value for key, value in shared.items() if value != self._shared.get(key)
        }:
            self.native.options(**changes)
        self._shared, self._seen = shared, snapshots

    def _parameters(self) -> Iterator[_Bound]:
        return (parameter for bound in self._bound for parameter in bound)

    def _follow_tensors(self) -> None:
        """Catches up with `tensor.data = ...`, and waits for PyTorch's kernels."""
        for parameter in self._parameters():
            if parameter.tensor.data_ptr() != parameter.address:
                parameter.gradient = torch.zeros_like(parameter.tensor, requires_grad=False)
                parameter.handle.rebind(parameter.tensor, parameter.gradient)
                parameter.address = parameter.tensor.data_ptr()
        self._wait()

    def _wait(self) -> None:
        if self._is_on_device:
            torch.get_device_module(next(self._parameters()).tensor.device).synchronize()

    def _take_step(self, loss: Any) -> None:
        self._follow_tensors()
        tensors, sources, targets = [], [], []
        for parameter in self._parameters():
            gradient = parameter.tensor.grad
            if parameter.has_gradient != (gradient is not None):
                parameter.has_gradient = gradient is not None
                parameter.handle.gradient_present(parameter.has_gradient)
            if gradient is not None:
                tensors.append(parameter.tensor)
                sources.append(gradient.to_dense() if gradient.is_sparse else gradient)
                targets.append(parameter.gradient)
        if sources:
            torch._foreach_copy_(targets, sources)
        self._wait()
        self.report = self.native.step(None if loss is None else float(loss))
        for tensor in tensors:  # so that autograd notices a graph that holds the old values
            torch.autograd.graph.increment_version(tensor)

    def step(self, closure: Callable[[], Any] | None = None, max_iter: int = 20) -> Any:
        """Takes one step, and returns the closure's loss. `report` then says more.

        A solver such as lbfgs needs the closure. It takes up to `max_iter` iterations, and leaves
        the best point in the parameters.
        """
        self._apply_options()
        ends = TABLES[self._shared["method"]].ends
        if ends and closure is None:
            raise ValueError(f"talweg: method={self._shared['method']} needs a closure")
        losses: list[Any] = []
        last = self.report.iterations + max_iter
        while not losses or (ends and self.report.running and self.report.iterations < last):
            with torch.enable_grad():
                losses.append(closure() if closure else None)
            with torch.no_grad():
                self._take_step(losses[-1])
        if ends and self.report.running:
            self.native.restore_best()
        return losses[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes weights and state as a checkpoint that C++, C and Fortran can load."""
        self._apply_options()
        self._follow_tensors()
        self.native.save(path)

    def load(self, path: str | os.PathLike[str]) -> None:
        """Loads weights and state from a checkpoint, and the groups' options too."""
        self._apply_options()
        self._follow_tensors()
        self.native.load(path)
        self.report = self.native.standing
        records = self._from_root(lambda: talweg.read_checkpoint(path, only_extras=True))
        for group, own, bound in zip(self.param_groups, self._own, self._bound, strict=True):
            if not bound:
                continue
            overrides = _stored_options(records["parameters"][bound[0].handle.name])
            stored = _stored_options(records["root"]) | overrides
            group.update(_in_pytorchs_form({key: stored[key] for key in _options_of(group)}))
            own.update(dict.fromkeys(overrides))  # so that they are set on its parameters again
        self._seen = []
        self._apply_options()

    def _from_root(self, make: Callable[[], Any]) -> Any:
        """Only rank 0 sees the temporary checkpoints."""
        comm = self._arguments.get("comm")
        return comm.bcast(make() if comm.rank == 0 else None) if comm else make()

    @contextlib.contextmanager
    def _saved(self) -> Iterator[tuple[Path, dict[str, Any]]]:
        """A temporary checkpoint, and its records."""
        with tempfile.TemporaryDirectory() as folder:
            path = self._from_root(lambda: Path(folder) / "state.h5")
            self.save(path)
            yield path, self._from_root(lambda: talweg.read_checkpoint(path))

    def state_dict(self) -> dict[str, Any]:
        """A copy of the state and the groups, without the weights, as torch.optim's have it."""
        with self._saved() as (_, records):
            parameters = records.pop("parameters")
        own = [parameters[parameter.handle.name] for parameter in self._parameters()]
        for record in (*own, records["root"], *records["shared"].values()):
            record["arrays"] = {name: torch.from_numpy(a) for name, a in record["arrays"].items()}
        for parameter, record in zip(self._parameters(), own, strict=True):
            del record["arrays"]["values"]
            step = torch.tensor(float(record["attributes"]["step"]))
            self.state[parameter.tensor] = {"step": step, **record["arrays"]}
        try:
            state: dict[str, Any] = super().state_dict()
        finally:
            self.state.clear()
        return state | {"talweg": records | {"attributes": [r["attributes"] for r in own]}}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes a `state_dict` of this class, or of the same element-wise method in torch.optim."""
        groups = state_dict["param_groups"]
        if [len(group["params"]) for group in groups] != list(map(len, self._bound)):
            raise ValueError("talweg: the state has other numbers of groups or parameters")
        keys = [key for group in groups for key in group["params"]]
        earlier = [dict(group) for group in self.param_groups]
        try:
            for group, stored in zip(self.param_groups, groups, strict=True):
                group.update({k: v for k, v in copy.deepcopy(stored).items() if k != "params"})
            with self._saved() as (path, records):
                self._merge(
                    records,
                    [state_dict["state"].get(key, {}) for key in keys],
                    state_dict.get("talweg"),
                )
                self._from_root(lambda: _core.write_checkpoint(path, records))
                self.native.load(path)
        except Exception:
            for group, kept in zip(self.param_groups, earlier, strict=True):
                group.clear()
                group.update(kept)
            raise
        self.report = self.native.standing

    def _merge(self, records: dict[str, Any], states: list[Group], ours: Group | None) -> None:
        """Puts loaded state into the records of this optimizer's own checkpoint."""
        steps = 0
        for index, (parameter, state) in enumerate(zip(self._parameters(), states, strict=True)):
            record = records["parameters"][parameter.handle.name]
            arrays, attributes = record["arrays"], record["attributes"]
            given = {name: value for name, value in state.items() if value is not None}
            # PyTorch's SGD counts no steps, and has a momentum once it has taken one.
            attributes["step"] = int(given.pop("step", bool(given)))
            if "mu_product" in given:
                attributes["mu_product"] = float(given.pop("mu_product"))
            if ours:
                attributes.update(_without_options(ours["attributes"][index]))
            if given and set(given) != set(arrays) - {"values"}:
                raise ValueError(
                    f"talweg: the state of {parameter.handle.name} has {sorted(given)}, and "
                    f"method={attributes['method']} needs {sorted(set(arrays) - {'values'})}"
                )
            for name in set(arrays) - {"values"}:
                arrays[name] = (
                    given[name].detach().cpu().numpy().astype(arrays[name].dtype)
                    if given
                    else 0 * arrays[name]
                )
            steps = max(steps, attributes["step"])
        records["root"]["attributes"]["step"] = (
            ours["root"]["attributes"]["step"] if ours else steps
        )
        for name, record in ours["shared"].items() if ours else ():
            attributes = records["shared"].get(name, {}).get("attributes", {})
            records["shared"][name] = {
                "attributes": attributes | _without_options(record["attributes"]),
                "arrays": {key: array.cpu() for key, array in record["arrays"].items()},
            }

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle is made anew from this. It lacks whatever was set through `native`."""
        groups = [
            group | {"param_names": [parameter.handle.name for parameter in bound]}
            for group, bound in zip(self.param_groups, self._bound, strict=True)
        ]
        return {"groups": groups, "arguments": self._arguments, "state_dict": self.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Optimizer.__init__(self, state["groups"], **state["arguments"])
        self.load_state_dict(state["state_dict"])


def _without_options(attributes: Group) -> Group:
    """The groups hold the options, so those in the records are left as they are."""
    return {key: value for key, value in attributes.items() if not key.endswith("options")}


add_options_to_help(Optimizer, "The optimizer", "Every method", *talweg.method_names())
