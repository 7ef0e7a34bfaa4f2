"""A data set of one's own: gratings that lean left or right, in noise."""

import numpy as np

from tachisto.data import Augmentation, LabelledImages, Split


class Gratings(LabelledImages):
    private = False  # made here, so its pictures may go to W&B

    def __init__(
        self,
        tilt: float = 5,
        noise: float = 60,
        per_class: int = 200,
        seed: int = 0,
        augment: Augmentation | None = None,
    ) -> None:
        super().__init__(batch_size=32, seed=seed, augment=augment)
        self.tilt, self.noise, self.per_class = tilt, noise, per_class
        # Each seed draws new images, so the seeds are independent, and still one condition.
        self.fingerprint = "generated"

    def load(self) -> dict[str, Split]:
        self.classes = ["left", "right"]
        generator = np.random.default_rng(self.seed)
        return {name: self._draw(name, generator) for name in ("train", "val", "test")}

    def _draw(self, name: str, generator: np.random.Generator) -> Split:
        rows = np.arange(2 * self.per_class)
        angles = np.radians(self.tilt) * (rows % 2 * 2 - 1)[:, None, None]
        phases = generator.uniform(0, 2 * np.pi, angles.shape)
        y, x = np.mgrid[:32, :32]
        waves = np.sin(x * np.cos(angles) + y * np.sin(angles) + phases)
        images = generator.normal(128 + 30 * waves, self.noise).clip(0, 255).astype(np.uint8)
        return Split(images[..., None], rows, rows % 2, [f"{name} {row}" for row in rows])
