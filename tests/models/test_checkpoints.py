import argparse
import contextlib
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from lightning.fabric.utilities.data import AttributeDict
from omegaconf import OmegaConf
from torch import nn

from tachisto import InputError
from tachisto.models import Custom, Torchvision


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 2))


def under(prefix, state):
    return {prefix + name: value for name, value in state.items()}


SETTINGS = {
    "arguments": argparse.Namespace(rate=0.1, root=Path("data")),
    "config": OmegaConf.create({"model": {"sizes": [1, 2]}}),
    "best": np.float64(0.9),
    "history": defaultdict(list, loss=[np.ones(2)]),
    "hyper_parameters": AttributeDict(rate=0.1),
}
WRAPPINGS = {
    "DataParallel": lambda s: under("module.", s),
    "compiled": lambda s: under("_orig_mod.", s),
    "compiled layer by layer": lambda s: {
        n.replace(".", "._orig_mod.", 1): v for n, v in s.items()
    },
    "Lightning": lambda s: {
        "state_dict": under("net.backbone._orig_mod.", s) | {"loss.weight": torch.ones(2)},
        "pytorch-lightning_version": "2.6.0",
        **SETTINGS,
    },
    "a loop": lambda s: {
        "epoch": 3,
        "anything": under("module.", s),
        "optimizer": {"state": {0: {"exp_avg": torch.ones(4, 3, 3, 3)}}},
        **SETTINGS,
    },
    "a tuple": lambda s: (s, 3),
    "twice the same": lambda s: {"model": s, "copy": s},
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_weights_are_found_however_they_are_wrapped(wrapping, tmp_path):
    state = network().state_dict()
    torch.save(WRAPPINGS[wrapping](state), tmp_path / "a.ckpt")
    assert torch.equal(Custom(network(), tmp_path / "a.ckpt", 8).body[0].weight, state["0.weight"])


def test_of_two_networks_one_must_be_named(tmp_path):
    states = {"student": network().state_dict(), "teacher": network().state_dict()}
    torch.save(states, file := tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"\+model.weights_part=teacher"):
        Custom(network(), file, 8)
    for part, state in states.items():
        loaded = Custom(network(), file, 8, weights_part=part)
        assert torch.equal(loaded.body[0].weight, state["0.weight"])


def test_a_network_whose_parts_were_put_into_a_sequence(tmp_path):
    resnet = torchvision.models.resnet18()
    torch.save(
        under("backbone.", nn.Sequential(*[*resnet.children()][:-1]).state_dict()),
        tmp_path / "a.pt",
    )
    loaded = Torchvision("resnet18", tmp_path / "a.pt", 32).body
    assert torch.equal(loaded.layer3[1].conv2.weight, resnet.layer3[1].conv2.weight)


def test_another_networks_file_is_told_by_its_names(tmp_path):
    torch.save({"stem.weight": torch.ones(3)}, tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"such as stem\.weight, and the network's such as 0\."):
        Custom(network(), tmp_path / "a.pt", 8)


def test_nothing_in_a_checkpoint_is_called(tmp_path):
    class Calling:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "made"),)

    torch.save({"model": network().state_dict(), "extra": Calling()}, tmp_path / "a.pt")
    with contextlib.suppress(InputError):
        Custom(network(), tmp_path / "a.pt", 8)
    assert not (tmp_path / "made").exists()
