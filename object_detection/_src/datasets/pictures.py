"""Opens the image of each annotation, to learn its size and whether it is whole."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass

from object_detection._src.base import limits
from object_detection._src.base.progress import Counter
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.images import ORIENTATIONS, BadImageError, inspect_image
from object_detection._src.datasets.ledger import Reason
from object_detection._src.datasets.source import too_many_bad

_UNDECODABLE = Reason("cannot be decoded", "Images cannot be decoded, and are left out.")
_STRETCHED = (
    "Images of more than 8 bits use little of their range, or exceed it. In training and "
    "prediction, each is scaled from its own darkest to its own brightest value."
)


@dataclass(frozen=True)
class StoredImage:
    """What is known of an image's bytes, which are not kept."""

    digest: str
    num_bytes: int
    stored_size: tuple[int, int]  # Height and width.
    orientation: int  # EXIF's.
    format: str
    thumbnail: bytes  # See `images.thumbnail_of`.

    @property
    def size(self) -> tuple[int, int]:
        """Upright."""
        return self.stored_size[::-1] if ORIENTATIONS[self.orientation][0] else self.stored_size

    def frame(self, entry: ImageEntry) -> tuple[int, int]:
        """The size, turned as it was labelled. Some labelling tools ignore the EXIF rotation."""
        if entry.size and _is_wide(entry.size) == _is_wide(self.stored_size):
            return self.stored_size
        return self.size


def _is_wide(size: tuple[int, int]) -> bool | None:
    height, width = size
    return None if height == width else width > height


def open_pictures(entries: Collection[ImageEntry], folder: Folder) -> dict[ImageEntry, StoredImage]:
    """Leaves out the entries whose image cannot be decoded."""
    ledger, pictures, problems = folder.ledger, {}, set()
    opened: dict[object, StoredImage | str] = {}
    for entry in Counter("Checking images", len(entries)).over(entries):
        key, place = (entry, entry.place) if entry.read_embedded else (entry.path, str(entry.path))
        if key not in opened:
            opened[key] = _open(entry, place, folder)
        if isinstance(result := opened[key], StoredImage):
            pictures[entry] = result
            continue
        problems.add(result)
        ledger.leave_out_entry(entry, _UNDECODABLE, result)
        if entry.path:
            ledger.leave_out("image", entry.path, Reason(_UNDECODABLE.text))
    for problem in sorted(problems) if too_many_bad(len(problems), len(opened)) else ():
        ledger.findings.error("Too many images cannot be decoded. Replace or remove them.", problem)
    return pictures


def read_image_bytes(entry: ImageEntry, folder: Folder) -> bytes:
    if entry.read_embedded:
        return entry.read_embedded()
    try:
        return folder.read(str(entry.path), limits.RECORD_BYTES)
    except OSError as error:
        raise BadImageError(str(error.strerror)) from None


def _open(entry: ImageEntry, place: str, folder: Folder) -> StoredImage | str:
    """Returns the picture, or what is wrong with it."""
    try:
        encoded = read_image_bytes(entry, folder)
        info = inspect_image(encoded, thorough=True)
    except BadImageError as error:
        return f"{place}: {error.detail}"
    if info.is_stretched:
        folder.ledger.findings.warn(_STRETCHED, place)
    return StoredImage(
        digest=hashlib.sha256(encoded).hexdigest(),
        num_bytes=len(encoded),
        stored_size=(info.height, info.width),
        orientation=info.exif_orientation if info.exif_orientation in ORIENTATIONS else 1,
        format=info.format,
        thumbnail=info.thumbnail,
    )
