"""Finds a module's layers for K-FAC, and records their statistics through hooks."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

import talweg
from talweg._torch_members import Members


class _Hook:
    """Calls a method while its object lives. In a copy or a pickle, it does nothing."""

    def __init__(self, method: Callable[..., Any] | None = None) -> None:
        self._method = None if method is None else weakref.WeakMethod(method)

    def __call__(self, *arguments: Any) -> Any:
        method = self._method and self._method()
        return method(*arguments) if method else None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Hook, ()


def _options_of(module: nn.Module) -> dict[str, Any] | None:
    """None for any module that is no layer. A subclass may use its weight in another way."""
    if type(module) is nn.Linear:
        return {"kind": "dense"}
    if type(module) is not nn.Conv2d or module.groups != 1 or module.padding_mode != "zeros":
        return None
    left, right, top, bottom = module._reversed_padding_repeated_twice
    if (left, top) != (right, bottom):
        return None
    pairs = {"stride": module.stride, "padding": (top, left), "dilation": module.dilation}
    sides = {f"{key}_{side}": pair[k] for key, pair in pairs.items() for k, side in enumerate("hw")}
    return {"kind": "conv2d", **sides}


class Layers:
    """The Linear and Conv2d layers of a module. Its other parameters take the companion method.

    The curvature is the Gauss-Newton matrix of `loss` for what the module returns. It comes from a
    backward pass of its own, so the caller's passes and the scale of their loss cannot disturb it.
    """

    def __init__(
        self, native: talweg.Optimizer, members: Members, root: nn.Module, loss: str
    ) -> None:
        self._native, self._members, self._root, self._loss = native, members, root, loss
        self._layers: dict[nn.Module, talweg.Layer] | None = None
        self._calls: list[tuple[talweg.Layer, torch.Tensor, Any]] = []
        talweg.fill_cotangents(torch.empty(1, 1), torch.zeros(1, 1), loss=loss)  # checks its name
        hooks = [root.register_forward_pre_hook(_Hook(self._before_root))]
        hooks += [
            module.register_forward_hook(_Hook(self._after_layer))
            for module in root.modules()
            if _options_of(module) is not None
        ]
        hooks.append(root.register_forward_hook(_Hook(self._after_root)))
        weakref.finalize(self, lambda: [hook.remove() for hook in hooks])

    def declare(self) -> dict[nn.Module, talweg.Layer]:
        """Adds the layers when they are first needed, unless the caller has added any."""
        if self._layers is not None:
            return self._layers
        self._layers = {}
        if self._native.wants_statistics:
            return self._layers
        names = {t: m.handle.name for t, m in self._members.all.items() if t.requires_grad}
        by_weight: dict[Any, talweg.Layer] = {}
        for name, module in self._root.named_modules():
            if (options := _options_of(module)) is None:
                continue
            weight: Any = module.weight
            bias: Any = module.bias
            if weight in names:
                own = names.pop(weight), names.pop(bias, None)
                by_weight[weight] = self._native.add_layer(name or "layer", *own, **options)
            if weight in by_weight:
                self._layers[module] = by_weight[weight]
        return self._layers

    def _before_root(self, *_: Any) -> None:
        self._calls.clear()

    def _after_layer(self, module: nn.Module, inputs: Any, output: torch.Tensor) -> Any:
        if not output.requires_grad or module not in self.declare():
            return None
        if not self._native.wants_statistics:
            return None
        if output._is_view():  # an operation in place would cut it out of the graph
            output = output.clone()
        layer, x = self.declare()[module], inputs[0].detach()
        has_batch = x.dim() > (3 if isinstance(module, nn.Conv2d) else 1)
        x = (x if has_batch else x[None]).to(module.weight.dtype)
        self._calls.append((layer, x, torch.autograd.graph.get_gradient_edge(output)))
        return output

    def _after_root(self, _module: nn.Module, _inputs: Any, returned: Any) -> None:
        calls, self._calls = self._calls, []
        leaves = tree_leaves(returned)
        outputs = [leaf for leaf in leaves if torch.is_tensor(leaf) and leaf.requires_grad]
        if not calls or not outputs:
            return
        found = torch.autograd.grad(
            outputs,
            [edge for _, _, edge in calls],
            [self._probe(output, number) for number, output in enumerate(outputs)],
            retain_graph=True,
            allow_unused=True,
        )
        for (layer, x, _), cotangents in zip(calls, found, strict=True):
            if cotangents is not None:
                own = cotangents.to(x.dtype)
                self._members.wait()
                layer.record(x, own if own.dim() == x.dim() else own[None])

    def _probe(self, output: torch.Tensor, number: int) -> torch.Tensor:
        """Random cotangents, whose outer product has the loss's Hessian as its mean."""
        wide = torch.promote_types(output.dtype, torch.float32)
        rows = output.detach().reshape(-1, output.shape[-1] if output.dim() > 1 else 1).to(wide)
        probe = torch.empty_like(rows)
        self._members.wait()
        seed = (self._native.step_count % 2**31, number)
        talweg.fill_cotangents(probe, rows, loss=self._loss, estimator="probe", seed=seed)
        return probe.reshape(output.shape).to(output.dtype)
