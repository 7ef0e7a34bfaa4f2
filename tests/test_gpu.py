"""CUDA beside the CPU. The rest of the suite also runs on CUDA where there is one."""

import numpy as np
import pytest
import torch
from conftest import TINY_DOTS

from tachisto.models import GIST, HOG, nearest

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_a_run_repeats_exactly_and_agrees_with_the_cpu(command):
    recipe = [*TINY_DOTS, "data.train_per_class=200", "data.test_per_class=200", "augment=mild"]
    first, again = (command(*recipe, output=name).results[0] for name in ("first", "again"))
    on_cpu = command(*recipe, "trainer.accelerator=cpu", output="cpu").results[0]
    assert first["provenance"]["device"] == "cuda"
    assert first["metrics"] == again["metrics"]
    assert first["metrics"]["test/accuracy"] == pytest.approx(
        on_cpu["metrics"]["test/accuracy"], abs=0.06
    )


@pytest.mark.parametrize("kind", [HOG, GIST])
def test_descriptors_agree_with_the_cpu(kind):
    model = kind()
    images = model.probe(3)
    torch.testing.assert_close(model(images), model.cuda()(images.cuda()).cpu(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("distance", ["correlation", "cosine", "euclidean"])
def test_neighbours_are_the_cpus(distance):
    gallery = np.random.default_rng(0).random((20_000, 96), dtype=np.float32)
    gallery[::500] = gallery[0]
    rows = [nearest(gallery[:900], gallery, 5, distance, device)[0] for device in ("cpu", "cuda")]
    assert (rows[0] == rows[1]).all()
