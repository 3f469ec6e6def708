"""Caches the outputs of a model's frozen layers in memory, or in a temporary file if too large."""

import os
import shutil
import tempfile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import progress
from object_detection._src.base.errors import SettingError
from object_detection._src.base.machine import host_bytes
from object_detection._src.weights import cache

# The share of memory for each store. A run has two for training, and one per evaluation set.
_MEMORY_SHARE = 0.125
_DISK_SHARE = 0.8  # The share of the free disk space. Checkpoints need the rest.


class _Entry(NamedTuple):
    """The position, type and shape of one array in the store."""

    offset: int
    num_bytes: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class FeatureStore:
    """An append-only list of arrays, which spills to a temporary file above a memory limit.

    The file is removed when the store is closed or the process ends.
    """

    def __init__(self) -> None:
        self._memory_limit = int(_MEMORY_SHARE * host_bytes())
        # The cache folder is used because the system's temporary folder is often in memory.
        self._folder = cache.root()
        self._file = tempfile.SpooledTemporaryFile(self._memory_limit, dir=self._folder)  # noqa: SIM115
        self._entries: list[_Entry] = []

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> NDArray[Any]:
        entry = self._entries[index]
        self._file.seek(entry.offset)
        return np.frombuffer(self._file.read(entry.num_bytes), entry.dtype).reshape(entry.shape)

    def append(self, features: NDArray[Any], *, expected_count: int = 0) -> None:
        """Appends an array to the store.

        Args:
            features: The array.
            expected_count: How many arrays of this size the store will hold in the end, or 0 if
                that is unknown. It allows a lack of space to be reported at once, before the store
                fills up.

        Raises:
            SettingError: If neither the memory nor the disk has room.
        """
        offset = self._file.seek(0, os.SEEK_END)
        missing_bytes = features.nbytes * max(expected_count - len(self), 1)
        if offset + missing_bytes > self._memory_limit:
            self._check_disk_space(missing_bytes)
        self._file.write(features.tobytes())
        self._entries.append(_Entry(offset, features.nbytes, features.dtype, features.shape))

    def close(self) -> None:
        self._file.close()

    def _check_disk_space(self, missing_bytes: int) -> None:
        os.makedirs(self._folder, exist_ok=True)
        if missing_bytes > _DISK_SHARE * shutil.disk_usage(self._folder).free:
            raise SettingError(
                "train_config.stored_views",
                "caching the frozen layers' outputs needs another "
                f"{progress.size(missing_bytes)}, which fits neither in memory nor in "
                f"{self._folder}. Lower stored_views, or set {cache.VARIABLE} to a folder on a "
                "larger disk. With stored_views: 0, nothing is cached, and the frozen layers run "
                "in every step.",
            )
