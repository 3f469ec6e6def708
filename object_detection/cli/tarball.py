"""Makes a source distribution out of the installed package, without a clone or build tools."""

import collections
import glob
import importlib.metadata
import io
import re
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

import object_detection
from object_detection.core import files, paths
from object_detection.core.errors import UserError

_PACKAGES = ("object_detection", "slim")
_SUFFIXES = (".py", ".pyi", ".config", ".pbtxt", ".css", ".js")
_SETUP = """import runpy

from setuptools import find_packages, setup

setup(
    name="object_detection",
    version={version!r},
    python_requires=">=3.10",
    packages=find_packages(),
    package_data={{"": {patterns!r}}},
    install_requires=runpy.run_path("object_detection/cli/requirements.py")["requirements"](),
    extras_require={extras!r},
    entry_points={{"console_scripts": ["object-detection = object_detection.cli.verbs:main"]}},
)
"""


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
    for package in _PACKAGES:
        for path in map(
            Path, sorted(glob.glob(f"{glob.escape(str(root / package))}/**", recursive=True))
        ):
            if path.suffix in _SUFFIXES:
                yield path.relative_to(root).as_posix(), path.read_bytes()
    extras, version = collections.defaultdict(list), object_detection.__version__
    for distribution in list(importlib.metadata.distributions(name="object_detection"))[:1]:
        for requirement in distribution.requires or ():
            if match := re.fullmatch(r"""(.+?); extra == ["'](\w+)["']""", requirement):
                extras[match[2]].append(match[1])
        if text := distribution.read_text("licenses/LICENSE") or distribution.read_text("LICENSE"):
            yield "LICENSE", text.encode()
    patterns = [f"{'*/' * depth}*{suffix}" for suffix in _SUFFIXES[1:] for depth in range(3)]
    yield (
        "setup.py",
        _SETUP.format(version=version, patterns=patterns, extras=dict(extras)).encode(),
    )
    yield (
        "PKG-INFO",
        f"Metadata-Version: 2.1\nName: object_detection\nVersion: {version}\n".encode(),
    )
