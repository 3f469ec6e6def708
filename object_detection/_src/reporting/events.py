"""Writes TensorBoard's event files, which are TFRecords of `Event` messages."""

import os
import socket
import time
from collections.abc import Mapping

import tensorflow as tf

from object_detection._src.base import files
from object_detection._src.data.records.record_files import framed

# Appending to a remote file uploads it whole. Past this size, a new file is started.
_REMOTE_FILE_BYTES = 2**20


class EventWriter:
    """Appends TensorBoard events to the event files in one folder.

    Each new file's name sorts after the earlier files' names, because TensorBoard reads a folder's
    files in name order.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._path = ""  # The current file, or "" if the next event must start a new file.
        self._size = 0  # The bytes written to the current file.
        self._num_files = 0
        self._pending: list[bytes] = []  # The records that `flush` will append.

    def add(self, step: int, values: Mapping[str, float], pictures: Mapping[str, bytes]) -> None:
        """Queues one event, with scalar `values` and encoded `pictures`, each keyed by its tag."""
        event = tf.compat.v1.Event(wall_time=time.time(), step=step)
        for tag, value in values.items():
            event.summary.value.add(tag=tag, simple_value=value)
        for tag, picture in pictures.items():
            event.summary.value.add(tag=tag).image.encoded_image_string = picture
        self._pending.append(framed(event.SerializeToString()))

    def flush(self) -> None:
        """Appends the queued events to the current file. If that fails, they are dropped."""
        if not self._pending:
            return
        data = b"".join(self._pending)
        self._pending.clear()
        path = self._path
        if not path or (files.scheme(path) and self._size > _REMOTE_FILE_BYTES):
            header = tf.compat.v1.Event(wall_time=time.time(), file_version="brain.Event:2")
            data = framed(header.SerializeToString()) + data
            path = self._new_path()
            self._size = 0
        # If the append fails, the next event starts a new file, because TensorBoard cannot read
        # past a partial record.
        self._path = ""
        files.append(path, data)
        self._path = path
        self._size += len(data)

    def _new_path(self) -> str:
        """Creates the folder if needed, and returns a unique path for a new event file."""
        files.make_folder(self._folder)
        self._num_files += 1
        writer = f"{socket.gethostname()}.{os.getpid()}.{self._num_files:06d}"
        return files.join(self._folder, f"events.out.tfevents.{int(time.time())}.{writer}.v2")
