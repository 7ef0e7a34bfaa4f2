"""The base of tasks whose observers learn dot-pattern categories trial by trial, as people do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import Trainer
from torch.nn import functional
from tqdm import tqdm

from tachisto.analysis.people.sessions import (
    Floats,
    Sessions,
)
from tachisto.data.sessions import SessionSource
from tachisto.errors import InputError
from tachisto.models.encoder import Encoder
from tachisto.models.learners import CategoryLearner, OwnNetworks, ReadOut
from tachisto.records.outcome import Gallery
from tachisto.settings import PATTERN_TYPES, TRAINING, checked
from tachisto.stimuli.prototypes import draw_dots
from tachisto.tasks.base import Task


class CategoryLearning(Task):
    """A frozen network gets a read-out, and any other is trained. `rates` are tried for either."""

    @checked
    def __init__(self, model: Any, rates: Sequence[float] | None = None) -> None:
        super().__init__(model)
        usable = isinstance(model, Encoder) and not model.fits_in_closed_form
        if not (usable or isinstance(model, CategoryLearner)):
            raise InputError("This task needs model=prototype, model=exemplar, or a network.")
        self.rates = rates

    def prepare(self, data: SessionSource) -> None:
        if not isinstance(data, SessionSource):
            raise InputError("This task needs data=prototype_design or data=recorded_sessions.")
        data.setup("test")
        if not all(
            where.any() for where in (data.sessions.kinds == TRAINING, data.sessions.kinds >= 0)
        ):
            raise InputError("The sessions need training trials and test trials. Check the phases.")
        self.observer: CategoryLearner = self.model
        if isinstance(self.model, Encoder):
            tuned = any(parameter.requires_grad for parameter in self.model.parameters())
            self.observer = (
                OwnNetworks(self.model, data.sessions.categories) if tuned else ReadOut(self.model)
            )
        own_rates = self.rates if self.observer.setting_name == "rate" else None
        self.settings = list(own_rates or self.observer.settings)

    def evidence(self, trainer: Trainer, sessions: Sessions) -> Floats:
        """(settings, people, trials, categories)."""
        if trainer.precision != "32-true":
            raise InputError("These observers run in float32. Set trainer.precision=32-true.")
        device = trainer.strategy.root_device
        observer, settings = (
            self.observer.to(device),
            torch.tensor(self.settings).float().to(device),
        )
        taught = functional.one_hot(
            torch.from_numpy(sessions.feedback) + 1, sessions.categories + 1
        )
        at_once = max(observer.people_at_once(taught.shape[1], len(settings)), 1)
        groups = [
            t.split(at_once) for t in (torch.from_numpy(sessions.points), taught[..., 1:].float())
        ]
        parts = [
            observer(points.to(device), own.to(device), settings).cpu()
            for points, own in tqdm(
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
