"""Reads a small text file, however an editor saved it."""

import codecs
import re

from object_detection.core import files, limits, paths
from object_detection.core.errors import UserError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # Ahead of UTF-16's, which it starts with.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Stands for a byte that is not UTF-8. That is harmless in a comment, so the parser decides.
UNDECODED = re.compile("[\udc80-\udcff]")


def read_text(path: str, what: str, limit: int = limits.TEXT_FILE_BYTES) -> str:
    """Returns the text with plain newlines. `what` names the kind of file for messages."""
    paths.refuse_unusable(path)
    if not files.exists(path):
        raise paths.not_found(path)
    if files.is_folder(path):
        raise UserError(f"{path} is a folder. Name the {what} file itself.")
    try:
        content = files.read(path, min(files.size(path) or limits.TEXT_FILE_BYTES, limit) + 1)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > limit:
        raise UserError(f"{path} is larger than {limit // 2**20} MiB, so it cannot be a {what}.")
    try:
        text = content.decode(_encoding(content), "surrogateescape")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{path} is not a text file, so it cannot be a {what}.")
    return re.sub("\r+\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a")


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    # UTF-16 without a mark: the syntax is ASCII, so every other byte at the start is zero.
    if re.match(rb"([^\0]\0){2}", content):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(\0[^\0]){2}", content) else "utf-8"
