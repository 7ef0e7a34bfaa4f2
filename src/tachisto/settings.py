"""What each setting accepts.

Constructors and the command line share these rules. They import nothing heavy, so the command
line can refuse a mistyped value long before torch has loaded.
"""

import functools
import inspect
import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ParamSpec

from tachisto.errors import InputError

LEVELS = (0, 1, 2, 3, 4, 5, 6, 7.7, 8.6, 9.7)
# As Hu and Nosofsky (2024) name them.
NAMED_LEVELS = {"low": 4, "medium": 6, "high": 7.7}
# The kinds of test trial in prototype learning; a training trial's kind is TRAINING.
PATTERN_TYPES, TRAINING = ("old", "prototype", *NAMED_LEVELS), -1
MAX_SESSION_TRIALS = 5000
DISTANCES = ("correlation", "cosine", "euclidean")
MAX_SIDE = 4096
MAX_ITEMS = 10_000_000
MAX_FILES = 1_000_000
MAX_IMAGE_PIXELS = 80_000_000
MAX_BATCH_VALUES = 500_000_000
MAX_TEXT_BYTES = 1_000_000_000
MAX_ARRAYS = 500_000
NUMBER_SETS = (
    *("uncontrolled", "area", "circumference", "radius", "density", "hull", "textured"),
    *("nasr_standard", "nasr_area", "nasr_shapes"),
)

Size = int | Sequence[int]
AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Rule:
    expects: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.expects}, or {other.expects}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _whole(low: int, high: int = MAX_ITEMS) -> Rule:
    return Rule(
        f"a whole number from {low} to {high:,}",
        lambda value: (
            _is_number(value) and isinstance(value, Integral) and low <= int(value) <= high
        ),
    )


def _number(low: float, high: float) -> Rule:
    return Rule(
        f"a number from {low:g} to {high:g}",
        lambda value: _is_number(value) and low <= value <= high,
    )


def _one_of(*choices: Any) -> Rule:
    return Rule(
        "one of " + ", ".join(map(str, choices)),
        lambda value: not isinstance(value, bool) and value in choices,
    )


def _list_of(item: Rule, expects: str, shortest: int = 1, longest: int = MAX_ITEMS) -> Rule:
    return Rule(
        expects,
        lambda value: (
            not isinstance(value, str | dict)
            and hasattr(value, "__len__")
            and shortest <= len(value) <= longest
            and all(map(item.accepts, value))
        ),
    )


def _different(item: Rule, fewest: int, kind: str, example: str) -> Rule:
    expects = f"a list of {fewest} or more different {kind}, such as {example}"
    items = _list_of(item, expects, fewest)
    return Rule(expects, lambda value: items.accepts(value) and len(set(value)) == len(value))


def _categories(fewest: int) -> Rule:
    return _different(_whole(0, 2**63 - 1), fewest, "whole numbers from 0 up", "[2048,314]")


def _path(expects: str, exists: Callable[[Path], bool]) -> Rule:
    return Rule(
        expects,
        lambda value: (
            isinstance(value, str | os.PathLike)
            and value != ""
            and exists(Path(value).expanduser())
        ),
    )


