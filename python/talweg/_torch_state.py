"""Keeps PyTorch's `state` and the optimizer's own the same, by making one a view of the other."""

from typing import Any

import torch

from talweg._core import Tracker, Watch
from talweg._torch_members import Members

State = dict[torch.Tensor, dict[str, Any]]


def _piece_of(given: dict[str, Any], key: str, shape: torch.Size) -> Any:
    """A piece such as "exp_avg@0,256" may also be cut from the whole array."""
    name, _, offset = key.partition("@")
    if key in given or name not in given:
        return given.get(key)
    starts = map(int, offset.split(","))
    return given[name][tuple(slice(at, at + n) for at, n in zip(starts, shape, strict=True))]


class LiveState:
    """A parameter's entry is either live, or else what it is to start from."""

    def __init__(self, tracker: Tracker, members: Members) -> None:
        self.tracker, self.members = tracker, members
        self._views: dict[torch.Tensor, tuple[object, dict[str, tuple[torch.Tensor, int]]]] = {}
        self._state: State | None = None
        self._watch = Watch([])
        self._tensors: list[torch.Tensor] = []
        self._addresses: list[int] = []

    def may_have_changed(self, state: State) -> bool:
        """Since the last `show`, other than in place."""
        return (
            state is not self._state
            or self._watch.sees_change()
            or [tensor.data_ptr() for tensor in self._tensors] != self._addresses
        )

    def _is_live(self, state: State, tensor: torch.Tensor) -> bool:
        member, views = self._views.get(tensor, (None, {}))
        own = state.get(tensor, {})
        return member is self.members.all.get(tensor, False) and all(
            view.data_ptr() == address and own.get(key) is view
            for key, (view, address) in views.items()
        )

    def forget_changed(self, state: State) -> bool:
        """Drops the native state of entries that are no longer live. Returns whether there are any.

        The old views keep their memory, as an old tensor of PyTorch's would.
        """
        self._state = None
        changed = [tensor for tensor in self._views if not self._is_live(state, tensor)]
        members = self.members.all
        self.tracker.forget([members[t].handle.name for t in changed if t in members])
        for tensor in changed:
            del self._views[tensor]
        return bool(changed)

    def waiting(self, state: State) -> list[torch.Tensor]:
        """The parameters with an entry that is not live."""
        return [t for t in self.members.all if t not in self._views and state.get(t)]

    def adopt(self, state: State) -> bool:
        """Copies the entries that are not live into Talweg. Returns whether there were any."""
        if waiting := self.waiting(state):
            self.tracker.settle()
        for tensor in waiting:
            given = {key: value for key, value in state[tensor].items() if value is not None}
            try:
                self._fill(tensor, self._show(tensor), given)
            except Exception:
                self.tracker.forget([self.members.all[tensor].handle.name])
                del self._views[tensor]
                raise
            for key in {key.partition("@")[0] for key in self._views[tensor][1]}:
                state[tensor].pop(key, None)
            state[tensor].update((key, view) for key, (view, _) in self._views[tensor][1].items())
        return bool(waiting)

    def _fill(self, tensor: torch.Tensor, views: dict[str, torch.Tensor], given: Any) -> None:
        handle = self.members.all[tensor].handle
        # PyTorch's SGD and Muon count no steps, and have a momentum once they have taken one.
        given.setdefault("step", int(bool(given)))
        # PyTorch's Adagrad has its first sum from the start, and Talweg adds it in the first step.
        is_fresh = len(given) == 1 < len(views) or (given["step"] == 0 and "sum" in views)
        for key, view in () if is_fresh else views.items():
            piece = _piece_of(given, key, view.shape)
            if piece is None or (piece := torch.as_tensor(piece)).shape.numel() != view.numel():
                raise ValueError(
                    f"talweg: the state of {handle.name} has {sorted(given)}, and its method needs "
                    f"{key} of the shape {tuple(view.shape)}"
                )
            view.copy_(piece.detach().reshape(view.shape))

    def _show(self, tensor: torch.Tensor) -> dict[str, torch.Tensor]:
        member = self.members.all[tensor]
        arrays = self.tracker.show(member.handle.name)
        views = {key: torch.from_dlpack(array) for key, array in arrays.items()}
        self._views[tensor] = member, {key: (view, view.data_ptr()) for key, view in views.items()}
        return views

    def is_behind(self) -> bool:
        """Whether `show` has entries to change."""
        return any(self.tracker.catch_up())

    def show(self, state: State) -> None:
        """Brings the entries up to date with what Talweg has done."""
        gone, hidden = self.tracker.catch_up()
        if not gone and not hidden and state is self._state:
            return
        named = {member.handle.name: tensor for tensor, member in self.members.all.items()}
        self.tracker.forget(gone)
        for tensor in map(named.__getitem__, (*gone, *hidden)):
            for key, (view, _) in self._views.pop(tensor, (None, {}))[1].items():
                if state.get(tensor, {}).get(key) is view:
                    del state[tensor][key]
        for tensor in map(named.__getitem__, hidden):
            state.setdefault(tensor, {}).update(self._show(tensor))
        pairs = [pair for _, views in self._views.values() for pair in views.values()]
        self._tensors, self._addresses = [p[0] for p in pairs], [p[1] for p in pairs]
        self._state, self._watch = state, Watch([state, *state.values()])
