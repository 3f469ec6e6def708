"""Generates the inputs and weights for comparing our models with those of `transformers`.

This module needs only NumPy, so that it can be imported both in this package's Python environment
and in the separate one that has PyTorch.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

WORDS = ["raccoon", "Wheelie_bin", "crème brûlée", "dog's 2 bowls"]
# Two images' objects: classes from 0, and centre x, centre y, width and height.
CLASSES = [[0, 5, 79], [3, 3, 41]]
CENTER_BOXES = [
    [[0.5, 0.5, 0.4, 0.3], [0.2, 0.7, 0.1, 0.12], [0.8, 0.2, 0.06, 0.08]],
    [[0.3, 0.3, 0.11, 0.09], [0.36, 0.33, 0.1, 0.1], [0.6, 0.75, 0.2, 0.1]],
]


def images(count: int, height: int, width: int) -> NDArray[np.float32]:
    """Returns test images [count, height, width, 3] of rectangles on noise, from 0 to 1."""
    rng = np.random.default_rng(0)
    pixels = rng.uniform(0.3, 0.5, (count, height, width, 3))
    for image in pixels:
        for _ in range(12):
            (top, bottom), (left, right) = (
                np.sort(rng.integers(n, size=2)) for n in (height, width)
            )
            image[top:bottom, left:right] += rng.uniform(-0.3, 0.4, 3)
    return pixels.clip(0, 1).astype(np.float32)


def weight(key: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Returns random values for one PyTorch weight, scaled so that activations do not vanish."""
    rng = np.random.default_rng(zlib.crc32(key.encode()))
    if len(shape) > 1:
        values = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
    elif key.endswith(("weight", "running_var", "scale")):
        values = rng.uniform(0.8, 1.2, shape)
    else:  # With high scores, the class loss would hide the others' gradients.
        values = rng.normal(-6 if "class_embed" in key or "score_head" in key else 0, 0.1, shape)
    return values.astype(np.float32)


def sketch(values: NDArray[Any]) -> NDArray[Any]:
    """Returns the norm and the sum of an array, which do not depend on the order of its axes."""
    return np.array([np.linalg.norm(values.astype(float).ravel()), values.astype(float).sum()])
