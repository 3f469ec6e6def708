"""Turns a model's name, a URL, an archive or a hub's weights into a checkpoint in the cache."""

import dataclasses
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.config.label_map import label_map_text
from object_detection._src.config.published import PUBLISHED
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.zoo import ZOO
from object_detection._src.weights import conversion, hub
from object_detection._src.weights.archives import unpack_checkpoints
from object_detection._src.weights.cache import cached
from object_detection._src.weights.conversion import Converter
from object_detection._src.weights.download import Tracker, download

_ARCHIVES = (".tar.gz", ".tgz", ".tar")
_SAFETENSORS = ".safetensors"


def is_safetensors(source: str) -> bool:
    path = source.partition("#")[0] if _is_url(source) else source
    return source.startswith(hub.SCHEME) or path.endswith(_SAFETENSORS)


def fetch(source: str, track: Tracker, detectors: Sequence[Converter] = ()) -> str | None:
    """Returns the checkpoint's prefix, or None if `source` is an ordinary path."""
    if source in ZOO and not os.path.exists(source):
        source = ZOO[source].url
    elif source in PUBLISHED and not os.path.exists(source):
        source = hub.SCHEME + PUBLISHED[source].repository

    def from_hub(folder: Path, scratch: Path) -> None:
        for name in convert(weights.fetch(scratch, track), folder):
            scratch.unlink(missing_ok=True)
            side_file = dataclasses.replace(weights, name=name).fetch(scratch, track)
            shutil.copyfile(side_file, folder / name)
        for known in PUBLISHED.values():
            if known.repository == weights.repository and (names := known.class_names()):
                files.write(RunFolder(str(folder)).label_map, label_map_text(names))

    def from_url(folder: Path, scratch: Path) -> None:
        download(source, scratch, track)
        unpack(str(scratch), folder)

    def from_file(folder: Path, scratch: Path) -> None:
        if is_safetensors(source):  # safetensors reads from a local disk only.
            scratch.write_bytes(files.read(source))
        unpack(str(scratch) if is_safetensors(source) else source, folder)

    def convert(path: Path, folder: Path) -> tuple[str, ...]:
        return conversion.convert(path, source, folder / "model.ckpt", detectors)

    def unpack(path: str, folder: Path) -> None:
        if is_safetensors(source):
            convert(Path(path), folder)
            return
        with files.opened(path) as archive:
            unpack_checkpoints(archive, source, folder)
        _only_checkpoint(folder, source)  # Raises now, so that a wrong archive is not kept.

    if source.startswith(hub.SCHEME):
        weights = hub.HubFile.parse(source)
        folder = cached(weights.url, from_hub)
    elif _is_url(source):
        folder = cached(source, from_url)
    elif source.endswith((*_ARCHIVES, _SAFETENSORS)) and files.exists(source):
        folder = cached(_identity(source), from_file)
    else:
        return None
    return _only_checkpoint(folder, source)


def _is_url(source: str) -> bool:
    return files.scheme(source) in ("http", "https")


def _identity(path: str) -> str:
    """A file that is replaced gets a new place in the cache."""
    changed = "" if files.scheme(path) else os.stat(path).st_mtime_ns
    return f"{files.size(path)} {changed} {files.absolute(path)}"


def _only_checkpoint(folder: Path, source: str) -> str:
    found = sorted([*folder.rglob("*.index"), *folder.rglob("*.ckpt")])
    if len(found) != 1:
        raise UserError(
            f"{source} holds {len(found)} checkpoints, and must hold one. "
            "Unpack it, and name the prefix of the .index file that you want."
        )
    return str(found[0]).removesuffix(".index")
