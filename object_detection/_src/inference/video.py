"""Reads and writes videos, with OpenCV. Frames are RGB [H, W, 3]."""

import contextlib
import errno
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files, paths
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.runtime import optional_module, stderr_held_back

Frame = NDArray[np.uint8]
_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")
_USUAL_RATE = 25.0


def is_video(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES)


class Video:
    """An open video file or camera: its RGB frames, and a writer of the same size and rate."""

    def __init__(self, cv2: Any, capture: Any, first: Frame) -> None:
        self._cv2, self._capture, self._first = cv2, capture, first
        self.length = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))

    def frames(self) -> Iterator[Frame]:
        more, frame = True, self._first
        while more:
            yield self._cv2.cvtColor(frame, self._cv2.COLOR_BGR2RGB)
            more, frame = self._capture.read()

    @contextlib.contextmanager
    def writer(self, path: str) -> Iterator[Callable[[Frame], None]]:
        """Writes an MP4 of this video's size and rate, without sound."""
        cv2, size = self._cv2, self._first.shape[1::-1]
        rate = self._capture.get(cv2.CAP_PROP_FPS) or _USUAL_RATE
        writer = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"mp4v"), rate, size)
        if not writer.isOpened():
            raise RunError(
                f"OpenCV cannot write an MP4 of {size[0]}x{size[1]} at {rate:g} frames a second."
            )
        count = 0

        def write(frame: Frame) -> None:
            nonlocal count
            writer.write(np.ascontiguousarray(frame[..., ::-1]))
            count += 1

        try:
            yield write
        finally:
            writer.release()
        with stderr_held_back():  # OpenCV reports no failed write, so the result is read back.
            written = cv2.VideoCapture(path)
            is_whole = written.get(cv2.CAP_PROP_FRAME_COUNT) == count
            written.release()
        if not is_whole:
            raise OSError(errno.EIO, "a video was cut short, as happens on a full disk")


@contextlib.contextmanager
def opened(source: str | int) -> Iterator[Video]:
    """Takes a file, or a camera's number."""
    cv2 = optional_module("cv2", "video")
    with tempfile.TemporaryDirectory() as scratch:
        local = source if isinstance(source, int) else _local_copy(source, scratch)
        with stderr_held_back():
            capture = cv2.VideoCapture(local)
            is_readable, first = capture.read()
        try:
            if is_readable:
                yield Video(cv2, capture, first)
            elif isinstance(source, int):
                raise UserError(
                    f"Camera {source} gives no picture. Cameras count from 0. Check that it is "
                    "plugged in, that this program may use it, and that no other does."
                )
            else:
                raise UserError(f"{source} is no video that OpenCV can read. Convert it to MP4.")
        finally:
            capture.release()


def _local_copy(path: str, scratch: str) -> str:
    if not files.exists(path):
        raise paths.not_found(path)
    if not files.scheme(path):
        return os.path.abspath(path)
    files.copy(path, local := os.path.join(scratch, os.path.basename(path)))
    return local
