"""Expands and validates the paths that users give, with helpful errors for wrong paths."""

import contextlib
import difflib
import errno
import glob
import os
import re
import uuid

from object_detection._src.base import files, limits
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.remote import BUCKET_CLIENTS

_PLACEHOLDER = re.compile(r"(PATH_)?TO_BE_CONFIGURED|\$\{\w+\}")
_SHARDED = re.compile(r"(.+)@(\d{1,5})(\.\w+)?")
_CLOUD_EXTRA = 'In the folder that you installed from, run: pip install ".[cloud]"'


def expand(pattern: str) -> list[str]:
    """Returns the paths that match a plain path, a glob pattern, or a shard pattern NAME@N.

    NAME@N stands for N sharded files, such as NAME-00000-of-00010 for the first of 10.

    Raises:
        UserError: If nothing matches, or a shard is missing.
    """
    refuse_unusable(pattern)
    if files.exists(pattern):  # First, because a real name may hold brackets.
        return [pattern]
    sharded = _SHARDED.fullmatch(pattern)
    if sharded:
        stem = sharded[1]
        count = min(int(sharded[2]), limits.SHARDS)
        extension = sharded[3] or ""
        shards = [f"{stem}-{index:05d}-of-{count:05d}{extension}" for index in range(count)]
        present = set(files.names_in(os.path.dirname(stem) or "."))
        for shard in shards:
            if os.path.basename(shard) not in present and not files.exists(shard):
                raise not_found(shard)
        if shards:
            return shards
    matches = files.glob(_with_literal_folders(pattern))
    if matches:
        return matches
    raise not_found(pattern)


def _with_literal_folders(pattern: str) -> str:
    """Escapes the glob characters in the part of `pattern` that is an existing local folder.

    Brackets in a real folder's name are then not read as a character class.
    """
    folder = ""
    if not files.scheme(pattern):
        folder = os.path.dirname(pattern)
    while folder != os.path.dirname(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return glob.escape(folder) + pattern[len(folder) :]


def refuse_unusable(path: str) -> None:
    """Raises `UserError` if a path is empty, holds a placeholder or cannot be reached.

    A placeholder, such as PATH_TO_BE_CONFIGURED, or an unknown URL scheme is refused before any
    network request is made. The path itself need not exist.
    """
    if not path:
        raise UserError("the path is empty. Give the path of a file or a folder.")
    placeholder = _PLACEHOLDER.search(path)
    if placeholder and not os.path.exists(path):
        raise UserError(
            f"The path {path} still holds the placeholder {placeholder[0]}. Replace the "
            "placeholder with a real path."
        )
    scheme = files.scheme(path)
    if scheme is None:
        return
    try:
        files.exists(path)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise UserError(
                f"The path {path} cannot be reached: {error.strerror}\nCheck the path, your "
                "credentials and the network connection."
            ) from None
        advice = did_you_mean(scheme, BUCKET_CLIENTS).strip()
        if not advice:
            advice = "Mount the storage, and use a local path."
        if scheme in BUCKET_CLIENTS:
            advice = _CLOUD_EXTRA
        raise UserError(
            f"The path {path} cannot be opened, because there is no {scheme}:// file system here. "
            f"{advice}"
        ) from None


def refuse_unwritable(folder: str) -> None:
    """Raises `UserError` if files cannot be written to `folder`, which need not exist yet.

    Call this before long work, so that a wrong output path fails early. It writes a small test file
    and removes it again, and creates no folder.
    """
    refuse_unusable(folder)
    parent = folder
    if not files.scheme(folder):
        parent = nearest_existing(folder)
    # Not `tempfile`, which on Windows tries two billion names if it may not write to the folder.
    probe = files.join(parent, f".probe-{uuid.uuid4().hex}")
    try:
        files.write(probe, b"")
        with contextlib.suppress(PermissionError):  # A role may be allowed only to add files.
            files.remove(probe)
    except OSError as error:
        raise UserError(
            f"The folder {folder} cannot be written to: {error.strerror}. Choose another folder."
        ) from None


def nearest_existing(folder: str) -> str:
    """Returns the absolute path of a local folder, or of its nearest ancestor that exists."""
    path = os.path.abspath(folder)
    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


def not_found(path: str) -> UserError:
    """Returns the error to raise for a missing path, with suggestions of similar paths."""
    resolved = files.absolute(path)
    message = f"{path} does not exist"
    if re.search(r"[*?]", path):
        message = f"{path} matches no file"
    if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]", path):
        return UserError(
            f"{message}. It is a Windows path, and this machine does not run Windows. Correct the "
            "path."
        )
    if resolved != path:
        message += f" (looked for {resolved})"
    similar = _similar_paths(resolved)
    if similar:
        return UserError(f"{message}. Similar paths that exist: {', '.join(similar)}")
    return UserError(f"{message}. Correct the path.")


def _similar_paths(path: str) -> list[str]:
    """Returns existing paths whose name resembles the first missing component of `path`."""
    folder, name = os.path.split(path)
    while not files.scheme(path) and folder != os.path.dirname(folder) and not files.exists(folder):
        folder, name = os.path.split(folder)
    try:
        names = files.names_in(folder)
    except OSError:
        return []
    return [files.join(folder, near) for near in difflib.get_close_matches(name[:255], names)]
