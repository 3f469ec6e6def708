"""Presents a `supervision.DetectionDataset` as a `MemorySource`, without importing supervision."""

import os
import sys
from typing import Any

from object_detection._src.api.datasets.sequences import names_by_id, stored_form
from object_detection._src.base.errors import UserError
from object_detection._src.data.sources.description import MemoryItem, MemorySource


def is_data_set(value: object) -> bool:
    """Returns whether `value` is a `DetectionDataset`, without importing supervision."""
    return isinstance(value, getattr(sys.modules.get("supervision"), "DetectionDataset", ()))


def source_of(dataset: Any, split: str | None) -> MemorySource:
    """Returns the images, boxes and masks of a `DetectionDataset`, all in the split `split`."""
    if not is_data_set(dataset):
        raise UserError(
            f"The data set must be a supervision.DetectionDataset, not {type(dataset).__name__}."
        )
    # Before version 0.33, a data set may hold arrays, which may differ from files of their names.
    holds_images = bool(getattr(dataset, "_images_in_memory", None))

    def load(index: int) -> MemoryItem:
        path = dataset.image_paths[index]
        detections = dataset.annotations[path]
        name = os.path.basename(path)
        if not holds_images and os.path.isfile(path):  # A file is smaller than its pixels as PNG.
            image = stored_form(path)
        else:
            image = stored_form(dataset[index][1], "bgr")
            name = f"{os.path.splitext(name)[0]}.png"
        return MemoryItem(
            image=image,
            name=name,
            boxes=detections.xyxy,
            labels=detections.class_id,
            masks=detections.mask,
            is_crowd=detections.data.get("iscrowd"),
            split=split,
        )

    return MemorySource(
        kind="supervision",
        length=len(dataset),
        load=load,
        box_format="xyxy",
        normalized=False,
        class_names=names_by_id(dataset.classes),
    )
