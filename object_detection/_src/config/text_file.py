"""Reads a user's text file, such as a config, and refuses a file that is too large."""

import io
import json

from object_detection._src.base import files, limits, paths
from object_detection._src.base.errors import UserError


def read_text(path: str, what: str, limit: int = limits.TEXT_FILE_BYTES) -> str:
    """Reads a user's text file, and converts its line endings to LF.

    Args:
        path: The file.
        what: The kind of file, such as "label map", for error messages.
        limit: The largest size to accept, in bytes.
    """
    return decode(read_bytes(path, what, limit), path)


def read_bytes(path: str, what: str, limit: int) -> bytes:
    """Reads a user's file, or raises `UserError` if it is unreadable or over `limit` bytes.

    `what` is the kind of file, such as "label map", for error messages.
    """
    paths.refuse_unusable(path)
    if not files.exists(path):
        raise paths.not_found(path)
    if files.is_folder(path):
        raise UserError(f"{path} is a folder. Pass the path of the {what} itself.")
    try:
        size = files.size(path)
        if size == 0:  # It may be a pipe, and reading allocates the whole limit.
            limit = min(limit, limits.TEXT_FILE_BYTES)
        content = b""
        if size <= limit:
            content = files.read(path, (size or limit) + 1)
    except OSError as error:
        raise UserError(
            f"The {what} {path} cannot be read: {error.strerror}. Check the file's permissions, "
            "and that its disk or bucket is reachable."
        ) from None
    if max(size, len(content)) > limit:
        raise UserError(
            f"The file {path} is larger than {limit // 2**20} MiB, so it cannot be a {what}. Check "
            "the path."
        )
    return content


def decode(content: bytes, path: str) -> str:
    """Decodes UTF-8, UTF-16 or UTF-32 bytes to text with LF line endings. `path` is for errors."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeError as error:
        raise UserError(
            f"The file {path} is not UTF-8 text ({error}). Save the file with the UTF-8 encoding "
            '(in Excel, as "CSV UTF-8").'
        ) from None
