"""The base of tasks whose observers learn dot-pattern categories trial by trial, as people do."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from tachisto.errors import InputError
from tachisto.models.encoder import Encoder
from tachisto.models.learners import CategoryLearner, OwnNetworks, ReadOut
from tachisto.paradigms.categories.data import SessionSource
from tachisto.paradigms.categories.sessions import (
    Floats,
    Sessions,
)
from tachisto.records.outcome import Gallery
from tachisto.settings import checked, plain
from tachisto.stimuli.prototypes import PATTERN_TYPES, TRAINING, draw_dots
from tachisto.tasks.base import Task

Rates = Annotated[
    Sequence[Annotated[float, Field(ge=0, le=1000)]], Field(min_length=1, max_length=20)
]


class CategoryLearning(Task):
    """A frozen network gets a read-out, and any other is trained. `rates` are tried for either."""

    @checked
    def __init__(self, model: Any, rates: Rates | None = None) -> None:
        super().__init__(model)
        usable = isinstance(model, Encoder) and not model.fits_in_closed_form
        if not (usable or isinstance(model, CategoryLearner)):
            raise InputError("This task needs model=prototype, model=exemplar, or a network.")
        self.save_hyperparameters({"rates": plain(rates)})

    def adapt_to(self, data: SessionSource) -> None:
        if not isinstance(data, SessionSource):
            raise InputError("This task needs data=prototype_design or data=recorded_sessions.")
        if not all(
            where.any() for where in (data.sessions.kinds == TRAINING, data.sessions.kinds >= 0)
        ):
            raise InputError("The sessions need training trials and test trials. Check the phases.")
        self.use_classes([str(category + 1) for category in range(data.sessions.categories)])

    def build_heads(self) -> None:
        self.observer: CategoryLearner = self.model
        if isinstance(self.model, Encoder):
            tuned = any(parameter.requires_grad for parameter in self.model.parameters())
            self.observer = (
                OwnNetworks(self.model, len(self.classes)) if tuned else ReadOut(self.model)
            )
        own_rates = self.hparams["rates"] if self.observer.setting_name == "rate" else None
        self.settings = list(own_rates or self.observer.settings)

    def test_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        self.evidence = self.predict_step(batch, batch_idx)

    # Each person's network learns as the trials go by.
    @torch.inference_mode(False)
    @torch.enable_grad()
    def predict_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> Floats:
        """The evidence for each category: (settings, people, trials, categories)."""
        if self.trainer.precision != "32-true":
            raise InputError("These observers run in float32. Set trainer.precision=32-true.")
        observer, settings = self.observer, torch.tensor(self.settings).float().to(self.device)
        points, taught = batch[0].clone(), functional.one_hot(batch[1] + 1, len(self.classes) + 1)
        at_once = max(observer.people_at_once(taught.shape[1], len(settings)), 1)
        groups = [whole.split(at_once) for whole in (points, taught[..., 1:].float())]
        parts = [
            observer(some, own, settings).cpu()
            for some, own in tqdm(
                list(zip(*groups, strict=True)), "  People", leave=False, disable=None, delay=1
            )
        ]
        evidence = torch.cat(parts, dim=1).double().numpy()
        if not np.isfinite(evidence).all():
            raise ArithmeticError("the observer's outputs are no longer finite. Lower task.rates.")
        return evidence


def samples(sessions: Sessions) -> Gallery:
    own = sessions.labels[0] == 0
    rows = {
        name: found[0]
        for kind, name in enumerate(PATTERN_TYPES)
        if len(found := np.flatnonzero(own & (sessions.kinds[0] == kind)))
    } or {"training": 0}
    images = draw_dots(sessions.points[0, list(rows.values())], 3)[..., None]
    framed = np.pad(images[:, 1:-1, 1:-1], [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=190)
    return Gallery.of("One category's test patterns", framed, list(rows), len(rows))
