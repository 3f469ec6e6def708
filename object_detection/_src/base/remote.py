"""Remote file systems: gs:// and s3:// through fsspec, and other schemes through TensorFlow.

Both backends raise `OSError`, as local file operations do.
"""

import contextlib
import errno
import importlib
import importlib.util
import os
import tempfile
from collections.abc import Iterator
from typing import IO, Any, Protocol

# The module and class of the fsspec client for each URL scheme.
# gcsfs's default class would ask a second service about each bucket's layout.
BUCKET_CLIENTS = {"gs": ("gcsfs.core", "GCSFileSystem"), "s3": ("s3fs", "S3FileSystem")}
_READ_AHEAD_BYTES = 2**18
_CLIENT_PACKAGES = ("aiobotocore", "aiohttp", "botocore", "gcsfs", "google.auth")


class RemoteFiles(Protocol):
    """The operations that the `files` module needs from a remote file system.

    A remote folder exists only if it is not empty.
    """

    def exists(self, path: str) -> bool: ...
    def is_folder(self, path: str) -> bool: ...
    def size(self, path: str) -> int: ...
    def version(self, path: str) -> str: ...
    def names_in(self, folder: str) -> list[str]: ...
    def files_under(self, folder: str) -> list[str]: ...
    def glob(self, pattern: str) -> list[str]: ...
    def make_folder(self, path: str) -> None: ...
    def remove(self, path: str) -> None: ...
    def open(self, path: str, mode: str) -> contextlib.AbstractContextManager[IO[bytes]]: ...


@contextlib.contextmanager
def file_system(scheme: str) -> Iterator[RemoteFiles]:
    """Yields the file system for a URL scheme, and converts its errors to `OSError`.

    gs:// and s3:// use fsspec if the `cloud` extra is installed. Everything else goes to
    `tf.io.gfile`, which supports gs:// in some TensorFlow builds.
    """
    module, name = BUCKET_CLIENTS.get(scheme, ("", ""))
    if module and importlib.util.find_spec(module.partition(".")[0]):
        with _bucket_errors():
            # Other processes write there too, so listings must not be cached.
            client_class = getattr(importlib.import_module(module), name)
            client = client_class(use_listings_cache=False)
            yield _Buckets(scheme, client)
        return
    if importlib.util.find_spec("tensorflow") is None:
        raise OSError(errno.ENOTSUP, f"there is no {scheme}:// file system")
    import tensorflow as tf

    try:
        yield _TensorFlowFiles(tf.io.gfile)
    except tf.errors.OpError as error:
        codes = {tf.errors.NotFoundError: errno.ENOENT, tf.errors.UnimplementedError: errno.ENOTSUP}
        raise OSError(codes.get(type(error), errno.EIO), error.message) from None


@contextlib.contextmanager
def _bucket_errors() -> Iterator[None]:
    """Converts the exceptions of the GCS and S3 clients to `OSError`, with errno and message."""
    try:
        yield
    except FileNotFoundError:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT)) from None
    except OSError as error:
        if error.strerror:
            raise
        code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
        raise OSError(code, str(error) or "the server did not answer in time") from None
    except Exception as error:
        if not type(error).__module__.startswith(_CLIENT_PACKAGES):
            raise
        raise OSError(errno.EIO, str(error)) from None


class _Buckets:
    """Implements the `RemoteFiles` operations for GCS or S3, through an fsspec client.

    Only `glob` expands wildcards. Every other method treats characters such as `*` in a path
    literally.
    """

    def __init__(self, scheme: str, client: Any) -> None:
        self._scheme = scheme
        self._client = client

    def exists(self, path: str) -> bool:
        return self._type_of(path) is not None

    def is_folder(self, path: str) -> bool:
        return self._type_of(path) == "directory"

    def size(self, path: str) -> int:
        return int(self._client.size(path))

    def version(self, path: str) -> str:
        return self._client.ukey(path)

    def names_in(self, folder: str) -> list[str]:
        # Web consoles represent a folder by an empty object with the folder's own name.
        folder_key = folder.partition("://")[2].rstrip("/")
        paths = {path.rstrip("/") for path in self._client.ls(folder, detail=False)} - {folder_key}
        return [path.rpartition("/")[2] for path in paths]

    def files_under(self, folder: str) -> list[str]:
        """Returns the paths of all files under a folder, relative to it, in one paged listing."""
        folder_key = folder.partition("://")[2].rstrip("/")
        found = self._client.find(folder, detail=True)
        return [
            key.removeprefix(f"{folder_key}/")
            for key, info in found.items()
            if info["type"] == "file" and key != folder_key and not key.endswith("/")
        ]

    def glob(self, pattern: str) -> list[str]:
        return [f"{self._scheme}://{path}" for path in self._client.glob(pattern)]

    def make_folder(self, path: str) -> None:
        """Does nothing, because object stores have no folders.

        fsspec is not asked to make the folder, because it would create a missing bucket.
        """

    def remove(self, path: str) -> None:
        if self.is_folder(path):
            for file_path in self._client.find(path):
                self._client.rm_file(file_path)
        else:
            self._client.rm_file(path)

    @contextlib.contextmanager
    def open(self, path: str, mode: str) -> Iterator[IO[bytes]]:
        if mode == "rb":
            options = {"block_size": _READ_AHEAD_BYTES, "cache_type": "readahead"}
            with self._client.open(path, mode, **options) as file:
                yield file
            return
        # Writes go to a local file first: fsspec would upload partial content after an error.
        with tempfile.TemporaryDirectory() as scratch:
            draft = os.path.join(scratch, "draft")
            with open(draft, mode) as file:
                yield file
            self._client.put_file(draft, path)

    def _type_of(self, path: str) -> str | None:
        """Returns fsspec's type for a path, "file" or "directory", or None if it is missing."""
        try:
            return self._client.info(path.rstrip("/"))["type"]
        except FileNotFoundError:
            return None


class _TensorFlowFiles:
    """Implements the `RemoteFiles` operations for any file system that `tf.io.gfile` supports."""

    def __init__(self, gfile: Any) -> None:
        self._gfile = gfile

    def exists(self, path: str) -> bool:
        return self._gfile.exists(path) and (not self._gfile.isdir(path) or self.is_folder(path))

    def is_folder(self, path: str) -> bool:
        # Some file systems report any prefix of a file name, such as "ckpt-1", as a folder.
        return self._gfile.isdir(path) and bool(self._gfile.listdir(path))

    def size(self, path: str) -> int:
        return self._gfile.stat(path).length

    def version(self, path: str) -> str:
        return str(self._gfile.stat(path).mtime_nsec)

    def names_in(self, folder: str) -> list[str]:
        return [name.rstrip("/") for name in self._gfile.listdir(folder)]

    def files_under(self, folder: str) -> list[str]:
        """Returns the paths of all files under a folder, relative to it."""
        found = []
        for name in self.names_in(folder):
            path = f"{folder.rstrip('/')}/{name}"
            if self.is_folder(path):
                found += [f"{name}/{inner}" for inner in self.files_under(path)]
            else:
                found.append(name)
        return found

    def glob(self, pattern: str) -> list[str]:
        return self._gfile.glob(pattern)

    def make_folder(self, path: str) -> None:
        self._gfile.makedirs(path)

    def remove(self, path: str) -> None:
        if self.is_folder(path):
            self._gfile.rmtree(path)
        else:
            self._gfile.remove(path)

    @contextlib.contextmanager
    def open(self, path: str, mode: str) -> Iterator[IO[bytes]]:
        with self._gfile.GFile(path, mode) as file:
            if mode != "rb":
                file.write(b"")  # Only a write creates the file.
            yield file
