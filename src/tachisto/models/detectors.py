"""Detectors of objects in photographs, and detections that were made elsewhere."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from tachisto.errors import InputError, unknown
from tachisto.fingerprints import fingerprint
from tachisto.models.backbones.huggingface import import_transformers
from tachisto.models.backbones.network import Weights
from tachisto.models.backbones.zoo import downloading
from tachisto.models.checkpoints import read_state, unwrapped
from tachisto.models.encoder import tensor_fingerprint
from tachisto.models.engine import Engine, Pass, Store
from tachisto.settings import File, Names, Size, Text, checked, height_and_width

# Their builders set BatchNorm's epsilon to 0 for the published weights, and not for a file.
_TRAINED_WITHOUT_EPSILON = tuple(
    f"{head}_resnet50_fpn" for head in ("fasterrcnn", "retinanet", "maskrcnn", "keypointrcnn")
)
_PROCESSED = "pixel_values", "pixel_mask"


class Detector(nn.Module):
    """Takes uint8 (n, height, width, channels) images of one size.

    Gives a tensor (detections, 6) for each: x1, y1, x2, y2 in its pixels, the score, and the
    position of the class in `classes`.
    """

    channels_last = True
    classes: list[str]
    # Identifies weights that came from outside; empty for random ones, which the seed fixes.
    weights_fingerprint = ""
    # Identifies all else that decides its outputs; without it they are not cached.
    recipe = ""


class PhotoDetector(Detector):
    """With a `size`, images are squashed to it before the detector's own preparation."""

    def __init__(
        self, body: nn.Module, classes: list[str], size: Size | None, random: bool, recipe: Any
    ) -> None:
        super().__init__()
        self.body, self.classes = body.eval().requires_grad_(False), classes
        self.size = height_and_width(size) if size else None
        self.engine: Engine | None = None
        for weight in body.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        if not random:
            self.weights_fingerprint = tensor_fingerprint(body.state_dict().values())
            self.recipe = fingerprint(recipe, self.size)

    def heavy_pass(self, *inputs: Tensor) -> dict[str, Tensor]:
        """The part of the work that takes no decisions by what it sees."""
        raise NotImplementedError

    def use_engine(self, store: Store) -> None:
        self.engine = Engine(self.body, self.heavy_pass, store, any_size=True)

    def run_heavy_pass(self, *inputs: Tensor) -> dict[str, Tensor]:
        return (self.engine or self.heavy_pass)(*inputs)

    def detect(self, images: Tensor) -> list[dict[str, Tensor]]:
        """`boxes`, `scores` and `labels` for uint8 (n, 3, height, width) images."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> list[Tensor]:
        images = images.permute(0, 3, 1, 2).expand(-1, 3, -1, -1)
        height, width = images.shape[2:]
        if self.size:
            smaller = functional.interpolate(
                images.float(), self.size, mode="bilinear", antialias=True
            )
            images = smaller.round().byte()
        scale = torch.tensor([width / images.shape[3], height / images.shape[2]] * 2)
        # On a CPU one image fills the cores, and more only overflow the cache.
        parts = images.split(1) if images.device.type == "cpu" else [images]
        return [
            torch.column_stack(
                [one["boxes"].float() * scale.to(images.device), one["scores"], one["labels"]]
            )
            for part in parts
            for one in self.detect(part)
        ]


def _load_whole(body: nn.Module, weights: Weights, part: str | None) -> None:
    path = Path(weights).expanduser()
    try:
        body.load_state_dict(unwrapped(read_state(path), body, path, part))
    except RuntimeError as error:
        raise InputError(
            f"model.weights={weights} does not fit this detector. Check model.name; for one that "
            f"was trained on other classes, list them in model.classes. {str(error)[:600]}"
        ) from None


class _Diverted(nn.Module):
    """Holds a detector's backbone, and leaves it to `run` to call that."""

    def __init__(self, network: nn.Module, run: Pass) -> None:
        super().__init__()
        self.network, self.run = network, run

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.run(images)


