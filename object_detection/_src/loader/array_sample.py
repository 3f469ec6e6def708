"""Defines `ArraySample`: an image and its ground truth in NumPy, before conversion to tensors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.data.records.source import DecodedRecord
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.instances import NO_CLASS
from object_detection._src.structures.instances import Instances

_WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)


class ArraySample(NamedTuple):
    """An image, its ground-truth objects and the regions that the loss ignores, in NumPy."""

    image: NDArray[np.uint8]  # [H, W, 3].
    instances: Instances
    ignored: IgnoredRegions  # Its fields are NumPy arrays here, not tensors.

    @classmethod
    def of(cls, record: DecodedRecord, num_classes: int) -> "ArraySample":
        """Builds a sample from a decoded record, including the regions that the loss ignores.

        A crowd annotation with a weight of 0 becomes a region in which every class is ignored. The
        crowd stays in the list of objects with the class `NO_CLASS`, so that object indices still
        match the record's. If only some classes were annotated in the record, the remaining classes
        are ignored in the whole image.
        """
        instances = record.instances
        is_region = instances.is_crowd & (instances.weights == 0)
        boxes = instances.boxes[is_region]
        classes = np.ones((len(boxes), num_classes), bool)
        if is_region.any():
            instances = replace(instances, classes=np.where(is_region, NO_CLASS, instances.classes))
        if record.example.labelled_classes is not None:
            ids = np.arange(1, num_classes + 1)
            is_unlabelled = ~np.isin(ids, list(record.example.labelled_classes))
            boxes = np.vstack([boxes, _WHOLE_IMAGE])
            classes = np.vstack([classes, is_unlabelled])
        return cls(record.image, instances, IgnoredRegions(boxes, classes))
