"""One record's image and ground truth as NumPy arrays, before they become a `Sample`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.source import DecodedRecord
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.instances import NO_CLASS

_WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)


class ArraySample(NamedTuple):
    """An image, its objects and its ignored regions."""

    image: NDArray[np.uint8]  # [H, W, 3].
    instances: Instances
    ignored: IgnoredRegions  # Of arrays.

    @classmethod
    def of(cls, record: DecodedRecord, num_classes: int) -> "ArraySample":
        """Turns a record's crowds of weight 0, and its unlabelled classes, into ignored regions.

        Such a crowd keeps its row, without a class, so that a batch's rows stay the record's.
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
