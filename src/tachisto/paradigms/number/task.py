"""The base of tasks that read a fixed model's layers as arrays are shown to it."""

from functools import partial

import numpy as np

from tachisto.errors import InputError
from tachisto.models.encoder import Encoder
from tachisto.paradigms.number.analysis.probe import Positions
from tachisto.paradigms.number.analysis.tuning import Responses
from tachisto.paradigms.number.data import ArrayBatch
from tachisto.records.files import Row
from tachisto.stimuli.number import Arrays, measure_cues
from tachisto.tasks.activations import Activations, layer_responses, whole_fingerprint
from tachisto.tasks.base import Task


class ProbeTask(Task):
    """A test takes the data's parts in turn: the first ones fit what the later ones measure."""

    method_version = 2
    model: Encoder

    def __init__(self, model: Encoder) -> None:
        super().__init__(model)
        if not isinstance(model, Encoder) or model.fits_in_closed_form:
            raise InputError(
                "This task reads a network or a fixed descriptor. Choose such a model."
            )
        self.model.requires_grad_(False).eval()
        self.units = {name: r.shape[1] for name, r in model.responses(model.probe()).items()}

    def observe(self, part: str, layer: str, rows: Positions, responses: Responses) -> None:
        raise NotImplementedError

    def end_part(self, part: str) -> None:
        raise NotImplementedError

    def on_test_epoch_start(self) -> None:
        images = sum(len(arrays) for _, arrays in self.data.parts())
        key = partial(whole_fingerprint, self.model)
        self._activations = Activations(self.model, self.model.responses, images, key, self.trainer)

    def on_predict_epoch_start(self) -> None:
        self.on_test_epoch_start()

    def test_step(self, batch: ArrayBatch, batch_idx: int) -> None:
        rows = batch.start + np.arange(len(batch.images))
        for layer, responses in layer_responses(self._activations, batch.images).items():
            self.observe(batch.part, layer, rows, responses)
        if batch.ends_part:
            self.end_part(batch.part)

    def predict_step(self, batch: ArrayBatch, batch_idx: int) -> dict[str, Responses]:
        """By layer, (arrays, units)."""
        return layer_responses(self._activations, batch.images)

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