def _is_pattern(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(re.compile(value).pattern)
    except re.error:
        return False


_NULL = Rule("null", lambda value: value is None)
_FLAG = Rule("true or false", lambda value: isinstance(value, bool))
_TEXT = Rule("text", lambda value: isinstance(value, str) and value != "")
_MAPPING = Rule("a mapping such as {key:value}", lambda value: isinstance(value, dict))
_SHARE = Rule("a share between 0 and 1", lambda value: _is_number(value) and 0 < value < 1)
_SIDE = _whole(8, MAX_SIDE)
_LAYER = Rule("a layer's name", _TEXT.accepts) | Rule("its number", _whole(0).accepts)
_LEVEL = Rule(
    _one_of(*LEVELS).expects,
    lambda value: str(value).strip().removesuffix(".0") in map(str, LEVELS),
)
_NAMES = _list_of(_TEXT | _whole(0), "a list of names, such as [car,bus]")
_PER_CHANNEL = _list_of(_number(0, 255), "a list with a number for each channel", 1, 3)

# By setting name; "Class.name" overrides that for one class.
RULES: dict[str, Rule] = {
    "seed": _whole(0, 2**32 - 1),
    "threads": _whole(1, 1024) | _NULL,
    "output": _path("a folder", lambda path: not path.is_file()),
    "study": Rule(
        "a folder name of up to 100 characters, without slashes or a leading dot",
        lambda value: (
            _TEXT.accepts(value)
            and len(value) <= 100
            and not value.startswith(".")
            and not set(value) & set("/\\")
        ),
    ),
    "headline": _list_of(_TEXT, "a list of metrics, such as [test/accuracy]") | _NULL,
    # dot patterns
    "distortion": _LEVEL,
    "distortion_level": _LEVEL,
    "categories": _categories(2),
    "category_seeds": _categories(1) | _NULL,
    "num_categories": _whole(1, 10_000) | _NULL,
    "style": _one_of("polygon", "dots"),
    "length": _whole(0),
    "train_like": _FLAG,
    "torch_transform": _FLAG,
    "test_like_exists_probability": _number(0, 1),
    "total_shapes": _whole(1, 100),
    "overlap": _FLAG,
    "DotDistortions.seed": _whole(0, 2**63 - 1) | _NULL,
    "DotCategories.train_per_class": _whole(1) | _NULL,
    "DotCategories.val_per_class": _whole(0),
    "DotCategories.test_per_class": _whole(1) | _NULL,
    "train_images": _whole(2) | _NULL,
    "test_images": _whole(2) | _NULL,
    # arrays for number
    "sets": _different(_one_of(*NUMBER_SETS), 2, f"sets ({', '.join(NUMBER_SETS)})", "[area,hull]"),
    "numbers": _different(_whole(1, 30), 4, "whole numbers from 1 to 30", "[1,2,4,8]"),
    "sample_arrays.numbers": _different(_whole(1, 30), 1, "whole numbers from 1 to 30", "[16]"),
    "repeats": _whole(1, MAX_ARRAYS),
    "layouts": _whole(4),
    "NumberArrays.train_per_class": _whole(2),
    "NumberArrays.test_per_class": _whole(1),
    "DeWindArrays.train_images": _whole(20),
    "DeWindArrays.test_images": _whole(50),
    **dict.fromkeys(["radius", "spaced_radius"], _number(1.5, 100)),
    **dict.fromkeys(
        ["total_area", "total_circumference", "hull_area", "area_per_item"], _number(1, 50_000)
    ),
    "dots": _one_of("mixed", "equal"),
    "templates": _one_of("each_set", "pooled"),
    "rule": _one_of("correlation", "anova"),
    # image folders
    "root": _path("an existing folder of images", Path.is_dir),
    "train_per_class": _whole(1) | _SHARE | _NULL,
    "val_per_class": _whole(0) | _SHARE | _NULL,
    "test_per_class": _whole(1) | _SHARE | _NULL,
    "train_angle": _number(0, 180) | _NULL,
    "stratify": _FLAG,
    "group": Rule("auto, or a regular expression for the file's name", _is_pattern)
    | Rule("a subfolder's level from 1 up", _whole(1, 100).accepts)
    | _NULL,
    "near_copies": _FLAG,
    "folds": _whole(2, 1000) | _NULL,
    "size": _SIDE | _list_of(_SIDE, "[height,width]", 2, 2) | _NULL,
    "resize": _one_of("stretch", "crop"),
    "grey": _FLAG,
    "batch_size": _whole(1),
    # boxes and search
    "annotations": _path("an existing file or folder", Path.exists),
    "path": _path("an existing file", Path.is_file),
    "classes": _NAMES | _NULL,
    "AnnotatedPhotos.classes": _NAMES | _TEXT | _NULL,
    "Predictions.classes": _NAMES | _one_of("coco") | _NULL,
    "rename": _MAPPING | _NULL,
    "score_threshold": Rule("a number", _is_number),
    "iou_threshold": _SHARE,
    "target_probability": _number(0, 1),
    **dict.fromkeys(["train_shapes", "train_displays"], _whole(2, MAX_ARRAYS)),
    **dict.fromkeys(["val_displays", "test_displays", "shapes_a_batch"], _whole(1, MAX_ARRAYS)),
    "vary": _MAPPING | _NULL,
    # people
    "PrototypeDesign.distortion": _one_of(*NAMED_LEVELS, "mixed") | _LEVEL,
    "category_count": _whole(2, 20),
    **dict.fromkeys(
        ["PrototypeDesign.train_per_class", "PrototypeDesign.test_per_class"], _whole(1, 1000)
    ),
    "train_trials": _whole(2, MAX_SESSION_TRIALS),
    "responses": _path("an existing file or folder", Path.exists),
    "response_column": _TEXT | _NULL,
    "sensitivity": _number(0, 10),
    "rates": _list_of(_number(0, 1000), "a list of rates, such as [0.001,0.01]", 1, 20) | _NULL,
    "Replay.folds": _whole(2, 1000),
    "keep_everyone": _FLAG,
    "export.repeats": _whole(1, 20),
    "LabNumber.train_images": _whole(20),
    # captions
    **dict.fromkeys(["gallery_size", "test_size"], _whole(1) | _SHARE | _NULL),
    "val_size": _whole(0) | _SHARE | _NULL,
    "order": _one_of("random", "every_fifth"),
    "CaptionedImages.size": _SIDE,
    "distance": _one_of(*DISTANCES)
    | _different(_one_of(*DISTANCES), 1, "of those", "[cosine,euclidean]")
    | _NULL,
    "k": _whole(1, 1000) | _different(_whole(1, 1000), 1, "such numbers", "[1,5,20]") | _NULL,
    "top": _whole(1, 1000),
    "choose_by": _one_of("word_overlap", "bleu_1", "bleu_2", "bleu_3", "bleu_4"),
    "descriptors": _MAPPING,
    "resample": _one_of("bilinear", "nearest"),
    **dict.fromkeys(["orientations", "cells_per_block", "grid"], _whole(1, 64)),
    "pixels_per_cell": _whole(1, MAX_SIDE),
    "scales": _whole(1, 8),
    "block_norm": _one_of("L2-Hys", "L2", "L1", "L1-sqrt"),
    # augmentation
    "flip_x": _FLAG,
    "flip_y": _FLAG,
    "rotation": _number(0, 180),
    "scale": _number(0, 0.9),
    "shear": _number(0, 60),
    "translation": _number(0, 0.5),
    "brightness": _number(0, 1),
    "contrast": _number(0, 1),
    # models
    "name": _TEXT,
    "weights": _one_of("default", "random") | _path("an existing file", Path.is_file),
    "cut": _LAYER | _NULL,
    "freeze": _one_of("none", "all") | _LAYER,
    "layers": _different(_LAYER, 1, "layers", "[conv3,pool5]") | _NULL,
    "init": _one_of("default", "he_normal"),
    "head": _one_of("linear", "ridge", "nearest", "nearest_cosine"),
    "channels": _one_of(1, 3),
    "mean": _PER_CHANNEL,
    "std": _list_of(_number(1e-6, 255), _PER_CHANNEL.expects, 1, 3),
    "count": _whole(1),
    "Fisherfaces.count": _whole(1) | _NULL,
    "skip": _whole(0),
    "options": _MAPPING | _NULL,
    "network": Rule(
        "a torch module's _target_", lambda value: callable(value) or "_target_" in value
    ),
    # training
    "optimizer": _one_of("sgd", "adam", "adamw"),
    "lr": Rule("a number above 0", lambda value: _is_number(value) and value > 0),
    "head_lr": Rule("a number above 0", lambda value: _is_number(value) and value > 0) | _NULL,
    "momentum": _number(0, 0.999),
    "weight_decay": _number(0, 10),
    "schedule": _one_of("constant", "cosine"),
    "label_smoothing": _number(0, 0.9),
    "max_epochs": _whole(0, 100_000),
    "val_check_interval": Rule("1.0", lambda value: isinstance(value, float) and value == 1)
    | _SHARE,
    "accelerator": _one_of("auto", "cpu", "cuda", "gpu", "mps"),
    "devices": _whole(1, 64) | _different(_whole(0, 63), 1, "devices' numbers", "[0,2]"),
    "precision": _one_of("auto", "32-true", 32, "bf16-mixed"),
    "enable_progress_bar": _FLAG,
    # W&B
    "mode": _one_of("auto", "online", "offline", "disabled"),
    "project": Rule(
        "a name of up to 128 characters without / \\ # ? % :",
        lambda value: (
            _TEXT.accepts(value) and len(value) <= 128 and not set(value) & set("/\\#?%:")
        ),
    ),
    "entity": _TEXT | _NULL,
    "tags": _list_of(
        Rule("", lambda tag: _TEXT.accepts(tag) and len(tag) <= 64),
        "a list of words of up to 64 characters",
        shortest=0,
    ),
    "upload_images": _FLAG,
    "upload_people": _FLAG,
}


def check(name: str, value: Any, owner: str = "", prefix: str = "") -> None:
    """Refuse a value that the setting's rule does not accept."""
    rule = RULES.get(f"{owner}.{name}") or RULES.get(name)
    if rule and not rule.accepts(value):
        raise InputError(f"{prefix}{name}={value} is not valid. Give {rule.expects}.")


P = ParamSpec("P")


def checked(init: Callable[P, None]) -> Callable[P, None]:
    """Make a constructor check the arguments that it is given."""
    signature = inspect.signature(init)
    owner = init.__qualname__.split(".")[0]

    @functools.wraps(init)
    def checking_init(*args: P.args, **kwargs: P.kwargs) -> None:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            check(name, value, owner)
        init(*args, **kwargs)

    return checking_init


def threads() -> int:
    """This process's share of the cores."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (int(given) if given.isdecimal() else 0) or allowed or 1


def height_and_width(size: Size) -> tuple[int, int]:
    height, width = size if isinstance(size, Sequence) else (size, size)
    return int(height), int(width)
