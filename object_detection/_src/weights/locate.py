"""Finds checkpoints and their files.

A checkpoint is named by its prefix, which is the path of its index file without ".index".
"""

import contextlib
import os
import re

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings

_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_CHECKPOINT_FILE = re.compile(r"(.*)\.(index|data-\d+-of-\d+)")
_NUMBERED = re.compile(r"(model\.)?ckpt-(\d+)")
_TF1_META_FILE = re.compile(r"model\.ckpt-\d+\.meta")
# The whole content of the `.meta` file of an alias (see `tf1_aliases.py`).
ALIAS_MARKER = (
    b"This checkpoint is a second name for the newest ckpt-N of its run, and has no graph.\n"
    b"For a graph, run: python -m object_detection.export_inference_graph\n"
)


def prefixes_in(folder: str) -> list[str]:
    """Returns the prefixes of a folder's checkpoints, oldest first.

    TF1 checkpoints (`model.ckpt-N`) sort before those named `ckpt-N`. The checkpoints are found by
    listing the folder, because the paths in its `checkpoint` file break when the folder is moved.

    A run also links or copies its newest `ckpt-N` to the TF1-style name `model.ckpt-STEP`. Such an
    alias is left out of the result, unless the folder has no `ckpt-N`.
    """
    names = [
        name.removesuffix(".index") for name in files.names_in(folder) if name.endswith(".index")
    ]
    kinds = {name.partition("ckpt-")[0] for name in names}
    if kinds >= {"", "model."}:
        aliases = aliases_in(folder)
        names = [name for name in names if files.join(folder, name) not in aliases]
    names.sort(key=lambda name: (name.startswith("ckpt-"), number_of(name) or 0))
    return [files.join(folder, name) for name in names]


def aliases_in(folder: str) -> list[str]:
    """Returns the prefixes of the folder's TF1-style checkpoint aliases.

    An alias is a hard link or copy of a run's `ckpt-N`, named `model.ckpt-STEP`.
    """
    aliases = []
    for name in filter(_TF1_META_FILE.fullmatch, files.names_in(folder)):
        path = files.join(folder, name)
        # A running trainer may have removed the alias since the folder was listed.
        with contextlib.suppress(FileNotFoundError):
            if files.read(path, len(ALIAS_MARKER) + 1) == ALIAS_MARKER:
                aliases.append(path.removesuffix(".meta"))
    return aliases


def files_of(prefix: str) -> list[str]:
    """Returns the paths of a checkpoint's index, which comes first, and of its data files."""
    folder, name = os.path.split(prefix)
    names = reversed(files.names_in(folder or "."))  # ".index" sorts after ".data".
    matches = filter(None, map(_CHECKPOINT_FILE.fullmatch, names))
    return [files.join(folder, match[0]) for match in matches if match[1] == name]


def number_of(prefix: str) -> int | None:
    """Returns the N of a prefix that ends in "ckpt-N" or "model.ckpt-N", or None for any other."""
    match = _NUMBERED.fullmatch(os.path.basename(prefix))
    if not match:
        return None
    return int(match[2])


def locate(path: str, findings: Findings) -> str:
    """Returns the prefix of the checkpoint that a user's path refers to.

    The path may be the prefix itself. It may also be one of the checkpoint's files, or a folder
    that holds only one checkpoint: then a warning is added to `findings`.

    Raises:
        UserError: If the path leads to no checkpoint, or could mean several.
    """
    paths.refuse_unusable(path)
    if files.exists(f"{path}.index"):
        return path
    if files.is_folder(path):
        folder = path
    else:
        folder = os.path.dirname(path) or "."
    present = prefixes_in(folder) or prefixes_in(files.join(folder, "checkpoint"))
    stripped = _SUFFIX.sub("", path)
    if stripped != path and files.exists(f"{stripped}.index"):
        meant = stripped
    elif len(present) == 1 and (files.exists(path) or number_of(present[0]) in (None, 0)):
        # A download holds one checkpoint, so a wrong name can only mean that one. In a run's
        # folder, the checkpoint that was named may have been deleted, so no other is substituted.
        meant = present[0]
    elif present:
        raise UserError(f"{path} is not a checkpoint prefix. Use one of: {', '.join(present[-8:])}")
    elif files.exists(path) and not files.is_folder(path) and stripped == path:
        if path.endswith(".ckpt"):
            return path  # The single-file format of the oldest ImageNet checkpoints.
        raise UserError(
            f"{path} is not a checkpoint. Unpack it if it is an archive, and pass the path of the "
            ".index file without the extension, such as checkpoint/ckpt-0 or model.ckpt."
        )
    elif files.exists(folder):
        raise UserError(
            f"The folder {files.absolute(folder)} holds no checkpoint: it has no .index file. "
            "Give the folder or the prefix of a checkpoint."
        )
    else:
        raise paths.not_found(path)
    findings.warn(f"{path} is not a checkpoint prefix, so {meant} is used instead.")
    return meant
