"""Compares each layer's dissimilarities between images with people's or a brain's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy.spatial.distance import squareform

from tachisto.analysis.similarity import (
    Agreement,
    Ranked,
    agreement,
    classical_scaling,
    noise_ceilings,
    products_of,
)
from tachisto.data.labelled import LabelledImages
from tachisto.data.stimulus_set import StimulusSet
from tachisto.errors import InputError
from tachisto.models.layer_pooling import Pool
from tachisto.paradigms.similarity.data import FEWEST_IMAGES, MOST_IMAGES, ComparedImages, unlike
from tachisto.records.outcome import Gallery, Outcome
from tachisto.settings import checked
from tachisto.tasks.base import Task
from tachisto.tasks.layer_outputs import LayerReader, StoredLayers, require_fixed

# The matrices that a run stores, and its map, are of so many images at most.
_MOST_KEPT, _MOST_ON_A_MAP = 400, 120
_MAP, _TILE = 760, 52


class Similarity(Task):
    """Two images' dissimilarity in a layer is one minus Pearson's r between their outputs.

    With labelled images in place of `ComparedImages`, the test images are compared with the matrix
    that says whether two are of one class.
    """

    sections = "tachisto.paradigms.similarity.report.sections"
    item_means = "tachisto.paradigms.similarity.items.item_means"

    @checked
    def __init__(self, model: Any, pool: Pool = None) -> None:
        require_fixed(model)
        super().__init__(model.requires_grad_(False).eval())
        self.save_hyperparameters({"pool": pool})
        self.layers = list(LayerReader(model, model.layers_to_compare(), pool, 0).units)

    def adapt_to(self, data: Any) -> None:
        if isinstance(data, ComparedImages):
            self._stimuli = data.stimuli(self.model.size)
            self._judged, self._baselines = data.judged, data.baselines
        elif isinstance(data, LabelledImages):
            self._stimuli = test = data.splits["test"]
            if not FEWEST_IMAGES <= len(test) <= MOST_IMAGES:
                raise InputError(
                    f"This task takes {FEWEST_IMAGES} to {MOST_IMAGES:,} test images. Change "
                    "data.test_per_class."
                )
            self._judged, self._baselines = [unlike([f"class {n}" for n in test.labels])], {}
        else:
            raise InputError("This task needs images to compare: data=compared.")

    def test_step(self, batch: Any, batch_idx: int) -> None:
        """The passes go through the cache, when the matrices are made."""

    def _stored(self) -> StoredLayers:
        return StoredLayers(self.model, self.hparams["pool"], [self._stimuli], self.trainer)

    def predict_step(self, batch: Any, batch_idx: int) -> dict[str, NDArray[Any]] | None:
        """By layer, the condensed matrix of all the images, with the first batch."""
        if batch_idx:
            return None
        stored = self._stored()
        return {layer: products_of(stored.parts(layer, self._stimuli))[0] for layer in self.layers}

    def summarise(self) -> Outcome:
        stimuli, stored, people = self._stimuli, self._stored(), list(map(Ranked, self._judged))
        kept = np.linspace(0, len(stimuli) - 1, min(len(stimuli), _MOST_KEPT)).astype(np.intp)
        scores: dict[str, Agreement] = {}
        matrices, grams = [], []

        def compare(name: str, matrix: NDArray[Any]) -> None:
            if people:
                ranked = Ranked(matrix)
                scores[name] = agreement((one, ranked) for one in people)

        for layer in self.layers:
            matrix, gram = products_of(stored.parts(layer, stimuli))
            compare(f"{layer}/spearman", matrix)
            matrices.append(squareform(matrix)[np.ix_(kept, kept)])
            grams.append(gram[np.ix_(kept, kept)] / (gram.max() or 1))
        for name, matrix in self._baselines.items():
            compare(f"baseline/{name}", matrix)
        if len(people) > 1:
            scores["ceiling/lower"], scores["ceiling/upper"] = noise_ceilings(people)
        if people:
            scores["last_layer/spearman"] = scores[f"{self.layers[-1]}/spearman"]
            mean = np.mean([one.values for one in people], axis=0)
            matrices.append(squareform(mean - mean.min())[np.ix_(kept, kept)])
        arrays: dict[str, Any] = {"matrices": np.array(matrices, np.float32)}
        arrays["grams"] = np.array(grams, np.float32)
        arrays["images"] = np.array([own.images for own in scores.values()])
        arrays["people"] = np.array([own.people for own in scores.values()])
        whose = {f"the output of {self.layers[-1]}": matrices[len(self.layers) - 1]}
        whose |= {"the data": matrices[-1]} if people else {}
        galleries = {
            f"map_{number}": _map(
                f"The images, placed by their dissimilarities in {name}", stimuli, kept, own
            )
            for number, (name, own) in enumerate(whose.items(), start=1)
        }
        details = {
            **{"layers": self.layers, "scores": list(scores), "private": self.data.private},
            "intervals_over": "images and people" if len(people) > 1 else "images",
            "seedless": isinstance(self.data, ComparedImages)
            and bool(self.model.weights_fingerprint),
        }
        metrics = {name: own.value for name, own in scores.items()} or {"images": len(stimuli)}
        headline: list[str] = [
            name
            for name in ("last_layer/spearman", "ceiling/lower", "ceiling/upper")
            if name in scores
        ]
        tables = {
            "stimuli": [{"name": stimuli.names[place]} for place in kept],
            "judges": [
                {"person": n + 1}
                | {
                    name: own.value + own.people[n].item()
                    for name, own in scores.items()
                    if not name.startswith("ceiling/")
                }
                for n in range(len(people))
            ],
        }
        notes = [*self.data.notes]
        return Outcome("similarity", metrics, headline, tables, galleries, details, notes, arrays)


def _map(title: str, stimuli: StimulusSet, kept: NDArray[np.intp], square: NDArray[Any]) -> Gallery:
    shown = np.linspace(0, len(kept) - 1, min(len(kept), _MOST_ON_A_MAP)).astype(np.intp)
    places = classical_scaling(square[np.ix_(shown, shown)])
    places -= places.min(axis=0)
    places = np.rint(places * (_MAP - _TILE) / (places.max() or 1)).astype(int)
    sheet = Image.new("RGB", tuple((places.max(axis=0) + _TILE).tolist()), "white")
    for pixels, place in zip(
        stimuli.images[stimuli.rows[kept[shown]]], places.tolist(), strict=True
    ):
        sheet.paste(ImageOps.contain(Image.fromarray(pixels.squeeze()), (_TILE, _TILE)), place)
    return Gallery(title, sheet, ["classical multidimensional scaling"], 1)
