"""Nearest-neighbour face recognition under new light, with scikit-learn and SciPy.

Usage: stock_faces.py ROOT METHOD ... Prints each method's accuracy as JSON.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier


def tan_triggs(face: np.ndarray) -> np.ndarray:
    inner, outer = (gaussian_filter(face**0.2, s, mode="nearest", truncate=3) for s in (1, 2))
    x = inner - outer
    for limit in (np.inf, 10):
        x /= max(np.mean(np.minimum(np.abs(x), limit) ** 0.1) ** 10, 1e-20)
    return 10 * np.tanh(x / 10)


files = sorted(Path(sys.argv[1]).glob("*/*A[+-]*.pgm"))
faces = np.stack([np.asarray(Image.open(file), np.float32) / 255 for file in files])
people = np.array([file.parent.name for file in files])
lights = np.radians([list(map(int, re.findall(r"[+-]\d+", file.name))) for file in files])
frontal = np.cos(lights).prod(axis=1) >= np.cos(np.radians(12.001))
found = []
for method in sys.argv[2:]:
    features = np.stack(list(map(tan_triggs, faces))) if method == "tan_triggs" else faces
    features = features.reshape(len(faces), -1)
    if method == "eigenfaces":
        features = PCA(100).fit(features[frontal]).transform(features)
    nearest = KNeighborsClassifier(1, metric="cosine" if method == "tan_triggs" else "euclidean")
    nearest.fit(features[frontal], people[frontal])
    found.append({"test/accuracy": nearest.score(features[~frontal], people[~frontal])})
print(json.dumps(found))
