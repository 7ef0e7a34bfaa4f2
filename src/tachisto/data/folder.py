"""The user's own images: a folder of class folders, or train/val/test folders of them."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from tachisto.data.augment import Augmentation
from tachisto.data.cache import cache_root
from tachisto.data.copies import distinct_rows, without_twins
from tachisto.data.image_cache import load_images
from tachisto.data.images import ImageFormat, is_image
from tachisto.data.labelled import LabelledImages, Rows, Split
from tachisto.data.layout import Item, read_layout
from tachisto.data.splits import Amount, divide
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.settings import AnyPath, Size, checked, height_and_width


class ImageFolder(LabelledImages):
    """Each `*_per_class` is a count or a share.

    None takes the whole of a split's own folder. Where there is no such folder, it takes 20% for
    test, 10% for validation and the rest for training.
    """

    default_shares: ClassVar[dict[str, float]] = {"test": 0.2, "val": 0.1}

    @checked
    def __init__(
        self,
        root: AnyPath,
        train_per_class: Amount = None,
        val_per_class: Amount = None,
        test_per_class: Amount = None,
        stratify: bool = True,
        size: Size | None = None,
        resize: str = "stretch",
        grey: bool = False,
        batch_size: int = 32,
        seed: int = 0,
        augment: Augmentation | None = None,
    ) -> None:
        super().__init__(batch_size, seed, augment)
        self.root = Path(root).expanduser()
        self.amounts = {"test": test_per_class, "val": val_per_class, "train": train_per_class}
        self.stratify, self.size, self.resize, self.grey = stratify, size, resize, grey
        if cache_root().resolve().is_relative_to(self.root.resolve()):
            raise InputError(
                f"The cache, {cache_root()}, is inside data.root, which is never written to. "
                "Point TACHISTO_CACHE elsewhere."
            )

    def image_format(self) -> ImageFormat:
        height, width = height_and_width(self.size or self.preferred_size)
        return ImageFormat(height, width, self.grey, self.resize)

    def reason_to_pass_over(self, file: Path) -> str | None:
        return None if is_image(file) else file.suffix.lower() or "without a suffix"

    def load(self) -> dict[str, Split]:
        layout = read_layout(self.root, self.reason_to_pass_over)
        self.classes = layout.classes
        items, twin_notes = without_twins(layout.items)
        decoded = load_images(self.root, [item.path for item in items], self.image_format())
        rows, copy_notes = distinct_rows(items, decoded.digests, self.root)
        self.notes += layout.notes + twin_notes + copy_notes

        depth = len(self.root.parts)
        names = ["/".join(item.path.parts[depth:]) for item in items]
        labels = np.array([item.label for item in items])
        source = fingerprint(decoded.digests)
        self.fingerprint = fingerprint(decoded.contents, names)
        try:
            chosen = self.assign(items, np.array(rows, dtype=np.intp))
        except InputError as error:
            raise InputError("\n".join([str(error), *twin_notes, *copy_notes])) from None
        for name in ("train", "test"):
            present = set(labels[chosen[name]].tolist())
            if absent := [c for label, c in enumerate(self.classes) if label not in present]:
                self.notes.append(f"No {name} images for: {', '.join(absent)}.")
        return {
            name: Split(decoded.pixels, rows, labels[rows], [names[row] for row in rows], source)
            for name, rows in chosen.items()
        }

    def assign(self, items: list[Item], rows: Rows) -> dict[str, Rows]:
        """Divide `rows` of `items` among the splits."""
        labels = np.array([item.label for item in items])
        pools = np.array([item.pool for item in items])
        chosen: dict[str, Rows] = {}
        shared: dict[str, Amount] = {}
        for name, amount in self.amounts.items():
            own = rows[pools[rows] == name]
            if name == "train":
                chosen |= self._divide(own, labels, {**shared, name: amount})
            elif name not in pools:
                shared[name] = self.default_shares[name] if amount is None else amount
            elif amount is None:
                chosen[name] = own
            else:
                chosen |= self._divide(own, labels, {name: amount})
        return chosen

    def _divide(
        self, rows: Rows, labels: np.ndarray, amounts: dict[str, Amount]
    ) -> dict[str, Rows]:
        positions = divide(labels[rows], self.classes, amounts, self.seed, self.stratify)
        return {name: rows[chosen] for name, chosen in positions.items()}
