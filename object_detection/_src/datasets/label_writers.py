"""Writes a model's detections as a data set, in the forms that labelling tools read."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml
from lxml import builder, etree

from object_detection._src.config.label_map import label_map_text

_IN_VIEW = 0.5  # The score from which a keypoint is labelled.
_VISIBLE = 2  # COCO's flag for such a keypoint.


class Category(NamedTuple):
    """One of the model's classes."""

    class_id: int  # In the model's label map.
    coco_id: int
    name: str


class Label(NamedTuple):
    """One object."""

    class_id: int
    box: tuple[float, float, float, float]  # xmin, ymin, xmax, ymax, in pixels.
    mask: Mapping[str, Any] | None = None  # COCO's run-length encoding.
    keypoints: Sequence[float] = ()  # Each keypoint's x and y in pixels, and its score.


@dataclass(frozen=True)
class ImageLabels:
    """One upright image's objects."""

    file_name: str  # Without a folder. No two images have the same stem.
    height: int
    width: int
    labels: Sequence[Label]

    @property
    def stem(self) -> str:
        return os.path.splitext(self.file_name)[0]


@dataclass(frozen=True)
class LabelSet:
    """A data set to write."""

    images: Sequence[ImageLabels]
    categories: Sequence[Category]  # All of the model's, whether or not they were found.
    origin: str  # A line on where the labels come from.
    keypoint_names: Sequence[str] = ()
    keypoint_edges: Sequence[tuple[int, int]] = ()  # By indices from 0.


Files = Iterator[tuple[str, str | bytes]]  # Paths within the data set's folder, and their content.


class LabelWriter(NamedTuple):
    """One format.

    Attributes:
        image_folder: Where the images go, within the data set's folder.
        files: Yields the labels and the class list.
        split_files: For a format that must state its splits. It also takes the file names of the
            validation images.
        has_details: Whether the format holds masks and keypoints.
    """

    image_folder: str
    files: Callable[[LabelSet], Files]
    split_files: Callable[[LabelSet, Collection[str]], Files] | None = None
    has_details: bool = False


def _coco(data: LabelSet) -> Files:
    coco_ids = {category.class_id: category.coco_id for category in data.categories}
    images: list[object] = []
    annotations: list[object] = []
    for image_id, image in enumerate(data.images, start=1):
        size = {"height": image.height, "width": image.width}
        images.append({"id": image_id, "file_name": image.file_name, **size})
        for label in image.labels:
            ids = {"id": len(annotations) + 1, "image_id": image_id}
            annotations.append(ids | {"category_id": coco_ids[label.class_id]} | _coco_shape(label))
    skeleton = {}
    if data.keypoint_names:
        edges = [[start + 1, end + 1] for start, end in data.keypoint_edges]
        skeleton = {"keypoints": data.keypoint_names, "skeleton": edges}
    content = {
        "info": {"description": data.origin},
        "licenses": [],
        "categories": [{"id": x.coco_id, "name": x.name, **skeleton} for x in data.categories],
        "images": images,
        "annotations": annotations,
    }
    yield "annotations/instances_default.json", json.dumps(content)


def _coco_shape(label: Label) -> dict[str, Any]:
    xmin, ymin, xmax, ymax = label.box
    box = [round(value, 2) for value in (xmin, ymin, xmax - xmin, ymax - ymin)]
    shape = {"bbox": box, "area": round(box[2] * box[3], 2), "iscrowd": 0, "segmentation": []}
    if label.mask:
        from pycocotools import mask as rle  # The command line imports this module at its start.

        shape |= {"segmentation": label.mask, "area": int(rle.area(label.mask))}
    if label.keypoints:
        points: list[float] = []
        for start in range(0, len(label.keypoints), 3):
            x, y, score = label.keypoints[start : start + 3]
            points += [x, y, _VISIBLE] if score >= _IN_VIEW else [0, 0, 0]
        shape |= {"keypoints": points, "num_keypoints": points[2::3].count(_VISIBLE)}
    return shape


def _yolo(data: LabelSet) -> Files:
    indices = {category.class_id: index for index, category in enumerate(data.categories)}
    for image in data.images:
        rows = []
        for label in image.labels:
            xmin, ymin, xmax, ymax = label.box
            x, width = (xmin + xmax) / 2 / image.width, (xmax - xmin) / image.width
            y, height = (ymin + ymax) / 2 / image.height, (ymax - ymin) / image.height
            rows.append(f"{indices[label.class_id]} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n")
        yield f"labels/{image.stem}.txt", "".join(rows)
    yield "labels/classes.txt", _class_list(data)


def _yolo_splits(data: LabelSet, validation: Collection[str]) -> Files:
    """Lists of images, so that all stay in the one folder that a labelling tool opens."""
    lines: dict[str, list[str]] = {"train": [], "val": []}
    for image in data.images:
        split = "val" if image.file_name in validation else "train"
        lines[split].append(f"./images/{image.file_name}\n")
    settings: dict[str, object] = {"description": data.origin}
    for split, own in lines.items():
        settings[split] = f"{split}.txt"
        yield f"{split}.txt", "".join(own)
    settings["names"] = {index: category.name for index, category in enumerate(data.categories)}
    yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)


def _class_list(data: LabelSet) -> str:
    return "".join(f"{category.name}\n" for category in data.categories)


def _voc(data: LabelSet) -> Files:
    tag = builder.E
    names = {category.class_id: category.name for category in data.categories}
    for image in data.images:
        sizes = {"width": image.width, "height": image.height, "depth": 3}
        root = tag.annotation(
            tag.folder("JPEGImages"),
            tag.filename(image.file_name),
            tag.source(tag.annotation(data.origin)),
            tag.size(*(tag(key, str(value)) for key, value in sizes.items())),
            tag.segmented("0"),
        )
        for label in image.labels:
            xmin, ymin, xmax, ymax = map(round, label.box)  # Some tools read whole numbers only.
            xmin, ymin = min(xmin, image.width - 1), min(ymin, image.height - 1)
            edges = {"xmin": xmin, "ymin": ymin, "xmax": max(xmax, xmin + 1)}
            edges["ymax"] = max(ymax, ymin + 1)
            root.append(
                tag.object(
                    tag.name(names[label.class_id]),
                    tag.pose("Unspecified"),
                    tag.truncated("0"),
                    tag.difficult("0"),
                    tag.bndbox(*(tag(key, str(value)) for key, value in edges.items())),
                )
            )
        text = etree.tostring(root, encoding="utf-8", pretty_print=True)
        yield f"Annotations/{image.stem}.xml", text
    yield "label_map.pbtxt", label_map_text(names)


WRITERS = {
    "coco": LabelWriter("images", _coco, has_details=True),
    "yolo": LabelWriter("images", _yolo, _yolo_splits),
    "voc": LabelWriter("JPEGImages", _voc),
}
