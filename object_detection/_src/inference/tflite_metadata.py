"""Reads TFLite's standard metadata, in which another program's detector describes itself.

The field numbers are those of TFLite's `metadata_schema.fbs`. The libraries that bring its
generated code are large, and pin old versions of NumPy and protobuf.
"""

import io
import struct
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.base.runtime import optional_module
from object_detection._src.config.text_file import decode
from object_detection._src.inference.normalization import Normalization

NAME = "TFLITE_METADATA"
OUTPUT_NAMES = ("location", "category", "score", "number of detections")

# Values of the schema's enums and unions.
NORMALIZATION_OPTIONS = 1
BOUNDING_BOX_PROPERTIES = 3
BOUNDARIES, _UPPER_LEFT, _CENTER = 1, 2, 3
_AXIS_LABELS, VALUE_LABELS = 2, 3
_IN_PIXELS = 1


@dataclass(frozen=True)
class BoxFormat:
    """How a box's four values are to be read. The default is that of TFLite's detection op."""

    kind: int = BOUNDARIES
    # The places of left, top, right and bottom; or, by `kind`, of x, y, width and height.
    order: Sequence[int] = (1, 0, 3, 2)
    is_in_pixels: bool = False

    def to_corners(self, boxes: NDArray[Any], height: int, width: int) -> NDArray[Any]:
        """Takes [..., 4], for an input of this size. Returns ymin, xmin, ymax, xmax fractions."""
        x, y, across, down = self.order
        first, second = boxes[..., [y, x]], boxes[..., [down, across]]
        if self.kind == _CENTER:
            first = first - second / 2
        if self.kind in (_CENTER, _UPPER_LEFT):
            second = first + second
        corners = np.concatenate([first, second], axis=-1)
        return corners / np.array([height, width] * 2, np.float32) if self.is_in_pixels else corners


@dataclass(frozen=True)
class Metadata:
    """What a file states. A field is empty where it states nothing."""

    normalization: Normalization | None = None
    labels: Sequence[str] = ()  # By the class in the output, from 0.
    output_order: Sequence[int] = ()  # The places of `OUTPUT_NAMES` among the outputs.
    box_format: BoxFormat = field(default_factory=BoxFormat)


class _Table:
    """A FlatBuffers table, whose fields are read by their numbers."""

    def __init__(self, content: bytes, reference: int = 0) -> None:
        """`reference` is the place of the offset that leads to the table."""
        flatbuffers = optional_module("flatbuffers", "tflite")
        self._content = content
        (offset,) = struct.unpack_from("<I", content, reference)
        self._table = flatbuffers.table.Table(content, reference + offset)

    def _offset(self, number: int) -> int:
        """Returns a field's place within the table, or 0 if the field is absent."""
        return self._table.Offset(4 + 2 * number)

    def byte(self, number: int) -> int:
        offset = self._offset(number)
        return self._content[self._table.Pos + offset] if offset else 0

    def text(self, number: int) -> str:
        return self.array(number, "u1").tobytes().decode(errors="replace")

    def array(self, number: int, dtype: str) -> NDArray[Any]:
        offset = self._offset(number)
        if not offset:
            return np.zeros(0, dtype)
        length, start = self._table.VectorLen(offset), self._table.Vector(offset)
        return np.frombuffer(self._content, dtype, length, start)

    def table(self, number: int) -> "_Table | None":
        offset = self._offset(number)
        return _Table(self._content, self._table.Pos + offset) if offset else None

    def tables(self, number: int) -> list["_Table"]:
        length = len(self.array(number, "<u4"))
        start = self._table.Vector(self._offset(number)) if length else 0
        return [_Table(self._content, start + 4 * index) for index in range(length)]


def read_metadata(content: bytes, path: str) -> Metadata:
    """Takes a whole TFLite file. `path` is for messages."""
    try:
        subgraphs = _described_subgraphs(content)
        if not subgraphs:
            return Metadata()
        inputs, outputs = subgraphs[0].tables(2), subgraphs[0].tables(3)
        names = [output.text(0).casefold() for output in outputs]
        has_usual_names = set(OUTPUT_NAMES) <= set(names)
        return Metadata(
            normalization=_normalization(inputs[0]) if inputs else None,
            labels=_labels(outputs, content, path),
            output_order=[names.index(name) for name in OUTPUT_NAMES if has_usual_names],
            box_format=_box_format(outputs),
        )
    except (struct.error, zipfile.BadZipFile, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} has damaged metadata ({error}). Export it again.") from None


def _described_subgraphs(content: bytes) -> list[_Table]:
    model = optional_module("ai_edge_litert.schema_py_generated", "tflite").Model.GetRootAs(content)
    for index in range(model.MetadataLength()):
        entry = model.Metadata(index)
        if entry.Name() == NAME.encode():
            return _Table(bytes(model.Buffers(entry.Buffer()).DataAsNumpy())).tables(3)
    return []


def _normalization(image: _Table) -> Normalization | None:
    for process_unit in image.tables(4):
        options = process_unit.table(1)
        if options and process_unit.byte(0) == NORMALIZATION_OPTIONS:
            mean, stddev = options.array(0, "<f4").tolist(), options.array(1, "<f4").tolist()
            if not {len(mean), len(stddev)} <= {1, 3} or not all(stddev):
                raise ValueError(f"the pixels' mean is {mean}, and their std {stddev}")
            return Normalization(mean, stddev)
    return None


def _labels(outputs: Sequence[_Table], content: bytes, path: str) -> list[str]:
    """Returns the lines of the first label file. Any others are translations."""
    for output in outputs:
        for attached in output.tables(6):
            if attached.byte(2) in (VALUE_LABELS, _AXIS_LABELS):
                labels = zipfile.ZipFile(io.BytesIO(content)).read(attached.text(0))
                return decode(labels, path).splitlines()
    return []


def _box_format(outputs: Sequence[_Table]) -> BoxFormat:
    for output in outputs:
        about = output.table(3)
        properties = about.table(1) if about and about.byte(0) == BOUNDING_BOX_PROPERTIES else None
        if properties:
            order = properties.array(0, "<u4").tolist() or [0, 1, 2, 3]  # The schema's default.
            if sorted(order) != [0, 1, 2, 3]:
                raise ValueError(f"the order of a box's values is {order}")
            return BoxFormat(properties.byte(1), order, properties.byte(2) == _IN_PIXELS)
    return BoxFormat()
