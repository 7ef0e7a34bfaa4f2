"""The retrieval lab's table by a loop over files, scikit-image, `cdist` and NLTK.

Usage: stock_retrieval.py ROOT CAPTIONS. Prints the word overlap of a random caption, of pixels and
of HOG. Past 6,000 images it takes a sample, and prints the seconds that the rest would need.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from nltk import word_tokenize
from scipy.spatial.distance import cdist
from skimage import color, feature, io, transform

content = json.loads(Path(sys.argv[2]).read_text())
first = {}
for entry in sorted(content["annotations"], key=lambda entry: entry["id"]):
    first.setdefault(entry["image_id"], entry["caption"])
rng = np.random.default_rng(0)
images = rng.permutation(content["images"])[: 6000 if len(first) <= 6000 else 3000]
queries, scale = len(images) // 6, len(first) / len(images)

began, rows = time.perf_counter(), []
for image in images:
    pixels = io.imread(Path(sys.argv[1], image["file_name"]))
    grey = transform.resize(color.rgb2gray(pixels), (128, 128))
    hog = feature.hog(grey, pixels_per_cell=(16, 16), cells_per_block=(2, 2))
    rows.append((pixels.reshape(16, 16, 16, 16, 3).mean(axis=(1, 3)).ravel(), hog))
described = time.perf_counter()
chosen = [rng.integers(len(images) - queries, size=queries)] + [
    cdist(vectors[:queries], vectors[queries:], "correlation").argmin(axis=1)
    for vectors in map(np.stack, zip(*rows, strict=True))
]
unspent = (described - began) * (scale - 1) + (time.perf_counter() - described) * (scale**2 - 1)


def overlap(borrowed: int, own: int) -> float:
    one, other = (
        word_tokenize(first[images[row]["id"]].lower(), preserve_line=True)
        for row in (queries + borrowed, own)
    )
    return len(set(one) & set(other)) / len(one)


overlaps = [np.mean(list(map(overlap, rows, range(queries)))) for rows in chosen]
print(json.dumps({"overlaps": overlaps, "unspent_seconds": unspent}))
