"""Carries on from an earlier run, whose model.ckpt was given as the weights."""

import torch
from torch import nn

from tachisto.data.labelled import LabelledImages
from tachisto.data.stimulus_set import StimulusSet
from tachisto.errors import InputError
from tachisto.models.classifier import Classifier
from tachisto.models.encoder import Encoder
from tachisto.models.weights import SavedReadOut
from tachisto.records.run import RESULT, Run


def trained_on(encoder: Encoder, data: LabelledImages) -> str:
    """The checksums of the files that the weights learn from, in this run or an earlier one."""
    earlier = encoder.saved_readout.trained_on if encoder.saved_readout else None
    return " ".join(sorted({*(earlier or "").split(), *data.splits["train"].contents}))


def carry_on(classifier: Classifier, data: LabelledImages) -> list[str]:
    """Takes over that run's read-out if it is for these classes. Returns notes."""
    if (saved := classifier.encoder.saved_readout) is None:
        return []
    folder, test, notes = saved.file.resolve().parent.parent, data.splits["test"], []
    classes, seen = saved.classes, 0
    if saved.trained_on is not None:
        refuse_trained_images(classifier.encoder, test)
    elif (folder / RESULT).is_file():
        earlier = Run.load(folder)
        classes, seen = earlier.details.get("classes"), _seen_by_name(earlier, data)
    else:
        notes.append(
            "model.weights does not say which images it was trained on. Test it on others."
        )
    _refuse(saved, seen)
    return notes + _take_over(saved, classes, classifier, data)


def refuse_trained_images(encoder: Encoder, tested: StimulusSet) -> None:
    if (saved := encoder.saved_readout) and saved.trained_on:
        _refuse(saved, len(set(saved.trained_on.split()).intersection(tested.contents)))


def _refuse(saved: SavedReadOut, seen: int) -> None:
    if seen:
        raise InputError(
            f"{saved.file} was trained on {seen:,} of these test images, so their score would be "
            "too high. Split as its run did, with that seed and those data settings, or test on "
            "other images."
        )


def _take_over(
    saved: SavedReadOut, classes: list[str] | None, classifier: Classifier, data: LabelledImages
) -> list[str]:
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


def _seen_by_name(earlier: Run, data: LabelledImages) -> int:
    same_files = earlier.result["provenance"]["fingerprints"]["data"] == data.fingerprint
    if not same_files and earlier.config["data"].get("root") != str(getattr(data, "root", "")):
        return 0
    trained = {row["name"] for row in earlier.table("split") if row["split"] == "train"}
    return len(trained.intersection(data.splits["test"].names))
