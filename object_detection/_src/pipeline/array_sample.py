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
    """An image with its objects and its ignored regions, all as NumPy arrays."""

    image: NDArray[np.uint8]  # [H, W, 3].
    instances: Instances
    ignored: IgnoredRegions  # Its fields are NumPy arrays here, not tensors.

    @classmethod
    def of(cls, record: DecodedRecord, num_classes: int) -> "ArraySample":
        """Builds a sample from a decoded record, and derives the sample's ignored regions.

        A crowd with a weight of 0 becomes a region that ignores every class. The crowd keeps its
        row among the objects, with `NO_CLASS`, so that a batch's rows line up with the record's. If
        the record is labelled for only some classes, the whole image becomes a region that ignores
        the other classes.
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
