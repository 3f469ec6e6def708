"""TFLite's standard metadata, by which MediaPipe and the Task Library know a detector.

Both libraries' own writers would add a large dependency for these few tables. The field numbers are
those of TFLite's `metadata_schema.fbs`.
"""

from collections.abc import Iterable
from typing import Any

import flatbuffers
import numpy as np

from object_detection._src.inference.resizing import HALF_RANGE
from object_detection._src.inference.tflite_metadata import (
    BOUNDARIES,
    BOUNDING_BOX_PROPERTIES,
    NORMALIZATION_OPTIONS,
    VALUE_LABELS,
)

LABELS = "labelmap.txt"

# A table's values by field number. An int is a byte, as enums and the kinds of unions are.
Table = dict[int, Any]

_FEATURE, _IMAGE = 1, 2  # Kinds of content.
_RGB, _GRAYSCALE = 1, 2
_DETAILS = {
    "masks": "For each box, probabilities on a grid from its one edge to the other.",
    "keypoints": "For each box, its keypoints' y and x, as fractions.",
    "keypoint_scores": "The chance that each keypoint is in view.",
}


def metadata(
    model_name: str, *, channels: int, as_bytes: bool, nms: bool, details: Iterable[str] = ()
) -> bytes:
    """Describes an image input, and the four outputs of a detector or the two without NMS."""
    scaling = np.full(1, HALF_RANGE, np.float32)
    low, high = np.array([[0], [255]] if as_bytes else [[-1], [1]], np.float32)
    image = _tensor(
        "image", "The resized image.", _IMAGE, {0: _RGB if channels == 3 else _GRAYSCALE}
    )
    image |= {4: [{0: NORMALIZATION_OPTIONS, 1: {0: scaling, 1: scaling}}], 5: {0: high, 1: low}}
    # Where left, top, right and bottom are among a box's four values.
    order = {0: np.array([1, 0, 3, 2], np.uint32), 1: BOUNDARIES}
    boxes = _tensor(
        "location", "ymin, xmin, ymax, xmax, as fractions.", BOUNDING_BOX_PROPERTIES, order, 2
    )
    graph: Table = {2: [image]}
    if nms:
        classes = _tensor("category", "Each box's line in the labels, from 0.", _FEATURE, {}, 2)
        graph[3] = [
            boxes,
            classes | {6: [{0: LABELS, 2: VALUE_LABELS}]},
            _tensor("score", "From 0 to 1, best first.", _FEATURE, {}, 2),
            _tensor("number of detections", "The other rows are zeros.", _FEATURE, {}),
            *(_tensor(name, _DETAILS[name], _FEATURE, {}) for name in details),
        ]
        graph[8] = [{0: "detection_result", 1: ["location", "category", "score"]}]
    else:
        scores = _tensor("score", "Of each box for each class, before NMS.", _FEATURE, {}, 2)
        graph[3] = [boxes, scores | {6: [{0: LABELS, 2: VALUE_LABELS}]}]
    builder = flatbuffers.Builder()
    root = {0: model_name, 1: "An object detector.", 3: [graph], 7: "1.2.0"}
    builder.Finish(_packed(builder, root), b"M001")
    return bytes(builder.Output())


def _tensor(name: str, about: str, kind: int, properties: Table, axis: int | None = None) -> Table:
    """`axis` is the one along which the content lies."""
    content: Table = {0: kind, 1: properties}
    if axis is not None:
        content[2] = {0: np.int32(axis), 1: np.int32(axis)}
    return {0: name, 1: about, 3: content}


def _packed(builder: Any, value: Table | list[Any] | str | np.ndarray) -> int:
    """Writes a value after all that it refers to, and returns its offset."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_packed(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    slots = {int: builder.PrependInt8Slot, np.int32: builder.PrependInt32Slot}
    fields = {key: x if type(x) in slots else _packed(builder, x) for key, x in value.items()}
    builder.StartObject(max(value, default=-1) + 1)
    for key, field in fields.items():
        slots.get(type(value[key]), builder.PrependUOffsetTRelativeSlot)(key, field, 0)
    return builder.EndObject()
