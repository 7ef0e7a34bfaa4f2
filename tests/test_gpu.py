"""CUDA beside the CPU. The rest of the suite also runs on CUDA where there is one."""

import numpy as np
import pytest
import torch

from helpers import TINY_DOTS, same_weights, stop_in_epoch
from tachisto.models import GIST, HOG, nearest
from tachisto.models.backbones.pooling import PortablePool
from tachisto.tasks import Classification, cuda_graphs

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


LONG = [*TINY_DOTS, "data.train_per_class=300", "trainer.max_epochs=3", "augment=mild"]


@pytest.mark.parametrize("model", ["dot_net", "tutorial_net"])
def test_replayed_steps_are_the_plain_ones_even_across_an_interruption(command, monkeypatch, model):
    captured, capture = [], cuda_graphs.CudaGraphPass._capture
    monkeypatch.setattr(
        cuda_graphs.CudaGraphPass, "_capture", lambda *given: captured.append(capture(*given))
    )
    recipe = [*LONG, f"model={model}", "task.lr=0.001"]
    replayed = command(*recipe, output="replayed")
    assert len(captured) == 1
    with monkeypatch.context() as patch:
        patch.setattr(cuda_graphs, "_WORTHWHILE_STEPS", 10**9)
        assert same_weights(command(*recipe, output="plain").runs[0], replayed.runs[0])
    stop_in_epoch(monkeypatch, 2, RuntimeError)
    command(*recipe, expect=1)
    assert same_weights(command(*recipe).runs[0], replayed.runs[0])


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_no_step_waits_for_the_device(command, monkeypatch):
    def watch(self, outputs, batch, index):
        torch.cuda.set_sync_debug_mode("error" if 20 <= index < 50 else "default")

    monkeypatch.setattr(Classification, "on_train_batch_end", watch)
    try:
        assert command(*LONG).results[0]["status"] == "finished"
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(("given", "wanted"), [((3, 3), 6), ((13, 9), (6, None)), ((7, 5), 2)])
def test_the_portable_pool_is_torchs(given, wanted):
    maps = torch.rand(2, 3, *given, device="cuda")
    torch.testing.assert_close(PortablePool(wanted)(maps), torch.nn.AdaptiveAvgPool2d(wanted)(maps))