class TorchvisionDetector(PhotoDetector):
    """`classes` names the outputs of a detector that was tuned, from 0 up: the background first."""

    @checked
    def __init__(
        self,
        name: Text = "fasterrcnn_resnet50_fpn",
        weights: Weights = "default",
        size: Size | None = None,
        classes: Names | None = None,
        options: dict[str, Any] | None = None,
        weights_part: Text | None = None,
    ) -> None:
        import torchvision
        from torchvision import models

        name, known = name.lower(), models.list_models(module=models.detection)
        if name not in known:
            raise unknown("torchvision detector", name, known)
        published = models.get_model_weights(name).DEFAULT
        names = list(map(str, classes or published.meta["categories"]))
        if classes and weights == "default":
            raise InputError("The published weights have their own classes. Omit model.classes.")
        with downloading(name):
            body = models.get_model(
                name,
                weights=published if weights == "default" else None,
                **{"weights_backbone": None, "num_classes": len(names), **(options or {})},
            )
        if weights not in ("default", "random"):
            _load_whole(body, weights, weights_part)
            if name in _TRAINED_WITHOUT_EPSILON and not classes:
                for module in body.modules():
                    if isinstance(module, nn.BatchNorm2d):
                        # Torch refuses an epsilon of exactly 0.
                        module.eps = 1e-30
        recipe = name, options, classes, torchvision.__version__
        super().__init__(body, names, size, weights == "random", recipe)
        # Masks and key points would be computed and thrown away.
        for unused in ("mask_roi_pool", "keypoint_roi_pool") if hasattr(body, "roi_heads") else ():
            setattr(body.roi_heads, unused, None)
        body.backbone = _Diverted(body.backbone, self.run_heavy_pass)

    def heavy_pass(self, *inputs: Tensor) -> dict[str, Tensor]:
        body: Any = self.body
        return body.backbone.network(*inputs)

    def detect(self, images: Tensor) -> list[dict[str, Tensor]]:
        return self.body(list(images / 255))


class HuggingFaceDetector(PhotoDetector):
    """An object detector by its hub name or local folder, with its own image processor."""

    @checked
    def __init__(
        self,
        name: Text = "facebook/detr-resnet-50",
        weights: Weights = "default",
        size: Size | None = None,
        weights_part: Text | None = None,
    ) -> None:
        transformers = import_transformers()
        maker = transformers.AutoModelForObjectDetection
        with downloading(name):
            processor = transformers.AutoImageProcessor.from_pretrained(name)
            config = transformers.AutoConfig.from_pretrained(name)
            if type(config) not in transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING:
                raise InputError(f"{name} is not an object detector. Try model=detr.")
            if weights == "default":
                body, loading = maker.from_pretrained(
                    name, output_loading_info=True, dtype="float32"
                )
                if lacking := sorted(loading["missing_keys"]):
                    raise InputError(f"{name} has no weights for {lacking[0]}. Name a trained one.")
            else:
                body = maker.from_config(config, dtype="float32")
        if weights not in ("default", "random"):
            _load_whole(body, weights, weights_part)
        names = [config.id2label.get(i, "N/A") for i in range(max(config.id2label) + 1)]
        recipe = processor.to_json_string(), config.to_json_string(), transformers.__version__
        super().__init__(body, names, size, weights == "random", recipe)
        self.processor = processor

    def heavy_pass(self, *inputs: Tensor) -> dict[str, Tensor]:
        outputs = self.body(**dict(zip(_PROCESSED, inputs, strict=False)))
        return {name: outputs[name] for name in ("logits", "pred_boxes")}

    def detect(self, images: Tensor) -> list[dict[str, Tensor]]:
        inputs = self.processor(
            list(images),
            return_tensors="pt",
            input_data_format="channels_first",
            device=images.device,
        ).to(images.device)
        inputs["pixel_values"] = inputs["pixel_values"].contiguous(
            memory_format=torch.channels_last
        )
        outputs = self.run_heavy_pass(*(inputs[name] for name in _PROCESSED if name in inputs))
        return self.processor.post_process_object_detection(
            SimpleNamespace(**outputs), threshold=0, target_sizes=[images.shape[2:]] * len(images)
        )


class Predictions(nn.Module):
    """Detections in COCO's results form. `classes` says what their category numbers mean."""

    @checked
    def __init__(
        self, path: File, classes: Names | Literal["coco", "from_0", "from_1"] | None = None
    ) -> None:
        super().__init__()
        self.path, self.numbering = Path(path).expanduser(), classes
        self.weights_fingerprint = fingerprint(self.path.read_bytes())
