"""File operations that work on local paths and on remote URLs, such as gs://bucket/name."""

import contextlib
import glob as local_glob
import hashlib
import itertools
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Set
from typing import IO

from object_detection._src.base import remote
from object_detection._src.base.disk_map import DiskMap

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_MAX_NAMES_IN_MEMORY = 5_000  # The names of a larger folder are sorted on disk.
_JUNK = (".ds_store", "__macosx", "thumbs.db", "desktop.ini")
# The pauses in seconds between attempts to move or remove a file that another program has open.
_PAUSES_WHILE_HELD = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 4)


def scheme(path: str) -> str | None:
    """Returns a remote path's URL scheme, such as "gs", or None for a local path."""
    match = _SCHEME.match(path)
    return match[1] if match else None


def join(folder: str, *names: str) -> str:
    if scheme(folder):
        return "/".join([folder.rstrip("/"), *names])
    return os.path.join(folder, *names)


def absolute(path: str) -> str:
    """Returns a local path made absolute, or a remote path unchanged."""
    if scheme(path):
        return path
    return os.path.abspath(path)


def same(first: str, second: str) -> bool:
    """Returns whether two paths name the same file or folder. Local symlinks are resolved."""
    if scheme(first) or scheme(second):
        return first.rstrip("/") == second.rstrip("/")
    return os.path.realpath(first) == os.path.realpath(second)


def _remote(path: str) -> contextlib.AbstractContextManager[remote.RemoteFiles]:
    """Returns a context manager that yields the file system of a remote path."""
    return remote.file_system(str(scheme(path)))


def exists(path: str) -> bool:
    if not scheme(path):
        return os.path.exists(path)
    with _remote(path) as system:
        return system.exists(path)


def is_folder(path: str) -> bool:
    if not scheme(path):
        return os.path.isdir(path)
    with _remote(path) as system:
        return system.is_folder(path)


def size(path: str) -> int:
    """Returns a file's size in bytes."""
    if not scheme(path):
        return os.path.getsize(path)
    with _remote(path) as system:
        return system.size(path)


def version(path: str) -> str:
    """Returns a string that changes whenever the file is rewritten.

    For a local file, this is the modification time.
    """
    if not scheme(path):
        return str(os.stat(path).st_mtime_ns)
    with _remote(path) as system:
        return system.version(path)


def stamp(path: str) -> str:
    """Returns a string that changes whenever the file's content does, without reading the file.

    For a local file, it combines the size, the modification time and the ctime. Unlike `version`,
    it therefore also detects a change that preserved the modification time.
    """
    if scheme(path):
        return version(path)
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def names_in(folder: str) -> list[str]:
    """Returns the sorted names of a folder's entries, or [] if the folder does not exist."""
    if not is_folder(folder):
        return []
    if not scheme(folder):
        return sorted(os.listdir(folder))
    with _remote(folder) as system:
        return sorted(system.names_in(folder))


def walk(
    folder: str,
    skip: Callable[[str, Set[str]], bool] = lambda *_: False,
    on_skipped: Callable[[str, str], object] = lambda *_: None,
) -> Iterator[str]:
    """Yields the paths of all files under a folder, recursively, sorted within each folder.

    Hidden entries are left out. Links to folders are followed, but no folder is visited twice.

    Args:
        folder: The folder to start in.
        skip: Called with each folder's path and the names of its entries. Returns True to leave the
            folder out.
        on_skipped: Called with a path and a reason for each entry that is left out because it is
            hidden, unreadable or already visited. It is not called for operating system metadata
            (see `is_junk`).
    """
    list_names: Callable[[str], Iterable[str]] = _local_names
    is_subfolder: Callable[[str], bool] = is_folder
    if scheme(folder):
        listing = _remote_listing(folder)
        list_names = listing.__getitem__
        is_subfolder = listing.__contains__
    pending = [folder]
    links: list[str] = []
    seen: set[str] = set()
    while pending or links:
        # Links come last, so that a folder is visited under its real name where possible.
        if not pending:
            pending.append(links.pop(0))
        folder = pending.pop()
        real = folder
        if not scheme(folder):
            real = os.path.realpath(folder)
        if real in seen:
            on_skipped(folder, "a second link to a folder")
            continue
        seen.add(real)
        try:
            names = _sorted_set(list_names(folder))
        except OSError as error:
            on_skipped(folder, f"cannot be read ({error.strerror})")
            continue
        if skip(folder, names):
            continue
        subfolders: list[str] = []
        for name in itertools.filterfalse(is_junk, names):
            path = join(folder, name)
            if name.startswith("."):
                on_skipped(path, "hidden")
            elif is_subfolder(path):
                if os.path.islink(path):
                    links.append(path)
                else:
                    subfolders.append(path)
            elif scheme(path) or os.path.isfile(path):
                yield path
            else:
                on_skipped(path, "cannot be read (a broken link, or not a regular file)")
        pending += reversed(subfolders)


