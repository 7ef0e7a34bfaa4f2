"""Matches classes by name."""

import re
import unicodedata

# Pascal VOC's words for COCO's classes.
_SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}


def class_key(name: str) -> str:
    """The same for `Traffic_Light` and `traffic light`."""
    key = re.sub(r"(?<=\D)[\s_-]+(?=\D)", "", unicodedata.normalize("NFC", name).strip().casefold())
    return _SYNONYMS.get(key, key)


def coco_classes() -> dict[int | str, str]:
    """By COCO's own ids, which have gaps."""
    from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

    names = FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
    return {number: name for number, name in enumerate(names) if number and name != "N/A"}
