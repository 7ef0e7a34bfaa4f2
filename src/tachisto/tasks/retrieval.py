"""Borrows a caption for each query image from its nearest gallery images."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from lightning import Trainer
from numpy.typing import NDArray

from tachisto.analysis.captions.corpus import Consensus
from tachisto.analysis.captions.scores import SCORES, Judge, corpus_scores
from tachisto.data.captions import CaptionedImages
from tachisto.errors import InputError
from tachisto.models.captioners import Candidates, RandomCaption, TypicalCaption
from tachisto.models.encoder import Encoder
from tachisto.models.neighbours import nearest
from tachisto.records.files import Row
from tachisto.records.outcome import Outcome
from tachisto.settings import DISTANCES, checked
from tachisto.stimuli.draws import uniform
from tachisto.tasks.base import Task
from tachisto.tasks.features import Described, FrozenPart
from tachisto.tasks.retrieval_outcome import NEIGHBOURS_SHOWN, summarise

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

    @checked
    def __init__(
        self,
        model: Any,
        distance: str | Sequence[str] | None = None,
        k: int | Sequence[int] | None = None,
        choose_by: str = "bleu_4",
    ) -> None:
        super().__init__(model)
        several = isinstance(model, Candidates)
        distance = distance or (DISTANCES if several else "correlation")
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

    def prepare(self, data: CaptionedImages) -> None:
        if not isinstance(data, CaptionedImages):
            raise InputError("This task needs images with captions: data=captions.")
        data.setup()
        if self._chooses and "val" not in data.splits:
            raise InputError("Choosing a descriptor, distance or k needs data.val_size above 0.")
        self._gallery = data.captions_of("gallery")
        self._captions = list(itertools.chain.from_iterable(self._gallery))
        self._starts = np.cumsum([0, *map(len, self._gallery)])

    @functools.cached_property
    def _consensus(self) -> Consensus:
        return Consensus(self._captions)

    def conduct(self, trainer: Trainer, data: CaptionedImages) -> Outcome:
        queries = len(data.splits["test"])
        drawn = uniform(data.seed, "random caption", range(queries), 1) * len(self._gallery)
        by_chance = borrowed = self.borrow(drawn.astype(np.intp))
        tried: list[Row] = []
        method, neighbours = None, None
        if isinstance(self.model, TypicalCaption):
            borrowed = [self._captions[self._consensus.choose(np.arange(len(self._captions)))]]
            borrowed *= queries
        elif self.encoders:
            method = Method(next(iter(self.encoders)), self.distances[0], self.pool_sizes[0])
            if self._chooses:
                tried = list(self._validate(trainer, data))
                best = max(tried, key=lambda row: row[self.choose_by])
                method = Method(*(best[name] for name in Method._fields))
            part = FrozenPart(self.encoders[method.descriptor], trainer, whole=True)
            part.attach([data.splits["test"], data.splits["gallery"]])
            neighbours = nearest(
                Described(data.splits["test"]),
                Described(data.splits["gallery"]),
                max(method.k, NEIGHBOURS_SHOWN),
                method.distance,
                part.device,
            )
            borrowed = self.borrow(neighbours[0][:, : method.k])
        outcome = summarise(data, borrowed, by_chance, neighbours)
        outcome.details |= {"method": method and method._asdict(), "choose_by": self.choose_by}
        outcome.tables["validation"] = tried
        if tried:
            outcome.metrics |= {f"val/{name}": best[name] for name in SCORES}
        return outcome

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

    def _validate(self, trainer: Trainer, data: CaptionedImages) -> Iterator[Row]:
        judge = Judge(data.captions_of("val"))
        for name, encoder in self.encoders.items():
            part = FrozenPart(encoder, trainer, whole=True)
            part.attach([data.splits["val"], data.splits["gallery"]])
            val, gallery = (Described(data.splits[split]) for split in ("val", "gallery"))
            for distance in self.distances:
                neighbours, _ = nearest(val, gallery, max(self.pool_sizes), distance, part.device)
                for k in self.pool_sizes:
                    scores = corpus_scores(judge(self.borrow(neighbours[:, :k]))).tolist()
                    yield Method(name, distance, k)._asdict() | dict(
                        zip(SCORES, scores, strict=True)
                    )
