"""Keeps an optimizer's parameters in step with the tensors in PyTorch's groups."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from talweg._core import Optimizer, Parameter, StepReport, Tracker, Watch
from talweg._torch_options import Group, GroupOptions

Layout = tuple[tuple[int, ...], torch.Size, torch.dtype]
REAL_TYPES = (torch.float32, torch.float64)


def _places_of(tensors: list[torch.Tensor]) -> list[tuple[Any, ...]]:
    return [(t.data_ptr(), t.stride(), t.shape, t.dtype) for t in tensors]


def give_settings(handle: Parameter, settings: dict[str, Any]) -> None:
    """Takes what `Tracker.settings` has returned."""
    lower, upper = settings["limits"].tolist()
    handle.bounds(settings.get("lower", lower), settings.get("upper", upper))
    for call in {"weights", "scale"} & set(settings):
        getattr(handle, call)(settings[call])


@dataclass
class Member:
    """A tensor that the optimizer has, under a name."""

    tensor: torch.Tensor
    handle: Parameter
    group: int
    place: tuple[Any, ...]
    strides: tuple[int, ...] = ()  # those that PyTorch gives its gradients
    buffer: torch.Tensor | None = None  # for a gradient that cannot be read where it is

    def copy_of(self, gradient: torch.Tensor | None) -> torch.Tensor:
        """It stays at one address."""
        if self.buffer is None:
            self.buffer = torch.empty_like(self.tensor, requires_grad=False)
        if gradient is None:
            return self.buffer.zero_()
        if gradient.shape != self.buffer.shape:
            raise ValueError(f"talweg: the gradient of {self.handle.name} has another shape")
        return self.buffer.copy_(gradient.detach().to_dense())


class Members:
    """The tensors of float32 and float64 in the groups. Others may be there if they are frozen."""

    def __init__(self, native: Optimizer, tracker: Tracker, module: torch.nn.Module | None) -> None:
        self.native, self.tracker, self.module = native, tracker, module
        self.all: dict[torch.Tensor, Member] = {}
        self._listed: list[torch.Tensor] = []
        self._places: list[tuple[Any, ...]] = []
        self._lists: list[Any] = []
        self._watch: Watch | None = None
        self._tensors: list[torch.Tensor] = []  # in the tracker's order
        self._others: list[torch.Tensor] = []
        self._stepped: list[torch.Tensor] = []
        self._layouts: list[Layout | None] | None = None  # of gradients that were read in place

    def may_have_changed(self) -> bool:
        """Since the last `follow`. A group that has been given another list does not show here."""
        if self._watch is None or self._watch.sees_change():
            return True
        return _places_of(self._listed) != self._places

    def has_lists_of(self, groups: list[Group]) -> bool:
        """Whether the groups still have the very lists that `follow` has seen."""
        now = [groups, *(group["params"] for group in groups)]
        return list(map(id, now)) == list(map(id, self._lists))

    def listed(self) -> set[torch.Tensor]:
        """The tensors that the groups had at the last `follow`."""
        return set(self._listed)

    def buffers(self) -> dict[str, torch.Tensor]:
        """What else the module has in its `state_dict`, such as BatchNorm's statistics."""
        named = {} if self.module is None else self.module.state_dict(keep_vars=True)
        tensors = {name: item for name, item in named.items() if isinstance(item, torch.Tensor)}
        return {name: item.detach() for name, item in tensors.items() if item not in self.all}

    def by_group(self, count: int) -> list[list[Parameter]]:
        """The parameters of each group."""
        handles: list[list[Parameter]] = [[] for _ in range(count)]
        for member in self.all.values():
            handles[member.group].append(member.handle)
        return handles

    def follow(self, groups: list[Group], options: GroupOptions) -> None:
        """Adds, removes and rebinds parameters, and passes on the groups' options."""
        self._watch = self._layouts = None
        self._listed = [tensor for group in groups for tensor in group["params"]]
        # A lazy module's parameters get their memory in its first call.
        lazy = set(filter(torch.nn.parameter.is_lazy, self._listed))
        self._others = [tensor for tensor in self._listed if tensor.dtype not in REAL_TYPES]
        left_out = lazy.union(self._others)
        wanted: dict[torch.Tensor, int] = {}
        for index, group in enumerate(groups):
            wanted.update((tensor, index) for tensor in group["params"] if tensor not in left_out)
        self._refuse_others(tensor for tensor in self._others if tensor.requires_grad)
        try:
            former = dict(self._remove_or_rebind(wanted))
            options.apply(groups, self.by_group(len(groups)))
            self._add(groups, wanted, former, options)
        finally:
            self._arrange()
        if lazy:
            return
        self._places = _places_of(self._listed)
        self._lists = [groups, *(group["params"] for group in groups)]
        self._watch = Watch(self._lists)

    @staticmethod
    def _refuse_others(trained: Iterator[torch.Tensor]) -> None:
        for tensor in trained:
            raise TypeError(
                f"talweg: a parameter of {tensor.dtype} cannot be trained; make it float32 or "
                "float64, or freeze it"
            )

    def _remove_or_rebind(
        self, wanted: dict[torch.Tensor, int]
    ) -> Iterator[tuple[torch.Tensor, tuple[str, dict[str, Any]]]]:
        """Yields the name and the settings of each tensor that is to be added again."""
        for tensor, member in list(self.all.items()):
            (place,) = _places_of([tensor])
            if wanted.get(tensor) != member.group or place[2:] != member.place[2:]:
                name = member.handle.name
                settings = self.tracker.settings(name)
                self.tracker.remove(name)
                del self.all[tensor]
                if tensor in wanted:
                    yield tensor, (name, settings)
            elif place != member.place:
                member.handle.rebind(tensor)
                member.place, member.buffer = place, None

    def _add(
        self,
        groups: list[Group],
        wanted: dict[torch.Tensor, int],
        former: dict[torch.Tensor, tuple[str, dict[str, Any]]],
        options: GroupOptions,
    ) -> None:
        if len(wanted) == len(self.all):
            return
        names = {tensor: f"p{k}" for k, tensor in enumerate(self._listed)}
        for group in groups:
            if len(group.get("param_names", ())) == len(group["params"]):
                names.update(zip(group["params"], group.get("param_names", ()), strict=True))
        if self.module is not None:
            names.update((tensor, name) for name, tensor in self.module.named_parameters())
        taken = {*self.native.names, *(name for name, _ in former.values())}
        for tensor, index in wanted.items():
            if tensor in self.all:
                continue
            variants = (f"{names[tensor]}#{k}" if k else names[tensor] for k in itertools.count())
            name, settings = former.get(tensor) or (next(n for n in variants if n not in taken), {})
            taken.add(name)
            handle = self.native.add(name, tensor)
            self.all[tensor] = Member(tensor, handle, index, *_places_of([tensor]))
            if options.own[index]:
                handle.options(**options.own[index])
            if settings:
                give_settings(handle, settings)

    def _arrange(self) -> None:
        self.all = {
            tensor: self.all[tensor] for tensor in (*self._listed, *self.all) if tensor in self.all
        }
        self._tensors = list(self.all)
        for tensor, member in self.all.items():
            member.strides = torch.empty_like(tensor, device="meta").stride()
        members = self.all.values()
        self.tracker.arrange([m.handle.name for m in members], [m.strides for m in members])

    def _readable(self, gradients: list[Any], copies: bool, fills: bool) -> list[Any]:
        """The gradients, or copies of those that cannot be read in place."""
        readable = []
        for member, gradient in zip(self.all.values(), gradients, strict=True):
            tensor = member.tensor
            is_in_place = (
                gradient is not None
                and not copies
                and gradient.layout == torch.strided
                and (gradient.shape, gradient.dtype) == (tensor.shape, tensor.dtype)
                and gradient.device == tensor.device
                and all(
                    extent == 1 or own == usual
                    for extent, own, usual in zip(
                        tensor.shape, gradient.stride(), member.strides, strict=True
                    )
                )
            )
            is_absent = gradient is None and not fills
            readable.append(gradient if is_in_place or is_absent else member.copy_of(gradient))
        self._stepped = [t for t, g in zip(self._tensors, readable, strict=True) if g is not None]
        return readable

    def wait(self) -> None:
        """For PyTorch's kernels."""
        if self._tensors and not self._tensors[0].is_cpu:
            torch.get_device_module(self._tensors[0].device).synchronize()

    def step(self, objective: float | None, copies: bool, fills: bool) -> StepReport:
        """With `copies`, the gradients must stay at one address. With `fills`, None means zeros."""
        if self._others:
            self._refuse_others(tensor for tensor in self._others if tensor.grad is not None)
        gradients = [tensor.grad for tensor in self._tensors]
        try:
            layouts = [g if g is None else (g.stride(), g.shape, g.dtype) for g in gradients]
        except RuntimeError:  # a sparse gradient may have no strides
            layouts = []
        if layouts != self._layouts:
            given, gradients = gradients, self._readable(gradients, copies, fills)
            is_in_place = all(a is b for a, b in zip(given, gradients, strict=True))
            self._layouts = layouts if is_in_place else None
        self.wait()
        report = self.tracker.step([g if g is None else g.data_ptr() for g in gradients], objective)
        # So that autograd notices a graph that holds the old values.
        torch.autograd.graph.increment_version(self._stepped)
        return report
