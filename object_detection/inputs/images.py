"""Decodes images by their content, whatever their name or declared format says."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from object_detection.core import limits
from object_detection.inputs.records import BadRecordError

# Pillow knows more, but some of the rest start outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM")

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".gif",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".ppm",
)
# What makes an image of each EXIF orientation upright: transposing it, then flipping y, and x.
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

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We have a limit.


class BadImageError(BadRecordError):
    def __init__(self, detail: str) -> None:
        super().__init__("Images cannot be decoded.", detail)


class ImageInfo(NamedTuple):
    height: int
    width: int
    exif_orientation: int  # 1 is upright. As upstream, training does not apply it.


def inspect_image(encoded: bytes, *, thorough: bool) -> ImageInfo:
    """Reads the header. `thorough` also decodes all data, at the smallest size on offer."""
    with _opened(encoded) as image:
        # A PNG's EXIF block may follow the pixels, and looking for it would decode them.
        exif = image.getexif() if "exif" in image.info else Image.Exif()
        info = ImageInfo(image.height, image.width, exif.get(ExifTags.Base.Orientation, 1))
        if thorough:
            image.draft(None, (1, 1))
            image.load()
        return info


def decode_image(encoded: bytes, enough: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Returns the first frame as RGB, [H, W, 3].

    A JPEG comes at a half, a quarter or an eighth of its size, if that height and width are enough.
    """
    with _opened(encoded) as image:
        if enough:
            image.draft(None, enough[::-1])
        return as_rgb(image)


def as_rgb(image: Image.Image) -> NDArray[np.uint8]:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
        grey = (np.asarray(image) >> 8).astype(np.uint8)
        return np.repeat(grey[..., np.newaxis], 3, axis=2)
    image.info.pop("transparency", None)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def decode_upright(encoded: bytes) -> NDArray[np.uint8]:
    """As `decode_image`, turned as a viewer would show it."""
    return turned(decode_image(encoded), inspect_image(encoded, thorough=False).exif_orientation)


def turned(pixels: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    transposed, flip_y, flip_x = ORIENTATIONS.get(orientation, ORIENTATIONS[1])
    pixels = pixels.swapaxes(0, 1) if transposed else pixels
    return np.ascontiguousarray(pixels[:: -1 if flip_y else 1, :: -1 if flip_x else 1])


def decode_mask(encoded: bytes) -> NDArray[np.uint8]:
    """Returns [H, W], with 1 wherever the picture is not black."""
    return np.asarray(decode_image(encoded).any(axis=2), np.uint8)


@contextlib.contextmanager
def _opened(encoded: bytes) -> Iterator[Image.Image]:
    if not encoded:
        raise BadImageError("image/encoded is empty")
    too_large = f"it has more than {limits.IMAGE_PIXELS:,} pixels: scale it down or tile it"
    try:
        with Image.open(io.BytesIO(encoded), formats=_FORMATS) as image:
            if image.height * image.width > limits.IMAGE_PIXELS:
                raise BadImageError(too_large)
            yield image
    except Image.DecompressionBombError:
        raise BadImageError(too_large) from None
    except UnidentifiedImageError:
        raise BadImageError(f"no known format starts with {encoded[:8]!r}") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise BadImageError(str(error)) from None
