"""What every study pays: start-up, a job's overhead, loading a folder, the report."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.inputs import photographs, tenfold
from benchmarks.timing import ROOT, SCRATCH, Row, Took, best_of, empty_cache, real_data, timed
from tachisto.settings import threads

_TINY = [
    *(ROOT / "train.py", "-m", "+experiment=dots", "trainer.max_epochs=1", "output=."),
    *("data.train_per_class=4", "data.val_per_class=0", "data.test_per_class=2"),
]


def _imports(names: str) -> Took:
    return timed(SCRATCH / "imports", "-c", f"import {names}")[0]


def start() -> Iterator[Row]:
    folder = SCRATCH / "tiny"
    yield Row(
        "--help, against importing Hydra",
        timed(folder, _TINY[0], "--help")[0],
        _imports("hydra"),
        0,
    )
    one, _ = timed(folder, *_TINY)
    for names in ("torch, lightning, wandb, hydra", "torch._dynamo"):
        yield Row(f"a tiny study, against {names}", one, _imports(names), 0)
    for jobs in (20, 200):
        many, _ = timed(folder, *_TINY, f"seed=range({jobs})")
        each = Took((many.seconds - one.seconds) / (jobs - 1), many.gigabytes)
        yield Row(f"a job of {jobs}, against 0.5 s", each, Took(0.5), 1)


def report() -> Iterator[Row]:
    from matplotlib.figure import Figure

    from tachisto import load_study
    from tachisto.report.page import write_study

    def rebuild(study: Path) -> None:
        drawing.append(0.0)
        write_study(load_study(study))

    def timed_save(*given: object, **options: object) -> None:
        began = time.perf_counter()
        save(*given, **options)
        drawing[-1] += time.perf_counter() - began

    save, Figure.savefig = Figure.savefig, timed_save
    for runs in (3, 30, 300):
        drawing: list[float] = []
        timed(SCRATCH / "tiny", *_TINY, "data.distortion=1,3,5", f"seed=range({runs // 3})")
        (took,) = best_of(partial(rebuild, study := SCRATCH / "tiny/dots"), rounds=3)
        yield Row(
            f"report of {runs} runs, against Matplotlib's drawing", took, Took(min(drawing)), 0
        )
        command, _ = timed(SCRATCH / "report", _TINY[0], "report", study)
        floor = Took(_imports("matplotlib.figure, scipy.special").seconds + min(drawing))
        yield Row("  as a command, against that and the imports", command, floor, 0)


def loading() -> Iterator[Row]:
    import torch
    from torchvision import datasets
    from torchvision.transforms import v2

    from tachisto.data.cache.images import load_images
    from tachisto.data.files.images import ImageFormat
    from tachisto.data.files.listing import visible_files

    def ours(root: Path) -> None:
        pixels = load_images(root, visible_files(root), ImageFormat(224, 224)).pixels
        batches = (pixels[row : row + 16] for row in range(0, len(pixels), 16))
        sums.append(sum(int(images[:, 99].sum()) for images in batches))

    def stock(root: Path) -> None:
        folder = datasets.ImageFolder(root, v2.Compose([v2.Resize((224, 224)), v2.PILToTensor()]))
        loader = torch.utils.data.DataLoader(folder, 16, num_workers=2)
        sums.append(sum(int(images[:, :, 99].sum()) for images, _ in loader))

    def decoded(file: Path) -> None:
        with Image.open(file) as image:
            image.draft(None, (448, 448))
            image.resize((224, 224), Image.Resampling.BILINEAR).tobytes()

    def bare(root: Path) -> None:
        with ThreadPoolExecutor(threads()) as pool:
            list(pool.map(decoded, visible_files(root)))

    scenes = real_data() / "scenes_lazebnik"
    for name, root in (
        ("1,200 scenes", scenes),
        ("12,000 scenes", tenfold(scenes)),
        ("100 photographs of 12 megapixels", photographs(100)),
    ):
        sums: list[int] = []
        empty_cache()
        warm, theirs, decoder = best_of(
            *(partial(way, root) for way in (ours, stock, bare)), rounds=2
        )
        cold, warm.first = Took(warm.first, warm.gigabytes), None
        # A large JPEG is decoded at a fraction of its size, which moves a pixel by a level or so.
        agrees = max(sums) / min(sums) < 1.001 if "megapixels" in name else len(set(sums)) == 1
        yield Row(f"{name}, a first epoch", cold, theirs, 2, agrees)
        yield Row("  against Pillow's decoding, on every core", cold, decoder, 0)
        yield Row("  a later epoch", warm, theirs, 2, agrees)
