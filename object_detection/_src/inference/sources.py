"""Reads images one at a time from a folder, a glob pattern, a video, a camera or an iterable."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files, paths
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import ownership
from object_detection._src.data.images.codec import IMAGE_SUFFIXES
from object_detection._src.inference import video
from object_detection._src.inference.image_files import (
    Channels,
    ImageLike,
    is_one_image,
    path_in,
    read_image,
    refuse_channels,
)

Source = ImageLike | int | Iterable[ImageLike]


class Frame(NamedTuple):
    """One image, with the file that it came from and its frame number, if it has them."""

    pixels: NDArray[np.uint8]  # RGB [H, W, 3].
    path: str | None = None
    number: int | None = None  # Within a video or from a camera, from 0.
    time: float | None = None  # Seconds from the start of the video or of the camera's stream.


def frames(source: Source, channels: Channels) -> Iterator[Frame]:
    """Returns an iterator over the images and video frames of a source.

    A path that does not exist raises `UserError` in this call, before any frame is requested.

    Args:
        source: An image, a folder, a glob pattern, a video, a camera's number or an iterable.
        channels: The channel order of the images that are given as arrays.
    """
    if isinstance(source, int):
        refuse_channels(channels, "a camera")
        return _camera_frames(source)
    if isinstance(source, str | os.PathLike):
        pattern = os.fspath(source)
        refuse_channels(channels, pattern)
        return _file_frames(_files_of(pattern))
    items: Any = [source] if is_one_image(source) else source
    if not isinstance(items, Iterable):
        raise UserError(
            f"A source of type {type(source).__name__} is not supported. Pass a folder, a glob "
            "pattern, a video, a camera index, or an iterable of images."
        )
    return (frame for item in items for frame in _item_frames(item, channels))


def media_under(
    folder: str, findings: Findings, skip: Callable[[str, set[str]], bool] = lambda *_: False
) -> Iterator[str]:
    """Yields the paths of the images and videos under a folder, and warns about other files.

    Args:
        folder: The folder to search, with its subfolders.
        findings: Collects the warnings.
        skip: Takes a folder and the names in it, and returns whether to leave that folder out.
    """

    def leave_out(path: str, reason: str) -> None:
        if os.path.basename(path) != ownership.MARKER:
            findings.warn(f"Not predicted: {reason}.", path)

    for path in files.walk(folder, skip=skip, on_skipped=leave_out):
        if path.lower().endswith(IMAGE_SUFFIXES) or video.is_video(path):
            yield path
        else:
            ending = os.path.splitext(path)[1].lower() or "a name without an extension"
            leave_out(path, f"{ending} is not a supported image or video type")


def _files_of(pattern: str) -> list[str]:
    """Expands a path or a glob pattern to files. Folders are searched for images and videos."""
    findings = Findings()
    found: list[str] = []
    for path in paths.expand(pattern):
        if files.is_folder(path):
            found.extend(media_under(path, findings))
        else:
            found.append(path)
    with console():
        findings.report()
    if not found:
        raise UserError(f"{pattern} holds no images or videos.")
    return found


def _file_frames(file_paths: list[str]) -> Iterator[Frame]:
    """Yields the frames of image and video files. An unreadable file is skipped with a warning.

    If every file is unreadable, the last file's error is raised.
    """
    failures = 0
    for path in file_paths:
        try:
            yield from _item_frames(path, "rgb")
        except UserError as error:
            failures += 1
            if failures == len(file_paths):
                raise
            findings = Findings()
            findings.warn(f"{error} The file is skipped.")
            with console():
                findings.report()


def _item_frames(item: ImageLike, channels: Channels) -> Iterator[Frame]:
    """Yields every frame if `item` is the path of a video, and otherwise the single image."""
    path = path_in(item)
    if path and video.is_video(path):
        refuse_channels(channels, path)
        yield from _video_frames(path)
    else:
        yield Frame(read_image(item, channels=channels), path)


def _video_frames(path: str) -> Iterator[Frame]:
    with video.opened(path) as clip:
        for frame in clip.frames():
            yield Frame(frame.pixels, path, frame.number, float(frame.time))


def _camera_frames(number: int) -> Iterator[Frame]:
    with video.camera(number) as camera:
        for frame in camera.frames():
            yield Frame(frame.pixels, None, frame.number, float(frame.time))
