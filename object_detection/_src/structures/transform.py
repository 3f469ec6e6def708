"""Defines a geometric image transform as functions that map coordinates and pixel arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Indexes a box's ymin, xmin, ymax, xmax to give its four corners (y, x).
BOX_CORNERS = ((0, 1), (0, 3), (2, 1), (2, 3))


@dataclass(frozen=True, kw_only=True)
class Transform:
    """A flip, crop, resize or warp. Its functions take either NumPy arrays or tensors.

    Code that creates a transform need not know about annotations: `Instances.transformed` and its
    counterpart for tensors move boxes and keypoints with `points`, and masks with `pixels`.

    Attributes:
        points: Maps [..., 2] (y, x), as fractions of the image, to fractions of the result.
            None leaves points unchanged.
        pixels: Maps [..., H, W, C] to the result's size, without blending values, and with zeros
            where the result shows nothing of the image. None leaves pixels unchanged.
        image: Maps the image [H, W, C], if it needs another interpolation or fill than `pixels`.
        window: The part of the result that shows the image: ymin, xmin, ymax, xmax, as fractions.
    """

    points: Callable[[Any], Any] | None = None
    pixels: Callable[[Any], Any] | None = None
    image: Callable[[Any], Any] | None = None
    window: tuple[float, float, float, float] = (0.0, 0.0, 1.0, 1.0)

    def apply_to_image(self, image: Any) -> Any:
        """Transforms an image [H, W, C] with `self.image` if set, or else with `self.pixels`."""
        function = self.image or self.pixels
        if function is None:
            return image
        return function(image)
