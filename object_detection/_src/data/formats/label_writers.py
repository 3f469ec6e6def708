"""Writes a model's detections as COCO, YOLO or PASCAL VOC annotations, for labelling tools."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml
from lxml import builder, etree

from object_detection._src.config.label_map import label_map_text

_MIN_KEYPOINT_SCORE = 0.5  # A keypoint with a lower score is written as not labelled.
_VISIBLE = 2  # COCO's visibility flag for a labelled, visible keypoint.


class Category(NamedTuple):
    """One of the model's classes."""

    class_id: int  # In the model's label map.
    coco_id: int
    name: str


class Label(NamedTuple):
    """One detected object, to be written as an annotation."""

    class_id: int
    box: tuple[float, float, float, float]  # xmin, ymin, xmax, ymax, in pixels.
    mask: Mapping[str, Any] | None = None  # COCO's run-length encoding.
    keypoints: Sequence[float] = ()  # Each keypoint's x and y in pixels, and its score.


@dataclass(frozen=True)
class ImageLabels:
    """One image's detections to write as labels, and its size with EXIF orientation applied."""

    file_name: str  # Without a folder. No two images have the same stem.
    height: int
    width: int
    labels: Sequence[Label]

    @property
    def stem(self) -> str:
        return os.path.splitext(self.file_name)[0]


@dataclass(frozen=True)
class LabelSet:
    """The labelled images and the classes of a data set that is to be written."""

    images: Sequence[ImageLabels]
    categories: Sequence[Category]  # All of the model's classes, detected or not.
    origin: str  # One line of text that says where the labels come from.
    keypoint_names: Sequence[str] = ()
    keypoint_edges: Sequence[tuple[int, int]] = ()  # Pairs of keypoint indices, from 0.


Files = Iterator[tuple[str, str | bytes]]  # Paths within the data set's folder, and their content.


class LabelWriter(NamedTuple):
    """Describes how to write a data set in one annotation format.

    Attributes:
        image_folder: The images' folder, relative to the data set's folder.
        files: A function that yields the path and content of each annotation file and class list.
        split_files: A function that yields the files that define the splits, given the labels and
            the file names of the validation images. None if the format does not need splits.
        has_details: Whether the format holds masks and keypoints.
    """

    image_folder: str
    files: Callable[[LabelSet], Files]
    split_files: Callable[[LabelSet, Collection[str]], Files] | None = None
    has_details: bool = False


def _coco_files(data: LabelSet) -> Files:
    """Yields the path and content of one COCO JSON file with all annotations."""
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
    categories = [
        {"id": category.coco_id, "name": category.name, **skeleton} for category in data.categories
    ]
    content = {
        "info": {"description": data.origin},
        "licenses": [],
        "categories": categories,
        "images": images,
        "annotations": annotations,
    }
    yield "annotations/instances_default.json", json.dumps(content)


def _coco_shape(label: Label) -> dict[str, Any]:
    """Returns the box, area, mask and keypoint fields of one COCO annotation."""
    xmin, ymin, xmax, ymax = label.box
    box = [round(value, 2) for value in (xmin, ymin, xmax - xmin, ymax - ymin)]
    shape = {"bbox": box, "area": round(box[2] * box[3], 2), "iscrowd": 0, "segmentation": []}
    if label.mask:
        # Imported here because the command line imports this module at start-up.
        from pycocotools import mask as rle

        shape |= {"segmentation": label.mask, "area": int(rle.area(label.mask))}
    if label.keypoints:
        points: list[float] = []
        for start in range(0, len(label.keypoints), 3):
            x, y, score = label.keypoints[start : start + 3]
            if score >= _MIN_KEYPOINT_SCORE:
                points += [x, y, _VISIBLE]
            else:
                points += [0, 0, 0]
        shape |= {"keypoints": points, "num_keypoints": points[2::3].count(_VISIBLE)}
    return shape


def _yolo_files(data: LabelSet) -> Files:
    """Yields the path and content of each image's YOLO label file, and of the class list."""
    indices = {category.class_id: index for index, category in enumerate(data.categories)}
    for image in data.images:
        rows = []
        for label in image.labels:
            xmin, ymin, xmax, ymax = label.box
            x = (xmin + xmax) / 2 / image.width
            y = (ymin + ymax) / 2 / image.height
            width = (xmax - xmin) / image.width
            height = (ymax - ymin) / image.height
            rows.append(f"{indices[label.class_id]} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n")
        yield f"labels/{image.stem}.txt", "".join(rows)
    yield "labels/classes.txt", _class_list(data)


def _yolo_split_files(data: LabelSet, validation: Collection[str]) -> Files:
    """Yields train.txt, val.txt and data.yaml, given the file names of the validation images.

    The splits are defined by lists of images rather than by subfolders, so that a labelling tool
    can open all images in one folder.
    """
    lines: dict[str, list[str]] = {"train": [], "val": []}
    for image in data.images:
        split = "val" if image.file_name in validation else "train"
        lines[split].append(f"./images/{image.file_name}\n")
    settings: dict[str, object] = {"description": data.origin}
    for split, split_lines in lines.items():
        settings[split] = f"{split}.txt"
        yield f"{split}.txt", "".join(split_lines)
    settings["names"] = {index: category.name for index, category in enumerate(data.categories)}
    yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)


def _class_list(data: LabelSet) -> str:
    return "".join(f"{category.name}\n" for category in data.categories)


def _voc_files(data: LabelSet) -> Files:
    """Yields the path and content of each image's PASCAL VOC XML file, and of the label map."""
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
            # Rounding must leave the box at least one pixel wide and high.
            xmin = min(xmin, image.width - 1)
            ymin = min(ymin, image.height - 1)
            xmax = max(xmax, xmin + 1)
            ymax = max(ymax, ymin + 1)
            edges = {"xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax}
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
    "coco": LabelWriter("images", _coco_files, has_details=True),
    "yolo": LabelWriter("images", _yolo_files, _yolo_split_files),
    "voc": LabelWriter("JPEGImages", _voc_files),
}
