"""Parses the features of a `tf.train.Example` into NumPy arrays. A missing feature gives None."""

from typing import Any

import numpy as np

from object_detection._src.structures.standard_fields import (
    DetectionResultFields,
    InputDataFields,
    TfExampleFields,
)
from object_detection.core.data_parser import DataToNumpyParser


class _FeatureParser(DataToNumpyParser):
    """The base class of the parsers that read a single feature, named `field_name`."""

    def __init__(self, field_name: str) -> None:
        self.field_name = field_name

    def _values(self, tf_example: Any, kind: str) -> Any:
        """Returns the feature's values, or None if it is missing or is not of type `kind`.

        `kind` is "float_list", "int64_list" or "bytes_list".
        """
        feature = tf_example.features.feature.get(self.field_name)
        if feature and feature.HasField(kind):
            return getattr(feature, kind).value
        return None


class FloatParser(_FeatureParser):
    """Parses a float feature into a float64 array [N]."""

    def parse(self, tf_example: Any) -> Any:
        values = self._values(tf_example, "float_list")
        if values is None:
            return None
        return np.array(values, np.float64)


class Int64Parser(_FeatureParser):
    """Parses an integer feature into an int64 array [N]."""

    def parse(self, tf_example: Any) -> Any:
        values = self._values(tf_example, "int64_list")
        if values is None:
            return None
        return np.array(values, np.int64)


class StringParser(_FeatureParser):
    """Parses a bytes feature into one byte string, by concatenating its values."""

    def parse(self, tf_example: Any) -> Any:
        values = self._values(tf_example, "bytes_list")
        if values is None:
            return None
        return b"".join(values)


class BoundingBoxParser(DataToNumpyParser):
    """Parses four coordinate features into boxes [N, 4] as ymin, xmin, ymax, xmax.

    The constructor takes the feature names in a different order, with x before y.
    """

    def __init__(
        self, xmin_field_name: str, ymin_field_name: str, xmax_field_name: str, ymax_field_name: str
    ) -> None:
        self.field_names = [ymin_field_name, xmin_field_name, ymax_field_name, xmax_field_name]

    def parse(self, tf_example: Any) -> Any:
        edges = [FloatParser(name).parse(tf_example) for name in self.field_names]
        if any(edge is None for edge in edges):
            return None
        return np.column_stack(edges)


class TfExampleDetectionAndGTParser(DataToNumpyParser):
    """Parses a record that `infer_detections` wrote into a dict of ground truth and detections.

    The keys are those of `InputDataFields` and `DetectionResultFields`. `parse` returns None if a
    required feature is missing.
    """

    def __init__(self) -> None:
        edges = ("xmin", "ymin", "xmax", "ymax")
        true_boxes = BoundingBoxParser(*(f"image/object/bbox/{edge}" for edge in edges))
        detected_boxes = BoundingBoxParser(*(f"image/detection/bbox/{edge}" for edge in edges))
        self.items_to_handlers = {
            DetectionResultFields.key: StringParser(TfExampleFields.source_id),
            InputDataFields.groundtruth_boxes: true_boxes,
            InputDataFields.groundtruth_classes: Int64Parser(TfExampleFields.object_class_label),
            DetectionResultFields.detection_boxes: detected_boxes,
            DetectionResultFields.detection_classes: Int64Parser(
                TfExampleFields.detection_class_label
            ),
            DetectionResultFields.detection_scores: FloatParser(TfExampleFields.detection_score),
        }
        self.optional_items_to_handlers = {
            InputDataFields.groundtruth_difficult: Int64Parser(TfExampleFields.object_difficult),
            InputDataFields.groundtruth_group_of: Int64Parser(TfExampleFields.object_group_of),
            InputDataFields.groundtruth_image_classes: Int64Parser(
                TfExampleFields.image_class_label
            ),
        }

    def parse(self, tf_example: Any) -> dict[str, Any] | None:
        parsers = self.items_to_handlers | self.optional_items_to_handlers
        values = {key: parser.parse(tf_example) for key, parser in parsers.items()}
        if any(values[key] is None for key in self.items_to_handlers):
            return None
        return values
