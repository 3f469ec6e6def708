"""Stores instance masks cropped to their bounding boxes, to use less memory than full masks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pycocotools import mask as coco_mask

from object_detection._src.structures.orientations import ORIENTATIONS, apply_orientation

Size = tuple[int, int]  # Height and width, in pixels.
Rle = dict[str, Any]  # COCO's run-length encoding: a `size`, and `counts` as a string.


@dataclass(frozen=True, eq=False)
class CroppedMask:
    """One object's binary mask, stored as a rectangular crop and its position in the image.

    `np.asarray(mask)` gives the mask at the image's size, as bool [H, W].

    Attributes:
        pixels: The crop, as bool [h, w], true on the object. Outside the crop, the mask is false.
        top: The image's row at which the crop starts.
        left: The image's column at which the crop starts.
        image_size: The image's height and width.
    """

    pixels: NDArray[np.bool_] = field(repr=False)
    top: int
    left: int
    image_size: Size

    @staticmethod
    def empty(image_size: Size) -> "CroppedMask":
        return CroppedMask(np.zeros((0, 0), bool), 0, 0, image_size)

    @staticmethod
    def from_array(mask: NDArray[Any]) -> "CroppedMask":
        """Crops a full-image mask [H, W] to its bounding box. Positive values are foreground."""
        is_object = mask > 0
        height, width = is_object.shape
        rows = np.flatnonzero(is_object.any(axis=1))
        if not rows.size:
            return CroppedMask.empty((height, width))
        band = is_object[rows[0] : rows[-1] + 1]
        columns = np.flatnonzero(band.any(axis=0))
        pixels = band[:, columns[0] : columns[-1] + 1].copy()
        return CroppedMask(pixels, int(rows[0]), int(columns[0]), (height, width))

    @staticmethod
    def from_runs(runs: Iterable[int], image_size: Size) -> "CroppedMask":
        """Decodes COCO run lengths, which are column-major and start with background."""
        edges = np.cumsum(np.fromiter(runs, np.int64))
        stops = edges[1::2]
        starts = edges[::2][: len(stops)]
        is_nonempty = starts < stops
        starts = starts[is_nonempty]
        stops = stops[is_nonempty]
        if not starts.size:
            return CroppedMask.empty(image_size)
        first_columns, first_rows = np.divmod(starts, image_size[0])
        last_columns, last_rows = np.divmod(stops - 1, image_size[0])
        if (first_columns == last_columns).all():
            top = int(first_rows.min())
            height = int(last_rows.max()) + 1 - top
        else:  # A run goes on from the bottom of one column to the top of the next.
            top = 0
            height = image_size[0]
        left = int(first_columns[0])
        width = int(last_columns[-1]) + 1 - left
        starts_in_box = (first_columns - left) * height + first_rows - top
        edges_in_box = np.column_stack([starts_in_box, starts_in_box + stops - starts]).ravel()
        lengths = np.diff(edges_in_box, prepend=0, append=height * width)
        by_column = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
        return CroppedMask(by_column.reshape(width, height).T, top, left, image_size)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The crop's top, left, bottom and right, in pixels. Bottom and right are exclusive."""
        height, width = self.pixels.shape
        return self.top, self.left, self.top + height, self.left + width

    @property
    def area(self) -> int:
        """The mask's area: the number of foreground pixels."""
        return int(np.count_nonzero(self.pixels))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        top, left, bottom, right = self.box
        whole = np.zeros(self.image_size, bool if dtype is None else dtype)
        whole[top:bottom, left:right] = self.pixels
        return whole

    def to_rle(self) -> Rle:
        """Returns the mask of the whole image in COCO's compressed run-length encoding."""
        height, width = map(int, self.image_size)
        columns, rows = np.nonzero(np.diff(self.pixels.T, axis=1, prepend=False, append=False))
        edges, counts = np.unique(
            (columns + self.left) * height + rows + self.top, return_counts=True
        )
        # Where a run continues into the next column, an edge appears twice, and both are dropped.
        edges = edges[(counts == 1) & (edges < height * width)]
        runs = np.diff(edges, prepend=0, append=height * width).tolist()
        rle = coco_mask.frPyObjects({"size": [height, width], "counts": runs}, height, width)
        return {"size": [height, width], "counts": rle["counts"].decode()}

    def sampled(self, rows: NDArray[Any], columns: NDArray[Any]) -> "CroppedMask":
        """Selects the given image rows and columns from the mask, to crop or resize it.

        The result equals `full_mask[rows][:, columns]`. Both index arrays must be ascending.
        """
        top, left, bottom, right = self.box
        new_top, new_bottom = np.searchsorted(rows, [top, bottom]).tolist()
        new_left, new_right = np.searchsorted(columns, [left, right]).tolist()
        pixels = self.pixels[rows[new_top:new_bottom] - top][:, columns[new_left:new_right] - left]
        return CroppedMask(pixels, new_top, new_left, (len(rows), len(columns)))

    def resized(self, image_size: Size) -> "CroppedMask":
        """Resizes the mask to a new image size, by nearest-neighbour sampling at pixel centres."""
        if image_size == self.image_size:
            return self
        rows = _nearest_indices(self.image_size[0], image_size[0])
        columns = _nearest_indices(self.image_size[1], image_size[1])
        return self.sampled(rows, columns)

    def apply_orientation(self, orientation: int) -> "CroppedMask":
        """Returns the mask rotated and flipped as an EXIF orientation (1 to 8) prescribes."""
        is_transposed, flips_y, flips_x = ORIENTATIONS[orientation]
        top, left, bottom, right = self.box
        height, width = self.image_size
        if is_transposed:
            top, left, bottom, right = left, top, right, bottom
            height, width = width, height
        if flips_y:
            top = height - bottom
        if flips_x:
            left = width - right
        pixels = apply_orientation(self.pixels.view(np.uint8), orientation).view(bool)
        return CroppedMask(pixels, top, left, (height, width))


