"""Writes TensorBoard's event files, which are TFRecords of `Event` messages."""

import os
import socket
import time
from collections.abc import Mapping

import tensorflow as tf

from object_detection._src.base import files
from object_detection._src.datasets.records import framed

# Appending to a remote file uploads it whole. Past this size, a new one is begun.
_REMOTE_FILE_BYTES = 2**20


class EventWriter:
    """Appends to one folder's events. TensorBoard reads its files in the order of their names."""

    def __init__(self, folder: str) -> None:
        self._folder, self._path, self._size, self._count = folder, "", 0, 0

    def write(self, step: int, values: Mapping[str, float], pictures: Mapping[str, bytes]) -> None:
        """Takes numbers and encoded images, each by its tag."""
        event = tf.compat.v1.Event(wall_time=time.time(), step=step)
        for tag, value in values.items():
            event.summary.value.add(tag=tag, simple_value=value)
        for tag, picture in pictures.items():
            event.summary.value.add(tag=tag).image.encoded_image_string = picture
        data, path = framed(event.SerializeToString()), self._path
        if not path or (files.scheme(path) and self._size > _REMOTE_FILE_BYTES):
            header = tf.compat.v1.Event(wall_time=event.wall_time, file_version="brain.Event:2")
            data, path, self._size = framed(header.SerializeToString()) + data, self._new_path(), 0
        self._path = ""  # Nothing can be read past half a record, so a failure ends this file.
        files.append(path, data)
        self._path, self._size = path, self._size + len(data)

    def _new_path(self) -> str:
        files.make_folder(self._folder)
        self._count += 1
        writer = f"{socket.gethostname()}.{os.getpid()}.{self._count:06d}"
        return files.join(self._folder, f"events.out.tfevents.{int(time.time())}.{writer}.v2")
