"""Defines a geometric image transform as functions that map coordinates and pixel arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Indexes a box's ymin, xmin, ymax, xmax to give its four corners (y, x).
BOX_CORNERS = ((0, 1), (0, 3), (2, 1), (2, 3))


@dataclass(frozen=True, kw_only=True)
class Transform:
    """A flip, crop, resize or warp of an image, given as functions for coordinates and pixels.

    The functions take either NumPy arrays or tensors. Code that creates a transform need not handle
    annotations itself. `Instances.transformed` and `TensorInstances.transformed` apply `points` to
    boxes and keypoints, and apply `pixels` to masks.

    Attributes:
        points: A function that maps points [..., 2] (y, x) from normalized coordinates of the
            original image to normalized coordinates of the transformed image. If it is None, points
            are unchanged.
        pixels: A function that transforms arrays [..., H, W, C], such as masks, without blending
            their values. Areas that the original does not cover are filled with zeros. If it is
            None, pixels are unchanged.
        image: A function that is used instead of `pixels` for the image [H, W, C] itself. It is set
            if the image needs another interpolation or fill value.
        window: The part of the transformed image that the original covers: ymin, xmin, ymax, xmax,
            in normalized coordinates.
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
