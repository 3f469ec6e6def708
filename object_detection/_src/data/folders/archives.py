"""Reads files inside zip archives without unpacking, by paths like `data.zip/images/0.jpg`."""

import contextlib
import errno
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from object_detection._src.base import files, limits
from object_detection._src.base.errors import UserError

_UTF8_FLAG = 1 << 11


def is_archive(path: str) -> bool:
    return path.lower().endswith(".zip")


def _member_name(info: zipfile.ZipInfo) -> str:
    """Returns the name of a file in a zip archive, decoded as UTF-8 where possible.

    Python's `zipfile` decodes some names wrongly, because the `zip` command and macOS write UTF-8
    names without setting the archive's UTF-8 flag.
    """
    if info.flag_bits & _UTF8_FLAG:
        return info.filename
    try:
        return info.filename.encode("cp437").decode("utf-8")
    except UnicodeError:
        return info.filename


class Archives:
    """Keeps a data set's zip archives open, and reads their members by path."""

    def __init__(self) -> None:
        self._members: dict[str, tuple[zipfile.ZipFile, zipfile.ZipInfo]] = {}
        self._resources = contextlib.ExitStack()
        weakref.finalize(self, self._resources.close)

    def __contains__(self, path: str) -> bool:
        return path in self._members

    def add(self, path: str) -> list[str]:
        """Opens a zip archive, and returns the sorted paths of the files in it.

        Raises:
            UserError: The archive cannot be opened, or holds the same path twice.
        """
        try:
            archive = zipfile.ZipFile(self._resources.enter_context(files.opened(path)))
        except (OSError, zipfile.BadZipFile) as error:
            raise UserError(
                f"The zip archive {path} cannot be opened: {error}. Download it again."
            ) from None
        found = {}
        for info in archive.infolist():
            names = _member_name(info).replace("\\", "/").split("/")
            if not names[-1] or any(map(files.is_junk, names)):
                continue
            member = files.join(path, *(name for name in names if name not in ("", ".")))
            if member in found:
                raise UserError(
                    f"The zip archive {path} contains two files named {info.filename!r}. Unzip the "
                    "archive, and keep one of the files."
                )
            found[member] = archive, info
        self._members |= found
        return sorted(found)

    def size(self, path: str) -> int:
        """Returns the uncompressed size, in bytes, of a file inside a zip archive."""
        return self._members[path][1].file_size

    def read(self, path: str, limit: int) -> bytes:
        """Returns up to `limit` bytes of a file inside a zip archive, or raises `OSError`."""
        with self._opened(path) as member:
            return member.read(limit)

    def extract(self, path: str) -> str:
        """Extracts one file from a zip archive to a temporary file, and returns the copy's path."""
        if self.size(path) > limits.UNPACKED_BYTES:
            raise UserError(
                f"{path} is larger than {limits.UNPACKED_BYTES // 2**30} GiB, too large to read "
                "from a zip archive. Unzip the archive first."
            )
        scratch = self._resources.enter_context(tempfile.TemporaryDirectory())
        copy = os.path.join(scratch, os.path.basename(path))
        with self._opened(path) as member, open(copy, "wb") as file:
            shutil.copyfileobj(member, file)
        return copy

    @contextlib.contextmanager
    def _opened(self, path: str) -> Iterator[IO[bytes]]:
        """Opens a file inside a zip archive. A damaged or encrypted archive raises `OSError`."""
        archive, info = self._members[path]
        try:
            with archive.open(info) as member:
                yield member
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise OSError(
                errno.EIO, f"the zip archive is damaged or password-protected ({error})"
            ) from None
