"""Reads an image from a path, bytes, an open file, a PIL image or a NumPy array."""

import os
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from object_detection._src.base import files, limits, paths
from object_detection._src.base.errors import UserError
from object_detection._src.data.images.codec import BadImageError, as_rgb, decode_upright

Encoded = bytes | bytearray | memoryview
ImageLike = str | os.PathLike[str] | Encoded | IO[bytes] | Image.Image | NDArray[np.uint8]
Channels = Literal["rgb", "bgr"]


def read_image(image: ImageLike, *, channels: Channels = "rgb") -> NDArray[np.uint8]:
    """Reads an image as the uint8 RGB array that the detector receives.

    Args:
        image: A path, an image file's bytes, a file that is open in binary mode, a PIL image of
            any mode, or a uint8 array [H, W] or [H, W, 1 to 4].
        channels: The order of an array's colours: "rgb", or "bgr" as OpenCV has them.

    Returns:
        uint8 RGB [H, W, 3], with the EXIF orientation applied. A transparent image is composited on
        white, or on grey or black if white would hide its content.

    Example:
        pixels = object_detection.read_image("photo.jpg")
    """
    if channels not in ("rgb", "bgr"):
        raise UserError(
            f"channels is {channels!r}. It must be 'rgb', or 'bgr' for arrays from OpenCV."
        )
    if isinstance(image, Image.Image):
        refuse_channels(channels, "a PIL image")
        return np.array(as_rgb(ImageOps.exif_transpose(image)))
    if not (isinstance(image, str | os.PathLike | Encoded) or hasattr(image, "read")):
        return _from_array(image, channels)
    name = path_in(image) or "The data"
    refuse_channels(channels, path_in(image) or "an image file")
    try:
        pixels = decode_upright(read_bytes(image))
    except OSError as error:
        raise UserError(
            f"{name} cannot be read: {error.strerror or error}. "
            "Check that the file exists and is readable."
        ) from None
    except BadImageError as error:
        raise UserError(
            f"{name} is damaged or is not an image: {error.detail}. "
            "Use an intact image, such as a JPEG or a PNG."
        ) from None
    return np.require(pixels, requirements="W")


def path_in(image: object) -> str | None:
    """Returns `image` as a string if it is a path, and otherwise None."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else None


def is_one_image(value: object) -> bool:
    """Returns whether a value is a single image rather than an iterable of images.

    Bytes, open files and arrays are iterable too, but count as one image, except for an array with
    four or more axes.
    """
    if isinstance(value, np.ndarray):
        return value.ndim < 4
    is_file = hasattr(value, "read") and hasattr(value, "seek")
    return is_file or isinstance(value, Encoded | Image.Image)


def refuse_channels(channels: str, source: str) -> None:
    """Raises `UserError` if a channel order other than "rgb" is given for a non-array input.

    `source` describes that input, such as "a camera", for the error message.
    """
    if channels != "rgb":
        raise UserError(
            f"channels={channels!r} applies only to arrays, not to {source}. Remove the argument."
        )


def read_bytes(image: Any) -> bytes:
    """Returns the encoded bytes of an image that is given as a path, bytes or an open file."""
    path = path_in(image)
    if path is not None:
        paths.refuse_unusable(path)
        if not files.exists(path):
            raise paths.not_found(path)
        return files.read(path, limits.RECORD_BYTES)
    if isinstance(image, Encoded):
        content = bytes(image)
    elif isinstance(image.read(0), str):
        raise UserError("The image file is open in text mode. Open it with the mode 'rb'.")
    else:
        content = bytes(image.read(limits.RECORD_BYTES))
    if not content:
        raise UserError(
            "The image data is empty. If the file object has already been read, call seek(0) first."
        )
    return content


def _from_array(image: Any, channels: Channels) -> NDArray[np.uint8]:
    """Converts a uint8 array [H, W] or [H, W, 1 to 4] to a new RGB array [H, W, 3]."""
    if image is None:
        raise UserError(
            "The image is None, which OpenCV returns for a file that it cannot read. "
            "Check the path that the image was read from."
        )
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = pixels[..., np.newaxis]
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise UserError(
            f"An image must be uint8, of shape [height, width, 3], not {pixels.dtype} "
            f"{list(pixels.shape)}. Give several images as a list."
        )
    if pixels.shape[2] == 3 and channels == "rgb":
        return pixels.copy()  # A camera's library may reuse its buffer.
    if pixels.shape[2] < 3:
        order = (0, 0, 0)
    elif channels == "rgb":
        order = (0, 1, 2)
    else:
        order = (2, 1, 0)
    has_alpha = pixels.shape[2] in (2, 4)
    if has_alpha:
        rgba = np.ascontiguousarray(pixels[..., [*order, -1]])
        return np.array(as_rgb(Image.fromarray(rgba)))
    return np.stack([pixels[..., channel] for channel in order], axis=2)
