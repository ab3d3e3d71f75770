"""Talweg's methods as an optimizer of PyTorch's."""

import functools
import math
import os
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

import talweg
from talweg._core import Tracker
from talweg._options import TABLES, add_options_to_help
from talweg._torch_layers import Layers
from talweg._torch_members import Members, give_settings
from talweg._torch_options import Group, GroupOptions, defaults_of
from talweg._torch_records import KEY, Records
from talweg._torch_state import LiveState, State

# PyTorch's options that only choose its own implementation.
IGNORED = ("foreach", "fused", "capturable", "differentiable")

# The options of PyTorch's LBFGS that have other names here.
LBFGS_NAMES = {"history_size": "history", "tolerance_grad": "gradient_tolerance"}
# Its line search is Talweg's own, and takes the place of the learning rate. Talweg's test of the
# changes does not depend on units.
LBFGS_IGNORED = ("lr", "line_search_fn", "tolerance_change")


def _observed_on_demand(step: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's wrapper for hooks and profiles takes longer than a small step, even without any."""
    observed = torch.optim.Optimizer.profile_hook_step(step)

    @functools.wraps(step)
    def either(self: "Optimizer", *args: Any, **keywords: Any) -> Any:
        is_observed = (
            self._optimizer_step_pre_hooks
            or self._optimizer_step_post_hooks
            or _global_optimizer_pre_hooks
            or _global_optimizer_post_hooks
            or torch.autograd._profiler_enabled()
        )
        return (observed if is_observed else step)(self, *args, **keywords)

    vars(either)["hooked"] = True
    return either


def _list_parameters(group: Group) -> list[Any]:
    given = group["params"]
    if isinstance(given, set):
        raise TypeError("talweg: the parameters of a group must be in an order, unlike a set")
    listed = group["params"] = [given] if isinstance(given, torch.Tensor) else list(given)
    return listed


def _tensor_in(item: Any) -> Any:
    return item[1] if isinstance(item, tuple) else item


def _as_extra(buffer: torch.Tensor) -> Any:
    """In a type that a checkpoint has, and that holds the values exactly."""
    real = torch.view_as_real(buffer) if buffer.is_complex() else buffer.to_dense()
    wide = torch.promote_types(
        real.dtype, torch.float32 if real.is_floating_point() else torch.int32
    )
    return real.to("cpu", wide).contiguous().numpy()


class Optimizer(torch.optim.Optimizer):
    """Stands in for the optimizers of torch.optim, with any method that takes only gradients.

    `params` is what they take, or a module. Give a module or its `named_parameters()` if a
    simulation is to load the checkpoint, since state belongs to names. Without names they are p0,
    p1 and so on. Options are keywords, and a group may have its own, `method` among them.

    As in torch.optim, `param_groups` says what is trained and how, `state` has the method's
    tensors, and both may be changed between steps. `native` is the talweg.Optimizer behind it, for
    bounds and checkpoints.

    With method="kfac", give a module, whose Linear and Conv2d layers it finds. `loss` may name what
    the module's output is for: "normal", the default, or "categorical" or "bernoulli" for logits.
    """

    state: State
    param_groups: list[Group]

    def __init__(
        self, params: torch.nn.Module | Iterable[Any], method: str = "adam", **options: Any
    ) -> None:
        options = {key: value for key, value in options.items() if key not in IGNORED}
        limits = {"max_iter": 20, "max_eval": None}
        if method.lower() == "lbfgs":
            limits = {key: options.pop(key, default) for key, default in limits.items()}
            options = {
                LBFGS_NAMES.get(k, k): v for k, v in options.items() if k not in LBFGS_IGNORED
            }
        self._limits = limits
        module = params if isinstance(params, torch.nn.Module) else None
        finds_layers = module is not None and method.lower() == "kfac"
        loss = options.pop("loss", "normal") if finds_layers else ""
        if isinstance(params, torch.Tensor | set):
            raise TypeError("talweg: params must be a sequence of tensors or groups, or a module")
        given: list[Any] = list(params if module is None else module.named_parameters())
        if not given:
            raise ValueError("talweg: the optimizer got no parameters")
        groups = (
            [dict(group) for group in given] if isinstance(given[0], dict) else [{"params": given}]
        )
        tensors = [_tensor_in(item) for group in groups for item in _list_parameters(group)]
        on_device = any(not tensor.is_cpu for tensor in tensors)
        self._memory = {"memory": options.get("memory", "device" if on_device else "host")}
        self._arguments = {"method": method, **options}
        self.native = talweg.Optimizer(**(self._memory | self._arguments))
        self.report = self.native.standing
        defaults = defaults_of(self.native)
        comm = options.get("comm")
        self._ends = TABLES[defaults["method"]].ends
        self._has_solver = self._ends or defaults["method"] == "kfac"
        # Such state is more than the parameters' tensors, and such steps take fixed addresses.
        self._has_records = self._has_solver or bool(comm and comm.size > 1)
        self._tracker = Tracker(self.native)
        self._options = GroupOptions(self.native, defaults)
        self._members = Members(self.native, self._tracker, module)
        self._live = LiveState(self._tracker, self._members)
        self._records = Records(self.native, comm)
        self._groups: list[Group] | None = None  # the list that was last followed
        super().__init__(groups, defaults)
        self._catch_up()
        self._layers = None
        if module is not None and finds_layers:
            self._layers = Layers(self.native, self._members, module, loss)

    def _declare_layers(self) -> None:
        """A file or a state has K-FAC's layers, even before the first step."""
        if self._layers is not None:
            self._layers.declare()

    def add_param_group(self, param_group: Group) -> None:
        """Adds parameters, which may come with names. A group with a method has its defaults."""
        group = dict(param_group)
        items = _list_parameters(group)
        if items and all(isinstance(item, tuple) for item in items):
            group["param_names"] = [item[0] for item in items]
        group["params"] = list(map(_tensor_in, items))
        # PyTorch checks the tensors. It would add another method's defaults, and refuse a group
        # without names beside one with names.
        has_names = self.param_groups and "param_names" in self.param_groups[0]
        super().add_param_group(
            {"params": group["params"]} | ({"param_names": []} if has_names else {})
        )
        method = group.get("method", self.defaults["method"])
        is_own = method != self.defaults["method"]
        defaults = (
            defaults_of(talweg.Optimizer(method=method, **self._memory))
            if is_own
            else self.defaults
        )
        self.param_groups[-1] = defaults | group
        self._options.mirror_momentum(self.param_groups[-1])
        if self._groups is None:
            return
        try:
            self._catch_up()
        except Exception:
            self.param_groups.pop()
            raise

    def _catch_up(self) -> None:
        """Makes `native`, `param_groups` and `state` agree."""
        self._pass_on_changes()
        self._live.show(self.state)

    def _pass_on_changes(self) -> None:
        groups, members = self.param_groups, self._members
        has_new_options = self._options.may_have_changed()
        if (
            groups is not self._groups
            or members.may_have_changed()
            or (has_new_options and not members.has_lists_of(groups))
            or self._live.may_have_changed(self.state)
        ):
            self._follow()
        elif has_new_options:
            self._options.apply(groups, members.by_group(len(groups)))

    def _follow(self) -> None:
        groups, members = self.param_groups, self._members
        if self._live.forget_changed(self.state) and self._has_solver:
            self._restart()
        if self._ends and {t for group in groups for t in group["params"]} != members.listed():
            self._restart()
        members.follow(groups, self._options)
        self._groups = groups
        self._live.forget_changed(self.state)
        entries = [self.state.get(tensor, {}) for tensor in members.all]
        rest = next((entry[KEY] for entry in entries if KEY in entry), None)
        if rest is not None:
            members.wait()
            self._records.load(self._names(), entries, rest)
            for tensor in members.all:
                self.state.pop(tensor, None)
            self.report = self.native.standing
        elif self._has_solver:  # what is left of its state has no meaning
            for tensor in self._live.waiting(self.state):
                del self.state[tensor]
        elif self._live.adopt(self.state):
            steps = (int(self.state[t]["step"]) for t in members.all if self.state.get(t))
            self._tracker.continue_from(max(steps))

    def _restart(self) -> None:
        """A solver's state makes sense only as a whole."""
        self.native.restart()
        self.report = self.native.standing

    def _names(self) -> list[str]:
        return [member.handle.name for member in self._members.all.values()]

    @_observed_on_demand
    def step(self, closure: Callable[[], Any] | None = None, max_iter: int | None = None) -> Any:
        """Takes one step, and returns the closure's loss. `report` then says more.

        A solver such as lbfgs needs the closure. It takes up to `max_iter` iterations, which are 20
        unless the constructor has said otherwise, and leaves the best point in the parameters.
        """
        if closure is None:
            if self._ends:
                raise ValueError(f"talweg: method={self.defaults['method']} needs a closure")
            return self._take_step(None)
        if self._ends:
            self._catch_up()
        losses: list[Any] = []
        first = self.report.iterations
        last = first + (self._limits["max_iter"] or 0 if max_iter is None else max_iter)
        while not losses or (self._ends and self.report.running and self.report.iterations < last):
            with torch.enable_grad():
                losses.append(closure())
            with torch.no_grad():
                self._take_step(None if losses[-1] is None else float(losses[-1]))
            is_spent = len(losses) >= (self._limits["max_eval"] or math.inf)
            if not self._members.all or (is_spent and self.report.iterations > first):
                break
        if self._ends and self.report.running and self._members.all:
            self.native.restore_best()
        return losses[0]

    def _take_step(self, objective: float | None) -> None:
        self._pass_on_changes()
        if self._members.all:
            self.report = self._members.step(objective, self._has_records, self._ends)
        self._live.show(self.state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes weights and state as a checkpoint that C++, C and Fortran can load.

        If the optimizer was given a module, its buffers go in as extras.
        """
        self._catch_up()
        self._declare_layers()
        self._members.wait()
        own = self._members.buffers()
        buffers = self._records.from_root(lambda: {k: _as_extra(v) for k, v in own.items()})
        try:
            for name, array in buffers.items():
                self.native.add_extra(name, array)
            self.native.save(path)
        finally:
            self._tracker.remove_extras(list(buffers))

    def load(self, path: str | os.PathLike[str]) -> None:
        """Loads weights and state from a checkpoint, and the groups' options too."""
        self._catch_up()
        self._declare_layers()
        self._members.wait()
        self.native.load(path)
        self.report = self.native.standing
        records = self._records.from_root(lambda: talweg.read_checkpoint(path, only_extras=True))
        for name, buffer in self._members.buffers().items():
            if (stored := records["root"]["arrays"].get(name)) is not None:
                real = torch.view_as_real(buffer) if buffer.is_complex() else buffer
                real.copy_(torch.from_numpy(stored))
        for index, handles in enumerate(self._members.by_group(len(self.param_groups))):
            if handles:
                own = records["parameters"][handles[0].name]
                self._options.adopt(self.param_groups[index], index, records["root"], own)
        self._catch_up()

    def _whole_state(self) -> State:
        """`state` itself, unless that does not hold everything."""
        self._declare_layers()
        if self._has_records or self._options.may_have_changed() or self._live.is_behind():
            self._catch_up()
        if not any(self.state.values()):
            return self.state
        if not self._has_records:
            self._tracker.settle()
            return self.state
        self._members.wait()
        entries = self._records.entries(self._names())
        return self.state | dict(zip(self._members.all, entries, strict=True))

    def state_dict(self) -> dict[str, Any]:
        """The state and the groups, as torch.optim's have them. Like those, it is no copy."""
        live, self.state = self.state, self._whole_state()
        try:
            packed: dict[str, Any] = super().state_dict()
        finally:
            self.state = live
        return packed | {"step_count": self.native.step_count}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes a `state_dict` of this class, or of the same element-wise method in torch.optim."""

        def set_aside(_: object, loaded: dict[str, Any]) -> dict[str, Any]:
            """PyTorch would convert every tensor to its parameter's type."""
            self._loading = loaded
            return loaded | {"state": {}}

        with self.register_load_state_dict_pre_hook(set_aside):
            super().load_state_dict(state_dict)

    def _finish_loading(self, groups: list[Group]) -> None:
        loaded = self.__dict__.pop("_loading")
        keys = [key for group in loaded["param_groups"] for key in group["params"]]
        tensors = dict(zip(keys, (t for group in groups for t in group["params"]), strict=True))
        state = {tensors.get(key, key): dict(entry) for key, entry in loaded["state"].items()}
        if KEY in loaded:  # where release 0.2 has put it
            state[next(iter(state))][KEY] = loaded[KEY]
        earlier = dict(self._whole_state()), [dict(group) for group in self.param_groups]
        step_count = self.native.step_count
        try:
            merged = [own | new for own, new in zip(self.param_groups, groups, strict=True)]
            self._install(state, merged, loaded.get("step_count"))
        except Exception:
            self._install(*earlier, step_count)
            raise

    def _install(self, state: State, groups: list[Group], step_count: int | None) -> None:
        for own, new in zip(self.param_groups, groups, strict=True):
            own.clear()
            own.update(new)
        self.state.clear()
        if self._live.forget_changed(self.state) and self._has_solver:
            self._restart()
        self._tracker.continue_from(0)
        self.state.update(state)
        self._catch_up()
        if step_count is not None:
            self._tracker.continue_from(step_count)
        self.report = self.native.standing

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle is made anew from this. It lacks K-FAC's layers, and any functions."""
        state_dict, members = self.state_dict(), self._members.all
        groups = [
            group
            | {
                "param_names": [
                    members[t].handle.name if t in members else "" for t in group["params"]
                ]
            }
            for group in self.param_groups
        ]
        settings = {name: self._tracker.settings(name) for name in self._names()}
        return {
            "groups": groups,
            "arguments": self._arguments,
            "state_dict": state_dict,
            "settings": settings,
            "limits": self._limits,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """PyTorch's `load_state_dict` calls this too, between its hooks."""
        if "arguments" not in state:
            return self._finish_loading(state["param_groups"])
        Optimizer.__init__(self, state["groups"], **state["arguments"])
        self._limits = state.get("limits", self._limits)
        for name, settings in state.get("settings", {}).items():
            give_settings(self.native.parameter(name), settings)
        self.load_state_dict(state["state_dict"])


add_options_to_help(Optimizer, "The optimizer", "Every method", *talweg.method_names())
