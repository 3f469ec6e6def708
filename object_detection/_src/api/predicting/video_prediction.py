"""Detects objects in a video file, and writes a copy with the detections drawn."""

import os
from collections.abc import Callable

import numpy as np

from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.api.predicting.streaming import StreamOptions
from object_detection._src.base import files
from object_detection._src.base.progress import Counter
from object_detection._src.inference import video, video_writer
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.sources import Frame


class VideoFileOptions(StreamOptions, total=False):
    """The options for predicting on a video file."""


def predict_video(
    predictor: Predictor,
    path: str,
    drawing_path: str,
    options: VideoFileOptions,
    on_frame: Callable[[Detections], None],
) -> None:
    """Detects objects in a video's frames, and saves the drawn video.

    Args:
        predictor: The model, with the options of the call.
        path: The video file.
        drawing_path: The local path to write the drawn video to.
        options: The user's options.
        on_frame: Is called with each frame's detections, in order.
    """
    with video.opened(path) as clip:
        files.make_folder(os.path.dirname(drawing_path))
        with video_writer.writing(drawing_path, clip) as write:
            for frame in Counter(os.path.basename(path), clip.length).over(clip.frames()):
                found = predictor(Frame(frame.pixels, path, frame.number, float(frame.time)))
                write(np.asarray(found.draw()), frame.time)
                on_frame(found)
