"""Writes PASCAL VOC: one XML file per image, a list for each split, and instance masks."""

import re

from lxml import builder, etree

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.label_map import label_map_text
from object_detection._src.data.folders.documents import Element
from object_detection._src.data.formats.annotations import Shape
from object_detection._src.data.formats.outlines import to_mask
from object_detection._src.data.formats.voc import masks
from object_detection._src.data.formats.writing.label_set import (
    Files,
    ImageLabels,
    LabelSet,
    LabelWriter,
)
from object_detection._src.structures.masks import Size

_IMAGE_FOLDER = "JPEGImages"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_tag = builder.E


def _files(data: LabelSet, findings: Findings) -> Files:
    """Yields the path and the content of each label file of a PASCAL VOC data set.

    These are an XML file and any mask PNG for each image, a list of images for each split, and the
    label map.
    """
    class_names = {category.class_id: category.name for category in data.categories}
    for name in class_names.values():
        if _NOT_XML.search(name):
            raise UserError(
                f"The class {name!a} has a control character, which XML cannot hold. Rename the "
                f"class with {flag('rename_classes')}."
            )
    _report_losses(data, findings)
    for image in data.images:
        painted = _painted_masks(image, findings)
        height, width = image.size
        root = _tag.annotation(
            _tag.folder(_IMAGE_FOLDER),
            _tag.filename(image.path),
            _tag.source(_tag.annotation(data.origin)),
            _tag.size(_tag.width(str(width)), _tag.height(str(height)), _tag.depth("3")),
            _tag.segmented(str(int(painted is not None))),
        )
        for class_id, shape in image.labels:
            root.append(_object(class_names[class_id], shape, image.size))
        text = etree.tostring(root, encoding="utf-8", pretty_print=True)
        yield f"Annotations/{image.stem}.xml", text
        if painted is not None:
            yield f"SegmentationObject/{image.stem}.png", painted
    splits = data.by_split
    if {"train", "val"} <= splits.keys():
        in_either = [image for image in data.images if image.splits & {"train", "val"}]
        splits.setdefault("trainval", in_either)
    for split, images in splits.items():
        yield f"ImageSets/Main/{split}.txt", "".join(f"{image.stem}\n" for image in images)
    yield "label_map.pbtxt", label_map_text(class_names)


def _report_losses(data: LabelSet, findings: Findings) -> None:
    data.warn_where(
        lambda shape: shape.keypoints,
        "VOC cannot hold keypoints, so they are left out. To keep them, use the COCO or YOLO "
        "format.",
        findings,
    )
    data.warn_where(
        lambda shape: shape.is_crowd,
        "VOC has no crowds or ignored regions, so they are written as objects with the flags "
        "<difficult> and <ignore>. Some programs disregard these flags, and train on such "
        "objects.",
        findings,
    )
    data.warn_of_partly_labelled_images(
        "VOC cannot record which classes an image was labelled for, so unlabelled objects of the "
        "other classes will count as background.",
        findings,
    )


def _painted_masks(image: ImageLabels, findings: Findings) -> bytes | None:
    """Encodes all instance masks of an image as one PNG.

    Returns None if the image has no masks. Also returns None, with a warning, if the image has more
    objects than VOC's PNG format can number.
    """
    outlines = {
        number: label.shape.outline
        for number, label in enumerate(image.labels, start=1)
        if label.shape.outline is not None
    }
    if not outlines:
        return None
    if max(outlines) > masks.MAX_OBJECTS:
        findings.warn(
            f"VOC holds the masks of at most {masks.MAX_OBJECTS} objects in an image. Images with "
            "more objects get only boxes. To keep all masks, use the COCO format.",
            image.path,
        )
        return None
    by_number = {
        number: to_mask(outline, image.size, image.size) for number, outline in outlines.items()
    }
    crowds = {number for number in outlines if image.labels[number - 1].shape.is_crowd}
    painted, has_overlaps = masks.paint(by_number, image.size, crowds)
    if has_overlaps:
        findings.warn(
            "VOC's masks cannot overlap, so each pixel that several objects share is given to the "
            "smallest of them. To keep the overlaps, use the COCO format.",
            image.path,
        )
    return painted


def _object(name: str, shape: Shape, size: Size) -> Element:
    """Returns the <object> element for an object of class `name`, in an image of `size`."""
    ymin, xmin, ymax, xmax = map(round, shape.box)  # Some tools read whole numbers only.
    centre_y = (shape.box[0] + shape.box[2]) / 2
    centre_x = (shape.box[1] + shape.box[3]) / 2
    # Rounding must leave the box at least one pixel wide and high.
    if ymin == ymax:
        ymin = min(int(centre_y), size[0] - 1)
        ymax = ymin + 1
    if xmin == xmax:
        xmin = min(int(centre_x), size[1] - 1)
        xmax = xmin + 1
    edges = {"xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax}
    element: Element = _tag.object(
        _tag.name(name),
        _tag.pose("Unspecified"),
        _tag.truncated("0"),
        _tag.difficult(str(int(shape.difficult or shape.is_crowd))),
        _tag.bndbox(*(_tag(key, str(value)) for key, value in edges.items())),
    )
    if shape.is_crowd:
        element.append(_tag.ignore("1"))
    if shape.score is not None:
        element.append(_tag.score(f"{shape.score:.4f}"))
    return element


WRITER = LabelWriter(_IMAGE_FOLDER, _files)
