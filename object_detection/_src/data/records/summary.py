"""Gathers statistics of the images and boxes in a data set's records."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from object_detection._src.base.wording import counted, first_few
from object_detection._src.data.images.codec import ImageInfo
from object_detection._src.data.records.examples import Example
from object_detection._src.structures.tiles import most_in_a_tile

_CLASSES_SHOWN = 20


@dataclass
class Summary:
    """Statistics of the images and boxes in the records that were read."""

    num_records: int  # In the whole data set.
    num_read: int = 0  # Less than `num_records` if records were sampled, or some are bad.
    num_empty: int = 0  # Images without an object.
    num_crowds: int = 0  # Crowd boxes with a positive weight, which are trained on.
    num_ignored: int = 0  # Crowd boxes with a weight of 0. No other count includes them.
    most_objects: int = 0  # The most objects in one image.
    most_of_one_class: int = 0  # The most objects of one class in one image.
    most_in_view: int = 0  # The most objects in one tile, or in one image without tiling.
    most_pixels: int = 0  # The pixel count of the largest image.
    boxes_by_class: collections.Counter[int] = field(default_factory=collections.Counter)
    # A histogram of box size: sqrt(box area / image area), in percent, rounded up.
    box_sides: collections.Counter[int] = field(default_factory=collections.Counter)

    def add(self, example: Example, image: ImageInfo, tile: int = 0) -> None:
        """Adds one record to the statistics. `tile` is the tile size in pixels, or 0 for none."""
        instances = example.instances
        is_object = ~instances.is_crowd | (instances.weights > 0)
        boxes = instances.boxes[is_object]
        by_class = collections.Counter(instances.classes[is_object].tolist())
        self.num_read += 1
        if len(boxes) == 0:
            self.num_empty += 1
        self.num_crowds += int(instances.is_crowd[is_object].sum())
        self.num_ignored += len(instances) - len(boxes)
        self.most_objects = max(self.most_objects, len(boxes))
        self.most_of_one_class = max([self.most_of_one_class, *by_class.values()])
        if len(boxes) > self.most_in_view:
            in_view = most_in_a_tile(boxes, (image.height, image.width), tile)
            self.most_in_view = max(self.most_in_view, in_view)
        self.most_pixels = max(self.most_pixels, image.height * image.width)
        self.boxes_by_class.update(by_class)
        sides = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))
        self.box_sides.update(np.ceil(100 * sides).astype(int).tolist())

    def describe(self, names: Mapping[int, str]) -> str:
        """Returns the statistics as text for the console. `names` holds class names by id."""
        text = counted(self.num_records, "image")
        if self.num_read < self.num_records:
            text += f"; in {self.num_read:,} of them"
        text += f", {counted(self.boxes_by_class.total(), 'box')}"
        if self.num_empty:
            text += f" ({counted(self.num_empty, 'image')} with none)"
        if self.num_ignored:
            text += f", {counted(self.num_ignored, 'ignored region')}"
        if not self.box_sides:
            return text
        counts = [f"{names.get(id_, id_)} {n:,}" for id_, n in self.boxes_by_class.most_common()]
        sides = sorted(self.box_sides)
        cumulative_counts = np.cumsum([self.box_sides[side] for side in sides])
        median_index = np.searchsorted(cumulative_counts, self.box_sides.total() / 2)
        return (
            f"{text}\n  Boxes per class: {first_few(counts, _CLASSES_SHOWN)}\n"
            f"  Box sides: {sides[0]}% to {sides[-1]}% of the image side, "
            f"median {sides[median_index]}%"
        )
