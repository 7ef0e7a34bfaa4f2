"""Descriptors, search, and the retrieval lab at its full size."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import ROOT, SCRATCH, Row, best_of, real_data, timed
from tachisto import load_study

GALLERY, QUERIES = 50_000, 10_000


def lab_files(data: Path) -> tuple[Path, Path]:
    """60,000 JPEG files: seeded crops of the shared images, each with its source's captions."""
    source, folder = data / "coco_captions", SCRATCH / "lab"
    if not (folder / "captions.json").exists():
        (folder / "images").mkdir(parents=True, exist_ok=True)
        content = json.loads((source / "annotations/captions_val2017.json").read_text())
        count, originals = GALLERY + QUERIES + 500, content["images"]  # some crops will be copies

        def write(first: int) -> None:
            image = Image.open(source / "val2017" / originals[first]["file_name"]).convert("RGB")
            for number in range(first, count, len(originals)):
                cuts = np.random.default_rng(number).integers(0, 60, 4)
                box = (*cuts[:2], *(256 - cuts[2:]))
                crop = image.resize((256, 256), Image.Resampling.BILINEAR, box)
                crop.save(folder / f"images/{number}.jpg", quality=85)

        with ThreadPoolExecutor() as pool:
            list(pool.map(write, range(len(originals))))
        places = {image["id"]: place for place, image in enumerate(originals)}
        annotations = [
            entry | {"image_id": number}
            for entry in content["annotations"]
            for number in range(places[entry["image_id"]], count, len(originals))
        ]
        images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(count)]
        (folder / "captions.json").write_text(
            json.dumps({"images": images, "annotations": annotations})
        )
    return folder / "images", folder / "captions.json"


def hog() -> Iterator[Row]:
    if not (data := real_data()):
        return
    import torch
    from skimage import feature

    from tachisto.models import HOG

    files = sorted((data / "coco_captions/val2017").iterdir())[:320]
    for size, cell, block in ((128, 16, 2), (256, 8, 3)):
        greys = [Image.open(file).convert("L").resize((size, size)) for file in files]
        images, model = np.stack(greys) / np.float32(255), HOG(size, 9, cell, block)
        mine = partial(lambda m, x: torch.cat([m(part) for part in x.split(16)]).numpy(), model)
        each = partial(feature.hog, pixels_per_cell=(cell, cell), cells_per_block=(block, block))
        calls = (
            partial(mine, torch.from_numpy(images)[:, None]),
            partial(lambda f, x: np.stack(list(map(f, x))), each, images),
        )
        ours, theirs = best_of(*calls, rounds=2)
        error = np.abs(calls[0]() - calls[1]())
        detail = f"{np.mean(error > 1e-4):.1e} of the values differ by over 1e-4"
        yield Row(f"HOG, {size} px, {cell} px cells", ours, theirs, 10, error.mean() < 1e-5, detail)


def gist() -> Iterator[Row]:
    if not (data := real_data()):
        return
    import torch
    from baselines import numpy_gist

    from tachisto.models import GIST

    files, model = sorted((data / "coco_captions/val2017").iterdir()), GIST()
    for count in (32, 320):
        greys = np.stack(
            [Image.open(file).convert("L").resize((128, 128)) for file in files[:count]]
        )
        images = torch.from_numpy(greys)[:, None] / 255
        calls = (
            partial(lambda x: torch.cat([model(part) for part in x.split(16)]).numpy(), images),
            partial(lambda x: np.stack(list(map(numpy_gist.gist, x))), greys),
        )
        ours, theirs = best_of(*calls, rounds=2)
        error = np.abs(calls[0]()[:8] - list(map(numpy_gist.gist, greys[:8]))).max()
        yield Row(
            f"GIST of {count}", ours, theirs, 2, error < 1e-4, f"apart by {error:.0e} at most"
        )


def search() -> Iterator[Row]:
    if not (data := real_data()):
        return
    import faiss

    from tachisto.models import nearest

    def thumbnail(file: Path) -> np.ndarray:
        with Image.open(file) as image:
            image.draft(None, (32, 32))
            return np.asarray(image.resize((16, 16), Image.Resampling.BILINEAR), np.float32).ravel()

    def by_faiss(queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
        placed = [vectors - vectors.mean(axis=1, keepdims=True) for vectors in (queries, gallery)]
        for vectors in placed:
            faiss.normalize_L2(vectors)
        index = faiss.IndexFlatIP(gallery.shape[1])
        index.add(placed[1])
        return index.search(placed[0], 5)[1]

    root, _ = lab_files(data)
    pixels = np.stack([thumbnail(root / f"{n}.jpg") for n in range(GALLERY + QUERIES)])
    # By source image, so that no query has crops of itself in the gallery to make search easy.
    pixels = pixels[np.argsort(np.arange(len(pixels)) % 1270, kind="stable")]
    noise = np.random.default_rng(0).standard_normal(pixels.shape, dtype=np.float32)
    for name, vectors, share in (
        ("pixels", pixels, 10),
        ("pixels", pixels, 1),
        ("noise", noise, 1),
    ):
        queries, gallery = vectors[:QUERIES:share].copy(), vectors[QUERIES::share].copy()
        found = {}
        calls = (
            partial(lambda q, g, to: to.update(ours=nearest(q, g, 5)[0]), queries, gallery, found),
            partial(lambda q, g, to: to.update(faiss=by_faiss(q, g)), queries, gallery, found),
        )
        ours, theirs = best_of(*calls, rounds=2)
        same = np.mean(found["ours"] == found["faiss"])
        title = f"{name}, {len(gallery):,} × {len(queries):,}"
        yield Row(title, ours, theirs, 1, same > 0.995, f"{same:.4%} as faiss's float32 order")


def _lab_way(root: Path, sample: int = 200) -> tuple[float, float]:
    """Seconds at full size for the loop over files and for `cdist`, scaled up from a sample."""
    from scipy.spatial.distance import cdist
    from skimage import color, feature, io, transform

    began, rows = time.perf_counter(), []
    for number in range(sample):
        image = io.imread(root / f"{number}.jpg")
        tiny = transform.resize(image, (16, 16), order=0, anti_aliasing=False).ravel()
        grey = transform.resize(color.rgb2gray(image), (128, 128))
        rows.append((tiny, feature.hog(grey, pixels_per_cell=(16, 16), cells_per_block=(2, 2))))
    loop, searching = time.perf_counter() - began, 0.0
    for vectors in map(np.stack, zip(*rows, strict=True)):
        gallery = np.resize(vectors, (GALLERY, vectors.shape[1]))
        began = time.perf_counter()
        cdist(vectors[:100], gallery, "correlation").argmin(axis=1)
        searching += time.perf_counter() - began
    return loop * (GALLERY + QUERIES) / sample, searching * QUERIES / 100


def lab() -> Iterator[Row]:
    if not (data := real_data()):
        return
    root, captions = lab_files(data)
    sizes = f"data.gallery_size={GALLERY}", f"data.test_size={QUERIES}", "data.val_size=0"
    files = f"data.root={root}", f"data.annotations={captions}"
    command = ROOT / "train.py", "+experiment=retrieval", *files, *sizes, "output=."
    ours = timed(SCRATCH / "retrieval", *command, "model=random,pixels,hog")
    runs = load_study(SCRATCH / "retrieval" / "retrieval").runs
    loop, searching = _lab_way(root)
    detail = f"the baseline's loop takes {loop:.0f} s"
    yield Row("the lab's table", ours, loop + searching, 10, len(runs) == 3, detail)
