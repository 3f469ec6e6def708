"""Declares the options of `Detector.predict_files`, which are also the flags of `predict`."""

from typing import Annotated

from object_detection._src.api.predicting.video_prediction import VideoFileOptions
from object_detection._src.base.options import Flag


class FileOptions(VideoFileOptions, total=False):
    """The options for predicting on files, including which output files to write."""

    drawings: Annotated[bool | None, Flag()]
    """Write a copy of each image and video with its detections drawn. This is the default."""

    crops: Annotated[bool, Flag()]
    """Crop each detected object from its image, and save the crop under crops/CLASS_NAME/."""

    csv: Annotated[bool, Flag()]
    """Also write the detections as a table, predictions.csv."""
