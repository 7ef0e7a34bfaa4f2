"""What every study pays: start-up, loading a folder, a job's overhead, the report."""

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.timing import ROOT, SCRATCH, Row, best_of, real_data, timed
from tachisto.settings import threads

_TINY = [
    *(ROOT / "train.py", "-m", "+experiment=dots", "trainer.max_epochs=1", "output=."),
    *("data.train_per_class=4", "data.val_per_class=0", "data.test_per_class=2"),
]


def fixed_costs() -> Iterator[Row]:
    folder = SCRATCH / "tiny"
    imports = timed(folder, "-c", "import torch, lightning, wandb, hydra; print()")
    one = timed(folder, *_TINY)
    yield Row("a tiny run, against bare imports", one, imports, 0, True, "with W&B and the report")
    for jobs in (20, 200):
        many = timed(folder, *_TINY, f"seed=range({jobs})")
        each = (many.seconds - one.seconds) / (jobs - 1)
        yield Row(f"a job of {jobs}, against 0.3 s", each, 0.3, 1, True, f"{many.gigabytes:.2f} GB")
        report = timed(SCRATCH / "report", ROOT / "train.py", "report", folder / "dots")
        plotting = timed(
            SCRATCH / "report", "-c", "import matplotlib.figure, scipy.special; print()"
        )
        yield Row(f"the report of {jobs}, against imports", report, plotting, 0, True, "")


def loading() -> Iterator[Row]:
    if not (data := real_data()):
        return
    import torch
    from torchvision import datasets
    from torchvision.transforms import v2

    from tachisto.data.image_cache import load_images
    from tachisto.data.images import ImageFormat, visible_files

    def ours(root: Path, sums: list[int]) -> None:
        pixels = load_images(root, visible_files(root), ImageFormat(224, 224)).pixels
        sums.append(
            sum(int(pixels[row : row + 16][:, 99].sum()) for row in range(0, len(pixels), 16))
        )

    def stock(root: Path, sums: list[int]) -> None:
        folder = datasets.ImageFolder(root, v2.Compose([v2.Resize((224, 224)), v2.PILToTensor()]))
        loader = torch.utils.data.DataLoader(folder, 16, num_workers=2)
        sums.append(sum(int(images[:, :, 99].sum()) for images, _ in loader))

    def decoded(file: Path) -> None:
        with Image.open(file) as image:
            image.resize((224, 224), Image.Resampling.BILINEAR).tobytes()

    for copies in (1, 10):
        shutil.rmtree(root := SCRATCH / "loading", ignore_errors=True)
        for copy in range(copies):
            shutil.copytree(data / "scenes_lazebnik", root / f"images/{copy}")
        os.environ["TACHISTO_CACHE"] = str(root / "cache")
        sums: list[int] = []
        began = time.perf_counter()
        ours(root / "images", sums)
        cold = time.perf_counter() - began
        warm, theirs = best_of(
            *(partial(way, root / "images", sums) for way in (ours, stock)), rounds=2
        )
        with ThreadPoolExecutor(threads()) as pool:
            began = time.perf_counter()
            list(pool.map(decoded, visible_files(root / "images")))
            bare = time.perf_counter() - began
        yield Row(
            f"{1200 * copies:,} cold, against the decoder",
            cold,
            bare,
            0,
            True,
            "Pillow, on every core",
        )
        for name, seconds in (("cold", cold), ("warm", warm)):
            yield Row(
                f"an epoch of {1200 * copies:,} files, {name}",
                seconds,
                theirs,
                2,
                len(set(sums)) == 1,
                "",
            )
    del os.environ["TACHISTO_CACHE"]
    shutil.rmtree(root)
