"""GIST of a 128×128 grey image, from its definition, in NumPy and SciPy."""

import numpy as np
from scipy import fft

_y, _x = np.meshgrid(*[fft.fftfreq(192)] * 2, indexing="ij")
_GABORS = np.array(
    [
        np.exp(
            -3.5 * (np.hypot(_x, _y) / (0.3 / 1.85**scale) - 1) ** 2
            - 2 * np.pi * np.angle(np.exp(1j * (np.arctan2(_y, _x) + np.pi * turn / 8))) ** 2
        )
        for scale in range(4)
        for turn in range(8)
    ],
    dtype=np.float32,
)
_LOW_PASS = np.exp(-np.add.outer(*[(138 * fft.fftfreq(138)) ** 2] * 2) * np.log(2) / 16).astype(
    "f4"
)


def gist(image: np.ndarray) -> np.ndarray:
    stretched = 255 * (image.astype(np.float32) - image.min()) / np.ptp(image)
    logs = np.pad(np.log1p(stretched), 5, "symmetric")
    detail = logs - fft.ifft2(fft.fft2(logs) * _LOW_PASS).real
    detail /= 0.2 + np.sqrt(np.abs(fft.ifft2(fft.fft2(detail**2) * _LOW_PASS)))
    spectrum = fft.fft2(np.pad(detail[5:-5, 5:-5], 32, "symmetric"))
    energy = np.abs(fft.ifft2(spectrum * _GABORS, workers=-1))[:, 32:-32, 32:-32]
    return energy.reshape(32, 4, 32, 4, 32).mean(axis=(2, 4)).ravel()
