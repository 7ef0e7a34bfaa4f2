"""Observers that learn categories trial by trial, many participants at once.

Each takes `points` (people, trials, 9, 2) and `taught` (people, trials, categories), which is
one-hot on trials with feedback and else zero. It gives evidence (settings, people, trials,
categories), in which a trial owes nothing to its own feedback or to later ones.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn import functional

from tachisto.models.classifier import Classifier, to_unit_range
from tachisto.models.encoder import Encoder
from tachisto.settings import checked
from tachisto.stimuli.dots import POINTS
from tachisto.stimuli.draws import uniform
from tachisto.stimuli.prototypes import draw_dots
from tachisto.stimuli.shapes import GRID

Sensitivity = Annotated[float, Field(ge=0, le=10)]
_VALUES_AT_ONCE = 2**25


class CategoryLearner(nn.Module):
    weights_fingerprint = ""
    channels_last = False
    # What its one free parameter is called, and the values among which it is fitted.
    setting_name: str
    settings: Sequence[float]

    def people_at_once(self, trials: int, settings: int) -> int:
        return _VALUES_AT_ONCE // 8 // trials**2


class CoordinateModel(CategoryLearner):
    """Similarity is exp(-sensitivity × distance), the RMS distance between matching dots."""

    setting_name = "sensitivity"
    sensitivity: float

    @staticmethod
    def flat(points: Tensor) -> Tensor:
        return (points.flatten(2) - GRID / 2) / math.sqrt(POINTS)


class PrototypeModel(CoordinateModel):
    """Compares a pattern with the mean of each category's training items so far."""

    # A fitted decisiveness already scales its distances.
    settings = (1.0,)

    @checked
    def __init__(self, sensitivity: Sensitivity = 0.3) -> None:
        super().__init__()
        self.sensitivity = sensitivity

    def forward(self, points: Tensor, taught: Tensor, settings: Tensor) -> Tensor:
        flat = self.flat(points)[:, :, None]
        own = taught[..., None] * flat
        counts = taught.cumsum(dim=1) - taught
        means = (own.cumsum(dim=1) - own) / counts[..., None].clamp(min=1)
        distances = (flat - means).norm(dim=3).masked_fill(counts == 0, 2 * GRID)
        return -settings.view(-1, 1, 1, 1) * distances


class ExemplarModel(CoordinateModel):
    """Sums a pattern's similarity to each category's training items so far (Nosofsky 1986)."""

    settings = (0.05, 0.1, 0.2, 0.3, 0.45, 0.7, 1.0, 1.5, 2.5)

    @checked
    def __init__(self, sensitivity: Sensitivity = 0.3) -> None:
        super().__init__()
        self.sensitivity = sensitivity

    def people_at_once(self, trials: int, settings: int) -> int:
        # Few enough that their distances stay in the processor's cache for all the settings.
        return 2**19 // trials**2

    def forward(self, points: Tensor, taught: Tensor, settings: Tensor) -> Tensor:
        flat, stored = self.flat(points), len(_taught_trials(taught))
        distances, taught = torch.cdist(flat, flat[:, :stored]), taught[:, :stored]
        earlier = (
            torch.ones_like(distances[0], dtype=torch.bool).tril(-1) & taught.any(dim=2)[:, None]
        )
        # Measured from the nearest item, so that no similarity that matters vanishes in float32.
        nearest = distances.masked_fill_(~earlier, 2 * GRID).amin(dim=2, keepdim=True)
        distances -= nearest
        counted, scaled = earlier.float(), torch.empty_like(distances)
        sums = [
            torch.mul(distances, -c, out=scaled).clamp_(min=-60).exp_().mul_(counted) @ taught
            for c in settings.tolist()
        ]
        return torch.stack(sums).clamp(min=1e-30).log() - settings.view(-1, 1, 1, 1) * nearest


def _pictures(points: Tensor) -> Tensor:
    drawn = draw_dots(points.reshape(-1, POINTS, 2).cpu().numpy())[..., None]
    return to_unit_range(torch.from_numpy(drawn).to(points.device))


