"""Writes a data set's label files and image copies into a folder, whatever the format."""

import collections
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable

from PIL import Image

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.outputs import drafts
from object_detection._src.base.outputs.ownership import path_of
from object_detection._src.base.wording import flag
from object_detection._src.data.folders import names
from object_detection._src.data.images.codec import (
    IMAGE_SUFFIXES,
    decode_upright,
    encode_image,
    inspect_image,
)

_ENDINGS = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",)}  # Formats that every tool opens.
_LOSSY_FORMATS = ("JPEG", "MPO", "HEIF", "AVIF")
_MAX_STEM_BYTES = 200  # Most file systems allow 255 bytes in a name.
# Characters that some file system forbids, and a start that hides a file or makes a comment.
_UNPORTABLE = re.compile(r'[<>:"/\\|?*]|^[.#]')
# In a list of stems, "a.jpg" for the file a.jpg.png would be taken for another image.
_INNER_ENDING = re.compile(
    rf"\.(?=({'|'.join(suffix[1:] for suffix in IMAGE_SUFFIXES)})( |$))", re.IGNORECASE
)


class UniqueStems:
    """Chooses a unique file name stem, valid on any OS, for each image written to one folder.

    A stem is a file name without its extension. Label files are matched to images by stem, so no
    two stems may be equal, even if case is ignored.
    """

    def __init__(self) -> None:
        self._taken = {"classes", *names.SPLITS}  # Text files of these names are not label files.
        self._counts = collections.Counter[str]()

    def take(self, wanted: str) -> str:
        """Returns an unused stem that is based on `wanted`, and marks it as used.

        `wanted` is first made safe for any OS. If the result is already in use, a suffix such as
        "-2" or "-3" is appended.
        """
        plain = portable_stem(wanted)
        stem = plain
        while names.name(stem) in self._taken:
            self._counts[plain] += 1
            stem = f"{plain}-{self._counts[plain] + 1}"
        self._taken.add(names.name(stem))
        return stem


def portable_stem(text: str) -> str:
    """Makes `text` a file name stem that is safe on any OS, and in lists such as train.txt."""
    plain = _UNPORTABLE.sub("_", printable(unicodedata.normalize("NFC", text)).strip())
    short = plain.encode()[:_MAX_STEM_BYTES].decode(errors="ignore").strip()
    return _INNER_ENDING.sub("_", short) or "image"


def printable(text: str) -> str:
    """Returns `text` with each unprintable character, such as a newline, replaced by "_"."""
    return "".join(character if character.isprintable() else "_" for character in text)


def portable_image(encoded: bytes, original_name: str) -> tuple[bytes, str]:
    """Returns an image as a JPEG or PNG that all tools decode alike, and its file extension.

    Tools disagree on EXIF rotation, transparency and bit depth. So `encoded` is returned unchanged
    only if it is an 8-bit RGB, grayscale or palette JPEG or PNG, without transparency or an EXIF
    rotation. Any other image is decoded in the same way as for training and prediction, and is then
    encoded again.
    """
    info = inspect_image(encoded, thorough=False)
    if info.exif_orientation == 1 and info.format in _ENDINGS and _has_plain_pixels(encoded):
        ending = os.path.splitext(original_name)[1]
        if ending.lower() not in _ENDINGS[info.format]:
            ending = _ENDINGS[info.format][0]
        return encoded, ending
    kind = "JPEG" if info.format in _LOSSY_FORMATS else "PNG"
    return encode_image(decode_upright(encoded), kind), _ENDINGS[kind][0]


def _has_plain_pixels(encoded: bytes) -> bool:
    """Returns whether an image is 8-bit RGB, grayscale or paletted, without transparency."""
    with Image.open(io.BytesIO(encoded)) as image:
        is_16_bit = any(";16" in str(tile.args) for tile in image.tile)
        return image.mode in ("RGB", "L", "P") and not (image.has_transparency_data or is_16_bit)


def write_files(draft: str, contents: Iterable[tuple[str, str | bytes]]) -> None:
    """Writes (relative path, content) pairs into the temporary folder `draft`."""
    for name, content in contents:
        path = path_of(draft, name)
        files.make_folder(os.path.dirname(path))
        with files.opened(path, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)


def refuse_nonempty_folder(out: str) -> None:
    """Raises `UserError` if the folder `out` is not empty.

    Operating system files such as .DS_Store, and this package's temporary folders, do not count.
    """
    entries = itertools.filterfalse(files.is_junk, files.names_in(out))
    if any(not drafts.is_draft(files.join(out, name)) for name in entries):
        raise UserError(
            f"The folder {out} is not empty, and may hold labels that were corrected by hand. "
            f"Choose another {flag('out')}, or add {flag('overwrite', True)}."
        )
