"""Simulated participants side by side, beside one after another."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.timing import Row, best_of
from tachisto.stimuli.prototypes import draw_dots, sample_session


def replay() -> Iterator[Row]:
    import torch
    from scipy.spatial.distance import cdist

    from tachisto.models import ExemplarModel, PatternNet
    from tachisto.models.learners import OwnNetworks

    torch.manual_seed(0)
    exemplar, networks = ExemplarModel(), OwnNetworks(PatternNet(), 3)

    def exemplar_loop(session: Any) -> np.ndarray:
        flat = session.points.reshape(-1, 18) / 3
        likeness = np.tril(np.exp(-0.3 * cdist(flat, flat)), -1)[:, :270]
        return (likeness @ np.eye(3)[session.labels[:270]])[270:].argmax(axis=1)

    def network_loop(session: Any) -> np.ndarray:
        network = copy.deepcopy(networks.network)
        adam = torch.optim.Adam(network.parameters(), 1e-3, betas=(0.0, 0.999))
        images = torch.from_numpy(draw_dots(session.points))[:, None] / 255
        for image, label in zip(images[:270], torch.from_numpy(session.labels), strict=False):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(network(image[None])[0], label).backward()
            adam.step()
        return network(images[270:]).argmax(dim=1).numpy()

    for name, observer, setting, loop, counts in (
        ("exemplar", exemplar, 0.3, exemplar_loop, (30, 300)),
        ("networks", networks, 1e-3, network_loop, (6, 60)),
    ):
        for count in counts:
            sessions = [sample_session("mixed", 3, 90, 270, 7, seed) for seed in range(count)]
            points = torch.tensor(np.stack([s.points for s in sessions])).float()
            taught = torch.eye(3)[np.stack([s.labels for s in sessions])]
            taught[:, 270:] = 0
            at_once = observer.people_at_once(points.shape[1], 1)
            groups = list(zip(points.split(at_once), taught.split(at_once), strict=True))
            calls = (
                partial(
                    lambda o, g, s: torch.cat([o(*part, s)[0] for part in g]),
                    observer,
                    groups,
                    torch.tensor([setting]),
                ),
                partial(lambda each, all_: np.stack(list(map(each, all_))), loop, sessions),
            )
            ours, theirs = best_of(*calls, rounds=2)
            same = np.mean(
                calls[0]()[:6, 270:].argmax(dim=2).numpy() == list(map(loop, sessions[:6]))
            )
            yield Row(
                f"{name}, {count} people", ours, theirs, 2, same > 0.98, f"{same:.1%} the same"
            )
