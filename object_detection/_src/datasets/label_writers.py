"""Writes a model's detections as a data set, in the forms that labelling tools read."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml
from lxml import builder, etree


class Label(NamedTuple):
    """One object."""

    name: str
    box: tuple[float, float, float, float]  # xmin, ymin, xmax, ymax, in pixels.
    mask: Mapping[str, Any] | None = None  # COCO's run-length encoding.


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


Files = Iterator[tuple[str, str | bytes]]  # Paths within the data set's folder, and their content.


class LabelWriter(NamedTuple):
    """One format. `files` takes the images, the class names, and a line on their origin."""

    image_folder: str
    files: Callable[[Sequence[ImageLabels], Sequence[str], str], Files]
    has_masks: bool = False


def _coco(images: Sequence[ImageLabels], names: Sequence[str], origin: str) -> Files:
    ids, annotations = {name: id_ for id_, name in enumerate(names, start=1)}, list[object]()
    for image_id, image in enumerate(images, start=1):
        for name, (xmin, ymin, xmax, ymax), mask in image.labels:
            box = [round(value, 2) for value in (xmin, ymin, xmax - xmin, ymax - ymin)]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": ids[name],
                    "bbox": box,
                    "area": round(box[2] * box[3], 2),
                    "iscrowd": 0,
                    "segmentation": mask or [],
                }
            )
    content = {
        "info": {"description": origin},
        "licenses": [],
        "categories": [{"id": id_, "name": name} for name, id_ in ids.items()],
        "images": [
            {"id": id_, "file_name": image.file_name, "height": image.height, "width": image.width}
            for id_, image in enumerate(images, start=1)
        ],
        "annotations": annotations,
    }
    yield "annotations/instances_default.json", json.dumps(content)


def _yolo(images: Sequence[ImageLabels], names: Sequence[str], origin: str) -> Files:
    indices = {name: index for index, name in enumerate(names)}
    for image in images:
        rows = []
        for name, (xmin, ymin, xmax, ymax), _ in image.labels:
            x, width = (xmin + xmax) / 2 / image.width, (xmax - xmin) / image.width
            y, height = (ymin + ymax) / 2 / image.height, (ymax - ymin) / image.height
            rows.append(f"{indices[name]} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n")
        yield f"labels/{image.stem}.txt", "".join(rows)
    settings = {"description": origin, "train": "images", "names": dict(enumerate(names))}
    yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    yield "labels/classes.txt", "".join(f"{name}\n" for name in names)


def _voc(images: Sequence[ImageLabels], names: Sequence[str], origin: str) -> Files:
    tag = builder.E
    for image in images:
        sizes = {"width": image.width, "height": image.height, "depth": 3}
        root = tag.annotation(
            tag.folder("JPEGImages"),
            tag.filename(image.file_name),
            tag.source(tag.annotation(origin)),
            tag.size(*(tag(key, str(value)) for key, value in sizes.items())),
            tag.segmented("0"),
        )
        for name, box, _ in image.labels:
            xmin, ymin, xmax, ymax = map(round, box)  # Some tools read whole numbers only.
            xmin, ymin = min(xmin, image.width - 1), min(ymin, image.height - 1)
            edges = {"xmin": xmin, "ymin": ymin, "xmax": max(xmax, xmin + 1)}
            edges["ymax"] = max(ymax, ymin + 1)
            root.append(
                tag.object(
                    tag.name(name),
                    tag.pose("Unspecified"),
                    tag.truncated("0"),
                    tag.difficult("0"),
                    tag.bndbox(*(tag(key, str(value)) for key, value in edges.items())),
                )
            )
        text = etree.tostring(root, encoding="utf-8", pretty_print=True)
        yield f"Annotations/{image.stem}.xml", text


WRITERS = {
    "coco": LabelWriter("images", _coco, has_masks=True),
    "yolo": LabelWriter("images", _yolo),
    "voc": LabelWriter("JPEGImages", _voc),
}
