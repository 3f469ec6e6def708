"""Composites transparent images onto a contrasting background, for training and prediction."""

import numpy as np
from PIL import Image

_BACKGROUNDS = (255, 128, 0)  # Grey levels, in order of preference.
_MIN_CONTRAST = 48  # A pixel is hidden if all its channels are within this of the background.
_NEGLIGIBLE_SHARE = 0.01


def composite_on_background(image: Image.Image) -> Image.Image:
    """Converts an RGBA image to RGB by compositing it onto a plain background.

    The background is white, grey or black: whichever the fewest opaque pixels would blend into.
    White is preferred in a tie.
    """
    alpha = image.getchannel("A")
    opacity = np.asarray(alpha)
    # Some programs write an alpha of 0 everywhere, without meaning the image to be invisible.
    if opacity.min() == 255 or opacity.max() == 0:
        return image.convert("RGB")
    visible = np.asarray(image)[opacity > opacity.max() // 2]
    darkest = np.minimum.reduce([visible[:, 0], visible[:, 1], visible[:, 2]])
    brightest = np.maximum.reduce([visible[:, 0], visible[:, 1], visible[:, 2]])

    def hidden_share(level: int) -> float:
        """Returns the fraction of opaque pixels that would blend into a background of grey `level`.

        The result is never below 0.01, so that negligible fractions compare as equal.
        """
        low = max(level - _MIN_CONTRAST, 0)
        high = min(level + _MIN_CONTRAST, 255)
        is_hidden = (darkest >= low) & (brightest <= high)
        return max(float(is_hidden.mean()), _NEGLIGIBLE_SHARE)

    grey = min(_BACKGROUNDS, key=hidden_share)
    background = Image.new("RGB", image.size, (grey, grey, grey))
    background.paste(image.convert("RGB"), mask=alpha)
    return background
