"""Decodes and encodes images. The format is detected from the bytes, never from the file name."""

import contextlib
import functools
import io
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from object_detection._src.base import limits
from object_detection._src.data.images import bit_depth
from object_detection._src.data.images.transparency import composite_on_background
from object_detection._src.data.records.record_files import BadRecordError
from object_detection._src.structures.orientations import apply_orientation

# Pillow supports more formats, but some of them run external programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM", "AVIF")
THUMBNAIL_SIDE = 16
# If a JPEG were decoded smaller than this, the partial blocks at its edges would skew a thumbnail.
_MIN_DRAFT_SIZE = (64, 64)
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
# Pillow keeps the high byte of a 16-bit colour. Told the opposite byte order, it keeps the low one.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".gif", ".bmp", ".webp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".avif", ".heic", ".heif"),
)

# Decodes a colour JPEG, given its bytes and a downscaling factor. None falls back to Pillow.
JpegDecoder = Callable[[bytes, int], NDArray[np.uint8] | None]


class BadImageError(BadRecordError):
    """An image's bytes cannot be decoded."""

    def __init__(self, detail: str) -> None:
        super().__init__("Some images cannot be decoded.", detail)


class ImageInfo(NamedTuple):
    """An image's size, orientation and format, as returned by `inspect_image`."""

    height: int
    width: int
    exif_orientation: int  # 1 is upright. As in upstream, training ignores the orientation.
    format: str  # Pillow's name for the format, such as "JPEG".
    is_stretched: bool = False  # See `bit_depth.is_stretched`. Set only if `thorough`.
    thumbnail: bytes = b""  # See `thumbnail_of`. Set only if `thorough`.


def inspect_image(encoded: bytes, *, thorough: bool) -> ImageInfo:
    """Returns an image's size, EXIF orientation and format.

    Args:
        encoded: The image file's bytes.
        thorough: Whether to also decode the pixels, which detects damage and gives a thumbnail.
            A JPEG is decoded at a reduced size. If False, only the header is read.

    Raises:
        BadImageError: The image cannot be decoded.
    """
    with _opened(encoded) as image:
        # A PNG's EXIF block may follow the pixels, and looking for it would decode them.
        exif = image.getexif() if "exif" in image.info else Image.Exif()
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        info = ImageInfo(image.height, image.width, orientation, str(image.format))
        if not thorough:
            return info
        image.draft(None, _MIN_DRAFT_SIZE)
        high_depth = _high_depth_pixels(image, encoded)
        rgb = _to_rgb_image(image, high_depth)
        small = rgb.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX)
        return info._replace(
            is_stretched=high_depth is not None and bit_depth.is_stretched(high_depth),
            thumbnail=apply_orientation(np.asarray(small), orientation).tobytes(),
        )


def thumbnail_of(encoded: bytes) -> bytes:
    """Returns an image's thumbnail, as the bytes of a uint8 RGB array [16, 16, 3].

    The EXIF orientation is applied. Each pixel of the thumbnail is the average of the area that it
    covers.
    """
    return inspect_image(encoded, thorough=True).thumbnail


def decode_image(
    encoded: bytes, min_size: tuple[int, int] | None = None, jpeg_decoder: JpegDecoder | None = None
) -> NDArray[np.uint8]:
    """Decodes an image's first frame to RGB [H, W, 3], without applying its EXIF orientation.

    Args:
        encoded: The image file's bytes.
        min_size: The smallest height and width that the caller needs. To save time, a JPEG is
            decoded at 1/2, 1/4 or 1/8 of its size, provided that the result is at least `min_size`.
        jpeg_decoder: A decoder to try before Pillow, for colour JPEGs.
    """
    with _opened(encoded) as image:
        width = image.width
        drafted = None
        if min_size:
            drafted = image.draft(None, min_size[::-1])
        if jpeg_decoder and image.format == "JPEG" and image.mode == "RGB":
            ratio = 1
            if drafted:
                drafted_width = drafted[1][2]
                ratio = round(width / drafted_width)
            pixels = jpeg_decoder(encoded, ratio)
            if pixels is not None:
                return pixels
        return as_rgb(image, encoded)


def as_rgb(image: Image.Image, encoded: bytes = b"") -> NDArray[np.uint8]:
    """Converts a Pillow image of any mode to a uint8 RGB array [H, W, 3].

    Args:
        image: The opened image.
        encoded: The image file's bytes, if available. Pillow drops the low byte of each 16-bit
            colour value, and the low bytes are recovered from the file.
    """
    return np.asarray(_to_rgb_image(image, _high_depth_pixels(image, encoded)))


def _to_rgb_image(image: Image.Image, high_depth: NDArray[Any] | None) -> Image.Image:
    """Converts a Pillow image to 8-bit RGB.

    `high_depth` holds the image's original pixel values if it has more than 8 bits per channel, and
    is None otherwise.
    """
    if high_depth is not None:
        alpha = image.getchannel("A") if image.mode == "RGBA" else None
        pixels = np.broadcast_to(bit_depth.to_8_bits(high_depth), (*high_depth.shape[:2], 3))
        image = Image.fromarray(np.ascontiguousarray(pixels))
        if alpha:
            image.putalpha(alpha)
    if image.has_transparency_data:
        return composite_on_background(image.convert("RGBA"))
    if image.mode == "RGB":
        return image
    return image.convert("RGB")


