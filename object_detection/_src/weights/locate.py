"""Finds checkpoints. A checkpoint is named by its prefix: the path of its index, less ".index"."""

import os
import re

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings

_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_PART = re.compile(r"(.*)\.(index|data-\d+-of-\d+)")
_NUMBERED = re.compile(r"(model\.)?ckpt-(\d+)")


def prefixes_in(folder: str) -> list[str]:
    """Returns a folder's checkpoints, oldest first, with upstream's TF1 ones ahead of ours.

    The listing decides, not the `checkpoint` file, whose paths break when a folder is moved.
    """
    names = [
        name.removesuffix(".index") for name in files.names_in(folder) if name.endswith(".index")
    ]
    names.sort(key=lambda name: (name.startswith("ckpt-"), number_of(name) or 0))
    return [files.join(folder, name) for name in names]


def files_of(prefix: str) -> list[str]:
    """Returns the paths of a checkpoint's index, which comes first, and of its data files."""
    folder, name = os.path.split(prefix)
    parts = filter(None, map(_PART.fullmatch, reversed(files.names_in(folder or "."))))
    return [files.join(folder, part[0]) for part in parts if part[1] == name]


def number_of(prefix: str) -> int | None:
    """Returns the N of "ckpt-N" or "model.ckpt-N"."""
    match = _NUMBERED.fullmatch(os.path.basename(prefix))
    return int(match[2]) if match else None


def locate(path: str, findings: Findings) -> str:
    """Returns the prefix that a path means: itself, one of its files, or a folder with only it."""
    paths.refuse_unusable(path)
    if files.exists(f"{path}.index"):
        return path
    folder = path if files.is_folder(path) else os.path.dirname(path) or "."
    present = prefixes_in(folder) or prefixes_in(files.join(folder, "checkpoint"))
    stripped = _SUFFIX.sub("", path)
    if stripped != path and files.exists(f"{stripped}.index"):
        meant = stripped
    elif len(present) == 1 and (files.exists(path) or number_of(present[0]) in (None, 0)):
        meant = present[0]  # A download holds one checkpoint. In a run, a step may just be gone.
    elif present:
        raise UserError(
            f"{path} is not a checkpoint's prefix. Name one of: {', '.join(present[-8:])}"
        )
    elif files.exists(path) and not files.is_folder(path) and stripped == path:
        if path.endswith(".ckpt"):
            return path  # The single-file format of the oldest ImageNet checkpoints.
        raise UserError(
            f"{path} is not a checkpoint. Unpack it if it is an archive, and name the prefix of "
            "the .index file, such as checkpoint/ckpt-0 or model.ckpt."
        )
    elif files.exists(folder):
        raise UserError(f"{files.absolute(folder)} holds no checkpoint: it has no .index file.")
    else:
        raise paths.not_found(path)
    findings.warn(f"{path} is not a checkpoint's prefix. Using {meant}.")
    return meant
