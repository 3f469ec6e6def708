"""Reads images one at a time from a folder, a glob pattern, a video, a camera or an iterable."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files, paths
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import drafts, ownership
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

_ASSUMED_RATE = 30.0  # Frames per second, for image sequences, whose real frame rate is unknown.


@dataclass(frozen=True, eq=False)
class Footage:
    """Identifies the video, camera or image sequence that a frame belongs to, for tracking."""

    rate: float  # Frames per second, after the frame stride is applied.

    @classmethod
    def of_images(cls, stride: int = 1) -> "Footage":
        """Returns a `Footage` for an image sequence, at an assumed 30 fps divided by `stride`."""
        return cls(_ASSUMED_RATE / stride)


class Frame(NamedTuple):
    """One image, with the file that it came from and its frame number, if it has them."""

    pixels: NDArray[np.uint8]  # RGB [H, W, 3].
    path: str | None = None
    number: int | None = None  # The frame's index in its video or image sequence, from 0.
    time: float | None = None  # Seconds from the start of the video or of the camera's stream.
    footage: Footage | None = None


def frames(
    source: Source, channels: Channels, stride: int = 1, *, files_are_frames: bool = False
) -> Iterator[Frame]:
    """Returns an iterator over the images and video frames in a user's input, `source`.

    A path that does not exist raises `UserError` in this call, before any frame is requested.

    Args:
        source: An image, a folder, a glob pattern, a video, a camera's number or an iterable.
        channels: The channel order of the images that are given as arrays.
        stride: Only every `stride`-th frame is read. This applies to videos, cameras and sequences
            of in-memory images.
        files_are_frames: Whether image files count as video frames too. Each folder's images then
            form one sequence, sorted by name with "frame2" before "frame10".
    """
    if isinstance(source, int):
        refuse_channels(channels, "a camera")
        return _camera_frames(source, stride)
    if isinstance(source, str | os.PathLike):
        pattern = os.fspath(source)
        refuse_channels(channels, pattern)
        return _file_frames(_files_of(pattern), stride, files_are_frames)
    items: Any = [source] if is_one_image(source) else source
    if not isinstance(items, Iterable):
        raise UserError(
            f"A source of type {type(source).__name__} is not supported. Pass a folder, a glob "
            "pattern, a video, a camera index, or an iterable of images."
        )
    reader = _SeriesReader(channels, stride, files_are_frames)
    return (frame for item in items for frame in reader.frames(item))


def is_stored(source: Source) -> bool:
    """Returns whether a user's input is a path, a list or a tuple, and so can be read ahead.

    Other inputs are not read ahead, because that would delay a camera's frames, and because a
    generator may reuse one array for every frame.
    """
    return isinstance(source, str | os.PathLike | list | tuple)


def frames_of_video(clip: video.Video, path: str | None, stride: int) -> Iterator[Frame]:
    """Yields every `stride`-th frame of an open video file or camera."""
    footage = Footage(float(clip.rate / stride))
    for frame in clip.frames(stride):
        yield Frame(frame.pixels, path, frame.number, float(frame.time), footage)


def natural_order(path: str) -> list[tuple[str, int]]:
    """Returns a sort key that compares numbers by value, so that "frame2" precedes "frame10"."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", path.lower())]


def media_under(
    folder: str, findings: Findings, skip: Callable[[str, Set[str]], bool] = lambda *_: False
) -> Iterator[str]:
    """Yields the paths of the images and videos under a folder, and warns about other files.

    Args:
        folder: The folder to search, with its subfolders.
        findings: Collects the warnings.
        skip: Takes a folder and the names in it, and returns whether to leave that folder out.
    """

    def leave_out(path: str, reason: str) -> None:
        if os.path.basename(path) not in (ownership.MARKER, drafts.RESUMABLE):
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
        raise UserError(
            f"{pattern} holds no images or videos. "
            "Check the path, and that the files have extensions such as .jpg, .png or .mp4."
        )
    return found


def _file_frames(file_paths: list[str], stride: int, files_are_frames: bool) -> Iterator[Frame]:
    """Yields the frames of image and video files. An unreadable file is skipped with a warning.

    If every file is unreadable, the last file's error is raised.
    """
    if files_are_frames:
        file_paths = sorted(file_paths, key=_footage_order)
    failures = 0
    for _, folder_paths in itertools.groupby(file_paths, os.path.dirname):
        reader = _SeriesReader("rgb", stride, files_are_frames)
        for path in folder_paths:
            try:
                yield from reader.frames(path)
            except UserError as error:
                failures += 1
                if failures == len(file_paths):
                    raise
                findings = Findings()
                findings.warn(f"{error} The file is skipped.")
                with console():
                    findings.report()


def _footage_order(path: str) -> tuple[Any, ...]:
    """Returns a sort key that keeps each folder's images together, in natural order."""
    folder, name = os.path.split(path)
    return natural_order(folder), folder, video.is_video(path), natural_order(name)


class _SeriesReader:
    """Reads images and videos one after another.

    If the images are treated as the frames of a video, they also get frame numbers.
    """

    def __init__(self, channels: Channels, stride: int, files_are_frames: bool) -> None:
        self._channels: Channels = channels
        self._stride = stride
        self._files_are_frames = files_are_frames
        self._footage = Footage.of_images(stride)
        self._numbers = itertools.count()

    def frames(self, item: ImageLike) -> Iterator[Frame]:
        """Yields the frames in `item`, which is either a video's path or a single image.

        If images are treated as video frames, only every `stride`-th image is yielded.
        """
        path = path_in(item)
        if path and video.is_video(path):
            refuse_channels(self._channels, path)
            with video.opened(path) as clip:
                yield from frames_of_video(clip, path, self._stride)
        elif self._files_are_frames or (self._stride > 1 and not path):
            number = next(self._numbers)
            if number % self._stride == 0:
                pixels = read_image(item, channels=self._channels)
                yield Frame(pixels, path, number, footage=self._footage)
        else:
            yield Frame(read_image(item, channels=self._channels), path)


def _camera_frames(number: int, stride: int) -> Iterator[Frame]:
    with video.camera(number) as camera:
        yield from frames_of_video(camera, None, stride)