def _high_depth_pixels(image: Image.Image, encoded: bytes) -> NDArray[Any] | None:
    """Returns the pixels [H, W, 1 or 3] of an image with over 8 bits per channel, or else None."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)[..., np.newaxis]
    tiles = getattr(image, "tile", [])
    if not (encoded and tiles and re.search(r"RGB[AX]?;16[BLN]", str(tiles[0].args))):
        return None

    def other_order(value: Any) -> Any:
        """Swaps the byte order in a Pillow raw mode, as from "RGB;16B" to "RGB;16L"."""
        if isinstance(value, tuple):
            return other_order(value[0]), *value[1:]
        return value[:-1] + _OTHER_ORDER[value[-1]]

    with _opened(encoded) as low:
        low.tile = [tile._replace(args=other_order(tile.args)) for tile in low.tile]
        return (np.asarray(image).astype(np.uint16) << 8 | np.asarray(low))[..., :3]


def decode_upright(encoded: bytes) -> NDArray[np.uint8]:
    """Decodes an image to RGB [H, W, 3], and applies its EXIF orientation as a viewer would."""
    orientation = inspect_image(encoded, thorough=False).exif_orientation
    return apply_orientation(decode_image(encoded), orientation)


def decode_mask(encoded: bytes) -> NDArray[np.uint8]:
    """Decodes a mask image to [H, W], with 1 wherever the image is not black and 0 elsewhere."""
    with _opened(encoded) as image:
        if image.mode in ("1", "L"):
            return (np.asarray(image) > 0).view(np.uint8)
        values = _high_depth_pixels(image, encoded)
        image.info.pop("transparency", None)
        if values is None:
            values = np.asarray(image.convert("RGB"))
        return np.asarray(values.any(axis=2), np.uint8)


def decode_numbered(encoded: bytes) -> NDArray[np.integer[Any]]:
    """Decodes an instance mask image to an array [H, W] of object numbers. The background is 0.

    Depending on the kind of image, a pixel's object number is its palette index, its grey value, or
    its colour as 0xRRGGBB. The palette index 255 becomes 0, because PASCAL VOC uses it for the
    borders of objects.
    """
    with _opened(encoded) as image:
        if image.mode == "P":
            indices = np.asarray(image)
            return np.where(indices == 255, 0, indices).astype(np.uint8)
        if image.mode.startswith("I"):
            return np.asarray(image)
        if image.mode in ("1", "L", "LA"):
            return np.asarray(image.convert("L"))
        red, green, blue = np.moveaxis(np.asarray(image.convert("RGB"), np.int32), 2, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return np.asarray(red)
    return np.asarray(red << 16 | green << 8 | blue)


def decode_painted(encoded: bytes) -> NDArray[np.bool_]:
    """Decodes an image of a labelling tool's brush strokes, and returns a bool mask [H, W].

    If the image has transparency, the mask is where alpha exceeds half of its maximum. Otherwise,
    the mask is wherever the image is not black.
    """
    with _opened(encoded) as image:
        pixels = np.asarray(image.convert("RGBA"))
    opacity = pixels[..., 3]
    if opacity.min() < 255:
        return opacity > opacity.max() // 2
    return np.asarray(pixels[..., :3].any(axis=2))


@functools.cache
def _heif_format() -> tuple[str, ...]:
    """Registers the HEIF plugin and returns ("HEIF",), or returns () if it is not installed."""
    try:
        import pi_heif
    except ImportError:
        return ()
    pi_heif.register_heif_opener()
    return ("HEIF",)


@contextlib.contextmanager
def _opened(encoded: bytes) -> Iterator[ImageFile.ImageFile]:
    """Opens an image with Pillow. Oversized images and decoding errors raise `BadImageError`."""
    if not encoded:
        raise BadImageError("image/encoded is empty")
    too_large = (
        f"the image has more than {limits.IMAGE_PIXELS:,} pixels: scale it down or cut it into "
        "tiles"
    )
    is_heif = encoded[4:8] == b"ftyp" and encoded[8:12] in _HEIF_BRANDS
    formats: tuple[str, ...] = _FORMATS
    if is_heif:
        formats += _heif_format()
    try:
        with Image.open(io.BytesIO(encoded), formats=formats) as image:
            if image.height * image.width > limits.IMAGE_PIXELS:
                raise BadImageError(too_large)
            yield image
    except Image.DecompressionBombError:
        raise BadImageError(too_large) from None
    except UnidentifiedImageError:
        if is_heif and not _heif_format():
            raise BadImageError(
                "HEIC images need the heic extra. In the folder that you installed from, run: "
                'pip install ".[heic]"'
            ) from None
        raise BadImageError(f"unknown image format: the file starts with {encoded[:8]!r}") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise BadImageError(str(error)) from None


def encode_image(pixels: NDArray[Any], kind: str) -> bytes:
    """Encodes pixels as an image file in the Pillow format `kind`, such as "PNG" or "JPEG".

    A JPEG is written at quality 95, without chroma subsampling.
    """
    options: dict[str, Any] = {}
    if kind == "JPEG":
        options = {"quality": 95, "subsampling": 0}
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, kind, **options)
    return file.getvalue()
