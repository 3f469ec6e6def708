"""Hashes a loaded model, to tell whether saved predictions were made by the same model.

An interrupted `predict` reuses its partial results only if the hash is unchanged.
"""

import contextlib
import functools
import hashlib
import os
import secrets

from object_detection._src.base import files
from object_detection._src.inference.execution import Execution
from object_detection._src.inference.runner import Runner
from object_detection._src.loading.file_formats import FROZEN_GRAPH

# The files to hash in an exported model's folder. An .index file has each tensor's checksum.
_GRAPH_FILES = (
    "saved_model.pb",
    "variables/variables.index",
    "saved_model/saved_model.pb",
    "saved_model/variables/variables.index",
    FROZEN_GRAPH,
)


class ModelFingerprint:
    """A hash of a loaded model's weights, config, class names, device and precision.

    Create it right after loading the model. The weights are hashed only on first use, because
    hashing a large file takes as long as a prediction.
    """

    def __init__(self, runner: Runner, path: str, execution: Execution) -> None:
        self._card = runner.card
        self._execution = execution
        self._stamps: dict[str, str] = {}  # Each weight file's `files.stamp` at load time, by path.
        with contextlib.suppress(OSError):
            self._stamps = {each: files.stamp(each) for each in _weight_files(runner, path)}

    @functools.cached_property
    def digest(self) -> str:
        """The model's hash, or a random value if the weight files have changed since loading."""
        try:
            hashes = [_content_hash(path) for path in self._stamps]
            is_unchanged = all(files.stamp(path) == stamp for path, stamp in self._stamps.items())
        except OSError:
            is_unchanged = False
        if not (self._stamps and is_unchanged):
            return secrets.token_hex()
        config = b""
        if self._card.pipeline is not None:
            config = self._card.pipeline.config.SerializeToString(deterministic=True)
        names = sorted(self._card.names.items())
        parts = (hashes, config, names, self._execution.device, self._execution.mixed_precision)
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def _weight_files(runner: Runner, path: str) -> list[str]:
    """Returns the absolute paths of files whose content changes whenever the weights change."""
    prefix = runner.checkpoint_prefix
    if prefix is not None:
        candidates = [f"{prefix}.index", prefix]
    elif os.path.basename(path) == "saved_model.pb":
        candidates = [files.join(os.path.dirname(path), name) for name in _GRAPH_FILES]
    elif files.is_folder(path):
        candidates = [files.join(path, name) for name in _GRAPH_FILES]
    else:
        candidates = [path]
    return [files.absolute(each) for each in candidates if files.exists(each)]


def _content_hash(path: str) -> str:
    """Returns a string that changes whenever the content of the file at `path` changes.

    For a local file, this is its SHA-256. For a remote file, it is the path and the file's
    metadata, so that the file need not be downloaded.
    """
    if files.scheme(path):
        return f"{path} {files.stamp(path)}"
    return files.sha256(path)
