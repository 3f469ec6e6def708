"""Writes TFLite's standard metadata, which describes a detector to MediaPipe and Task Library.

The FlatBuffers tables are written directly, by the field numbers in TFLite's `metadata_schema.fbs`.
The metadata writers of MediaPipe and Task Library are not used, because they would be large
dependencies for these few tables.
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

# A table's values by field number. An int is stored as one byte, like an enum or a union's type.
Table = dict[int, Any]

# A tensor's content types, and then an image's colour spaces.
_FEATURE = 1
_IMAGE = 2
_RGB = 1
_GRAYSCALE = 2
_OPTIONAL_OUTPUT_DESCRIPTIONS = {
    "masks": "Each detection's mask probabilities, on a grid that spans its box.",
    "keypoints": "Each detection's keypoints, as y and x in fractions of the image.",
    "keypoint_scores": "The probability that each keypoint is visible.",
}


def metadata(
    model_name: str, *, channels: int, as_bytes: bool, nms: bool, details: Iterable[str] = ()
) -> bytes:
    """Returns the metadata FlatBuffer that describes a detector's input and outputs.

    Args:
        model_name: The name to store.
        channels: The input's channels: 3 for RGB, or 1 for grayscale.
        as_bytes: Whether the input is uint8 from 0 to 255, instead of float from -1 to 1.
        nms: Whether the model has NMS, and so outputs boxes, classes, scores and their count.
            Otherwise it outputs only boxes and scores.
        details: The names of the optional outputs, such as "masks", which follow the boxes,
            classes, scores and count.
    """
    scaling = np.full(1, HALF_RANGE, np.float32)
    value_range = [[0], [255]] if as_bytes else [[-1], [1]]
    low, high = np.array(value_range, np.float32)
    color_space = _RGB if channels == 3 else _GRAYSCALE
    image = _tensor("image", "The resized image.", _IMAGE, {0: color_space})
    image |= {4: [{0: NORMALIZATION_OPTIONS, 1: {0: scaling, 1: scaling}}], 5: {0: high, 1: low}}
    # Where left, top, right and bottom are among a box's four values.
    order = {0: np.array([1, 0, 3, 2], np.uint32), 1: BOUNDARIES}
    boxes = _tensor(
        "location", "ymin, xmin, ymax, xmax, as fractions.", BOUNDING_BOX_PROPERTIES, order, 2
    )
    graph: Table = {2: [image]}
    if nms:
        classes = _tensor(
            "category", "Each box's index in the label file, from 0.", _FEATURE, {}, 2
        )
        graph[3] = [
            boxes,
            classes | {6: [{0: LABELS, 2: VALUE_LABELS}]},
            _tensor("score", "From 0 to 1, best first.", _FEATURE, {}, 2),
            _tensor("number of detections", "The other rows are zeros.", _FEATURE, {}),
            *(_tensor(name, _OPTIONAL_OUTPUT_DESCRIPTIONS[name], _FEATURE, {}) for name in details),
        ]
        graph[8] = [{0: "detection_result", 1: ["location", "category", "score"]}]
    else:
        scores = _tensor("score", "Each box's score for each class, before NMS.", _FEATURE, {}, 2)
        graph[3] = [boxes, scores | {6: [{0: LABELS, 2: VALUE_LABELS}]}]
    builder = flatbuffers.Builder()
    root = {0: model_name, 1: "An object detector.", 3: [graph], 7: "1.2.0"}
    builder.Finish(_packed(builder, root), b"M001")
    return bytes(builder.Output())


def _tensor(
    name: str, description: str, content_type: int, properties: Table, axis: int | None = None
) -> Table:
    """Returns the metadata table of one tensor.

    Args:
        name: The tensor's name.
        description: What the tensor holds, in words.
        content_type: Feature, image or bounding box, as the schema's number.
        properties: The properties table of that content type.
        axis: The axis along which the content lies, such as a box's four values.
    """
    content: Table = {0: content_type, 1: properties}
    if axis is not None:
        content[2] = {0: np.int32(axis), 1: np.int32(axis)}
    return {0: name, 1: description, 3: content}


def _packed(builder: Any, value: Table | list[Any] | str | np.ndarray) -> int:
    """Writes a table, a list, a string or an array into a FlatBuffer, and returns its offset.

    Nested values are written first, as FlatBuffers requires.
    """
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
    scalar_writers = {int: builder.PrependInt8Slot, np.int32: builder.PrependInt32Slot}
    fields: Table = {}  # Scalars are stored inline, and other values by their offsets.
    for key, item in value.items():
        if type(item) in scalar_writers:
            fields[key] = item
        else:
            fields[key] = _packed(builder, item)
    builder.StartObject(max(value, default=-1) + 1)
    for key, field in fields.items():
        write_field = scalar_writers.get(type(value[key]), builder.PrependUOffsetTRelativeSlot)
        write_field(key, field, 0)
    return builder.EndObject()
