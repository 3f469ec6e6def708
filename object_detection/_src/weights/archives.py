"""Unpacks the checkpoint in a tar archive."""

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
    """Writes the archive's checkpoint files, and nothing else: no links, and none outside."""
    room = limits.UNPACKED_BYTES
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
                    raise UserError(f"{name} holds {member.name}, which leads outside of it.")
                if (room := room - member.size) < 0:
                    raise UserError(f"{name} unpacks to over {limits.UNPACKED_BYTES:,} bytes.")
                target.parent.mkdir(parents=True, exist_ok=True)
                if content := tar.extractfile(member):
                    with open(target, "wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, EOFError, zlib.error):
        raise UserError(f"{name} is not a whole tar archive. Download it again.") from None
