"""Detects objects in a series of images or video frames."""

from collections.abc import Iterator

from object_detection._src.api.predicting.predictor import PredictOptions, Predictor
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.image_files import Channels
from object_detection._src.inference.sources import Source, frames


class StreamOptions(PredictOptions, total=False):
    """The options of the calls that take a video."""


def stream(
    predictor: Predictor, source: Source, channels: Channels, options: StreamOptions
) -> Iterator[Detections]:
    """Returns an iterator over the detections in each image or video frame of `source`."""
    return map(predictor, frames(source, channels))
