"""Turns a classifier's scores into the metrics, tables and pictures that a run stores."""

from dataclasses import asdict

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from tachisto.analysis.classification import balanced_accuracy, margins
from tachisto.data.labelled import LabelledImages
from tachisto.models.classifier import Classifier
from tachisto.records.files import Row, rows_of
from tachisto.records.outcome import Gallery, Outcome
from tachisto.stimuli.draws import permutation

_PICTURES = 16
_LEVELS_AS_METRICS = 10


def summarise(
    data: LabelledImages, scores: dict[str, torch.Tensor], curves: list[Row], model: Classifier
) -> Outcome:
    metrics = {}
    for name, values in scores.items():
        labels, predicted = data.splits[name].labels, values.argmax(dim=1).numpy()
        metrics[f"{name}/accuracy"] = float(np.mean(labels == predicted))
        metrics[f"{name}/balanced_accuracy"] = balanced_accuracy(labels, predicted)
        if model.learns_by_gradient:
            metrics[f"{name}/loss"] = float(functional.cross_entropy(values, torch.tensor(labels)))

    test = data.splits["test"]
    predicted = scores["test"].argmax(dim=1).numpy()
    margin = margins(scores["test"].numpy(), test.labels)
    correct = predicted == test.labels
    for factor, levels in test.factors.items():
        # A finer factor is plotted from the items, and would flood the tables.
        for level in np.unique(levels) if len(set(levels)) <= _LEVELS_AS_METRICS else []:
            metrics[f"test/accuracy_{factor}_{level}"] = float(correct[levels == level].mean())
    columns = {
        "name": test.names,
        "label": [data.classes[label] for label in test.labels],
        "predicted": [data.classes[label] for label in predicted],
        "correct": correct.astype(int).tolist(),
        "margin": margin.astype(float).round(5).tolist(),
    } | {factor: levels.tolist() for factor, levels in test.factors.items()}
    tables = {"items": rows_of(columns)}
    if curves:
        tables["curves"] = curves
    if data.private:
        tables["split"] = [
            {"name": name, "label": data.classes[label], "split": split_name}
            for split_name, split in data.splits.items()
            for name, label in zip(split.names, split.labels, strict=True)
        ]
    details = {
        "classes": data.classes,
        "counts": {
            name: np.bincount(split.labels, minlength=len(data.classes)).tolist()
            for name, split in data.splits.items()
        },
        "other_counts": {
            way: {
                name: np.bincount(own, minlength=len(data.classes)).tolist()
                for name, own in labels.items()
                if own
            }
            for way, labels in data.other_splits.items()
        },
        "factors": list(test.factors),
        "image_format": asdict(data.image_format()),
        "private": data.private,
    }
    galleries = _inputs(data) | _mistakes(data, predicted, margin) | _components(model)
    headline = ["test/accuracy"]
    return Outcome("classification", metrics, headline, tables, galleries, details, data.notes)


def _inputs(data: LabelledImages) -> dict[str, Gallery]:
    train = data.splits["train"]
    chosen = permutation(data.seed, "samples", len(train))[:_PICTURES]
    chosen = chosen[np.argsort(train.labels[chosen], kind="stable")]
    captions = [data.classes[label] for label in train.labels[chosen]]
    galleries = {"samples": Gallery.of("Sample inputs", train.images[train.rows[chosen]], captions)}
    if data.augment:
        copies = torch.from_numpy(train.images[train.rows[chosen[:1]].repeat(64)])
        variants = data.augment(copies, range(64), data.seed).numpy()
        title = "One training image, augmented 64 times"
        galleries["augmented"] = Gallery.of(title, variants, [""] * 64, columns=16, side=75)
    return galleries


def _components(model: Classifier) -> dict[str, Gallery]:
    components = model.encoder.components()
    if components is None:
        return {}
    leading = components[:8].cpu()
    scaled = leading / leading.abs().amax(dim=(1, 2, 3), keepdim=True)
    images = (127.5 + 127.5 * scaled).round().byte().permute(0, 2, 3, 1).numpy()
    captions = [f"axis {number}" for number in range(1, len(images) + 1)]
    return {"components": Gallery.of("Leading components in use", images, captions)}


def _mistakes(
    data: LabelledImages, predicted: NDArray[np.int64], margin: NDArray[np.float32]
) -> dict[str, Gallery]:
    test = data.splits["test"]
    wrong = np.flatnonzero(predicted != test.labels)
    if not len(wrong):
        return {}
    worst = wrong[np.argsort(margin[wrong], kind="stable")[:_PICTURES]]
    captions = [
        f"{data.classes[test.labels[i]]}\nseen as {data.classes[predicted[i]]}" for i in worst
    ]
    return {"mistakes": Gallery.of("Worst mistakes", test.images[test.rows[worst]], captions)}
