"""File access for local and remote paths."""

import contextlib
import glob as local_glob
import itertools
import os
import re
import shutil
from collections.abc import Callable, Iterator
from typing import IO

from object_detection._src.base import remote

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_JUNK = (".ds_store", "__macosx", "thumbs.db", "desktop.ini")


def scheme(path: str) -> str | None:
    match = _SCHEME.match(path)
    return match[1] if match else None


def join(folder: str, *names: str) -> str:
    if scheme(folder):
        return "/".join([folder.rstrip("/"), *names])
    return os.path.join(folder, *names)


def absolute(path: str) -> str:
    return path if scheme(path) else os.path.abspath(path)


def same(first: str, second: str) -> bool:
    if scheme(first) or scheme(second):
        return first.rstrip("/") == second.rstrip("/")
    return os.path.realpath(first) == os.path.realpath(second)


def _remote(path: str) -> contextlib.AbstractContextManager[remote.RemoteFiles]:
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
    if not scheme(path):
        return os.path.getsize(path)
    with _remote(path) as system:
        return system.size(path)


def names_in(folder: str) -> list[str]:
    """Returns a folder's entries, sorted, or none if there is no such folder."""
    if not is_folder(folder):
        return []
    if not scheme(folder):
        return sorted(os.listdir(folder))
    with _remote(folder) as system:
        return sorted(system.names_in(folder))


def walk(
    folder: str,
    skip: Callable[[str, set[str]], bool] = lambda *_: False,
    on_skipped: Callable[[str, str], object] = lambda *_: None,
) -> Iterator[str]:
    """Yields the files under a folder, sorted.

    Args:
        folder: Where to start.
        skip: Is given each folder and the names in it, and says whether to leave it out.
        on_skipped: Is given the path of whatever else is left out, and the reason. Only the files
            that operating systems strew about go unnamed.
    """
    pending, links, seen = [folder], list[str](), set()
    while pending or links:
        folder = pending.pop() if pending else links.pop(0)  # A folder's own name beats a link's.
        real = folder if scheme(folder) else os.path.realpath(folder)
        if real in seen:
            on_skipped(folder, "a second link to a folder")
            continue
        seen.add(real)
        try:
            names = names_in(folder)
        except OSError as error:
            on_skipped(folder, f"cannot be read ({error.strerror})")
            continue
        if skip(folder, set(names)):
            continue
        inner: list[str] = []
        for name in itertools.filterfalse(is_junk, names):
            path = join(folder, name)
            if name.startswith("."):
                on_skipped(path, "hidden")
            elif is_folder(path):
                (links if os.path.islink(path) else inner).append(path)
            elif scheme(path) or os.path.isfile(path):
                yield path
            else:
                on_skipped(path, "cannot be read (a broken link, or no plain file)")
        pending += reversed(inner)


def is_junk(name: str) -> bool:
    return name.casefold() in _JUNK or name.startswith("._")


def glob(pattern: str) -> list[str]:
    if not scheme(pattern):
        return sorted(local_glob.glob(pattern)) if "\0" not in pattern else []
    with _remote(pattern) as system:
        return sorted(system.glob(pattern))


def make_folder(path: str) -> None:
    if not scheme(path):
        os.makedirs(path, exist_ok=True)
        return
    with _remote(path) as system:
        system.make_folder(path)


def remove(path: str) -> None:
    """Removes a file or a folder, if it is there."""
    if not exists(path):
        return
    if not scheme(path):
        (shutil.rmtree if is_folder(path) else os.remove)(path)
        return
    with _remote(path) as system:
        system.remove(path)


def copy(source: str, target: str, on_bytes: Callable[[int], object] = int) -> None:
    """Copies a file in blocks, and tells `on_bytes` the length of each."""
    with opened(source) as original, opened(target, "wb") as new:
        while block := original.read(2**24):
            new.write(block)
            on_bytes(len(block))


def commit(source: str, target: str) -> None:
    """Moves a finished file into place. Locally, a power cut leaves the old or the new one."""
    if scheme(target):  # Object stores cannot rename, but they show a file only once it is whole.
        copy(source, target)
        remove(source)
        return
    with open(source, "rb+") as file:
        os.fsync(file.fileno())
    os.replace(source, target)


@contextlib.contextmanager
def opened(path: str, mode: str = "rb") -> Iterator[IO[bytes]]:
    if scheme(path):
        with _remote(path) as system, system.open(path, mode) as file:
            yield file
    else:
        with open(path, mode) as file:
            yield file


def read(path: str, limit: int = -1) -> bytes:
    with opened(path) as file:
        return file.read(limit)


def write(path: str, content: bytes | str) -> None:
    """Replaces a file whole, or not at all."""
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
        write(path, (read(path) if exists(path) else b"") + data)
        return
    with opened(path, "ab") as file:
        file.write(data)
