"""Borrows a caption for each query image from its nearest gallery images."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from tachisto.errors import InputError
from tachisto.models.captioners import Candidates, RandomCaption, TypicalCaption
from tachisto.models.encoder import Encoder
from tachisto.models.neighbours import Distance, nearest
from tachisto.paradigms.retrieval.caption_scores import SCORES, Judge, corpus_scores
from tachisto.paradigms.retrieval.corpus import Consensus
from tachisto.paradigms.retrieval.data import CaptionedImages
from tachisto.paradigms.retrieval.outcome import NEIGHBOURS_SHOWN, Neighbours, summarise
from tachisto.records.files import Row
from tachisto.records.outcome import Outcome
from tachisto.settings import DIFFERENT, checked, plain
from tachisto.stimuli.draws import uniform
from tachisto.tasks.activations import FrozenPart, StoredFeatures
from tachisto.tasks.base import Task

PoolSize = Annotated[int, Field(ge=1, le=1000)]
_POOL_SIZES = (1, 5, 10, 20, 50)


class Method(NamedTuple):
    descriptor: str
    distance: str
    k: int


class Retrieval(Task):
    """With a `k` of 1, the nearest image's first caption; with more, their captions' consensus.

    Where `distance` or `k` is a list, or the model holds several descriptors, the combination
    with the best `choose_by` on validation is the only one that meets the test images. None means
    correlation and 1 for a single descriptor, and a wide choice for `Candidates`.
    """

    sections = "tachisto.paradigms.retrieval.report.sections"
    item_means = "tachisto.paradigms.retrieval.items.item_means"

    @checked
    def __init__(
        self,
        model: Any,
        distance: Distance
        | Annotated[Sequence[Distance], Field(min_length=1), DIFFERENT]
        | None = None,
        k: PoolSize | Annotated[Sequence[PoolSize], Field(min_length=1), DIFFERENT] | None = None,
        choose_by: Literal["word_overlap", "bleu_1", "bleu_2", "bleu_3", "bleu_4"] = "bleu_4",
    ) -> None:
        super().__init__(model)
        self.save_hyperparameters(plain({"distance": distance, "k": k, "choose_by": choose_by}))
        several = isinstance(model, Candidates)
        distance = distance or (get_args(Distance) if several else "correlation")
        self.distances = [distance] if isinstance(distance, str) else list(distance)
        self.pool_sizes = np.ravel(k or (_POOL_SIZES if several else 1)).tolist()
        self.choose_by = choose_by
        blind = isinstance(model, RandomCaption | TypicalCaption)
        self.encoders = dict(model.descriptors) if several else {} if blind else {"": model}
        usable = [
            isinstance(e, Encoder) and not e.fits_in_closed_form for e in self.encoders.values()
        ]
        if not blind and not (usable and all(usable)):
            raise InputError("Retrieval needs a fixed descriptor or a network, such as model=hog.")

    @property
    def _chooses(self) -> bool:
        return len(self.encoders) * len(self.distances) * len(self.pool_sizes) > 1

    def adapt_to(self, data: CaptionedImages) -> None:
        if not isinstance(data, CaptionedImages):
            raise InputError("This task needs images with captions: data=captions.")
        if self._chooses and "val" not in data.splits:
            raise InputError("Choosing a descriptor, distance or k needs data.val_size above 0.")
        self._gallery = data.captions_of("gallery")
        self._captions = list(itertools.chain.from_iterable(self._gallery))
        self._starts = np.cumsum([0, *map(len, self._gallery)])
        vars(self).pop("_consensus", None)

    @functools.cached_property
    def _consensus(self) -> Consensus:
        return Consensus(self._captions)

    def test_step(self, batch: Tensor, batch_idx: int) -> None:
        data, queries = self.data, len(batch)
        drawn = uniform(data.seed, "random caption", range(queries), 1) * len(self._gallery)
        self._by_chance = self._borrowed = self.borrow(drawn.astype(np.intp))
        self._tried: list[Row] = []
        self._method: Method | None = None
        self._neighbours: Neighbours | None = None
        if isinstance(self.model, TypicalCaption):
            typical = self._captions[self._consensus.choose(np.arange(len(self._captions)))]
            self._borrowed = [typical] * queries
        elif self.encoders:
            # Only the descriptors take the Trainer's precision, and not the distances.
            with torch.autocast(self.device.type, enabled=False):
                self._method = method = self._choose()
                test, gallery = self._features(method.descriptor, "test")
                count = max(method.k, NEIGHBOURS_SHOWN)
                self._neighbours = nearest(test, gallery, count, method.distance, self.device)
            self._borrowed = self.borrow(self._neighbours[0][:, : method.k])

    def predict_step(self, batch: Tensor, batch_idx: int) -> list[str]:
        """A caption for each query."""
        self.test_step(batch, batch_idx)
        return self._borrowed

    def summarise(self) -> Outcome:
        outcome = summarise(self.data, self._borrowed, self._by_chance, self._neighbours)
        method = self._method and self._method._asdict()
        outcome.details |= {"method": method, "choose_by": self.choose_by}
        outcome.tables["validation"] = self._tried
        if self._tried:
            outcome.metrics |= {f"val/{name}": self._best[name] for name in SCORES}
        return outcome

    def _features(self, descriptor: str, split: str) -> tuple[StoredFeatures, StoredFeatures]:
        queries, gallery = self.data.splits[split], self.data.splits["gallery"]
        part = FrozenPart(self.encoders[descriptor], self.trainer, len(gallery.images), whole=True)
        return StoredFeatures(part, queries, gallery), StoredFeatures(part, gallery)

    def _choose(self) -> Method:
        if not self._chooses:
            return Method(next(iter(self.encoders)), self.distances[0], self.pool_sizes[0])
        self._tried = list(self._validate())
        self._best = max(self._tried, key=lambda row: row[self.choose_by])
        return Method(*(self._best[name] for name in Method._fields))

    def borrow(self, neighbours: NDArray[np.intp]) -> list[str]:
        """A caption for each row of gallery positions."""
        if neighbours.shape[1] == 1:
            return [self._gallery[row][0] for row in neighbours[:, 0]]
        chosen = []
        for own in neighbours:
            starts, counts = self._starts[own], self._starts[own + 1] - self._starts[own]
            pool = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
            chosen.append(self._captions[self._consensus.choose(pool)])
        return chosen

    def _validate(self) -> Iterator[Row]:
        judge = Judge(self.data.captions_of("val"))
        for name in self.encoders:
            val, gallery = self._features(name, "val")
            for distance in self.distances:
                neighbours, _ = nearest(val, gallery, max(self.pool_sizes), distance, self.device)
                for k in self.pool_sizes:
                    scores = corpus_scores(judge(self.borrow(neighbours[:, :k]))).tolist()
                    yield Method(name, distance, k)._asdict() | dict(
                        zip(SCORES, scores, strict=True)
                    )
