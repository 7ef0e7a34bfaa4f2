"""Loads weights from a file, and refuses to leave a layer that is in use random."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tachisto.errors import InputError
from tachisto.models.checkpoints import read_checkpoint, read_state, unwrapped


@torch.no_grad()
def clear_unloaded(body: nn.Module, unloaded: Collection[str]) -> None:
    """What is not in use stays in the network, and must not differ from seed to seed."""
    for name, parameter in body.named_parameters():
        if name in unloaded:
            parameter.zero_()


class SavedReadOut(NamedTuple):
    """Of a run's model.ckpt. It may not name its classes, or the files that it was trained on."""

    file: Path
    state: dict[str, Tensor]
    classes: list[str] | None
    # Their checksums, with a space between them: a list would be slow to load.
    trained_on: str | None


def load_matching(
    body: nn.Module, path: Path, part: str | None
) -> tuple[set[str], set[str], SavedReadOut | None]:
    """Load what fits by name and shape. Returns the names left unloaded, and the file's others."""
    whole, own = read_state(path, checkpoint := read_checkpoint(path)), body.state_dict()
    from_a_run = any(name.startswith("encoder.body.") for name in whole)
    readout = {
        name.removeprefix("readout."): whole.pop(name)
        for name in list(whole)
        if from_a_run and name.startswith("readout.")
    }
    state = unwrapped(whole, body, path, part)
    fitting = {n: v for n, v in state.items() if n in own and v.shape == own[n].shape}
    body.load_state_dict(fitting, strict=False)
    about = checkpoint.get("classes"), checkpoint.get("trained_on")
    saved = SavedReadOut(path, readout, *about) if readout else None
    return own.keys() - fitting.keys(), state.keys() - own.keys(), saved


def require_loaded(used: Collection[str], absent: Collection[str], source: object) -> None:
    lacking = [name for name in used if name in absent]
    if lacking:
        listed = ", ".join(lacking[:12]) + (f", ... ({len(lacking)} in all)" * (len(lacking) > 12))
        raise InputError(
            f"{source} has no weights of the right shape for layers in use: {listed}. "
            "Give weights for this network, or set model.cut to a layer before these."
        )


def refuse_other_architecture(
    used: Collection[str], surplus: Collection[str], source: object
) -> None:
    """A deeper relative, as ResNet-34 is of ResNet-18, has every name in use and more beside."""
    parts = {name.partition(".")[0] for name in used}
    if foreign := sorted(name for name in surplus if name.partition(".")[0] in parts):
        raise InputError(
            f"{source} is for another network: this one has no {', '.join(foreign[:3])}. "
            "Choose the model that the file was saved from."
        )


def initialise_he_normal(body: nn.Module) -> None:
    """He-normal weights and zero biases, as in the untrained networks of Kim et al. (2021)."""
    for module in body.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
            if module.bias is not None:
                nn.init.zeros_(module.bias)
