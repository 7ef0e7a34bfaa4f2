"""Builds a model from a command line's settings, to list its layers or save their outputs."""

from pathlib import Path
from typing import Any

import numpy as np
from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from lightning import seed_everything
from omegaconf import OmegaConf

from tachisto.errors import InputError
from tachisto.models.encoder import Encoder
from tachisto.records.study import writing
from tachisto.runs.arguments import CommandLine
from tachisto.runs.catalogue import CONF
from tachisto.runs.job.build import build
from tachisto.runs.job.trainer import hardware
from tachisto.tasks.layer_outputs import activations, require_fixed


def model_from(settings: list[str]) -> Encoder:
    keys = [text.lstrip("+").partition("=")[0] for text in settings]
    if "model" not in keys or any(key.partition(".")[0] not in ("model", "seed") for key in keys):
        raise InputError("Give model=NAME, such as model=resnet18, and only settings of the model.")
    try:
        with initialize_config_dir(str(CONF), version_base=None):
            config = compose("config", list(CommandLine(settings).overrides.values()))
    except HydraException as error:
        raise InputError(str(error).partition("Config search path")[0].strip()) from None
    node: Any = OmegaConf.to_container(config.model, resolve=True)
    for key in (key for key, value in node.items() if value == "???"):
        raise InputError(f"This model needs model.{key}=... on the command line.")
    seed_everything(config.seed, verbose=False)
    require_fixed(model := build(node))
    return model


def layers_text(model: Encoder) -> str:
    shapes = dict(getattr(model, "layer_shapes", {}))
    usual = model.layers_to_compare()
    shapes |= {name: (model.features,) for name in usual if name not in shapes}
    width = max(map(len, shapes))
    lines = [
        f"{'*' if name in usual else ' '} {name:<{width}}  {' x '.join(map(str, shape))}"
        for name, shape in shapes.items()
    ]
    about = f"Each layer's output for one image of {model.size[0]} x {model.size[1]} pixels"
    return "\n".join([*lines, f"\n{about}. Those with * are read by default."])


def save_activations(images: str, into: Path, settings: list[str], pool: Any) -> str:
    if into.exists():
        raise InputError(f"{into} exists already. Name a new file, or move that one.")
    partial = into.with_name(f".{into.name}.partial")
    with writing(into.parent):
        into.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
    try:
        outputs = activations(images, model_from(settings).to(hardware({})[0]), None, pool)
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, names=np.array(outputs.names), **outputs)
        partial.replace(into)
    finally:
        partial.unlink(missing_ok=True)
    shapes = ", ".join(f"{name} ({values.shape[1]:,} units)" for name, values in outputs.items())
    return f"Wrote {len(outputs.names):,} images to {into}: names, {shapes}"
