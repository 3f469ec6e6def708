"""Decodes images by their content, whatever their name or declared format says."""

import contextlib
import functools
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from object_detection._src.base import limits
from object_detection._src.datasets import bit_depth
from object_detection._src.datasets.records import BadRecordError
from object_detection._src.datasets.transparency import on_visible_ground

# Pillow knows more, but some of the rest start outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM", "AVIF")
THUMBNAIL_SIDE = 16
_LEAST_DRAFT = (64, 64)  # Below this, a JPEG's partial blocks at the edges would skew a thumbnail.
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
# Pillow keeps the high byte of a 16-bit colour. Told the opposite byte order, it keeps the low one.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".gif", ".bmp", ".webp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".avif", ".heic", ".heif"),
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

# Takes a colour JPEG and how many times to reduce it. Returns None to leave the file to Pillow.
JpegDecoder = Callable[[bytes, int], NDArray[np.uint8] | None]

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We have a limit.


class BadImageError(BadRecordError):
    """An image's bytes cannot be decoded."""

    def __init__(self, detail: str) -> None:
        super().__init__("Images cannot be decoded.", detail)


class ImageInfo(NamedTuple):
    """What an image's header says."""

    height: int
    width: int
    exif_orientation: int  # 1 is upright. As upstream, training does not apply it.
    format: str  # Pillow's name for it.
    is_stretched: bool = False  # See `bit_depth`. Only a thorough inspection finds that out.
    thumbnail: bytes = b""  # See `thumbnail_of`. Only a thorough inspection makes one.


def inspect_image(encoded: bytes, *, thorough: bool) -> ImageInfo:
    """Reads the header. `thorough` also decodes all data, at a small size if one is on offer."""
    with _opened(encoded) as image:
        # A PNG's EXIF block may follow the pixels, and looking for it would decode them.
        exif = image.getexif() if "exif" in image.info else Image.Exif()
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        info = ImageInfo(image.height, image.width, orientation, str(image.format))
        if not thorough:
            return info
        image.draft(None, _LEAST_DRAFT)
        deep = _deep_pixels(image, encoded)
        small = _in_rgb(image, deep).resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX)
        return info._replace(
            is_stretched=deep is not None and bit_depth.is_stretched(deep),
            thumbnail=turned(np.asarray(small), orientation).tobytes(),
        )


def thumbnail_of(encoded: bytes) -> bytes:
    """Returns the upright image, box-averaged to uint8 RGB [16, 16, 3], as bytes."""
    return inspect_image(encoded, thorough=True).thumbnail


def decode_image(
    encoded: bytes, enough: tuple[int, int] | None = None, faster: JpegDecoder | None = None
) -> NDArray[np.uint8]:
    """Returns the first frame as RGB, [H, W, 3].

    A JPEG comes at a half, a quarter or an eighth of its size, if that height and width are enough.
    """
    with _opened(encoded) as image:
        width = image.width
        drafted = image.draft(None, enough[::-1]) if enough else None
        if faster and image.format == "JPEG" and image.mode == "RGB":
            ratio = round(width / drafted[1][2]) if drafted else 1
            if (pixels := faster(encoded, ratio)) is not None:
                return pixels
        return as_rgb(image, encoded)


def as_rgb(image: Image.Image, encoded: bytes = b"") -> NDArray[np.uint8]:
    """`encoded` is the image's file, from which a 16-bit colour's low bytes can be had."""
    return np.asarray(_in_rgb(image, _deep_pixels(image, encoded)))


