"""Lays a transparent image on a ground on which it shows, alike in training and prediction."""

import numpy as np
from PIL import Image

_GROUNDS = (255, 128, 0)  # Levels of grey, the usual one first.
_LEAST_CONTRAST = 48  # A pixel whose channels are all nearer to the ground than this is hidden.
_NEGLIGIBLE_SHARE = 0.01


def on_visible_ground(image: Image.Image) -> Image.Image:
    """Returns an RGBA image as RGB: on white, or on grey or black if white hides its content."""
    alpha = image.getchannel("A")
    opacity = np.asarray(alpha)
    # Some programs leave the fourth channel at 0 throughout, and mean nothing by it.
    if opacity.min() == 255 or opacity.max() == 0:
        return image.convert("RGB")
    visible = np.asarray(image)[opacity > opacity.max() // 2]
    darkest = np.minimum.reduce([visible[:, 0], visible[:, 1], visible[:, 2]])
    brightest = np.maximum.reduce([visible[:, 0], visible[:, 1], visible[:, 2]])

    def hidden_share(level: int) -> float:
        is_hidden = (darkest >= max(level - _LEAST_CONTRAST, 0)) & (
            brightest <= min(level + _LEAST_CONTRAST, 255)
        )
        return max(float(is_hidden.mean()), _NEGLIGIBLE_SHARE)

    ground = Image.new("RGB", image.size, (min(_GROUNDS, key=hidden_share),) * 3)
    ground.paste(image.convert("RGB"), mask=alpha)
    return ground
