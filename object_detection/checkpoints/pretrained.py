"""Turns a zoo name, a URL, an archive or timm's weights into a checkpoint in the cache."""

import os
import re
from pathlib import Path

from object_detection.checkpoints import timm
from object_detection.checkpoints.download import Tracker, cached, download, unpack_checkpoints
from object_detection.config.zoo import ZOO
from object_detection.core import files
from object_detection.core.errors import UserError

_ARCHIVES = (".tar.gz", ".tgz", ".tar")
_HUB = "hf://"


def is_timm(source: str) -> bool:
    return source.startswith(_HUB) or source.endswith(".safetensors")


def fetch(source: str, track: Tracker) -> str | None:
    """Returns the checkpoint's prefix, or None if `source` is an ordinary path."""
    if source in ZOO and not os.path.exists(source):
        source = ZOO[source].url
    url = _hub_url(source) if source.startswith(_HUB) else source
    is_remote = files.scheme(url) in ("http", "https")
    if not is_remote and not (
        source.endswith((*_ARCHIVES, ".safetensors")) and files.exists(source)
    ):
        return None

    def make(folder: Path, scratch: Path) -> None:
        if is_remote:
            download(url, scratch, track)
        if is_timm(source):
            if not is_remote:
                scratch.write_bytes(files.read(source))
            timm.convert_resnet(scratch, source, folder / "model.ckpt")
            return
        with files.opened(str(scratch) if is_remote else source) as archive:
            unpack_checkpoints(archive, source, folder)
        _only_checkpoint(folder, source)

    return _only_checkpoint(cached(url if is_remote else _identity(source), make), source)


def _hub_url(source: str) -> str:
    repository = source.removeprefix(_HUB).strip("/")
    if not re.fullmatch(r"[\w-][\w.-]*/[\w-][\w.-]*", repository):
        raise UserError(f"{source} is not of the form hf://timm/resnet50.a1_in1k.")
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    return f"{hub}/{repository}/resolve/main/model.safetensors"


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
