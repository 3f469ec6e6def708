"""Stores tensors in one file that can be memory-mapped, so that loading them copies nothing."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from object_detection._src.base import files

SUFFIX = ".tensors"
_ALIGNMENT = 64  # In bytes. TensorFlow's ops need it.


class Packed(NamedTuple):
    """The result of `write`: the file's name, and the byte offset of each tensor in the file."""

    file_name: str
    offsets: list[int]  # Of each tensor, in bytes.


def write(folder: Path, tensors: Sequence[tf.Tensor]) -> Packed:
    """Writes tensors to a file in `folder`, unless a file with the same tensors exists.

    The file's name and content do not depend on the order of `tensors`.
    """
    contents = [np.asarray(tensor).reshape(-1).view(np.uint8).data for tensor in tensors]
    digests = [hashlib.sha256(content).digest() for content in contents]
    content_of = dict(sorted(zip(digests, contents, strict=True), key=lambda pair: pair[0]))
    offset_of = {}
    size = 0
    for digest, content in content_of.items():
        offset_of[digest] = size
        size += len(content) + -len(content) % _ALIGNMENT
    path = folder / (hashlib.sha256(b"".join(content_of)).hexdigest()[:32] + SUFFIX)
    if not path.exists() or path.stat().st_size != size:
        pieces: list[memoryview | bytes] = []
        for content in content_of.values():
            pieces += [content, bytes(-len(content) % _ALIGNMENT)]
        files.write(str(path), b"".join(pieces))
    return Packed(path.name, [offset_of[digest] for digest in digests])


class MappedFile:
    """A memory-mapped file of tensors, which this module's `write` function created.

    The mapping is copy-on-write, so changing a tensor never changes the file.
    """

    def __init__(self, path: Path) -> None:
        self._bytes = np.memmap(path, np.uint8, mode="c")

    def tensor_at(self, offset: int, spec: tf.TensorSpec) -> tf.Tensor:
        """Returns the tensor at a byte offset. Raises `ValueError` if the file is too short."""
        end = offset + spec.shape.num_elements() * spec.dtype.size
        # NumPy's DLPack export lacks bfloat16, so every dtype is passed as same-width integers.
        integers = self._bytes[offset:end].view(f"i{spec.dtype.size}").reshape(spec.shape)
        return tf.bitcast(tf.experimental.dlpack.from_dlpack(integers.__dlpack__()), spec.dtype)
