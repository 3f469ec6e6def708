"""Makes a source distribution out of the installed package, without a clone or build tools."""

import glob
import io
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

import object_detection
from object_detection._src.base import files
from object_detection._src.base.outputs import staging

_PACKAGES = ("object_detection", "slim")
_SUFFIXES = (".py", ".pyi", ".config", ".pbtxt", ".css", ".html", ".js", ".typed")
# setup.py installs a copy of these in the package's `_build_files`.
_BUILD_FILES = ("LICENSE", "README.md", "pyproject.toml", "setup.py")


def write_tarball(folder: str, *, overwrite: bool = False) -> str:
    """Writes the source distribution into `folder`, and returns its path."""
    name = f"object_detection-{object_detection.__version__}"
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, data in _members():
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size = len(data)
            member.mtime = int(time.time())
            archive.addfile(member, io.BytesIO(data))
    name += ".tar.gz"
    with staging.staged(folder, expected=[name], overwrite=overwrite) as draft:
        files.write(files.join(draft, name), content.getvalue())
    return files.join(folder, name)


def _package_info() -> bytes:
    """Returns the content of the archive's PKG-INFO file."""
    version = object_detection.__version__
    return f"Metadata-Version: 2.1\nName: object_detection\nVersion: {version}\n".encode()


def _members() -> Iterator[tuple[str, bytes]]:
    """Yields the relative path and the content of each file of the source distribution."""
    root = Path(object_detection.__file__).parents[1]
    copies = root / "object_detection" / "_build_files"
    for package in _PACKAGES:
        # Unlike `Path.rglob`, this leaves out hidden files and folders.
        found = glob.glob(f"{glob.escape(str(root / package))}/**", recursive=True)
        for path in map(Path, sorted(found)):
            if path.suffix in _SUFFIXES and path.parent != copies:
                yield path.relative_to(root).as_posix(), path.read_bytes()
    build_folder = copies if copies.is_dir() else root
    for name in _BUILD_FILES:
        yield name, (build_folder / name).read_bytes()
    yield "PKG-INFO", _package_info()
