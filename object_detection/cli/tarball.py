"""Makes a source distribution out of the installed package, without a clone or build tools."""

import glob
import io
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

import object_detection
from object_detection.core import files, paths
from object_detection.core.errors import UserError

_PACKAGES = ("object_detection", "slim")
_SUFFIXES = (".py", ".pyi", ".config", ".pbtxt", ".css", ".js")
# setup.py installs a copy of these in the package's `_build_files`.
_BUILD_FILES = ("LICENSE", "README.md", "pyproject.toml", "setup.py")


def write_tarball(folder: str) -> str:
    name, content = f"object_detection-{object_detection.__version__}", io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, data in _members():
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size, member.mtime = len(data), int(time.time())
            archive.addfile(member, io.BytesIO(data))
    paths.refuse_unusable(folder)
    try:
        files.make_folder(folder)
        files.write(path := files.join(folder, f"{name}.tar.gz"), content.getvalue())
    except OSError as error:
        raise UserError(
            f"{folder} cannot be written to: {error.strerror}. Choose another."
        ) from None
    return path


def _members() -> Iterator[tuple[str, bytes]]:
    root = Path(object_detection.__file__).parents[1]
    copies = root / "object_detection" / "_build_files"
    for package in _PACKAGES:
        # Unlike `Path.rglob`, this follows the link that `samples/configs` is in a clone.
        found = glob.glob(f"{glob.escape(str(root / package))}/**", recursive=True)
        for path in map(Path, sorted(found)):
            if path.suffix in _SUFFIXES and path.parent != copies:
                yield path.relative_to(root).as_posix(), path.read_bytes()
    for name in _BUILD_FILES:
        yield name, ((copies if copies.is_dir() else root) / name).read_bytes()
    version = object_detection.__version__
    yield (
        "PKG-INFO",
        f"Metadata-Version: 2.1\nName: object_detection\nVersion: {version}\n".encode(),
    )
