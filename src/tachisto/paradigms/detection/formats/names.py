"""Matches classes by name."""

import re
import unicodedata

# Pascal VOC's words for COCO's classes.
_SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}
# The categories of COCO (Lin et al. 2014), each in the place of its id.
_COCO = (
    ",person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,"
    "backpack,umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,keyboard,cell phone,"
    "microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,hair drier,"
    "toothbrush"
)


def class_key(name: str) -> str:
    """The same for `Traffic_Light` and `traffic light`."""
    key = re.sub(r"(?<=\D)[\s_-]+(?=\D)", "", unicodedata.normalize("NFC", name).strip().casefold())
    return _SYNONYMS.get(key, key)


def coco_classes() -> dict[int | str, str]:
    """By COCO's own ids, which have gaps."""
    return {number: name for number, name in enumerate(_COCO.split(",")) if name}
