"""Implements the prediction methods of `Detector`, for images, videos and folders of files."""
