"""Detects or tracks objects in a video file, and writes a copy with the objects drawn."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Annotated

import numpy as np

from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.api.predicting.streaming import (
    QUEUED_FRAMES,
    StreamOptions,
    frame_stride_of,
)
from object_detection._src.api.predicting.tracking import Tracks
from object_detection._src.base import files
from object_detection._src.base.background import read_ahead, write_behind
from object_detection._src.base.options import Flag
from object_detection._src.base.progress import Counter
from object_detection._src.inference import video, video_writer
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.sources import frames_of_video
from object_detection._src.inference.tracking.tracklets import tracking_library


class VideoFileOptions(StreamOptions, total=False):
    """The options for predicting on a video file."""

    track: Annotated[bool, Flag()]
    """Follow each object from frame to frame, give it an id, and count the objects of each class.
    This needs the `track` extra."""

    captions: Annotated[bool | None, Flag()]
    """Write the class name, and the score or track id, beside each drawn box. This is the
    default."""


def check_options(options: VideoFileOptions) -> None:
    """Raises `UserError` if an option is invalid, or needs an extra that is not installed."""
    frame_stride_of(options)
    if options.get("track"):
        tracking_library()


def predict_video(
    predictor: Predictor,
    path: str,
    drawing_path: str | None,
    options: VideoFileOptions,
    on_frame: Callable[[Detections], None],
) -> dict[str, int]:
    """Detects or tracks objects in a video's frames, and saves an annotated copy.

    While the model runs, one thread decodes the next frames, and another draws and encodes.

    Args:
        predictor: The model, with the options of the call.
        path: The video file.
        drawing_path: The local path to write the annotated video to, or None to write no video.
        options: The user's options.
        on_frame: Is called in the caller's thread with each frame's detections, in order.

    Returns:
        The number of tracked objects by class name. The dict is empty without `track`.
    """
    stride = frame_stride_of(options)
    with contextlib.ExitStack() as stack:
        clip = stack.enter_context(video.opened(path))
        consumers = [on_frame]
        if drawing_path is not None:
            consumers.insert(0, stack.enter_context(_drawing(drawing_path, clip, options)))
        frames = read_ahead(frames_of_video(clip, path, stride), QUEUED_FRAMES)
        stack.callback(frames.close)
        results = Tracks(predictor, frames) if options.get("track") else predictor.each(frames)
        for found in Counter(os.path.basename(path), math.ceil(clip.length / stride)).over(results):
            for consume in consumers:
                consume(found)
    if isinstance(results, Tracks):
        return results.counts
    return {}


@contextlib.contextmanager
def _drawing(
    path: str, original: video.Video, options: VideoFileOptions
) -> Iterator[Callable[[Detections], None]]:
    """Opens the output video, and yields a function that queues a frame to draw and encode."""
    captions = options.get("captions") is not False
    files.make_folder(os.path.dirname(path))
    with video_writer.writing(path, original, frame_stride_of(options)) as write:

        def draw_and_write(found: Detections) -> None:
            assert found.time is not None
            write(np.asarray(found.draw(captions=captions)), Fraction(found.time))

        with write_behind(draw_and_write, QUEUED_FRAMES) as add_frame:
            yield add_frame
