"""Learns a network's order of layers by running it once, which works for any torch module."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn


@dataclass
class Call:
    """A layer's part in the dry run. `start` and `end` share one clock with all other layers."""

    start: int
    input: Tensor | None
    end: int = 0
    output: Any = None
    times: int = 0


def first_tensor(*args: Any, **kwargs: Any) -> Tensor | None:
    return next((value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)), None)


def trace(body: nn.Module, images: Tensor) -> dict[str, Call]:
    """The layers that run, by name and in the order in which they start; "" is `body` itself."""
    calls: dict[str, Call] = {}
    clock = count()

    def on_start(name: str) -> Callable[..., None]:
        def hook(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            calls.setdefault(name, Call(next(clock), first_tensor(*args, **kwargs))).times += 1

        return hook

    def on_end(name: str) -> Callable[..., None]:
        def hook(module: nn.Module, args: tuple[Any, ...], output: Any) -> None:
            calls[name].end, calls[name].output = next(clock), output

        return hook

    handles = []
    for name, module in body.named_modules():
        handles.append(module.register_forward_pre_hook(on_start(name), with_kwargs=True))
        handles.append(module.register_forward_hook(on_end(name)))
    try:
        with torch.no_grad():
            body(images)
    finally:
        for handle in handles:
            handle.remove()
    return calls


def parameters_behind(output: Tensor) -> set[Tensor]:
    """The parameters on which `output` depends, read off its autograd graph."""
    found, seen, waiting = set(), set(), [output.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        if hasattr(node, "variable"):
            found.add(node.variable)
        waiting += [following for following, _ in node.next_functions]
    return found


def outermost(names: list[str]) -> list[str]:
    """Those of `names` that are not inside another of them."""
    given = set(names)
    return [name for name in names if given.isdisjoint(ancestors(name))]


def ancestors(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:depth]) for depth in range(len(parts))] if name else []
