"""Detects or tracks objects in a series of images or video frames."""

import logging
import numbers
from collections.abc import Iterator
from typing import Annotated

from object_detection._src.api.predicting.predictor import PredictOptions, Predictor
from object_detection._src.api.predicting.tracking import Tracks
from object_detection._src.base.background import read_ahead
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.options import Flag
from object_detection._src.base.wording import flag
from object_detection._src.inference import sources
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.image_files import Channels
from object_detection._src.inference.sources import Frame, Source

logger = logging.getLogger(__name__)

QUEUED_FRAMES = 3  # The length of the queues of frames before and after the model.


class StreamOptions(PredictOptions, total=False):
    """The options of the `Detector` methods that accept a video."""

    frame_stride: Annotated[int | None, Flag("N", int)]
    """Run the model on only every Nth frame of a video. By default on every frame."""


def frame_stride_of(options: StreamOptions) -> int:
    """Returns the option `frame_stride`, or 1 if it is not set.

    Raises:
        UserError: If the stride is not a positive integer.
    """
    stride = options.get("frame_stride")
    if stride is None:
        return 1
    if not isinstance(stride, numbers.Integral) or stride < 1:
        raise UserError(
            f"{flag('frame_stride')} is {stride!r}. It must be a whole number, 1 or more."
        )
    return int(stride)


def stream(
    predictor: Predictor, source: Source, channels: Channels, options: StreamOptions
) -> Iterator[Detections]:
    """Returns an iterator over the detections in each image or video frame of `source`."""
    stride = frame_stride_of(options)
    frames = sources.frames(source, channels, stride)
    if stride > 1:
        frames = _warning_without_footage(frames)
    if sources.is_stored(source):
        return predictor.each(read_ahead(frames, QUEUED_FRAMES))
    return map(predictor, frames)


def track(
    predictor: Predictor, source: Source, channels: Channels, options: StreamOptions
) -> Tracks:
    """Returns an iterator over the tracked objects in each frame of `source`."""
    frames = sources.frames(source, channels, frame_stride_of(options), files_are_frames=True)
    if sources.is_stored(source):
        return Tracks(predictor, read_ahead(frames, QUEUED_FRAMES))
    return Tracks(predictor, frames, is_live=True)


def _warning_without_footage(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Yields the frames, and warns that `frame_stride` is ignored if all were image files."""
    has_footage = False
    for frame in frames:
        has_footage |= frame.footage is not None
        yield frame
    if not has_footage:
        with console():
            logger.warning("%s has no effect on image files.", flag("frame_stride"))