def _in_rgb(image: Image.Image, deep: NDArray[Any] | None) -> Image.Image:
    """Returns an image in 8-bit RGB. `deep` is what `_deep_pixels` gives for it."""
    if deep is not None:
        alpha = image.getchannel("A") if image.mode == "RGBA" else None
        pixels = np.broadcast_to(bit_depth.to_8_bits(deep), (*deep.shape[:2], 3))
        image = Image.fromarray(np.ascontiguousarray(pixels))
        if alpha:
            image.putalpha(alpha)
    if image.has_transparency_data:
        return on_visible_ground(image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _deep_pixels(image: Image.Image, encoded: bytes) -> NDArray[Any] | None:
    """Returns [H, W, 1 or 3] of an image that has more than 8 bits, and otherwise None."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)[..., np.newaxis]
    tiles = getattr(image, "tile", [])
    if not (encoded and tiles and re.search(r"RGB[AX]?;16[BLN]", str(tiles[0].args))):
        return None

    def other_order(value: Any) -> Any:
        if isinstance(value, tuple):
            return other_order(value[0]), *value[1:]
        return value[:-1] + _OTHER_ORDER[value[-1]]

    with _opened(encoded) as low:
        low.tile = [tile._replace(args=other_order(tile.args)) for tile in low.tile]
        return (np.asarray(image).astype(np.uint16) << 8 | np.asarray(low))[..., :3]


def decode_upright(encoded: bytes) -> NDArray[np.uint8]:
    """As `decode_image`, turned as a viewer would show it."""
    return turned(decode_image(encoded), inspect_image(encoded, thorough=False).exif_orientation)


def turned(pixels: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    transposed, flip_y, flip_x = ORIENTATIONS.get(orientation, ORIENTATIONS[1])
    pixels = pixels.swapaxes(0, 1) if transposed else pixels
    return np.ascontiguousarray(pixels[:: -1 if flip_y else 1, :: -1 if flip_x else 1])


def decode_mask(encoded: bytes) -> NDArray[np.uint8]:
    """Returns [H, W], with 1 wherever the picture is not black."""
    with _opened(encoded) as image:
        if image.mode in ("1", "L"):
            return (np.asarray(image) > 0).view(np.uint8)
        deep = _deep_pixels(image, encoded)
        image.info.pop("transparency", None)
        values = np.asarray(image.convert("RGB")) if deep is None else deep
        return np.asarray(values.any(axis=2), np.uint8)


def decode_painted(encoded: bytes) -> NDArray[np.bool_]:
    """Returns [H, W]: where a brush's picture is opaque or, if all of it is, where not black."""
    with _opened(encoded) as image:
        pixels = np.asarray(image.convert("RGBA"))
    opacity = pixels[..., 3]
    if opacity.min() < 255:
        return opacity > opacity.max() // 2
    return np.asarray(pixels[..., :3].any(axis=2))


@functools.cache
def _heif_format() -> tuple[str, ...]:
    try:
        import pi_heif
    except ImportError:
        return ()
    pi_heif.register_heif_opener()
    return ("HEIF",)


@contextlib.contextmanager
def _opened(encoded: bytes) -> Iterator[ImageFile.ImageFile]:
    if not encoded:
        raise BadImageError("image/encoded is empty")
    too_large = f"it has more than {limits.IMAGE_PIXELS:,} pixels: scale it down or tile it"
    is_heif = encoded[4:8] == b"ftyp" and encoded[8:12] in _HEIF_BRANDS
    formats = _FORMATS + (_heif_format() if is_heif else ())
    try:
        with Image.open(io.BytesIO(encoded), formats=formats) as image:
            if image.height * image.width > limits.IMAGE_PIXELS:
                raise BadImageError(too_large)
            yield image
    except Image.DecompressionBombError:
        raise BadImageError(too_large) from None
    except UnidentifiedImageError:
        if is_heif and not _heif_format():
            raise BadImageError('it is HEIC. Run: pip install "object_detection[heic]"') from None
        raise BadImageError(f"no known format starts with {encoded[:8]!r}") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise BadImageError(str(error)) from None


def encode_image(pixels: NDArray[Any], kind: str) -> bytes:
    """Returns a "PNG", or a "JPEG" of high quality."""
    file, options = io.BytesIO(), {"quality": 95, "subsampling": 0} if kind == "JPEG" else {}
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, kind, **options)
    return file.getvalue()
