"""Adapts a Hugging Face data set to `MemorySource`, our type for labelled images in memory.

This module never imports Hugging Face's `datasets` library, because a program that has such a data
set has already imported it.
"""

import bisect
import itertools
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from object_detection._src.api.datasets.sequences import names_by_id, stored_form
from object_detection._src.base.errors import UserError
from object_detection._src.data.sources.description import MemoryItem, MemorySource

_OBJECTS = "objects"
_BOX_KEYS = ("bbox", "bboxes", "boxes", "box")
_LABEL_KEYS = ("category", "categories", "label", "labels", "category_id", "class", "classes")


def is_data_set(value: object) -> bool:
    """Returns whether `value` is any kind of data set of the `datasets` library."""
    return any(kind.__module__.startswith("datasets.") for kind in type(value).__mro__)


def source_of(
    dataset: Any,
    *,
    box_format: str,
    normalized: bool,
    class_names: Mapping[int, str],
    keypoint_names: Sequence[str],
    label_key: str | None,
) -> MemorySource:
    """Returns the labelled images of all splits. See `Dataset.from_hugging_face`."""
    splits = [_Split.open(part, name, label_key) for name, part in _parts_by_split(dataset).items()]
    starts = [0, *itertools.accumulate(len(split.rows) for split in splits)]
    declared_names = {split.class_names for split in splits if split.class_names}
    if not class_names and len(declared_names) > 1:
        raise UserError(
            "The splits of the Hugging Face data set use different class ids. Make a separate "
            "`Dataset` from each split, and pass them as a list."
        )

    def load(index: int) -> MemoryItem:
        number = bisect.bisect_right(starts, index) - 1
        return splits[number].item(index - starts[number])

    return MemorySource(
        kind="hugging_face",
        length=starts[-1],
        load=load,
        box_format=box_format,
        normalized=normalized,
        class_names=class_names or names_by_id(next(iter(declared_names), None)),
        keypoint_names=keypoint_names,
    )


def _parts_by_split(dataset: Any) -> dict[str | None, Any]:
    """Returns a dict from split name to `datasets.Dataset`, given a Hugging Face data set.

    A `DatasetDict` gives one item for each of its splits. A single `Dataset` gives one item, with
    the key None.
    """
    if is_data_set(dataset):
        library = sys.modules["datasets"]
        if isinstance(dataset, library.DatasetDict):
            return {str(name): part for name, part in dataset.items()}
        # A lone data set's `split` is no guide: both results of `train_test_split` keep "train".
        if isinstance(dataset, library.Dataset):
            return {None: dataset}
    raise UserError(
        "The data set must be a datasets.Dataset or a datasets.DatasetDict, not "
        f"{type(dataset).__name__}. A streamed data set cannot be indexed, so load it without "
        "`streaming=True`."
    )


@dataclass(frozen=True)
class _Split:
    """One `datasets.Dataset`, and the columns and keys that hold its images and labels."""

    name: str | None
    rows: Any  # It gives plain Python values, and images as their files' bytes or paths.
    image_column: str
    box_key: str
    label_key: str
    class_names: tuple[str, ...]  # Those of the `ClassLabel` feature, if there is one.

    @classmethod
    def open(cls, dataset: Any, name: str | None, label_key: str | None) -> "_Split":
        """Finds a split's image column and label keys.

        Raises `UserError` if a column or a key is missing or ambiguous.
        """
        image_feature = sys.modules["datasets"].Image
        features = dataset.features
        images = [key for key, feature in features.items() if isinstance(feature, image_feature)]
        if "image" in images:
            images = ["image"]
        keys = _element_of(features.get(_OBJECTS))
        if len(images) != 1 or not isinstance(keys, Mapping):
            raise UserError(
                f"The data set has the columns {', '.join(features)}. It needs one column of the "
                f"type datasets.Image, and a column {_OBJECTS!r} with boxes and classes. For "
                "another layout, use `Dataset.from_arrays` on its columns."
            )
        label_key = _only_key(keys, [label_key] if label_key else _LABEL_KEYS, "classes")
        return cls(
            name=name,
            rows=dataset.with_format(None).cast_column(images[0], image_feature(decode=False)),
            image_column=images[0],
            box_key=_only_key(keys, _BOX_KEYS, "boxes"),
            label_key=label_key,
            class_names=tuple(getattr(_element_of(keys[label_key]), "names", ())),
        )

    def item(self, index: int) -> MemoryItem:
        """Loads one row. The row's objects may be a dict of lists or a list of dicts."""
        row = self.rows[index]
        objects = row[_OBJECTS] or {}
        if not isinstance(objects, Mapping):
            objects = {key: [each[key] for each in objects] for key in objects[0]}
        file = row[self.image_column]
        if file is None:
            raise UserError("the image is missing. Add the image, or filter out this row.")
        size = None
        if row.get("height") and row.get("width"):
            size = int(row["height"]), int(row["width"])
        return MemoryItem(
            image=stored_form(file["bytes"] or file["path"]),
            name=os.path.basename(file["path"] or ""),
            boxes=objects.get(self.box_key),
            labels=objects.get(self.label_key),
            segmentations=objects.get("segmentation") or None,
            keypoints=_keypoint_array(objects.get("keypoints")),
            is_crowd=objects.get("iscrowd") or None,
            split=self.name,
            size=size,
        )


def _element_of(feature: Any) -> Any:
    """Returns the element type of a Hugging Face list feature, or any other feature unchanged."""
    if isinstance(feature, list):
        return feature[0]
    return getattr(feature, "feature", feature)


def _only_key(keys: Mapping[str, Any], candidates: Sequence[str], meaning: str) -> str:
    """Returns the only entry of `candidates` that is in `keys`, or else raises `UserError`."""
    found = [key for key in candidates if key in keys]
    if len(found) == 1:
        return found[0]
    advice = f"Rename the right key to {candidates[0]!r}."
    if meaning == "classes":
        advice = "Pass the right key as `label_key=`."
    raise UserError(
        f"The objects in the column {_OBJECTS!r} have the keys {', '.join(keys)}, and it is "
        f"unclear which key holds the {meaning}. {advice}"
    )


def _keypoint_array(objects: Sequence[Any] | None) -> Any:
    """Converts the keypoints of one image's objects to a list of [K, 2] or [K, 3] arrays.

    `objects` holds each object's keypoints. A flat list of numbers is read as COCO's (x, y,
    visibility) triples. An object without keypoints gets an array of NaN. If no object has
    keypoints, the result is None.
    """
    if not (objects and any(objects)):
        return None
    arrays = [np.array(points or [], float) for points in objects]
    arrays = [
        array.reshape(-1, 3) if array.ndim == 1 and not array.size % 3 else array
        for array in arrays
    ]
    missing = np.full(max(arrays, key=np.size).shape, np.nan)
    return [array if array.size else missing for array in arrays]
