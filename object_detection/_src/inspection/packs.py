"""Stores the pictures of `inspect`'s HTML page in JavaScript files ("packs") that load on demand.

JavaScript is used because a page that is opened from disk may load scripts, but may not fetch other
data. Unlike separate image files, packs are few, and cannot be mistaken for a data set's images.
"""

import array
import itertools
import json
import os
import tempfile
from collections.abc import Iterable

FOLDER = "previews"
# The number of items in one pack, by the kind of item. A pack then takes some hundred kilobytes.
SIZES = {"images": 16, "crops": 100, "suspects": 24}


def to_json(item: object) -> bytes:
    return json.dumps(item, separators=(",", ":")).encode()


def write_packs(page_folder: str, kind: str, items: Iterable[bytes]) -> None:
    """Writes JSON values to JavaScript files that `inspect`'s HTML page loads on demand.

    Only one file is held in memory at a time.

    Args:
        page_folder: The folder of the HTML page.
        kind: "images", "crops" or "suspects". It sets the files' names and the items per file.
        items: The values, each already encoded as JSON.
    """
    remaining = iter(items)
    for number in itertools.count():
        pack = list(itertools.islice(remaining, SIZES[kind]))
        if not pack:
            return
        name = f"{kind}-{number}"
        os.makedirs(os.path.join(page_folder, FOLDER), exist_ok=True)
        with open(os.path.join(page_folder, FOLDER, f"{name}.js"), "wb") as file:
            file.write(b'receivePack("%s",[%s]);\n' % (name.encode(), b",".join(pack)))


class Spool:
    """An append-only list of byte strings, stored in a temporary file and readable by index."""

    def __init__(self, folder: str) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._offsets = array.array("q", [0])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        self._file.seek(self._offsets[index])
        return self._file.read(self._offsets[index + 1] - self._offsets[index])

    def append(self, item: bytes) -> None:
        self._file.seek(self._offsets[-1])
        self._file.write(item)
        self._offsets.append(self._offsets[-1] + len(item))

    def close(self) -> None:
        self._file.close()
