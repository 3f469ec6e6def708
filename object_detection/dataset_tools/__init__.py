"""Upstream's scripts that convert COCO and PASCAL VOC data sets to TFRecords.

`object-detection prepare` reads more formats, and also validates the data.
"""
