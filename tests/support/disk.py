"""Snapshots of folders, and a disk that is full or closed to us."""

import contextlib
import errno
import os
from pathlib import Path

import pytest


def snapshot(folder):
    """Returns everything under a folder, hidden or not, with each file's content."""
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
    }


def link(path, target):
    """Makes `path` a symbolic link, or skips the test where Windows or Wine makes none."""
    with contextlib.suppress(OSError):
        path.symlink_to(target)
    if not path.is_symlink():
        assert os.name == "nt"
        pytest.skip("symbolic links need a privilege on Windows, and Wine has none")


@contextlib.contextmanager
def full_beyond(size):
    """No file can grow past `size` bytes, for native code too."""
    resource = pytest.importorskip("resource", reason="only POSIX can limit a file's size")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def forbid_listing(folder, monkeypatch):
    """As mode 000 does, which would not stop root."""

    def guarded(original):
        def listing(path="."):
            if isinstance(path, str) and os.path.abspath(path) == os.path.abspath(folder):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
            return original(path)

        return listing

    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