class ReadOut(CategoryLearner):
    """A softmax layer on fixed features, which takes one step of the delta rule a trial.

    Features are centred on those of random patterns and scaled to length 1. The weights are then
    sums of past trials' features, so only the features' products with each other are needed.
    """

    setting_name, settings = "rate", (1 / 64, 1 / 16, 0.25, 1.0, 4.0, 16.0)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder.eval()
        self._centre: Tensor | None = None

    def people_at_once(self, trials: int, settings: int) -> int:
        return _VALUES_AT_ONCE // (trials * (trials + self.encoder.features))

    def _features(self, points: Tensor) -> Tensor:
        distinct, places = points.flatten(-2).flatten(0, -2).unique(dim=0, return_inverse=True)
        batches = distinct.split(max(2**18 // math.prod(self.encoder.size), 1))
        return torch.cat([self.encoder(_pictures(some)) for some in batches])[places]

    @torch.no_grad()
    def forward(self, points: Tensor, taught: Tensor, settings: Tensor) -> Tensor:
        if self._centre is None:
            anywhere = 10 + 30 * uniform(0, "background", np.arange(128), 2 * POINTS)
            self._centre = self._features(points.new_tensor(anywhere).view(-1, POINTS, 2)).mean(0)
        features = functional.normalize(self._features(points) - self._centre)
        features = features.view(*points.shape[:2], -1)
        likeness = (features @ features.mT).tril(-1)
        # (people, trials, settings, categories): how much of each trial the weights have taken in.
        steps = taught.new_zeros(*taught.shape[:2], len(settings), taught.shape[2])
        for trial in _taught_trials(taught):
            scores = (likeness[:, trial, None] @ steps.flatten(2)).view_as(steps[:, trial])
            target = taught[:, trial, None]
            error = target - scores.softmax(dim=2) * target.sum(dim=2, keepdim=True)
            steps[:, trial] = settings[:, None] * error
        return (likeness @ steps.flatten(2)).view_as(steps).permute(2, 0, 1, 3)


def _taught_trials(taught: Tensor) -> range:
    return range(int(taught.any(dim=2).any(dim=0).nonzero().max()) + 1)


class OwnNetworks(CategoryLearner):
    """Each person has a copy of one network, which takes a step of Adam without momentum a trial.

    BatchNorm and dropout stay in evaluation mode, since a trial is a batch of one.
    """

    setting_name, settings = "rate", (3e-4, 1e-3, 3e-3)

    def __init__(self, encoder: Encoder, categories: int) -> None:
        super().__init__()
        encoder.channels_last = False  # vmap knows no other layout
        self.network = Classifier(encoder, categories).eval()

    def people_at_once(self, trials: int, settings: int) -> int:
        values = 4 * sum(p.numel() for p in self.network.parameters() if p.requires_grad)
        return _VALUES_AT_ONCE // (settings * values + trials * GRID**2 // 4)

    def forward(self, points: Tensor, taught: Tensor, settings: Tensor) -> Tensor:
        start = {
            n: p.detach().contiguous()
            for n, p in self.network.named_parameters()
            if p.requires_grad
        }
        rates = settings.repeat_interleave(len(points))
        # Adam ignores a gradient's scale, so one optimiser can serve every rate in these units.
        moves = {n: p.new_zeros(len(rates), *p.shape).requires_grad_() for n, p in start.items()}
        optimizer = torch.optim.Adam(
            moves.values(), lr=1, betas=(0.0, 0.999), eps=1e-12, fused=True
        )

        @vmap
        def answer(own: dict[str, Tensor], rate: Tensor, images: Tensor) -> Tensor:
            weights = {name: start[name] + rate * move for name, move in own.items()}
            return functional_call(self.network, weights, images)

        def answers(some: Tensor) -> Tensor:
            images = _pictures(some).unflatten(0, some.shape[:2])
            return answer(moves, rates, images.repeat(len(settings), 1, 1, 1, 1))

        evidence, trials = [], _taught_trials(taught)
        for trial in trials:
            scores = answers(points[:, trial : trial + 1])
            (
                -scores[:, 0].log_softmax(1) * taught[:, trial].repeat(len(settings), 1)
            ).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            evidence.append(scores.detach())
        with torch.no_grad():
            evidence += map(answers, points[:, len(trials) :].split(8, dim=1))
        return torch.cat(evidence, dim=1).unflatten(0, (len(settings), -1))
