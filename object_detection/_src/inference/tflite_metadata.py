"""Reads the standard metadata of a TFLite detector that another program exported.

The FlatBuffers tables are read directly, by the field numbers in TFLite's `metadata_schema.fbs`,
because the libraries that ship the schema's generated code are large, and pin old versions of NumPy
and protobuf.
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
BOUNDARIES = 1
_UPPER_LEFT = 2
_CENTER = 3
_AXIS_LABELS = 2
VALUE_LABELS = 3
_IN_PIXELS = 1


@dataclass(frozen=True)
class BoxFormat:
    """The meaning, order and unit of a box's four values in a model's output.

    The default is the format of TFLite's detection op: ymin, xmin, ymax, xmax, as fractions.
    """

    kind: int = BOUNDARIES
    # The indices of left, top, right and bottom for `BOUNDARIES`. For the other kinds, the indices
    # of x, y, width and height.
    order: Sequence[int] = (1, 0, 3, 2)
    is_in_pixels: bool = False

    def to_corners(self, boxes: NDArray[Any], height: int, width: int) -> NDArray[Any]:
        """Converts boxes [..., 4] in this format to ymin, xmin, ymax, xmax, as fractions.

        `height` and `width` are the size of the model's input, in pixels.
        """
        x, y, across, down = self.order
        first = boxes[..., [y, x]]
        second = boxes[..., [down, across]]  # The opposite corner or the size, according to `kind`.
        if self.kind == _CENTER:
            first = first - second / 2
        if self.kind in (_CENTER, _UPPER_LEFT):
            second = first + second
        corners = np.concatenate([first, second], axis=-1)
        if self.is_in_pixels:
            return corners / np.array([height, width] * 2, np.float32)
        return corners


@dataclass(frozen=True)
class Metadata:
    """The normalization, labels, output order and box format in a TFLite file's metadata.

    A field keeps its default if the file does not specify it.
    """

    normalization: Normalization | None = None
    labels: Sequence[str] = ()  # Class names, indexed by the model's class output, from 0.
    output_order: Sequence[int] = ()  # The output index of each of `OUTPUT_NAMES`.
    box_format: BoxFormat = field(default_factory=BoxFormat)


class _Table:
    """A FlatBuffers table, whose fields are read by their numbers."""

    def __init__(self, content: bytes, reference: int = 0) -> None:
        """Opens the table that the 32-bit offset at byte `reference` of `content` points to."""
        flatbuffers = optional_module("flatbuffers", "tflite")
        self._content = content
        (offset,) = struct.unpack_from("<I", content, reference)
        self._table = flatbuffers.table.Table(content, reference + offset)

    def _offset(self, number: int) -> int:
        """Returns a field's byte offset within the table, or 0 if the field is absent."""
        return self._table.Offset(4 + 2 * number)

    def byte(self, number: int) -> int:
        """Returns the one-byte field `number`, such as an enum, or 0 if the field is absent."""
        offset = self._offset(number)
        if not offset:
            return 0
        return self._content[self._table.Pos + offset]

    def text(self, number: int) -> str:
        """Returns a string field, or "" if the field is absent."""
        return self.array(number, "u1").tobytes().decode(errors="replace")

    def array(self, number: int, dtype: str) -> NDArray[Any]:
        """Returns a vector of numbers, which is empty if the field is absent."""
        offset = self._offset(number)
        if not offset:
            return np.zeros(0, dtype)
        length = self._table.VectorLen(offset)
        start = self._table.Vector(offset)
        return np.frombuffer(self._content, dtype, length, start)

    def table(self, number: int) -> "_Table | None":
        """Returns a nested table, or None if the field is absent."""
        offset = self._offset(number)
        if not offset:
            return None
        return _Table(self._content, self._table.Pos + offset)

    def tables(self, number: int) -> list["_Table"]:
        """Returns a vector of nested tables, which is empty if the field is absent."""
        length = len(self.array(number, "<u4"))
        if not length:
            return []
        start = self._table.Vector(self._offset(number))
        return [_Table(self._content, start + 4 * index) for index in range(length)]


def read_metadata(content: bytes, path: str) -> Metadata:
    """Parses the metadata in the bytes of a TFLite file. `path` is used in error messages."""
    try:
        subgraphs = _described_subgraphs(content)
        if not subgraphs:
            return Metadata()
        inputs = subgraphs[0].tables(2)
        outputs = subgraphs[0].tables(3)
        names = [output.text(0).casefold() for output in outputs]
        normalization = None
        if inputs:
            normalization = _normalization(inputs[0])
        output_order: list[int] = []
        if set(OUTPUT_NAMES) <= set(names):
            output_order = [names.index(name) for name in OUTPUT_NAMES]
        return Metadata(
            normalization=normalization,
            labels=_labels(outputs, content, path),
            output_order=output_order,
            box_format=_box_format(outputs),
        )
    except UserError:
        raise
    except (struct.error, zipfile.BadZipFile, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"The TFLite file {path} has damaged metadata ({error}). Export the model again."
        ) from None


def _described_subgraphs(content: bytes) -> list[_Table]:
    """Returns the metadata table of each subgraph, or an empty list if the file has no metadata."""
    model = optional_module("ai_edge_litert.schema_py_generated", "tflite").Model.GetRootAs(content)
    for index in range(model.MetadataLength()):
        entry = model.Metadata(index)
        if entry.Name() == NAME.encode():
            return _Table(bytes(model.Buffers(entry.Buffer()).DataAsNumpy())).tables(3)
    return []


def _normalization(image: _Table) -> Normalization | None:
    """Returns the normalization in the input tensor's metadata, or None if there is none."""
    for process_unit in image.tables(4):
        options = process_unit.table(1)
        if options and process_unit.byte(0) == NORMALIZATION_OPTIONS:
            mean = options.array(0, "<f4").tolist()
            stddev = options.array(1, "<f4").tolist()
            if not {len(mean), len(stddev)} <= {1, 3} or not all(stddev):
                raise ValueError(
                    f"the normalization has mean {mean} and standard deviation {stddev}"
                )
            return Normalization(mean, stddev)
    return None


def _labels(outputs: Sequence[_Table], content: bytes, path: str) -> list[str]:
    """Returns the class names from the first label file packed into the TFLite file.

    Any further label files hold translations of the names, and are ignored.
    """
    for output in outputs:
        for attached in output.tables(6):
            if attached.byte(2) in (VALUE_LABELS, _AXIS_LABELS):
                labels = zipfile.ZipFile(io.BytesIO(content)).read(attached.text(0))
                return decode(labels, path).splitlines()
    return []


def _box_format(outputs: Sequence[_Table]) -> BoxFormat:
    """Returns the box format in the output tensors' metadata, or the default format."""
    for output in outputs:
        content = output.table(3)
        if not content or content.byte(0) != BOUNDING_BOX_PROPERTIES:
            continue
        properties = content.table(1)
        if properties:
            order = properties.array(0, "<u4").tolist() or [0, 1, 2, 3]  # The schema's default.
            if sorted(order) != [0, 1, 2, 3]:
                raise ValueError(f"the box coordinate order is {order}")
            return BoxFormat(properties.byte(1), order, properties.byte(2) == _IN_PIXELS)
    return BoxFormat()
