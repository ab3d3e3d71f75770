"""The options in PyTorch's parameter groups, as those of an optimizer and its parameters."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import torch

from talweg._core import Optimizer, Parameter, Watch
from talweg._options import TABLES

Group = dict[str, Any]

# PyTorch's options that have two values.
PAIRS = {
    "betas": ("beta1", "beta2"),
    "etas": ("eta_minus", "eta_plus"),
    "step_sizes": ("step_min", "step_max"),
}


def _as_value(word: str) -> Any:
    with contextlib.suppress(ValueError):
        return float(word)
    return {"true": True, "false": False}.get(word, word)


@functools.cache
def _keys_of(method: str) -> dict[str, None]:
    """The options that a group with that method has."""
    tables = (TABLES["Every method"], TABLES[method.lower()])
    return dict.fromkeys(option.name for table in tables for option in table.options)


def _in_pytorchs_form(options: dict[str, Any]) -> Group:
    for key, names in PAIRS.items():
        if all(name in options for name in names):
            options[key] = tuple(options.pop(name) for name in names)
    return options


def _options_of(group: Group) -> dict[str, Any]:
    """A group's options as Talweg names them. Its other keys are those of schedulers and users."""
    options = group
    for key, names in PAIRS.items():
        if key in group:
            options = dict(zip(names, group[key], strict=True)) | options
    return {
        key: value.item() if isinstance(value, torch.Tensor) else value
        for key in _keys_of(group["method"])
        if (value := options.get(key)) is not None
    }


def defaults_of(optimizer: Optimizer) -> Group:
    """Its options, in the form of a group."""
    words = optimizer.resolved_options
    keys = _keys_of(words["method"])
    return _in_pytorchs_form({key: _as_value(words[key]) for key in keys if key in words})


def _stored_options(record: Group) -> dict[str, Any]:
    words = (word.partition("=") for word in record["attributes"]["options"].split())
    return {key: _as_value(value) for key, _, value in words}


def _momentum_in(group: Group, key: str) -> Any:
    return group[key][0] if key == "betas" else group[key]


def _set_momentum(group: Group, key: str, value: Any) -> None:
    group[key] = (value, *group.get(key, (0.0, 0.0))[1:]) if key == "betas" else value


class GroupOptions:
    """The first group sets the optimizer's options, so that a simulation can change them."""

    def __init__(self, native: Optimizer, defaults: Group) -> None:
        self.native = native
        self.shared = _options_of(defaults)
        self.own: list[dict[str, Any]] = []  # for each group, what its parameters override
        self._watch: Watch | None = None
        # Cyclic schedulers set the same key in every group, and choose it by the defaults.
        self._cycled = "betas" if "betas" in defaults else "momentum"
        self._momenta: dict[int, Any] = {}

    def may_have_changed(self) -> bool:
        """Since the last `apply`."""
        return self._watch is None or self._watch.sees_change()

    def mirror_momentum(self, group: Group) -> None:
        """Makes the schedulers' key stand for the momentum of a method that calls it otherwise."""
        keys = _keys_of(group["method"])
        if ("beta1" if self._cycled == "betas" else "momentum") in keys:
            return
        real = "momentum" if self._cycled == "betas" else "betas"
        if real not in group:
            if self._cycled == "betas":
                group.setdefault("betas", (0.0, 0.0))
            return
        if self._cycled in group and id(group) in self._momenta:
            cycled = _momentum_in(group, self._cycled)
            if cycled != self._momenta[id(group)]:
                _set_momentum(group, real, cycled)
        self._momenta[id(group)] = _momentum_in(group, real)
        _set_momentum(group, self._cycled, self._momenta[id(group)])

    def apply(self, groups: list[Group], members: Sequence[Sequence[Parameter]]) -> None:
        """Passes on what has changed. `members` has the parameters of each group."""
        self._watch = None
        for group in groups:
            self.mirror_momentum(group)
        self.own = [self.own[k] if handles else {} for k, handles in enumerate(members)]
        wanted = [_options_of(group) for group in groups]
        is_first_shared = wanted and wanted[0]["method"] == self.shared["method"]
        shared = wanted[0] if is_first_shared else self.shared
        for options, own, handles in zip(wanted, self.own, members, strict=True):
            if options is shared and not own:
                continue
            inherited = shared if options["method"] == shared["method"] else {}
            changes = {k: v for k, v in options.items() if v != own.get(k, inherited.get(k))}
            for handle in handles if changes else ():
                handle.options(**changes)
            own.update(changes)
        if changes := {
            key: value for key, value in shared.items() if value != self.shared.get(key)
        }:
            self.native.options(**changes)
        self.shared = shared
        values = [value for group in groups for key, value in group.items() if key != "params"]
        lists = [value for value in values if isinstance(value, list | tuple)]
        # A tensor can change in place, so a group with one is read at every step.
        if not any(isinstance(v, torch.Tensor) for items in (values, *lists) for v in items):
            self._watch = Watch([*groups, *lists])

    def adopt(self, group: Group, index: int, root: Group, parameter: Group) -> None:
        """Gives a group the options of a checkpoint's records."""
        overrides = _stored_options(parameter)
        stored = _stored_options(root) | overrides
        # An earlier release has not stored the options that came after it.
        known = {key: stored[key] for key in _options_of(group) if key in stored}
        group.update(_in_pytorchs_form(known))
        # They may no longer be what is noted here, so they are set on its parameters again.
        self.own[index].update(dict.fromkeys(overrides))
        self._watch = None
