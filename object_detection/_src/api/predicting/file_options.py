"""Declares the options of `Detector.predict_files`, which are also the flags of `predict`."""

from object_detection._src.api.predicting.video_prediction import VideoFileOptions


class FileOptions(VideoFileOptions, total=False):
    """The options for predicting on files, and for what is written."""
