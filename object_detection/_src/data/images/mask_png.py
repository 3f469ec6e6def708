"""Encodes and decodes PNG masks in a time proportional to the object's size, not the image's.

The TensorFlow Object Detection API expects each instance mask in a TFRecord as a PNG of the whole
image. The masks written here are ordinary PNGs with one bit per pixel, whose two colours are 0 and
1, with these chunks:

    IHDR, PLTE
    crOP   private: the top, left, bottom and right of the mask's box
    IDAT   the blank rows above the box
    IDAT   the rows of the box, compressed without reference to the others
    IDAT   the blank rows below the box

The encoder builds the blank rows from cached, precompressed pieces, and the decoder skips them. An
image library would compress and decompress all of the image's pixels for every object.
"""

import functools
import struct
import zlib
from collections.abc import Iterator

import numpy as np

from object_detection._src.base import limits
from object_detection._src.data.images.codec import BadImageError, decode_mask
from object_detection._src.structures.masks import CroppedMask

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# The letter case marks the chunk as unsafe to copy, so an editor that changes pixels drops it.
_BOX_CHUNK = b"crOP"
_CHUNKS = (b"IHDR", b"PLTE", _BOX_CHUNK, b"IDAT", b"IDAT", b"IDAT", b"IEND")
_ONE_BIT_PALETTE = bytes([1, 3, 0, 0, 0])  # Depth, colour type, compression, filter, interlacing.
_PALETTE = bytes([0, 0, 0, 1, 1, 1])
_ZLIB_HEADER = b"\x78\x9c"
_LAST_BLOCK = b"\x03\x00"  # An empty block that ends the deflate stream.
_ADLER_MODULUS = 65521


def to_png(mask: CroppedMask) -> bytes:
    """Encodes an instance mask as a PNG of the full image size: 1 on the object, 0 elsewhere."""
    height, width = mask.image_size
    top, left, bottom, _ = mask.box
    row_bytes = _row_bytes(width)
    packed = np.packbits(np.pad(mask.pixels, [(0, 0), (left % 8, 0)]), axis=1)
    rows = np.zeros((bottom - top, row_bytes), np.uint8)
    rows[:, 1 + left // 8 :][:, : packed.shape[1]] = packed
    bytes_above = top * row_bytes
    bytes_below = (height - bottom) * row_bytes
    checksum = _adler32_of_zeros(bytes_above, 1)
    checksum = zlib.adler32(rows.tobytes(), checksum)
    checksum = _adler32_of_zeros(bytes_below, checksum)
    contents = (
        struct.pack(">2I", width, height) + _ONE_BIT_PALETTE,
        _PALETTE,
        struct.pack(">4I", *mask.box),
        _ZLIB_HEADER + _deflated_zeros(bytes_above),
        _deflated(rows.tobytes()),
        _deflated_zeros(bytes_below) + _LAST_BLOCK + struct.pack(">I", checksum),
        b"",
    )
    return _SIGNATURE + b"".join(map(_chunk, _CHUNKS, contents))


def from_png(encoded: bytes) -> CroppedMask:
    """Decodes a mask from an image file of any format. Non-black pixels are foreground.

    For a PNG from `to_png`, only the rows of the object's box are decompressed.
    """
    chunks = list(_leading_chunks(encoded))
    if tuple(kind for kind, _ in chunks) != _CHUNKS:
        return CroppedMask.from_array(decode_mask(encoded))
    header, _, box, _, deflated_rows, _, _ = (content for _, content in chunks)
    try:
        width, height = struct.unpack_from(">2I", header)
        top, left, bottom, right = struct.unpack(">4I", box)
        is_inside = top <= bottom <= height and left <= right <= width
        if not is_inside or height * width > limits.IMAGE_PIXELS:
            raise ValueError(
                f"its box {top, left, bottom, right} is not valid for an image of {width}x{height} "
                "pixels"
            )
        shape = bottom - top, _row_bytes(width)
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(
            deflated_rows, shape[0] * shape[1] + 1
        )
        rows = np.frombuffer(inflated, np.uint8).reshape(shape)
    except (struct.error, zlib.error, ValueError) as error:
        raise BadImageError(f"a mask is damaged: {error}") from None
    bits = np.unpackbits(rows[:, 1 + left // 8 : _row_bytes(right)], axis=1)
    pixels = bits[:, left % 8 :][:, : right - left].astype(bool)
    return CroppedMask(pixels, top, left, (height, width))


def _row_bytes(width: int) -> int:
    """Returns the length of a PNG row in bytes: one filter byte (0, none), then a bit per pixel."""
    return 1 + (width + 7) // 8


def _chunk(kind: bytes, content: bytes) -> bytes:
    """Returns a PNG chunk: the length, kind, content and CRC."""
    body = kind + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


def _leading_chunks(encoded: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields the type and data of each of a PNG's first seven chunks.

    A PNG from `to_png` has exactly seven chunks.
    """
    position = len(_SIGNATURE)
    for _ in _CHUNKS:
        length = int.from_bytes(encoded[position : position + 4], "big")
        start = position + 8
        yield encoded[position + 4 : start], encoded[start : start + length]
        position = start + length + 4


def _deflated(data: bytes) -> bytes:
    """Compresses data to raw deflate blocks, byte-aligned so that more blocks can be appended."""
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH)


def _deflated_zeros(count: int) -> bytes:
    """Returns `count` zero bytes in deflate-compressed form.

    The result is joined from cached pieces, each of which encodes a power-of-two number of zeros.
    """
    powers = (1 << bit for bit in range(count.bit_length()) if count >> bit & 1)
    return b"".join(map(_deflated_piece, powers))


@functools.cache
def _deflated_piece(num_zeros: int) -> bytes:
    return _deflated(bytes(num_zeros))


def _adler32_of_zeros(count: int, checksum: int) -> int:
    """Returns `zlib.adler32(bytes(count), checksum)`, in constant time."""
    sum_of_sums, byte_sum = divmod(checksum, 1 << 16)
    return (sum_of_sums + count * byte_sum) % _ADLER_MODULUS << 16 | byte_sum
