"""The base of tasks that read a fixed model's layers as arrays are shown to it."""

from collections.abc import Callable

import numpy as np
import torch
from lightning import Trainer
from numpy.typing import NDArray

from tachisto.analysis.tuning import Responses
from tachisto.data.number_arrays import ArraySource, Shown
from tachisto.errors import InputError
from tachisto.models.classifier import to_unit_range
from tachisto.models.encoder import Encoder
from tachisto.records.files import Row
from tachisto.stimuli.number import Arrays, measure_cues
from tachisto.tasks.base import Task

# Takes a layer's name, some rows of the arrays, and the layer's responses to those.
Consumer = Callable[[str, NDArray[np.intp], Responses], None]


class Reading(Task):
    model: Encoder

    def __init__(self, model: Encoder) -> None:
        super().__init__(model)
        if not isinstance(model, Encoder) or model.fits_in_closed_form:
            raise InputError(
                "This task reads a network or a fixed descriptor. Choose such a model."
            )
        self.model.requires_grad_(False).eval()
        self.units = {name: r.shape[1] for name, r in model.responses(model.probe()).items()}

    def stream(self, trainer: Trainer, data: ArraySource, arrays: Shown, consume: Consumer) -> None:
        """One forward pass an image serves every layer, and no response is kept."""
        self._consume, self._seen = consume, 0
        trainer.test(self, data.loader(arrays), verbose=False)
        if self._seen != len(arrays):
            raise InputError("Every array must be shown: limit no test batches.")

    def test_step(self, batch: tuple[int, torch.Tensor], batch_idx: int) -> None:
        start, images = batch
        self._seen += len(images)
        for layer, responses in self.model.responses(to_unit_range(images)).items():
            values = responses.float().cpu().numpy()
            if not np.isfinite(values).all():
                raise ArithmeticError(f"Layer {layer} gives values that are not finite.")
            self._consume(layer, np.arange(start, start + len(images)), values)

    def by_layer(self, values: dict[str, dict[str, float]]) -> dict[str, float]:
        """The last layer under the plain names; with several, each under its own name too."""
        named = {f"{layer}/{name}": v for layer, own in values.items() for name, v in own.items()}
        return values[list(self.units)[-1]] | (named if len(values) > 1 else {})


def cue_rows(parts: dict[str, Arrays]) -> list[Row]:
    """A row for each image, with its measured cues."""
    rows = []
    for part, arrays in parts.items():
        cues = {name: values.round(5).tolist() for name, values in measure_cues(arrays).items()}
        for index, values in enumerate(zip(*cues.values(), strict=True)):
            known = {cue: v if v == v else None for cue, v in zip(cues, values, strict=True)}
            rows.append({"part": part, "index": index} | known)
    return rows