def _nearest_indices(old_length: int, new_length: int) -> NDArray[Any]:
    """Returns, for each pixel of a resized axis, the index of the old pixel under its centre."""
    return (2 * np.arange(new_length) + 1) * old_length // (2 * new_length)


class CroppedMasks:
    """The cropped masks of one image's objects, indexable by an integer, a slice or an array.

    `np.asarray(masks)` gives the masks at the image's size, as bool [N, H, W].
    """

    def __init__(self, masks: Iterable[CroppedMask], image_size: Size) -> None:
        self._masks = list(masks)
        self.image_size = image_size

    @property
    def nbytes(self) -> int:
        return sum(mask.pixels.nbytes for mask in self)

    def __len__(self) -> int:
        return len(self._masks)

    def __iter__(self) -> Iterator[CroppedMask]:
        return iter(self._masks)

    @overload
    def __getitem__(self, rows: int) -> CroppedMask: ...
    @overload
    def __getitem__(self, rows: slice | NDArray[Any]) -> "CroppedMasks": ...
    def __getitem__(self, rows: int | slice | NDArray[Any]) -> "CroppedMask | CroppedMasks":
        if isinstance(rows, int | np.integer):
            return self._masks[rows]
        chosen = (self._masks[row] for row in np.arange(len(self))[rows])
        return CroppedMasks(chosen, self.image_size)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        whole = np.zeros((len(self), *self.image_size), bool if dtype is None else dtype)
        for row, mask in enumerate(self):
            top, left, bottom, right = mask.box
            whole[row, top:bottom, left:right] = mask.pixels
        return whole

    def sampled(self, rows: NDArray[Any], columns: NDArray[Any]) -> "CroppedMasks":
        """Selects the given image rows and columns from every mask, to crop or resize them."""
        masks = (mask.sampled(rows, columns) for mask in self)
        return CroppedMasks(masks, (len(rows), len(columns)))

    def resized(self, image_size: Size) -> "CroppedMasks":
        """Returns all masks resized to a new image size, by nearest-neighbour sampling."""
        return CroppedMasks((mask.resized(image_size) for mask in self), image_size)
