"""Networks from torchvision and timm, and the user's own.

Each library is imported only when one of its models is built.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack

from PIL import Image
from torch import nn

from tachisto.errors import InputError, unknown
from tachisto.framing import Framing
from tachisto.models.backbones.network import Means, Network, Spreads, Surgery, Weights
from tachisto.models.backbones.trace import Call
from tachisto.settings import Size, Text, checked

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _textbook(name: str) -> str | None:
    return next((family for family in ("alexnet", "vgg") if name.startswith(family)), None)


def _framing(scaled: list[int], proportional: bool, resample: str) -> Framing:
    return Framing(scaled[0], scaled[1], proportional, int(Image.Resampling[resample.upper()]))


@contextmanager
def downloading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot fetch '{name}'. Check its name and the connection, or give "
            f"model.weights=FILE. The cause: {error}"
        ) from error


class Torchvision(Network):
    """A classification model by its torchvision name; `options` go to its constructor."""

    @checked
    def __init__(
        self,
        name: Text,
        weights: Weights = "default",
        size: Size | None = None,
        options: dict[str, Any] | None = None,
        **surgery: Unpack[Surgery],
    ) -> None:
        from torchvision import models

        name = name.lower()
        if name not in models.list_models(module=models):
            raise unknown("torchvision model", name, models.list_models(module=models))
        published = models.get_model_weights(name).DEFAULT
        options = dict(options or {})
        if name in ("googlenet", "inception_v3"):
            # What their builders set only with hub weights; a file or checkpoint needs it too.
            options = {"transform_input": True, "init_weights": False, **options}
        with downloading(name):
            body = models.get_model(
                name, weights=published if weights == "default" else None, **options
            )
        transform = published.transforms()
        self.replayable = name.startswith(("alexnet", "vgg", "resnet"))
        size = size or transform.crop_size[0]
        super().__init__(
            body, size, transform.mean, transform.std, weights, textbook=_textbook(name), **surgery
        )
        scaled = [side * transform.resize_size[0] // transform.crop_size[0] for side in self.size]
        self.framing = _framing(scaled, True, transform.interpolation.value)

    def classifier_layer(self, calls: dict[str, Call]) -> str | None:
        # SqueezeNet alone classifies with a convolution.
        return super().classifier_layer(calls) or "classifier"


class Timm(Network):
    """A model by its timm name, such as resnet18.a1_in1k; `options` go to `create_model`.

    A model with several heads gives the features that timm gives without them. With
    `maker_features` off it gives what enters the first, as runs of format 1 did.
    """

    @checked
    def __init__(
        self,
        name: Text,
        weights: Weights = "default",
        size: Size | None = None,
        options: dict[str, Any] | None = None,
        maker_features: bool = True,
        **surgery: Unpack[Surgery],
    ) -> None:
        import timm

        name = name.lower().removeprefix("timm/")
        tagged = timm.list_pretrained()
        if name not in tagged and name not in timm.list_models():
            raise unknown("timm model", name, tagged)
        if weights == "default" and not any(name in (t, t.partition(".")[0]) for t in tagged):
            raise InputError(
                f"timm has no weights for {name}. Give model.weights=random or a file."
            )
        with downloading(name):
            body: Any = timm.create_model(name, pretrained=weights == "default", **(options or {}))
        published = body.pretrained_cfg
        several = isinstance(heads := published["classifier"], tuple | list) and len(heads) > 1
        whole = surgery.get("cut") is None and not surgery.get("layers")
        if several and whole and maker_features:
            body.reset_classifier(0)
            body.pretrained_cfg = published | {"classifier": None}
            self.method_version = 2
        size = size or (options or {}).get("img_size") or published["input_size"][1:]
        super().__init__(
            body,
            size,
            published["mean"],
            published["std"],
            weights,
            textbook=_textbook(name),
            **surgery,
        )
        if (mode := published.get("crop_mode", "center")) != "border":
            scaled = [math.floor(side / published.get("crop_pct", 0.875)) for side in self.size]
            self.framing = _framing(scaled, mode != "squash", published["interpolation"])

    def classifier_layer(self, calls: dict[str, Call]) -> str | None:
        body: Any = self.body
        named = body.pretrained_cfg["classifier"]
        candidates = [named] if isinstance(named, str) else list(named or ())
        return next((name for name in calls if name in candidates), None)


class Custom(Network):
    """The user's own module. A last linear layer is taken for its classifier, and replaced."""

    @checked
    def __init__(
        self,
        network: nn.Module,
        weights: Weights = "random",
        size: Size = 224,
        mean: Means = _IMAGENET_MEAN,
        std: Spreads = _IMAGENET_STD,
        **surgery: Unpack[Surgery],
    ) -> None:
        # Whatever the constructor gives may be random, so it is built anew for each seed.
        weights = "random" if weights == "default" else weights
        super().__init__(network, size, mean, std, weights, **surgery)
