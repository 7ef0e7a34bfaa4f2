"""Descriptors and search."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.inputs import lab_files
from benchmarks.timing import Row, best_of, real_data

GALLERY, QUERIES = 50_000, 10_000


def hog() -> Iterator[Row]:
    import torch
    from skimage import feature

    from tachisto.models import HOG

    files = sorted((real_data() / "coco_captions/val2017").iterdir())
    for count, size, cell, block in ((32, 128, 16, 2), (1270, 128, 16, 2), (320, 256, 8, 3)):
        greys = [Image.open(file).convert("L").resize((size, size)) for file in files[:count]]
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
        yield Row(
            f"HOG of {count}, {size} px, {cell} px cells",
            ours,
            theirs,
            10 if count > 32 else 2,
            error.mean() < 1e-5,
            detail,
        )


def gist() -> Iterator[Row]:
    import torch
    from baselines import numpy_gist

    from tachisto.models import GIST

    files, model = sorted((real_data() / "coco_captions/val2017").iterdir()), GIST()
    for count in (32, 1270):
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

    root, _ = lab_files(GALLERY + QUERIES)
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
        products = partial(
            lambda q, g: [(part @ g.T).shape for part in np.array_split(q, len(q) // 1000)],
            queries,
            gallery,
        )
        yield Row("  against NumPy's bare products", ours, best_of(products, rounds=1)[0], 0)
