"""The report's sheets of pictures."""

import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from tachisto.fingerprints import fingerprint
from tachisto.records.conditions import Condition
from tachisto.records.outcome import Gallery
from tachisto.report.figures import Plot


def gallery_figure(gallery: Gallery) -> Figure:
    """Placed by hand, since a grid of axes takes ten times as long to draw."""
    columns, rows = gallery.columns, -(-len(gallery.captions) // gallery.columns)
    sheet = np.asarray(gallery.sheet.convert("RGB"))
    height, width = sheet.shape[0] // rows, sheet.shape[1] // columns
    letters = max(width // 7, 8)
    captions = [
        [
            part
            for line in caption.splitlines()
            for part in textwrap.wrap(line, letters, max_lines=5, placeholder="…")
        ]
        for caption in gallery.captions
    ]
    gap = 4
    below = gap + 15 * max(map(len, captions))
    tiles = sheet.reshape(rows, height, columns, width, 3)
    spaced = np.pad(tiles, [(0, 0), (0, below), (0, 0), (0, gap), (0, 0)], constant_values=255)
    picture = spaced.reshape(rows * (height + below), -1, 3)
    dpi = 96  # a browser's, so that it shows pixel for pixel
    figure = Figure((picture.shape[1] / dpi, picture.shape[0] / dpi), dpi)
    ax = figure.add_axes((0, 0, 1, 1))
    ax.set_axis_off()
    ax.imshow(picture, interpolation="none")
    for index, lines in enumerate(captions):
        x = index % columns * (width + gap) + width / 2
        y = index // columns * (height + below) + height + 2
        ax.text(x, y, "\n".join(lines), ha="center", va="top", fontsize=8.5)
    return figure


def gallery_plots(conditions: list[Condition], opening: bool) -> Iterator[Plot]:
    """Each condition's first seed, with a sheet that several conditions share shown once."""
    stored = []
    for condition in conditions:
        run = condition.runs[0]
        first = run.details.get("opening", [])
        names = [name for name in run.result["galleries"] if (name in first) == opening]
        stored.append((condition, {name: run.gallery(name) for name in names}))
    for name in dict.fromkeys(name for _, galleries in stored for name in galleries):
        sharing: dict[str, list[int]] = {}
        for index, (_, galleries) in enumerate(stored):
            if gallery := galleries.get(name):
                key = fingerprint(gallery.sheet.tobytes(), gallery.captions)
                sharing.setdefault(key, []).append(index)
        for indices in sharing.values():
            condition, galleries = stored[indices[0]]
            run, gallery = condition.runs[0], galleries[name]
            labels = "; ".join(stored[index][0].label for index in indices)
            caption = f"{labels}; " * (len(indices) < len(conditions)) + f"seed {run.seed}"
            file = name + f"_{indices[0] + 1}" * (len(sharing) > 1)
            private = run.details.get("private", True)
            yield Plot(file, gallery.title, gallery_figure(gallery), caption, private)
