"""Fits a ridge read-out to each layer's output, and chooses the best on validation images."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tachisto.analysis.classification import is_unequal
from tachisto.data.files.tables import plain_name, to_number
from tachisto.data.labelled import LabelledImages
from tachisto.data.stimulus_set import StimulusSet
from tachisto.errors import InputError, unknown
from tachisto.models.heads import fit_ridge
from tachisto.models.layer_pooling import Pool
from tachisto.paradigms.layers.analysis import item_means, scores_of_layer
from tachisto.records.files import Row, rows_of
from tachisto.records.outcome import Outcome
from tachisto.settings import Text, checked
from tachisto.tasks.base import Task
from tachisto.tasks.earlier_run import refuse_trained_images
from tachisto.tasks.layer_outputs import LayerReader, StoredLayers, require_fixed

_MOST_VALUES = 250_000_000


class LayerReadouts(Task):
    """`target` names a number that the data give for each image. Without one, classes are read."""

    sections = "tachisto.paradigms.layers.report.sections"
    item_means = "tachisto.paradigms.layers.items.item_means"

    @checked
    def __init__(self, model: Any, pool: Pool = "mean", target: Text | None = None) -> None:
        require_fixed(model)
        super().__init__(model.requires_grad_(False).eval())
        self.save_hyperparameters({"pool": pool, "target": target})
        self.units = LayerReader(model, model.layers_to_compare(), pool, 0).units

    def adapt_to(self, data: Any) -> None:
        if not isinstance(data, LabelledImages):
            raise InputError("This task needs labelled images, such as data=folder or data=dots.")
        if "val" not in data.splits or data.folds or data.augment:
            raise InputError(
                "The best layer is chosen on validation images, from one fit. Set "
                "data.val_per_class above 0, and leave out data.folds and augment."
            )
        if len(data.splits["train"]) * max(self.units.values()) > _MOST_VALUES:
            raise InputError(
                f"A read-out takes {_MOST_VALUES:,} values at most, which is "
                f"{_MOST_VALUES // max(self.units.values()):,} training images here. Set "
                "task.pool=mean, or lower data.train_per_class."
            )
        for name in ("val", "test"):
            refuse_trained_images(self.model, data.splits[name])
        self._target = self.hparams["target"] or getattr(data, "target", None)
        self._targets = {name: self._targets_of(own, data) for name, own in data.splits.items()}
        for name, own in self._targets.items() if self._target else ():
            if len(own) < 3 or len(set(own)) < 2:
                raise InputError(
                    f"A correlation needs three {name} images, and {self._target} must vary among "
                    f"them. Check that column, or raise data.{name}_per_class."
                )

    def _targets_of(self, split: StimulusSet, data: LabelledImages) -> list[Any]:
        if self._target is None:
            return [data.classes[label] for label in split.labels]
        known: dict[str, Any] = split.factors | split.columns
        for name, values in known.items():
            if plain_name(name) == plain_name(self._target):
                return [to_number(value, name) for value in values]
        raise unknown("target", self._target, known)

    def test_step(self, batch: Any, batch_idx: int) -> None:
        """The passes go through the cache, when the read-outs are fitted."""

    def predict_step(self, batch: Any, batch_idx: int) -> dict[str, torch.Tensor]:
        """By layer, (images, units)."""
        return self.model.responses(batch[0], list(self.units), self.hparams["pool"])

    def _rows(self) -> dict[str, list[Row]]:
        splits, classes = self.data.splits, self.data.classes
        stored = StoredLayers(self.model, self.hparams["pool"], [*splits.values()], self.trainer)
        if self._target:
            taught = torch.tensor(self._targets["train"], dtype=torch.float64)[:, None]
        else:
            taught = functional.one_hot(torch.tensor(splits["train"].labels), len(classes)) * 2 - 1
        columns = {
            name: {"name": splits[name].names, "target": self._targets[name]}
            | ({"group": splits[name].groups} if splits[name].groups else {})
            for name in ("val", "test")
        }
        for layer in self.units:
            weight, bias, _ = fit_ridge(
                torch.from_numpy(stored.whole(layer, splits["train"])), taught
            )
            for name, own in columns.items():
                scores = stored.whole(layer, splits[name]) @ weight.numpy() + bias.numpy()
                chosen = [classes[label] for label in scores.argmax(axis=1)]
                own[f"from {layer}"] = scores[:, 0].tolist() if self._target else chosen
        return {name: rows_of(own) for name, own in columns.items()}

    def summarise(self) -> Outcome:
        rows, numeric = self._rows(), bool(self._target)
        counts = np.bincount(self.data.splits["test"].labels).tolist()
        measure = "correlation" if numeric else "balanced_" * is_unequal(counts) + "accuracy"
        validated = {
            layer: {name: v for name, v, _ in scores_of_layer(rows["val"], layer, numeric)}[measure]
            for layer in self.units
        }
        # Of equals, the deepest.
        best = max(reversed(validated), key=validated.__getitem__)
        chance = {
            "accuracy": max(counts) / sum(counts),
            "balanced_accuracy": 1 / np.count_nonzero(counts),
        }
        details = {
            **{"layers": list(self.units), "best": best, "numeric": numeric, "measure": measure},
            "baselines": {} if numeric else {f"test/{n}": float(v) for n, v in chance.items()},
            **{"intervals_over": "images", "private": self.data.private},
        }
        metrics = {name: value for name, value, _ in item_means(rows["test"], details)}
        layers = [
            {"layer": layer, "units": units, "val": validated[layer]}
            | {"test": metrics[f"{layer}/{measure}"], "best": int(layer == best)}
            for layer, units in self.units.items()
        ]
        notes = [*self.data.notes, "The scores named test/ are of the best layer on validation."]
        tables = {"items": rows["test"], "val_items": rows["val"], "layers": layers}
        metrics[f"val/{measure}"] = validated[best]
        return Outcome("layers", metrics, [f"test/{measure}"], tables, {}, details, notes)
