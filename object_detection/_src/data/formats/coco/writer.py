"""Writes COCO JSON: one annotation file for each split, with all images in one folder."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from pycocotools import mask as coco_mask

from object_detection._src.base.findings import Findings
from object_detection._src.data.formats.annotations import Shape
from object_detection._src.data.formats.outlines import to_mask
from object_detection._src.data.formats.writing.label_set import (
    Files,
    ImageLabels,
    LabelSet,
    LabelWriter,
)
from object_detection._src.structures.masks import Size
from object_detection._src.structures.skeleton import Skeleton

_DECIMALS = 2


def _files(data: LabelSet, findings: Findings) -> Files:
    """Yields the path and the text of one COCO JSON file for each split.

    Images that are in no split go in one more file, instances_default.json.
    """
    _report_losses(data, findings)
    groups = data.by_split
    without_split = [image for image in data.images if not image.splits]
    if without_split:
        groups["default"] = without_split
    posed_classes = {
        label.class_id for image in data.images for label in image.labels if label.shape.keypoints
    }
    for split, images in groups.items():
        head = {
            "info": {"description": data.origin},
            "licenses": [],
            "categories": _categories(data, posed_classes),
            "images": [_image(number, image, split) for number, image in enumerate(images, 1)],
        }
        # Each annotation becomes text at once, which takes a fraction of a dict's memory.
        annotations = ", ".join(map(json.dumps, _annotations(data, images, posed_classes)))
        text = f'{json.dumps(head).removesuffix("}")}, "annotations": [{annotations}]}}'
        yield f"annotations/instances_{split}.json", text


def _report_losses(data: LabelSet, findings: Findings) -> None:
    if any(label.shape.is_crowd for image in data.images for label in image.labels):
        findings.note("Crowds and ignored regions are written as annotations with iscrowd set to 1")
    data.warn_where(
        lambda shape: shape.difficult and not shape.is_crowd,
        "COCO cannot mark an object as difficult, so difficult objects become ordinary objects.",
        findings,
    )
    data.warn_of_partly_labelled_images(
        "Each image's labelled_classes key lists those classes. Other programs ignore that key, "
        "and treat unlabelled objects of the other classes as background.",
        findings,
    )
    skeleton = data.skeleton
    if skeleton and skeleton.flip_permutation != Skeleton(skeleton.names).flip_permutation:
        findings.warn(
            "COCO cannot record which keypoints swap places when an image is flipped. To keep the "
            "pairs, give the keypoints names such as left_eye and right_eye."
        )


def _categories(data: LabelSet, posed_classes: Collection[int]) -> list[dict[str, Any]]:
    """Returns COCO's categories. `posed_classes` has the ids of the classes with keypoints."""
    categories = []
    for category in data.categories:
        fields: dict[str, Any] = {"id": category.coco_id, "name": category.name}
        if data.skeleton and category.class_id in posed_classes:
            numbers = {name: number for number, name in enumerate(data.skeleton.names, 1)}
            fields["keypoints"] = data.skeleton.names
            fields["skeleton"] = [
                [numbers[start], numbers[end]] for start, end in data.skeleton.edges
            ]
        categories.append(fields)
    return categories


def _image(image_id: int, image: ImageLabels, split: str) -> dict[str, Any]:
    height, width = image.size
    fields = {"id": image_id, "file_name": image.path, "height": height, "width": width}
    if image.splits:
        fields["split"] = split
    if image.labelled_classes is not None:
        fields["labelled_classes"] = sorted(image.labelled_classes)
    return fields


def _annotations(
    data: LabelSet, images: Sequence[ImageLabels], posed_classes: Collection[int]
) -> Iterator[dict[str, Any]]:
    """Yields COCO's annotations for `images`. Annotation ids and image ids count from 1."""
    coco_ids = {category.class_id: category.coco_id for category in data.categories}
    count = 0
    for image_id, image in enumerate(images, 1):
        for class_id, shape in image.labels:
            count += 1
            fields = {"id": count, "image_id": image_id, "category_id": coco_ids[class_id]}
            annotation = fields | _shape(shape, image.size)
            if data.skeleton and class_id in posed_classes:
                rows = shape.keypoint_rows(data.skeleton.names)
                annotation["keypoints"] = [round(value, _DECIMALS) for row in rows for value in row]
                annotation["num_keypoints"] = len(shape.keypoints)
            yield annotation


def _shape(shape: Shape, size: Size) -> dict[str, Any]:
    """Returns the fields of a COCO annotation that describe an object, except its keypoints."""
    ymin, xmin, ymax, xmax = shape.box
    box = [round(value, _DECIMALS) for value in (xmin, ymin, xmax - xmin, ymax - ymin)]
    area = box[2] * box[3]
    segmentation: object = []
    if isinstance(shape.outline, dict):
        segmentation = shape.outline
        area = float(coco_mask.area(shape.outline))
    elif isinstance(shape.outline, list):
        segmentation = [[round(value, _DECIMALS) for value in each] for each in shape.outline]
        area = shape.area or to_mask(shape.outline, size, size).area
    fields = {
        "bbox": box,
        "area": round(shape.area or area, _DECIMALS),
        "iscrowd": int(shape.is_crowd),
        "segmentation": segmentation,
    }
    if shape.is_crowd:  # Some tools set iscrowd on ordinary objects, but none sets ignore.
        fields["ignore"] = 1
    if shape.score is not None:
        fields["score"] = round(shape.score, 4)
    return fields


WRITER = LabelWriter("images", _files)
