"""Composites transparent images on a contrasting background, alike in training and prediction."""

import numpy as np
from PIL import Image

_BACKGROUNDS = (255, 128, 0)  # Grey levels, in order of preference.
_MIN_CONTRAST = 48  # A pixel is hidden if all its channels are within this of the background.
_NEGLIGIBLE_SHARE = 0.01


def on_visible_ground(image: Image.Image) -> Image.Image:
    """Composites an RGBA image to RGB: on white, or on grey or black if white hides its content."""
    alpha = image.getchannel("A")
    opacity = np.asarray(alpha)
    # Some programs write an alpha of 0 everywhere, without meaning the image to be invisible.
    if opacity.min() == 255 or opacity.max() == 0:
        return image.convert("RGB")
    visible = np.asarray(image)[opacity > opacity.max() // 2]
    darkest = np.minimum.reduce([visible[:, 0], visible[:, 1], visible[:, 2]])
    brightest = np.maximum.reduce([visible[:, 0], visible[:, 1], visible[:, 2]])

    def hidden_share(level: int) -> float:
        """Returns the fraction of visible pixels that blend into a grey level, at least 1%."""
        low = max(level - _MIN_CONTRAST, 0)
        high = min(level + _MIN_CONTRAST, 255)
        is_hidden = (darkest >= low) & (brightest <= high)
        return max(float(is_hidden.mean()), _NEGLIGIBLE_SHARE)

    grey = min(_BACKGROUNDS, key=hidden_share)
    background = Image.new("RGB", image.size, (grey, grey, grey))
    background.paste(image.convert("RGB"), mask=alpha)
    return background
