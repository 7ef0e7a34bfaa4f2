"""Reads a result.json of an earlier format as one of today's. The stored file is left as it is."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from tachisto.records.files import Row
from tachisto.records.identity import flatten, paths_by_content

# Format 1 named these as tachisto.data.X and tachisto.tasks.X.
_PARADIGMS = {
    name: paradigm
    for paradigm, names in {
        "dots": "DotCategories",
        "faces": "Faces",
        "search": "SearchDisplays LabSearch Search SearchBesidePeople",
        "categories": "PrototypeDesign RecordedSessions LabCategories PrototypeLearning Replay",
        "number": "NumberArrays DeWindArrays LabNumber Numerosity NumberComparison "
        "NumberBesidePeople",
        "detection": "AnnotatedPhotos Detection",
        "retrieval": "CaptionedImages Retrieval",
    }.items()
    for name in names.split()
}
# By the kind of run, the modules of its `sections` and of its `item_means`.
_MODULES = {
    "classification": ("report.classification", "records.scores"),
    "beside_people": ("lab.report", "lab.items"),
    "prototype": ("paradigms.categories.report", None),
    "numerosity": ("paradigms.number.report.numerosity", None),
    "number_comparison": ("paradigms.number.report.comparison", None),
    **{
        name: (f"paradigms.{name}.report", f"paradigms.{name}.items")
        for name in ("detection", "search", "retrieval")
    },
}
# Settings that it lacked. Where one would change a run's split, that run's method version differs.
_GROUPING = {"folds": None, "group": "auto", "near_copies": True}
_NEW_SETTINGS: dict[str, dict[str, Any]] = {
    "ImageFolder": _GROUPING
    | {"masks": "auto"}
    | dict.fromkeys(
        ["labels", "label_column", "image_column", "split_column", "pixel_range", "target"]
    ),
    "Faces": _GROUPING | {"pixel_range": None},
    "CaptionedImages": {"near_copies": True, "pixel_range": None},
    "AnnotatedPhotos": {"class_names": None, "pixel_range": None},
    "Detection": {"manipulation": None, "level": None},
    "DeWindArrays": {"dots": "equal"},
    **{
        name: {"keep_everyone": True}
        for name in ("RecordedSessions", "LabCategories", "LabSearch", "LabNumber")
    },
}


def from_format_1(result: dict[str, Any], table: Callable[[str], list[Row]]) -> None:
    """In place. `table` reads one of the run's own."""
    config, made_with = result["config"], result["provenance"]
    for section in ("data", "task"):
        package, _, name = config[section]["_target_"].rpartition(".")
        if package in ("tachisto.data", "tachisto.tasks"):
            config[section] = _NEW_SETTINGS.get(name, {}) | config[section]
            if name in _PARADIGMS:
                config[section]["_target_"] = f"tachisto.paradigms.{_PARADIGMS[name]}.{name}"
    config["logger"] = {"_target_": "lightning.pytorch.loggers.WandbLogger"} | config["logger"]
    if config["trainer"].get("precision") == "auto" and made_with.get("precision") == "bf16-mixed":
        # "auto" then ran features and tests in bf16 too.
        config["trainer"]["precision"] = "bf16-mixed"
    result["command"]["choices"].setdefault("callbacks", "none")
    if known := made_with["fingerprints"]:
        # The package's own source was part of `code`, and cannot be told from the user's there.
        targets = (v for key, v in flatten(config).items() if key.endswith("_target_"))
        if all(target.startswith(("tachisto.", "lightning.")) for target in map(str, targets)):
            known |= {"code": None}
        made_with["paths"] = paths_by_content(config, known)
        made_with.setdefault("design", _design(result, table))
    if "image_format" in (details := result.get("details", {})):
        details["image_format"].setdefault("pixel_range", [0, 65535])
    if config["model"]["_target_"].rpartition(".")[2] in (
        "Timm",
        "HuggingFace",
        "from_huggingface",
    ):
        # Its read-out was fitted to the features of that time.
        result["earlier_features"] = True
    sections, items = _MODULES.get(result.get("kind", ""), (None, None))
    result["sections"] = [f"tachisto.{sections}.sections"] * bool(sections)
    result["item_means"] = items and f"tachisto.{items}.item_means"


def _design(result: dict[str, Any], table: Callable[[str], list[Row]]) -> str:
    """A run is taken to have drawn its split, unless it shows otherwise."""
    if result["provenance"]["fingerprints"]["data"] == "generated":
        return "generated"
    drawn = result.get("kind") in ("classification", "retrieval")
    if not drawn or result["config"]["data"].get("train_angle") is not None:
        return "fixed"
    tops = defaultdict(set)
    for row in table("split"):
        top, *below = row.get("name", "").split("/")
        tops[row["split"]].add(top if len(below) > 1 else "")
    has_test_folder = len(tops["test"]) == 1 and tops["test"].isdisjoint({"", *tops["train"]})
    return "fixed" if has_test_folder else "resampled"
