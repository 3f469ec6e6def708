"""Downloads or unpacks pretrained weights, and keeps them in the cache as a checkpoint.

The weights can be given as a model name, a URL, an archive or a Hugging Face id.
"""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.config.label_map import label_map_text
from object_detection._src.weights import conversion, hub
from object_detection._src.weights.archives import unpack_checkpoints
from object_detection._src.weights.cache import cached
from object_detection._src.weights.conversion import Converter
from object_detection._src.weights.download import Tracker, download
from object_detection._src.zoo.configs import PRETRAINED, is_name
from object_detection._src.zoo.published import PUBLISHED

_ARCHIVES = (".tar.gz", ".tgz", ".tar")
_SAFETENSORS = ".safetensors"


def is_safetensors(source: str) -> bool:
    """Returns whether a path, URL or hf:// name refers to weights in the safetensors format."""
    path = source
    if _is_url(source):
        path = source.partition("#")[0]
    return source.startswith(hub.SCHEME) or path.endswith(_SAFETENSORS)


def fetch(source: str, track: Tracker, detectors: Sequence[Converter] = ()) -> str | None:
    """Downloads, unpacks or converts pretrained weights, unless they are already in the cache.

    Args:
        source: A model's name, an hf:// name, a URL, or the path of an archive or safetensors file.
        track: Reports the progress of downloads.
        detectors: The converters for safetensors files of whole detectors.

    Returns:
        The prefix of the cached checkpoint. The result is None if `source` has none of the forms
        listed above, for example if it is the path of an ordinary checkpoint.
    """
    if is_name(source):
        source = PRETRAINED[source].url

    def from_hub(folder: Path, scratch: Path) -> None:
        for name in convert(weights.fetch(scratch, track), folder):
            scratch.unlink(missing_ok=True)
            side_file = dataclasses.replace(weights, name=name).fetch(scratch, track)
            shutil.copyfile(side_file, folder / name)
        for known in PUBLISHED.values():
            if known.repository != weights.repository:
                continue
            names = known.class_names()
            if names:
                files.write(RunFolder(str(folder)).label_map, label_map_text(names))

    def from_url(folder: Path, scratch: Path) -> None:
        download(source, scratch, track)
        unpack(str(scratch), folder)

    def from_file(folder: Path, scratch: Path) -> None:
        if is_safetensors(source):  # safetensors reads from a local disk only.
            scratch.write_bytes(files.read(source))
            unpack(str(scratch), folder)
        else:
            unpack(source, folder)

    def convert(path: Path, folder: Path) -> tuple[str, ...]:
        return conversion.convert(path, source, folder / "model.ckpt", detectors)

    def unpack(path: str, folder: Path) -> None:
        """Converts a safetensors file, or extracts a tar archive, to a checkpoint in `folder`."""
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
        folder = cached(_cache_key(source), from_file)
    else:
        return None
    return _only_checkpoint(folder, source)


def _is_url(source: str) -> bool:
    return files.scheme(source) in ("http", "https")


def _cache_key(path: str) -> str:
    """Returns the text that identifies a weights file in the cache.

    The text includes the file's size and modification time (or version, in a bucket) as well as its
    path, so it changes when the file is replaced.
    """
    return f"{files.size(path)} {files.version(path)} {files.absolute(path)}"


def _only_checkpoint(folder: Path, source: str) -> str:
    """Returns the prefix of the checkpoint under `folder`, and raises unless there is just one."""
    found = sorted([*folder.rglob("*.index"), *folder.rglob("*.ckpt")])
    if len(found) != 1:
        raise UserError(
            f"{source} holds {len(found)} checkpoints, and must hold exactly one. Unpack the "
            "archive, and pass the path of a checkpoint's .index file without the extension."
        )
    return str(found[0]).removesuffix(".index")
