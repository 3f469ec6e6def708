"""Reads a `tf.train.Example`'s features as NumPy arrays. A missing one gives None."""

from typing import Any

import numpy as np

from object_detection._src.base.standard_fields import (
    DetectionResultFields,
    InputDataFields,
    TfExampleFields,
)
from object_detection.core.data_parser import DataToNumpyParser


class _FeatureParser(DataToNumpyParser):
    def __init__(self, field_name: str) -> None:
        self.field_name = field_name

    def _values(self, tf_example: Any, kind: str) -> Any:
        feature = tf_example.features.feature.get(self.field_name)
        return getattr(feature, kind).value if feature and feature.HasField(kind) else None


class FloatParser(_FeatureParser):
    """Gives float64 [N]."""

    def parse(self, tf_example: Any) -> Any:
        values = self._values(tf_example, "float_list")
        return None if values is None else np.array(values, np.float64)


class Int64Parser(_FeatureParser):
    """Gives int64 [N]."""

    def parse(self, tf_example: Any) -> Any:
        values = self._values(tf_example, "int64_list")
        return None if values is None else np.array(values, np.int64)


class StringParser(_FeatureParser):
    """Gives all values as one byte string."""

    def parse(self, tf_example: Any) -> Any:
        values = self._values(tf_example, "bytes_list")
        return None if values is None else b"".join(values)


class BoundingBoxParser(DataToNumpyParser):
    """Gives [N, 4]: ymin, xmin, ymax, xmax, which is not the order of its arguments."""

    def __init__(
        self, xmin_field_name: str, ymin_field_name: str, xmax_field_name: str, ymax_field_name: str
    ) -> None:
        self.field_names = [ymin_field_name, xmin_field_name, ymax_field_name, xmax_field_name]

    def parse(self, tf_example: Any) -> Any:
        edges = [FloatParser(name).parse(tf_example) for name in self.field_names]
        return None if any(edge is None for edge in edges) else np.column_stack(edges)


class TfExampleDetectionAndGTParser(DataToNumpyParser):
    """Gives the ground truth and the detections of a record from `infer_detections`, by key."""

    def __init__(self) -> None:
        stored, truth, found = TfExampleFields, InputDataFields, DetectionResultFields
        true_boxes, boxes = (
            BoundingBoxParser(*(f"image/{kind}/bbox/{x}" for x in ("xmin", "ymin", "xmax", "ymax")))
            for kind in ("object", "detection")
        )
        self.items_to_handlers = {
            found.key: StringParser(stored.source_id),
            truth.groundtruth_boxes: true_boxes,
            truth.groundtruth_classes: Int64Parser(stored.object_class_label),
            found.detection_boxes: boxes,
            found.detection_classes: Int64Parser(stored.detection_class_label),
            found.detection_scores: FloatParser(stored.detection_score),
        }
        self.optional_items_to_handlers = {
            truth.groundtruth_difficult: Int64Parser(stored.object_difficult),
            truth.groundtruth_group_of: Int64Parser(stored.object_group_of),
            truth.groundtruth_image_classes: Int64Parser(stored.image_class_label),
        }

    def parse(self, tf_example: Any) -> dict[str, Any] | None:
        parsers = self.items_to_handlers | self.optional_items_to_handlers
        values = {key: parser.parse(tf_example) for key, parser in parsers.items()}
        return None if any(values[key] is None for key in self.items_to_handlers) else values
