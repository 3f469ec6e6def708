"""Turns a folder, a pattern, a video, a camera or an iterable into images, one at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files, ownership, paths
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.datasets.images import IMAGE_SUFFIXES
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
    """One image, and where it came from."""

    pixels: NDArray[np.uint8]  # RGB [H, W, 3].
    path: str | None = None
    number: int | None = None  # Within a video or from a camera, from 0.


def frames(source: Source, channels: Channels) -> Iterator[Frame]:
    """A path that names nothing is refused at once, and not at the first frame."""
    if isinstance(source, int):
        refuse_channels(channels, "a camera")
        return _camera_frames(source)
    if isinstance(source, str | os.PathLike):
        refuse_channels(channels, given := os.fspath(source))
        return _file_frames(_files_of(given))
    items: Any = [source] if is_one_image(source) else source
    if not isinstance(items, Iterable):
        raise UserError(
            f"The source is of type {type(source).__name__}. Give a folder, a pattern, a video, "
            "a camera's number, or an iterable of images."
        )
    return (frame for item in items for frame in _item_frames(item, channels))


def media_under(
    folder: str, findings: Findings, skip: Callable[[str, set[str]], bool] = lambda *_: False
) -> Iterator[str]:
    """Yields the images and videos, and names whatever else is there. `skip` is `files.walk`'s."""

    def leave_out(path: str, reason: str) -> None:
        if os.path.basename(path) != ownership.MARKER:
            findings.warn(f"Not predicted: {reason}.", path)

    for path in files.walk(folder, skip=skip, on_skipped=leave_out):
        if path.lower().endswith(IMAGE_SUFFIXES) or video.is_video(path):
            yield path
        else:
            ending = os.path.splitext(path)[1].lower() or "a name without an ending"
            leave_out(path, f"{ending} is no image or video type that is read")


def _files_of(given: str) -> list[str]:
    findings, found = Findings(), list[str]()
    for top in paths.expand(given):
        found += media_under(top, findings) if files.is_folder(top) else [top]
    with console():
        findings.report()
    if not found:
        raise UserError(f"{given} holds no images or videos.")
    return found


def _file_frames(found: list[str]) -> Iterator[Frame]:
    """One bad file among several is named and skipped."""
    failures = 0
    for path in found:
        try:
            yield from _item_frames(path, "rgb")
        except UserError as error:
            if (failures := failures + 1) == len(found):
                raise
            findings = Findings()
            findings.warn(f"{error} It is skipped.")
            with console():
                findings.report()


def _item_frames(item: ImageLike, channels: Channels) -> Iterator[Frame]:
    if (path := path_in(item)) and video.is_video(path):
        refuse_channels(channels, path)
        yield from _video_frames(path)
    else:
        yield Frame(read_image(item, channels=channels), path)


def _video_frames(path: str) -> Iterator[Frame]:
    with video.opened(path) as clip:
        for frame in clip.frames():
            yield Frame(frame.pixels, path, frame.number)


def _camera_frames(number: int) -> Iterator[Frame]:
    with video.camera(number) as camera:
        for frame in camera.frames():
            yield Frame(frame.pixels, None, frame.number)
