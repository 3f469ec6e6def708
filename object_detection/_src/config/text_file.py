"""Reads a file that the user wrote, within a limit on its size."""

import io
import json

from object_detection._src.base import files, limits, paths
from object_detection._src.base.errors import UserError


def read_text(path: str, what: str, limit: int = limits.TEXT_FILE_BYTES) -> str:
    """Returns the text with plain newlines. `what` names the kind of file for messages."""
    return decode(read_bytes(path, what, limit), path)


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


def decode(content: bytes, path: str) -> str:
    """Returns UTF-8, UTF-16 or UTF-32 bytes as text with plain newlines."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeError as error:
        raise UserError(
            f"{path} is not UTF-8 text ({error}). Save the file with the UTF-8 encoding "
            '(in Excel, as "CSV UTF-8").'
        ) from None