def _local_names(folder: str) -> Iterator[str]:
    """Yields the names of a local folder's entries in any order, or none if it does not exist."""
    if os.path.isdir(folder):
        with os.scandir(folder) as entries:
            yield from (entry.name for entry in entries)


def _sorted_set(names: Iterable[str]) -> Set[str]:
    """Returns the names as a sorted collection, which is stored on disk if there are many."""
    remaining = iter(names)
    first_names = list(itertools.islice(remaining, _MAX_NAMES_IN_MEMORY))
    if len(first_names) < _MAX_NAMES_IN_MEMORY:
        return dict.fromkeys(sorted(first_names)).keys()
    unsorted = DiskMap((name, None) for name in itertools.chain(first_names, remaining))
    return DiskMap(unsorted.entries(sort=True)).keys()


def _remote_listing(folder: str) -> dict[str, set[str]]:
    """Returns the entry names of a remote folder and of each folder under it, by folder path.

    The whole tree is listed at once, because listing each subfolder would cost a network round
    trip.
    """
    listing: dict[str, set[str]] = {folder: set()}
    if not is_folder(folder):
        return listing
    with _remote(folder) as system:
        relative_paths = system.files_under(folder)
    for relative_path in relative_paths:
        parent = folder
        for name in relative_path.split("/"):
            listing.setdefault(parent, set()).add(name)
            parent = join(parent, name)
    return listing


def is_junk(name: str) -> bool:
    """Returns whether a file name is operating system metadata, such as .DS_Store."""
    return name.casefold() in _JUNK or name.startswith("._")


def glob(pattern: str) -> list[str]:
    """Returns the sorted paths that match a glob pattern."""
    if not scheme(pattern):
        if "\0" in pattern:
            return []
        return sorted(local_glob.glob(pattern))
    with _remote(pattern) as system:
        return sorted(system.glob(pattern))


def make_folder(path: str) -> None:
    if not scheme(path):
        os.makedirs(path, exist_ok=True)
        return
    with _remote(path) as system:
        system.make_folder(path)


def remove(path: str) -> None:
    """Removes a file, or a folder with its contents. A path that does not exist is ignored."""
    if not exists(path):
        return
    if not scheme(path):
        if is_folder(path):
            retry_while_held(shutil.rmtree, path)
        else:
            retry_while_held(os.remove, path)
        return
    with _remote(path) as system:
        system.remove(path)


def copy(source: str, target: str, on_bytes: Callable[[int], object] = int) -> None:
    """Copies a file block by block, and calls `on_bytes` with each block's size in bytes."""
    with opened(source) as original, opened(target, "wb") as new:
        while block := original.read(2**24):
            new.write(block)
            on_bytes(len(block))


def commit(source: str, target: str) -> None:
    """Moves a finished file to `target`, replacing any file there.

    A local move is atomic: after a power cut, `target` is either the old file or the new file.
    """
    if scheme(target):  # Object stores cannot rename, but an upload appears only when complete.
        copy(source, target)
        remove(source)
        return
    retry_while_held(_flush_to_disk, source)
    retry_while_held(os.replace, source, target)


def _flush_to_disk(path: str) -> None:
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


def retry_while_held(operation: Callable[..., object], *paths: str) -> None:
    """Calls `operation(*paths)`, and on Windows retries for some seconds if access is denied.

    Windows refuses to move, replace or remove a file that another program has open. Virus scanners,
    the search indexer and synchronization clients open every new file for a moment.
    """
    if sys.platform == "win32":
        for pause in _PAUSES_WHILE_HELD:
            try:
                operation(*paths)
                return
            except PermissionError:
                time.sleep(pause)
    operation(*paths)


@contextlib.contextmanager
def opened(path: str, mode: str = "rb") -> Iterator[IO[bytes]]:
    """Opens a local or remote file in a binary mode, as a context manager."""
    if scheme(path):
        with _remote(path) as system, system.open(path, mode) as file:
            yield file
    else:
        with open(path, mode) as file:
            yield file


def read(path: str, limit: int = -1) -> bytes:
    """Returns a file's content: at most `limit` bytes, or everything if `limit` is -1."""
    with opened(path) as file:
        return file.read(limit)


def sha256(path: str) -> str:
    """Returns the SHA-256 of a file's content, in hexadecimal."""
    digest = hashlib.sha256()
    with opened(path) as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def write(path: str, content: bytes | str) -> None:
    """Writes a file atomically, so that a failure leaves no partial file. Text becomes UTF-8."""
    data = content.encode() if isinstance(content, str) else content
    if scheme(path):
        with opened(path, "wb") as file:
            file.write(data)
        return
    draft = f"{path}.{os.getpid()}.partial"
    try:
        with opened(draft, "wb") as file:
            file.write(data)
        commit(draft, path)
    finally:
        remove(draft)


def append(path: str, content: bytes | str) -> None:
    data = content.encode() if isinstance(content, str) else content
    if scheme(path):  # Object stores cannot append.
        if exists(path):
            data = read(path) + data
        write(path, data)
        return
    with opened(path, "ab") as file:
        file.write(data)
