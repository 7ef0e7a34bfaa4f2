"""Networks from torchvision, timm and Hugging Face, and the user's own.

Each library is imported only when one of its models is built.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack

from torch import Tensor, nn

from tachisto.errors import InputError, unknown
from tachisto.models.backbones.network import Means, Network, Spreads, Surgery, Weights
from tachisto.models.backbones.trace import Call
from tachisto.models.weights import building_for
from tachisto.settings import Size, Text, checked

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _textbook(name: str) -> str | None:
    return next((family for family in ("alexnet", "vgg") if name.startswith(family)), None)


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
        with downloading(name), building_for(weights):
            body = models.get_model(
                name, weights=published if weights == "default" else None, **options
            )
        transform = published.transforms()
        self.replayable = name.startswith(("alexnet", "vgg", "resnet"))
        size = size or transform.crop_size[0]
        super().__init__(
            body, size, transform.mean, transform.std, weights, textbook=_textbook(name), **surgery
        )

    def classifier_layer(self, calls: dict[str, Call]) -> str | None:
        # SqueezeNet alone classifies with a convolution.
        return super().classifier_layer(calls) or "classifier"


class Timm(Network):
    """A model by its timm name, such as resnet18.a1_in1k; `options` go to `create_model`."""

    @checked
    def __init__(
        self,
        name: Text,
        weights: Weights = "default",
        size: Size | None = None,
        options: dict[str, Any] | None = None,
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
        # With these options, timm leaves a layer of its pretrained network random.
        reshaped = {"num_classes", "in_chans"} & set(options or ())
        with downloading(name), building_for("random" if reshaped else weights):
            body: Any = timm.create_model(name, pretrained=weights == "default", **(options or {}))
        published = body.pretrained_cfg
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

    def classifier_layer(self, calls: dict[str, Call]) -> str | None:
        body: Any = self.body
        named = body.pretrained_cfg["classifier"]
        candidates = [named] if isinstance(named, str) else list(named or ())
        return next((name for name in calls if name in candidates), None)


class HuggingFace(Network):
    """A vision model by its hub name or local folder. Its features are its pooled output."""

    @checked
    def __init__(
        self,
        name: Text,
        weights: Weights = "default",
        size: Size | None = None,
        **surgery: Unpack[Surgery],
    ) -> None:
        transformers = import_transformers()
        unloaded: set[str] = set()
        with downloading(name):
            processor = transformers.AutoImageProcessor.from_pretrained(name)
            if weights == "default":
                body, loading = transformers.AutoModel.from_pretrained(
                    name, output_loading_info=True, dtype="float32"
                )
                unloaded = set(loading["missing_keys"])
            else:
                config = transformers.AutoConfig.from_pretrained(name)
                body = transformers.AutoModel.from_config(config, dtype="float32")
        if hasattr(body, "vision_model"):  # an image-and-text model, such as CLIP
            body = body.vision_model
            unloaded = {key.removeprefix("vision_model.") for key in unloaded}
        # ViT's pooler is a layer that classification checkpoints never trained.
        if hasattr(getattr(body, "pooler", None), "dense"):
            body.pooler = None
        body.register_forward_hook(_pooled_output)
        sides = (
            processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size
        )
        size = size or sides.get("shortest_edge") or (sides["height"], sides["width"])
        normalised = getattr(processor, "do_normalize", False)
        mean, std = (
            (processor.image_mean, processor.image_std) if normalised else ([0] * 3, [1] * 3)
        )
        super().__init__(body, size, mean, std, weights, unloaded=unloaded, **surgery)

    def classifier_layer(self, calls: dict[str, Call]) -> None:
        return None


def import_transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise InputError("Hugging Face models need `pip install transformers`.") from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def _pooled_output(module: nn.Module, args: Any, output: Any) -> Tensor:
    pooled = output.get("pooler_output")
    return output["last_hidden_state"][:, 0] if pooled is None else pooled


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
