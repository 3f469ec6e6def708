"""Extracts the checkpoint files from a tar archive."""

import re
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError

_CHECKPOINT_FILE = re.compile(r"[\w.-]+\.(index|data-\d+-of-\d+|ckpt)")


def unpack_checkpoints(archive: IO[bytes], name: str, folder: Path) -> None:
    """Extracts an archive's checkpoint files into `folder`, and skips links and all other files.

    Args:
        archive: The open tar archive, which may be compressed.
        name: The archive's name, for error messages.
        folder: The folder to extract into.

    Raises:
        UserError: If the archive is damaged or too large, or a file's path leads outside `folder`.
    """
    bytes_left = limits.UNPACKED_BYTES
    try:
        with tarfile.open(fileobj=archive) as tar:
            for member in tar:
                parts = PurePosixPath(member.name).parts
                if not (member.isfile() and parts and _CHECKPOINT_FILE.fullmatch(parts[-1])):
                    continue
                if "saved_model" in parts or parts[-1].startswith("._"):
                    continue
                target = folder.joinpath(*parts)
                if not target.resolve().is_relative_to(folder.resolve()):
                    raise UserError(
                        f"{name} was not unpacked: its entry {member.name} points outside the "
                        "destination folder. Get the weights from a source that you trust."
                    )
                bytes_left -= member.size
                if bytes_left < 0:
                    raise UserError(
                        f"The archive {name} was not unpacked, because its checkpoint files "
                        f"exceed the limit of {limits.UNPACKED_BYTES:,} bytes. If you trust the "
                        "archive, unpack it yourself, and pass the checkpoint's path."
                    )
                target.parent.mkdir(parents=True, exist_ok=True)
                content = tar.extractfile(member)
                if content:
                    with open(target, "wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, EOFError, zlib.error):
        raise UserError(f"{name} is damaged or is not a tar archive. Download it again.") from None
