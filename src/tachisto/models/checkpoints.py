"""Reads a file of weights without running any of it, and finds one network's among them."""

import re
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import safetensors.torch
import torch
from torch import Tensor, nn

from tachisto.errors import InputError

FROZEN = "frozen.ckpt"
# What torch.compile and DataParallel put into names, at whatever depth they wrap.
_COMPILED = re.compile(r"(?<![^.])_orig_mod\.")
_PARALLEL = re.compile(r"(?<![^.])module\.")
# The name of the weights that have no prefix.
_TOP = "top."


class _Unread:
    """Takes the place of an object that is stored beside the weights, such as a run's settings."""

    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
    def __setstate__(self, state: Any) -> None: ...


class _UnreadMapping:
    def __new__(cls, *args: Any) -> Any:
        return OrderedDict()


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        serial = torch.serialization
        foreign = serial.get_unsafe_globals_in_checkpoint(path) if is_zipfile(path) else []
        unread: Any = [(_UnreadMapping if "dict" in n.lower() else _Unread, n) for n in foreign]
        with serial.safe_globals(unread):
            state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # An unpickler can fail in any way on a foreign file.
        raise _more_than_weights(path) from error
    state = dict(enumerate(state)) if isinstance(state, tuple | list) else state
    if not isinstance(state, dict) or not any(_tensors(state)):
        raise _more_than_weights(path)
    return state


def _more_than_weights(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged or holds more than weights. Give a .safetensors file, or one "
        "written by torch.save(network.state_dict(), path)."
    )


def _tensors(tree: Mapping[Any, Any], above: str = "") -> Iterator[tuple[str, Tensor]]:
    for name, value in tree.items():
        if isinstance(value, Tensor):
            yield f"{above}{name}", value
        elif isinstance(value, Mapping):
            yield from _tensors(value, f"{above}{name}.")


def read_state(path: Path, checkpoint: dict[str, Any] | None = None) -> dict[str, Tensor]:
    """`checkpoint` saves reading a file that has been read already."""
    state = checkpoint or read_checkpoint(path)
    # Lightning's other entries are for resuming. A loop of one's own may have any.
    lightning = "state_dict" in state and {"pytorch-lightning_version", "rest"} & state.keys()
    own = dict(_tensors(state["state_dict"] if lightning or [*state] == ["state_dict"] else state))
    if state.get("rest") != FROZEN:
        return own
    if not (rest := path.with_name(FROZEN)).is_file():
        raise InputError(f"{path} needs its run's {FROZEN} beside it. Copy both files.")
    return read_state(rest) | own


def unwrapped(
    state: dict[str, Tensor], network: nn.Module, path: Path, part: str | None
) -> dict[str, Tensor]:
    """Those of `state` below the prefix where most of `network`'s lie, by its own names."""
    wanted = network.state_dict()
    # nn.Sequential(*network.children()) numbers the parts that had names.
    places = {name: str(place) for place, (name, _) in enumerate(network.named_children())}
    numbered = ((name.partition("."), name) for name in wanted)
    own = {places.get(top, top) + dot + rest: name for (top, dot, rest), name in numbered}
    own |= {_bare(name): name for name in wanted}
    given, votes = {_bare(name): value for name, value in state.items()}, Counter[str]()
    for name, value in given.items():
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", name))):
            if name[start:] in own and wanted[own[name[start:]]].shape == value.shape:
                votes[name[:start]] += 1
    found = [p for p in votes if not part or f".{_bare(part + '.')}" in f".{p or _TOP}"]
    if not found:
        raise InputError(
            f"{path} has no weights for this network{f' under {part}' * bool(part)}. Its names "
            f"are such as {next(iter(state), 'none')}, and the network's such as "
            f"{next(iter(wanted), 'none')}. Choose the model that the file was saved from."
        )
    most = max(map(votes.__getitem__, found))
    (first, chosen), *others = (
        (p, {own.get(n[len(p) :], n[len(p) :]): v for n, v in given.items() if n.startswith(p)})
        for p in found
        if votes[p] == most
    )
    for prefix, other in others:
        if any(name in other and not torch.equal(v, other[name]) for name, v in chosen.items()):
            one, two = ((own or _TOP).rstrip(".") for own in (first, prefix))
            raise InputError(
                f"{path} holds this network's layers twice, under '{one}' and '{two}'. Name one, "
                f"as in +model.weights_part={two}"
            )
    return chosen


def _bare(name: str) -> str:
    return _PARALLEL.sub("", _COMPILED.sub("", name))
