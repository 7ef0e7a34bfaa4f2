"""Folds fixed BatchNorm layers into the convolutions before them."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn


@torch.no_grad()
def fold_batch_norm(network: nn.Module, dry_run: Callable[[], Any]) -> None:
    """For a network that will only be run. It stays as it is if folding would change its result."""
    pairs = _find_pairs(network, dry_run)
    if not pairs or not _only_norms_read(network, pairs, dry_run):
        return
    for name, convolution in pairs.items():
        norm = copy.deepcopy(network.get_submodule(name)).double().eval()
        # Read off its outputs, since each library's frozen kind keeps its own epsilon.
        levels = torch.arange(2.0).double().view(2, 1, 1, 1)
        offset, at_one = norm(levels.expand(2, convolution.out_channels, 1, 1)).flatten(1)
        gain = at_one - offset
        if convolution.bias is not None:
            offset = offset + gain * convolution.bias
        convolution.weight.copy_(convolution.weight * gain[:, None, None, None])
        convolution.bias = nn.Parameter(offset.float(), requires_grad=False)
        network.set_submodule(name, nn.Identity())


def _is_plain_convolution(module: nn.Module) -> bool:
    return type(module) is nn.Conv2d


def _find_pairs(network: nn.Module, dry_run: Callable[[], Any]) -> dict[str, nn.Conv2d]:
    """By each norm's name, the convolution whose output it takes; both must run just once."""
    outputs: list[tuple[Any, Tensor]] = []
    inputs: list[tuple[str, Tensor]] = []
    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if _is_plain_convolution(module):
                hooks.enter_context(
                    module.register_forward_hook(lambda m, _, out: outputs.append((m, out)))
                )
            elif type(module).__name__.endswith("BatchNorm2d") and not module.training:
                hooks.enter_context(
                    module.register_forward_pre_hook(
                        lambda _, args, name=name: inputs.append((name, args[0]))
                    )
                )
        dry_run()
    makers = {id(output): module for module, output in outputs}
    runs = [module for module, _ in outputs] + [name for name, _ in inputs]
    return {
        name: makers[id(given)]
        for name, given in inputs
        # A version above 0 means that something changed the output in place on its way.
        if id(given) in makers and given._version == 0
        if runs.count(name) == runs.count(makers[id(given)]) == 1
        if getattr(network.get_submodule(name), "running_var", None) is not None
    }


def _only_norms_read(
    network: nn.Module, pairs: dict[str, nn.Conv2d], dry_run: Callable[[], Any]
) -> bool:
    """Every other reader of a convolution's output is given NaN, which then shows somewhere."""
    real: dict[nn.Module, Tensor] = {}
    spoilt = []

    def hide(module: nn.Module, args: Any, output: Tensor) -> Tensor:
        real[module] = output
        return torch.full_like(output, torch.nan)

    def watch(module: nn.Module, args: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.isnan().any():
            spoilt.append(module)

    with ExitStack() as hooks:
        for module in network.modules():
            hooks.enter_context(module.register_forward_hook(watch))
        for name, convolution in pairs.items():
            hooks.enter_context(convolution.register_forward_hook(hide))
            hooks.enter_context(
                network.get_submodule(name).register_forward_pre_hook(
                    lambda *_, convolution=convolution: real.pop(convolution)
                )
            )
        dry_run()
    return not spoilt
