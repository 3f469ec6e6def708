"""Rotates and flips pixels as an image's EXIF orientation prescribes."""

import numpy as np
from numpy.typing import NDArray

# The steps that make each EXIF orientation upright: whether to transpose, flip y and flip x.
ORIENTATIONS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def apply_orientation(pixels: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    """Rotates and flips pixels [H, W, ...] as an EXIF orientation (1 to 8) prescribes.

    An invalid orientation leaves the pixels unchanged.
    """
    transposed, flip_y, flip_x = ORIENTATIONS.get(orientation, ORIENTATIONS[1])
    if transposed:
        pixels = pixels.swapaxes(0, 1)
    if flip_y:
        pixels = pixels[::-1]
    if flip_x:
        pixels = pixels[:, ::-1]
    return np.ascontiguousarray(pixels)
