"""Carries on from an earlier run, whose model.ckpt was given as the weights."""

from pathlib import Path

import torch
from torch import nn

from tachisto.data.labelled import LabelledImages
from tachisto.errors import InputError
from tachisto.models.classifier import Classifier
from tachisto.records.run import RESULT, Run


def carry_on(classifier: Classifier, data: LabelledImages) -> list[str]:
    """Takes over that run's read-out if it is for these classes. Returns notes."""
    if (saved := classifier.encoder.saved_readout) is None:
        return []
    classes = saved.classes
    if (folder := saved.file.resolve().parents[1]).joinpath(RESULT).is_file():
        earlier = Run.load(folder)
        classes = classes or earlier.details.get("classes")
        _refuse_seen_images(earlier, data, saved.file)
    readout = classifier.readout
    if not isinstance(readout, nn.Linear):
        return []  # It is fitted afresh in any case.
    weight = saved.state.get("weight", torch.empty(0, 0))
    classes = classes or (data.classes if len(weight) == len(data.classes) else [])
    rows = {name.casefold(): row for row, name in enumerate(classes)}
    wanted = [rows.get(name.casefold(), -1) for name in data.classes]
    if min(wanted) < 0 or weight.shape[1] != readout.in_features:
        return [
            "The read-out in model.weights is for other classes or features. A new one is trained."
        ]
    readout.load_state_dict({name: saved.state[name][wanted] for name in ("weight", "bias")})
    return ["The read-out in model.weights is for these classes, and is taken over."]


def _refuse_seen_images(earlier: Run, data: LabelledImages, file: Path) -> None:
    made_with = earlier.result["provenance"]["fingerprints"]
    roots = earlier.config["data"].get("root", ""), str(getattr(data, "root", None))
    if made_with["data"] != data.fingerprint and roots[0] != roots[1]:
        return
    rows = (row for row in earlier.table("split") if row.get("fold", 1) == 1)
    trained = {row["name"] for row in rows if row["split"] == "train"}
    if seen := len(trained.intersection(data.splits["test"].names)):
        raise InputError(
            f"{file} was trained on {seen:,} of these test images, so their score would be too "
            f"high. Split as its run did, with seed={earlier.seed} and the same data settings, or "
            "test on other images."
        )
