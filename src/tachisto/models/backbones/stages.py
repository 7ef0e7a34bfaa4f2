"""Finds where a network's stages end and how its maps are laid out, from one dry run."""

from collections import Counter

import torch
from torch import Tensor, nn

from tachisto.models.backbones.trace import Call, outermost


def output_of(call: Call) -> Tensor | None:
    """A layer may give its tensor first among other things."""
    output = call.output
    output = list(output.values()) if isinstance(output, dict) else output
    output = output[0] if isinstance(output, tuple | list) and output else output
    return output if isinstance(output, Tensor) else None


def with_channels_last(body: nn.Module, calls: dict[str, Call]) -> set[str]:
    """The layers whose maps are (n, height, width, channels), as Swin's are.

    Sizes cannot tell, since a side may equal the number of channels. The latest weights can: a
    linear layer or a LayerNorm works on the last axis.
    """
    found, latest = set(), None
    for name, call in sorted(calls.items(), key=lambda pair: pair[1].end):
        layer, output = body.get_submodule(name), output_of(call)
        if isinstance(layer, nn.Conv2d):
            latest = None
        elif isinstance(layer, nn.Linear | nn.LayerNorm) and output is not None:
            latest = (
                output if layer.weight is None or len(layer.weight) == output.shape[-1] else None
            )
        if latest is None or output is None or output.ndim != 4 or output.stride(3) != 1:
            continue
        if output.shape[3] == latest.shape[-1] and latest.ndim > 2:
            turned = output.permute(0, 2, 3, 1).flatten()
            if not torch.equal(turned, latest.flatten()):
                found.add(name)
    return found


def stage_ends(body: nn.Module, calls: dict[str, Call], last: set[str]) -> list[str]:
    """The last layer at each size of map. Where there is one size, four evenly spaced blocks."""
    sizes = {
        name: tuple(output.shape[1:-1] if name in last or output.ndim == 3 else output.shape[2:])
        for name, call in calls.items()
        if name and call.times == 1 and (output := output_of(call)) is not None and output.ndim > 2
    }
    kinds = {name: type(body.get_submodule(name)) for name in sizes}

    def below(parent: str) -> list[str]:
        return [name for name in sizes if name.startswith(f"{parent}." * bool(parent))]

    def spans_stages(name: str) -> bool:
        inner = below(name)
        blocks = (n for n in outermost(inner) if len(sizes[n]) == 1 and below(n))
        repeated = Counter(map(kinds.__getitem__, blocks)).values()
        several = len({sizes[n] for n in inner if len(sizes[n]) == 2} - {(1, 1)}) > 2
        return several or max(repeated, default=0) > 1 or any(map(spans_stages, outermost(inner)))

    def trunk(parent: str) -> list[str]:
        parts = outermost(below(parent))
        return [own for n in parts for own in (trunk(n) if spans_stages(n) else [n])]

    layers = [name for name in trunk("") if sizes[name] != (1, 1)]
    ends = list({sizes[name]: name for name in layers}.values())
    if len(ends) > 2 or not layers:
        return ends
    weighted = (kinds[n] for n in layers if any(body.get_submodule(n).children()))
    block = max(counts := Counter(weighted), key=counts.__getitem__, default=None)
    blocks = [name for name in layers if kinds[name] is block]
    quarters = sorted({-(-len(blocks) * quarter // 4) - 1 for quarter in range(1, 5)})
    return [blocks[place] for place in quarters] if len(blocks) > 1 else ends
