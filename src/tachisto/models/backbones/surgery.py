"""Stops a network at a layer, or starts it from one, without touching its `forward`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tachisto.models.backbones.trace import first_tensor


class _Reached(Exception):
    def __init__(self, value: Any) -> None:
        self.value = value


class Stop(nn.Module):
    """Takes the place of the first layer that is cut away, and ends the pass with its input."""

    def forward(self, *args: Any, **kwargs: Any) -> None:
        raise _Reached(first_tensor(*args, **kwargs))


def run(body: nn.Module, images: Tensor) -> Any:
    """`body`'s output, or whatever reaches a stop before that."""
    try:
        return body(images)
    except _Reached as reached:
        return reached.value


def run_through(body: nn.Module, images: Tensor, layer: str) -> Any:
    """The output of `layer`; nothing after it runs."""

    def stop(module: nn.Module, args: Any, output: Any) -> None:
        raise _Reached(output)

    with body.get_submodule(layer).register_forward_hook(stop):
        return run(body, images)


def run_reading(
    body: nn.Module, images: Tensor, layers: dict[str, str], reduce: Callable[[str, Tensor], Tensor]
) -> dict[str, Tensor]:
    """The reduced outputs of `layers`, a mapping from any names to the modules' own.

    "" is the whole pass. Without it, nothing runs after the last of them.
    """
    outputs = {}

    def keep(name: str) -> Callable[..., None]:
        def hook(module: nn.Module, args: Any, output: Any) -> None:
            # A copy, since an in-place ReLU may follow.
            outputs[name] = reduce(
                name, output if isinstance(output, Tensor) else output[0]
            ).clone()
            if len(outputs) == len(layers):
                raise _Reached(None)

        return hook

    with ExitStack() as hooks:
        for name, path in layers.items():
            if path:
                hooks.enter_context(body.get_submodule(path).register_forward_hook(keep(name)))
        last = run(body, images)
    return {name: outputs[name] if path else last.flatten(1) for name, path in layers.items()}


def run_after(
    body: nn.Module,
    output: Tensor,
    shapes: dict[str, tuple[int, ...]],
    image_shape: tuple[int, ...],
    layout: torch.memory_format,
) -> Any:
    """Go on from `output`, that of the last layer in `shapes`; none of those layers runs.

    The earlier ones return NaN, so that a connection which reaches back past the last one spoils
    the result visibly instead of slightly.
    """

    def blank(shape: tuple[int, ...]) -> Tensor:
        return output.new_full((), torch.nan).expand(len(output), *shape)

    stand_ins = {name: blank(shape) for name, shape in shapes.items()}
    # A following in-place ReLU must not overwrite the caller's tensor.
    layout = layout if output.ndim == 4 else torch.contiguous_format
    stand_ins[next(reversed(shapes))] = output.clone(memory_format=layout)
    with _answering(body, stand_ins):
        return run(body, blank(image_shape))


@contextmanager
def _answering(body: nn.Module, outputs: dict[str, Tensor]) -> Iterator[None]:
    def constant(value: Tensor) -> Callable[..., Tensor]:
        return lambda *args, **kwargs: value

    modules = [body.get_submodule(name) for name in outputs]
    for module, value in zip(modules, outputs.values(), strict=True):
        vars(module)["forward"] = constant(value)
    try:
        yield
    finally:
        for module in modules:
            del vars(module)["forward"]
