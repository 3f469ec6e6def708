"""Counts a data set's images and boxes, by class, by split and by size."""

import array
import collections
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.inspection.reading import InspectedData

_SIDE_EDGES = (8, 16, 32, 64, 128, 256, 512)
_PERCENT_EDGES = (1, 2, 5, 10, 20, 50, 80)
_ASPECT_EDGES = (0.25, 0.5, 0.8, 1.25, 2, 4)
_COUNT_EDGES = (1, 2, 3, 6, 11, 21, 51, 101)
_COUNT_NAMES = ("0", "1", "2", "3-5", "6-10", "11-20", "21-50", "51-100", "over 100")
_IMAGE_SIZES_LISTED = 7


@dataclass
class ClassCounts:
    """The statistics of one class: its numbers of boxes and images, and its median box size.

    Crowd annotations and ignored regions are not counted.
    """

    boxes_by_split: collections.Counter[str] = field(default_factory=collections.Counter)
    num_images: int = 0
    median_side: float = 0  # Of the square roots of the boxes' areas, in pixels.

    @property
    def num_boxes(self) -> int:
        return self.boxes_by_split.total()


@dataclass(frozen=True)
class Counts:
    """A data set's statistics: counts by class and by split, and histograms of the box sizes."""

    classes: dict[int, ClassCounts]  # By class id.
    images_by_split: collections.Counter[str]
    histograms: dict[str, dict[str, int]]  # By title, and then by the name of the bin.

    @property
    def num_boxes(self) -> int:
        return sum(counts.num_boxes for counts in self.classes.values())


def count(data: InspectedData) -> Counts:
    classes = {class_id: ClassCounts() for class_id in data.names}
    sides_by_class: dict[int, array.array[float]] = {key: array.array("f") for key in classes}
    percents = array.array("f")
    aspects = array.array("f")
    boxes_per_image = []
    image_sizes = collections.Counter[str]()
    for image, sample in zip(data.images, data.labelled.samples, strict=False):
        height, width = sample.picture.size
        image_sizes[f"{width}x{height}"] += 1
        ids = []
        for shape, box in zip(sample.shapes, sample.boxes.tolist(), strict=True):
            if shape.is_crowd:
                continue
            class_id = data.class_ids[shape.name]
            ids.append(class_id)
            classes[class_id].boxes_by_split[image.split] += 1
            top, left, bottom, right = box
            share = (bottom - top) * (right - left)
            sides_by_class[class_id].append((share * height * width) ** 0.5)
            percents.append(100 * share**0.5)
            aspects.append((right - left) * width / ((bottom - top) * height))
        boxes_per_image.append(len(ids))
        for class_id in set(ids):
            classes[class_id].num_images += 1
    for class_id, sides in sides_by_class.items():
        if sides:
            classes[class_id].median_side = float(np.median(sides))
    all_sides = np.fromiter(itertools.chain.from_iterable(sides_by_class.values()), np.float32)
    histograms = {
        "Box size in pixels": _histogram(all_sides, _SIDE_EDGES),
        "Box size in % of the image's side": _histogram(percents, _PERCENT_EDGES),
        "Box width over height": _histogram(aspects, _ASPECT_EDGES),
        "Boxes in an image": _histogram(boxes_per_image, _COUNT_EDGES, _COUNT_NAMES),
        "Image size": _commonest(image_sizes),
    }
    return Counts(
        classes=classes,
        images_by_split=collections.Counter(image.split for image in data.images),
        histograms={title: bins for title, bins in histograms.items() if any(bins.values())},
    )


def _histogram(
    values: Sequence[float] | NDArray[Any], edges: Sequence[float], names: Sequence[str] = ()
) -> dict[str, int]:
    """Returns the number of values in each bin, by the bin's name.

    `edges` are the boundaries between the bins. The first and the last bin are open-ended. `names`
    replaces the default names of the bins, such as "under 8" and "8-16".
    """
    if not names:
        between = (f"{low:g}-{high:g}" for low, high in itertools.pairwise(edges))
        names = [f"under {edges[0]:g}", *between, f"over {edges[-1]:g}"]
    counts = np.bincount(np.digitize(values, edges), minlength=len(names))
    return dict(zip(names, counts.tolist(), strict=True))


def _commonest(counts: collections.Counter[str]) -> dict[str, int]:
    listed = dict(counts.most_common(_IMAGE_SIZES_LISTED))
    if len(counts) > len(listed):
        listed["others"] = counts.total() - sum(listed.values())
    return listed
