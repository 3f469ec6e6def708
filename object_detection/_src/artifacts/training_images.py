"""Records which images a model was trained on, so that evaluation can exclude them."""

import base64
import hashlib
import io
import zipfile
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.base.errors import UserError

APPEARANCE_SHAPE = 16, 16, 4  # See `data/splits/near_copies.py`.
# A key is this many leading bytes of an image's SHA-256. With a million keys, an unrelated image
# matches by chance once in 300 million.
_KEY_BYTES = 6

Appearances = NDArray[np.uint8]  # [N, *APPEARANCE_SHAPE].


def image_key(sha256: str) -> bytes:
    """Shortens an image file's hexadecimal SHA-256 to the 6 bytes that identify the image."""
    return bytes.fromhex(sha256[: 2 * _KEY_BYTES])


def name_digest(filename: str) -> str:
    """Returns a SHA-256 of an image's file name, to identify an image whose bytes are unknown."""
    name = filename.rpartition("/")[2]
    return hashlib.sha256(f"name:{name}".encode(errors="replace")).hexdigest()


@dataclass(frozen=True, eq=False)
class TrainingImages:
    """Hashes and thumbnails of the images that a model was trained on.

    They include the images of any earlier runs that the model was fine-tuned from.
    """

    keys: frozenset[bytes] = frozenset()  # From `image_key`.
    # Thumbnails of the images that `prepare` read, in no order, for finding re-encoded copies.
    appearances: Appearances = field(
        default_factory=lambda: np.zeros((0, *APPEARANCE_SHAPE), np.uint8)
    )

    def __or__(self, other: "TrainingImages") -> "TrainingImages":
        """Returns the union of two sets of training images, without duplicates."""
        rows = dict.fromkeys(row.tobytes() for row in (*self.appearances, *other.appearances))
        appearances = np.frombuffer(b"".join(rows), np.uint8).reshape(-1, *APPEARANCE_SHAPE)
        return TrainingImages(self.keys | other.keys, appearances)

    def keys_as_text(self) -> str:
        """Returns the image hashes as base64 text, to be stored in an export.

        The thumbnails are left out, so that no training image can be recovered from an export.
        """
        return base64.b64encode(b"".join(sorted(self.keys))).decode()

    @classmethod
    def from_keys_text(cls, text: str) -> "TrainingImages":
        """Reads the training images' hashes from the base64 text that `keys_as_text` wrote.

        That text holds no thumbnails of the images, so the returned object has none either.
        """
        return cls(_split_keys(base64.b64decode(text)))

    def write(self, path: str) -> None:
        """Saves the hashes and the thumbnails as an .npz file."""
        content = io.BytesIO()
        keys = np.frombuffer(b"".join(sorted(self.keys)), np.uint8)
        np.savez(content, keys=keys, appearances=self.appearances)
        files.write(path, content.getvalue())

    @classmethod
    def read(cls, path: str) -> "TrainingImages":
        """Loads a file that `write` saved, or raises `UserError` if it is damaged."""
        try:
            with np.load(io.BytesIO(files.read(path))) as arrays:
                appearances = arrays["appearances"].reshape(-1, *APPEARANCE_SHAPE)
                return cls(_split_keys(arrays["keys"].tobytes()), appearances)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise UserError(
                f"The file {path} is damaged, or is not a list of training images. Copy the file "
                "again, or move it out of the folder."
            ) from None


def _split_keys(joined: bytes) -> frozenset[bytes]:
    """Splits concatenated 6-byte image hashes into a set of hashes."""
    return frozenset(joined[at : at + _KEY_BYTES] for at in range(0, len(joined), _KEY_BYTES))
