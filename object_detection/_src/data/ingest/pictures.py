"""Decodes each annotated image once, to find its size and to detect damaged files."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from object_detection._src.base import limits
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Reason
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.images.codec import BadImageError, inspect_image
from object_detection._src.data.records.source import too_many_bad
from object_detection._src.structures.orientations import ORIENTATIONS

_UNDECODABLE = Reason(
    "cannot be decoded",
    "Some images cannot be decoded, so they are left out. To use them, replace the files.",
)
_STRETCHED = (
    "Some images with more than 8 bits per channel use only a small part of their value range, or "
    "exceed it. Training and prediction rescale each such image from its minimum to its maximum "
    "value."
)


@dataclass(frozen=True)
class StoredImage:
    """The metadata of an image file. The file's bytes are not kept in memory."""

    digest: str  # The file's SHA-256, in hexadecimal.
    num_bytes: int
    stored_size: tuple[int, int]  # Height and width, before EXIF rotation.
    orientation: int  # The EXIF orientation, from 1 (upright) to 8.
    format: str
    thumbnail: bytes  # See `codec.thumbnail_of`.

    @property
    def size(self) -> tuple[int, int]:
        """The height and width after EXIF rotation."""
        is_transposed, _, _ = ORIENTATIONS[self.orientation]
        if is_transposed:
            return self.stored_size[::-1]
        return self.stored_size

    def frame(self, entry: ImageEntry) -> tuple[int, int]:
        """Returns the image's (height, width) as the tool that wrote the annotations saw it.

        This is normally the size with the EXIF orientation applied. Some labelling tools ignore
        EXIF, which is detected from the image size stated in `entry`. The unrotated size is then
        returned.
        """
        if entry.size and _is_wide(entry.size) == _is_wide(self.stored_size):
            return self.stored_size
        return self.size


def _is_wide(size: tuple[int, int]) -> bool | None:
    """Returns True for a landscape size, False for a portrait size, and None for a square."""
    height, width = size
    if height == width:
        return None
    return width > height


def open_pictures(
    entries: Collection[ImageEntry],
    folder: Folder,
    inspected: Mapping[ImageEntry, StoredImage | str] | None = None,
) -> dict[ImageEntry, StoredImage]:
    """Decodes the image of each entry, and returns a dict from the entry to the image's metadata.

    An entry holds one image's annotations. An image that cannot be decoded is left out with a
    warning. If too many images cannot be decoded, an error is reported.

    `inspected` avoids decoding an image twice. It holds the results of `inspect_picture` for images
    that have no file of their own, and that the caller has already decoded.
    """
    ledger = folder.ledger
    pictures = {}
    problems = set()
    opened: dict[object, StoredImage | str] = {}
    opened.update((inspected or {}).items())
    for entry in Counter("Checking images", len(entries)).over(entries):
        key: object
        if entry.read_embedded:
            key = entry
            place = entry.place
        else:
            key = entry.path
            place = str(entry.path)
        if key not in opened:
            opened[key] = _inspect(entry, place, folder)
        result = opened[key]
        if isinstance(result, StoredImage):
            pictures[entry] = result
            continue
        problems.add(result)
        ledger.leave_out_entry(entry, _UNDECODABLE, result)
        if entry.path:
            ledger.leave_out("image", entry.path, Reason(_UNDECODABLE.text))
    if too_many_bad(len(problems), len(opened)):
        message = "Too many images cannot be decoded. Replace or remove the images listed below."
        for problem in sorted(problems):
            ledger.findings.error(message, problem)
    return pictures


def read_image_bytes(entry: ImageEntry, folder: Folder) -> bytes:
    """Returns the encoded image that `entry` annotates, or raises `BadImageError`.

    The bytes come from the annotation file if the image is embedded there, and otherwise from the
    image's own file.
    """
    if entry.read_embedded:
        return entry.read_embedded()
    try:
        return folder.read(str(entry.path), limits.RECORD_BYTES)
    except OSError as error:
        raise BadImageError(str(error.strerror)) from None


def _inspect(entry: ImageEntry, place: str, folder: Folder) -> StoredImage | str:
    """Returns the metadata of the image that `entry` annotates, or an error message on failure."""
    try:
        encoded = read_image_bytes(entry, folder)
    except BadImageError as error:
        return f"{place}: {error.detail}"
    return inspect_picture(encoded, place, folder.ledger.findings)


def inspect_picture(encoded: bytes, place: str, findings: Findings) -> StoredImage | str:
    """Decodes an image file's bytes, and returns its metadata or, on failure, an error message.

    The message starts with `place`, the image's location. `findings` receives a warning if the
    image has more than 8 bits per channel and needs min-max scaling.
    """
    try:
        info = inspect_image(encoded, thorough=True)
    except BadImageError as error:
        return f"{place}: {error.detail}"
    if info.is_stretched:
        findings.warn(_STRETCHED, place)
    orientation = info.exif_orientation
    if orientation not in ORIENTATIONS:
        orientation = 1
    return StoredImage(
        digest=hashlib.sha256(encoded).hexdigest(),
        num_bytes=len(encoded),
        stored_size=(info.height, info.width),
        orientation=orientation,
        format=info.format,
        thumbnail=info.thumbnail,
    )
