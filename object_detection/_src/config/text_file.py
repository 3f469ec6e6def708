"""Reads a file that the user wrote, within a limit on its size."""

import json
import re

from object_detection._src.base import files, limits, paths
from object_detection._src.base.errors import UserError

# Stands for a byte that is not UTF-8. That is harmless in a comment, so the parser decides.
UNDECODED = re.compile("[\udc80-\udcff]")


def read_text(path: str, what: str, limit: int = limits.TEXT_FILE_BYTES) -> str:
    """Returns the text with plain newlines. `what` names the kind of file for messages."""
    return decode(read_bytes(path, what, limit), path, what, errors="surrogateescape")


def read_bytes(path: str, what: str, limit: int) -> bytes:
    paths.refuse_unusable(path)
    if not files.exists(path):
        raise paths.not_found(path)
    if files.is_folder(path):
        raise UserError(f"{path} is a folder. Name the {what} file itself.")
    try:
        size = files.size(path)
        # A pipe's size is 0.
        content = b"" if size > limit else files.read(path, (size or limits.TEXT_FILE_BYTES) + 1)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    if max(size, len(content)) > limit:
        raise UserError(f"{path} is larger than {limit // 2**20} MiB, so it cannot be a {what}.")
    return content


def decode(content: bytes, path: str, what: str, errors: str = "strict") -> str:
    """Takes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    try:
        text = content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}:{line} is not UTF-8 text. Save the file with the UTF-8 encoding "
            '(in Excel, as "CSV UTF-8").'
        ) from None
    if "\0" in text:
        raise UserError(f"{path} is not a text file, so it cannot be a {what}.")
    return re.sub("\r+\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a")
