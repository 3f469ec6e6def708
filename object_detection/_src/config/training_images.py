"""The list of the images that a model was trained on, which keeps them out of its scores."""

import base64
import io
import zipfile
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.base.errors import UserError

APPEARANCE_SHAPE = 16, 16, 4  # See `datasets/near_copies.py`.
# Of an image's SHA-256. Among a million images, one in 300 million others matches by chance.
_KEY_BYTES = 6

Appearances = NDArray[np.uint8]  # [N, *APPEARANCE_SHAPE].


def image_key(sha256: str) -> bytes:
    """Returns the short hash that stands for an image file, given its SHA-256 in hexadecimal."""
    return bytes.fromhex(sha256[: 2 * _KEY_BYTES])


@dataclass(frozen=True, eq=False)
class TrainingImages:
    """The images that a run, and every run that it started from, was trained on."""

    keys: frozenset[bytes] = frozenset()  # From `image_key`.
    # Of those images that `prepare` read, in no order. They reveal copies that were saved again.
    appearances: Appearances = field(
        default_factory=lambda: np.zeros((0, *APPEARANCE_SHAPE), np.uint8)
    )

    def __or__(self, other: "TrainingImages") -> "TrainingImages":
        rows = dict.fromkeys(row.tobytes() for row in (*self.appearances, *other.appearances))
        appearances = np.frombuffer(b"".join(rows), np.uint8).reshape(-1, *APPEARANCE_SHAPE)
        return TrainingImages(self.keys | other.keys, appearances)

    def keys_as_text(self) -> str:
        """Returns the hashes alone, for an export: no picture can be recovered from them."""
        return base64.b64encode(b"".join(sorted(self.keys))).decode()

    @classmethod
    def from_keys_text(cls, text: str) -> "TrainingImages":
        return cls(_split_keys(base64.b64decode(text)))

    def write(self, path: str) -> None:
        content = io.BytesIO()
        keys = np.frombuffer(b"".join(sorted(self.keys)), np.uint8)
        np.savez(content, keys=keys, appearances=self.appearances)
        files.write(path, content.getvalue())

    @classmethod
    def read(cls, path: str) -> "TrainingImages":
        try:
            with np.load(io.BytesIO(files.read(path))) as arrays:
                appearances = arrays["appearances"].reshape(-1, *APPEARANCE_SHAPE)
                return cls(_split_keys(arrays["keys"].tobytes()), appearances)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise UserError(
                f"{path} is damaged, or is not a list of training images. Copy the file again, or "
                "move it away."
            ) from None


def _split_keys(joined: bytes) -> frozenset[bytes]:
    return frozenset(joined[at : at + _KEY_BYTES] for at in range(0, len(joined), _KEY_BYTES))
