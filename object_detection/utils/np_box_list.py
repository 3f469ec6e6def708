"""A NumPy container for boxes and their per-box fields, such as scores."""

import numpy as np

from object_detection._src.base.errors import UserError
from object_detection.utils.np_box_ops import Array


class BoxList:
    """Holds float boxes [N, 4] as ymin, xmin, ymax, xmax, and named fields with a row per box.

    Invalid arguments raise `UserError`, which is a `ValueError`.

    Example:
        boxes = BoxList(np.array([[0.1, 0.1, 0.5, 0.5]]))
        boxes.add_field("scores", np.array([0.9]))
    """

    def __init__(self, data: Array) -> None:
        if not isinstance(data, np.ndarray):
            raise UserError(f"Boxes must be a NumPy array, not a {type(data).__name__}.")
        if data.shape[1:] != (4,) or data.dtype.kind != "f":
            raise UserError(
                f"Boxes must be floats of shape [N, 4], not {data.dtype} of shape "
                f"{list(data.shape)}."
            )
        is_inverted = (data[:, :2] > data[:, 2:]).any(axis=1)
        if is_inverted.any():
            raise UserError(
                f"The box {data[is_inverted][0]} has a minimum above its maximum. Give boxes as "
                "ymin, xmin, ymax, xmax."
            )
        self.data = {"boxes": data}

    def num_boxes(self) -> int:
        return len(self.get())

    def get(self) -> Array:
        """Returns the boxes [N, 4]."""
        return self.data["boxes"]

    def get_coordinates(self) -> list[Array]:
        """Returns four arrays [N]: the boxes' ymin, xmin, ymax and xmax."""
        return list(self.get().T)

    def get_extra_fields(self) -> list[str]:
        """Returns the names of all fields except "boxes"."""
        return [name for name in self.data if name != "boxes"]

    def has_field(self, field: str) -> bool:
        return field in self.data

    def get_field(self, field: str) -> Array:
        if field not in self.data:
            raise UserError(
                f"The box list has no field {field!r}. Its fields are {', '.join(self.data)}."
            )
        return self.data[field]

    def add_field(self, field: str, field_data: Array) -> None:
        if field in self.data:
            raise UserError(f"The box list already has a field {field!r}. Use another name.")
        if field_data.shape[:1] != (self.num_boxes(),):
            raise UserError(
                f"The field {field!r} has shape {list(field_data.shape)}, but needs one row for "
                f"each of the {self.num_boxes()} boxes."
            )
        self.data[field] = field_data
