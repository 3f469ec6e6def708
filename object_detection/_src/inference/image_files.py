"""Reads an image in any of the forms that users have."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from object_detection._src.base import files, limits, paths
from object_detection._src.base.errors import UserError
from object_detection._src.datasets.images import BadImageError, as_rgb, decode_upright

ImageLike = str | os.PathLike[str] | Image.Image | NDArray[np.uint8]


def read_image(image: ImageLike) -> NDArray[np.uint8]:
    """Reads an image as the detector sees it.

    Args:
        image: A path, a PIL image of any mode, or a uint8 array [H, W] or [H, W, 1 to 4].

    Returns:
        uint8 RGB [H, W, 3], turned upright by its EXIF orientation.

    Example:
        pixels = object_detection.read_image("photo.jpg")
    """
    if isinstance(image, Image.Image):
        return np.array(as_rgb(ImageOps.exif_transpose(image)))
    if not isinstance(image, str | os.PathLike):
        return _from_array(np.asarray(image))
    paths.refuse_unusable(path := os.fspath(image))
    if not files.exists(path):
        raise paths.not_found(path)
    try:
        return np.array(decode_upright(files.read(path, limits.RECORD_BYTES)))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except BadImageError as error:
        raise UserError(f"{path} is no whole image: {error.detail}.") from None


def _from_array(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    pixels = pixels[..., np.newaxis] if pixels.ndim == 2 else pixels
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise UserError(
            f"An image must be uint8, of shape [height, width, 3], not {pixels.dtype} "
            f"{list(pixels.shape)}. Give several images as a list."
        )
    return np.ascontiguousarray(pixels[..., [0, 1, 2] if pixels.shape[2] > 2 else [0, 0, 0]])
