"""Writes YOLO labels as Ultralytics reads them: one text file per image, and a data.yaml.

All rows of a data set are of one kind: boxes, polygons, or boxes with keypoints. A row has no
score, because Ultralytics refuses to train on such rows.
"""

import collections
import posixpath
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import yaml

from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.data.folders import names
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import Shape
from object_detection._src.data.formats.writing.label_set import (
    Files,
    ImageLabels,
    LabelSet,
    LabelWriter,
)
from object_detection._src.data.formats.yolo import polygons
from object_detection._src.structures.skeleton import Skeleton

# In classes.txt, such a name would be read as a comment, as a numbered line or as two lines.
_NOT_LISTABLE = re.compile(r"#|\d+[\s:,]|.*[\r\n]")


def _files(data: LabelSet, findings: Findings) -> Files:
    """Yields each image's label file, the class list, and the files that define the splits."""
    _report_losses(data, findings)
    task = _choose_task(data, findings)
    indices = {category.class_id: index for index, category in enumerate(data.categories)}
    for image in data.images:
        rows = []
        for class_id, shape in image.labels:
            if shape.is_crowd:
                continue
            if task == "segment":
                words = _polygon(shape, image, findings)
            elif data.skeleton and task == "pose":
                words = _box(shape, image) + _keypoints(shape, data.skeleton, image, findings)
            else:
                words = _box(shape, image)
            rows.append(f"{indices[class_id]} {' '.join(words)}\n")
        yield f"labels/{image.stem}.txt", "".join(rows)
    class_names = [category.name for category in data.categories]
    if not any(map(_NOT_LISTABLE.match, class_names)):
        yield "labels/classes.txt", "".join(f"{name}\n" for name in class_names)
    settings: dict[str, Any] = {"description": data.origin}
    yield from _split_lists(data, settings)
    settings["names"] = dict(enumerate(class_names))
    if task != "detect":
        settings["task"] = task
    if data.skeleton and task == "pose":
        settings |= _pose_settings(data.skeleton, len(class_names))
    yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)


def _report_losses(data: LabelSet, findings: Findings) -> None:
    data.warn_where(
        lambda shape: shape.is_crowd,
        "YOLO has no crowds or ignored regions, so they are left out, and count as background. To "
        "keep them, use the COCO format.",
        findings,
    )
    data.warn_where(
        lambda shape: shape.difficult and not shape.is_crowd,
        "YOLO cannot mark an object as difficult, so difficult objects become ordinary objects.",
        findings,
    )
    data.warn_of_partly_labelled_images(
        "YOLO cannot record which classes an image was labelled for, so unlabelled objects of the "
        "other classes will count as background.",
        findings,
    )
    if any(label.shape.score for image in data.images for label in image.labels):
        findings.note("YOLO labels cannot hold the model's scores. COCO and VOC labels keep them.")
    for split in sorted(data.by_split.keys() - names.SPLITS.keys()):
        findings.warn(
            "YOLO has only the splits train, val and test, so the splits listed below are left "
            "out of data.yaml.",
            split,
        )


def _choose_task(data: LabelSet, findings: Findings) -> str:
    """Chooses the Ultralytics task to write the labels for, and warns of dropped labels.

    The task is "pose" if any object has keypoints, "segment" if every object has a mask, and
    "detect" otherwise.
    """
    objects = [label.shape for image in data.images for label in image.labels]
    objects = [shape for shape in objects if not shape.is_crowd]
    has_outline = [shape.outline is not None for shape in objects]
    if data.skeleton and any(shape.keypoints for shape in objects):
        if any(has_outline):
            findings.warn(
                "YOLO holds either keypoints or masks, so the masks are left out. To write the "
                f"masks instead, add {flag('task', 'masks')}. To keep both, use the COCO format."
            )
        if data.skeleton.edges:
            findings.note(
                "YOLO labels cannot hold the skeleton's edges, so they are left out. The COCO "
                "format keeps them."
            )
        return "pose"
    if not any(has_outline):
        return "detect"
    if all(has_outline):
        return "segment"
    data.warn_where(
        lambda shape: shape.outline is None and not shape.is_crowd,
        "YOLO needs a mask for every object or for none. Some objects have no mask, so all masks "
        "are left out. To keep the masks, use the COCO format.",
        findings,
    )
    return "detect"


def _fractions(points: Sequence[float] | np.ndarray, image: ImageLabels) -> list[str]:
    """Formats pixel coordinates x, y, x, y... as fractions of the image's size."""
    fractions = np.reshape(points, (-1, 2)) / image.size[::-1]
    return [f"{value:.6f}" for value in fractions.ravel().tolist()]


def _box(shape: Shape, image: ImageLabels) -> list[str]:
    ymin, xmin, ymax, xmax = shape.box
    return _fractions([(xmin + xmax) / 2, (ymin + ymax) / 2, xmax - xmin, ymax - ymin], image)


def _polygon(shape: Shape, image: ImageLabels, findings: Findings) -> list[str]:
    """Formats an object's segmentation as one polygon of normalized x, y values.

    If the mask is empty, the polygon is the four corners of the object's box.
    """
    loops = polygons.loops_of(shape.outline or [], image.size)
    if len(loops) > 1:
        findings.warn(
            "YOLO has one polygon per object, so a mask's separate parts and holes are joined by "
            "zero-width bridges. Some programs draw these bridges as thin lines.",
            image.path,
        )
    polygon = geometry.corners(shape.box)
    if loops:
        polygon = polygons.joined(loops).ravel().tolist()
    if not loops or np.abs(np.subtract(geometry.bounds([polygon]), shape.box)).max() > 1:
        findings.warn(
            "Some objects change, because YOLO stores only an object's polygon and not its box. A "
            "box that differs from its mask's bounding box is replaced by that bounding box. An "
            "empty mask is replaced by a rectangle that fills the box. To keep both boxes and "
            "masks, use the COCO format.",
            image.path,
        )
    return _fractions(polygon, image)


def _keypoints(
    shape: Shape, skeleton: Skeleton, image: ImageLabels, findings: Findings
) -> list[str]:
    """Formats an object's keypoints for a YOLO row: normalized x, y and a visibility for each."""
    height, width = image.size
    words = []
    for x, y, visibility in shape.keypoint_rows(skeleton.names):
        if 0 <= x <= width and 0 <= y <= height:
            words += [*_fractions([x, y], image), str(visibility)]
        else:
            findings.warn(
                "YOLO cannot hold keypoints outside the image, so they are left out.", image.path
            )
            words += ["0", "0", "0"]
    return words


def _pose_settings(skeleton: Skeleton, num_classes: int) -> dict[str, Any]:
    """Returns the keys of data.yaml that describe the keypoints."""
    settings: dict[str, Any] = {"kpt_shape": [len(skeleton.names), 3]}
    if skeleton.flip_permutation:
        settings["flip_idx"] = skeleton.flip_permutation
    settings["kpt_names"] = {index: list(skeleton.names) for index in range(num_classes)}
    return settings


def _split_lists(data: LabelSet, settings: dict[str, Any]) -> Files:
    """Adds each split's path to `settings`, and yields the image list files that splits need.

    `settings` is the content of data.yaml. If one folder holds all of a split's images and no
    others, the split's path is that folder. Otherwise it is a file that lists the images, such as
    train.txt. Ultralytics requires "train" and "val", so these two get a list file even if they are
    empty. Nothing is added if the data has no splits.
    """
    splits = data.by_split
    if not splits:
        return
    folder_sizes = collections.Counter(posixpath.dirname(image.path) for image in data.images)
    for split in ("train", "val", "test", "trainval"):
        images = splits.get(split, [])
        folders = {posixpath.dirname(image.path) for image in images}
        if len(folders) == 1 and "" not in folders and folder_sizes[min(folders)] == len(images):
            settings[split] = f"images/{min(folders)}"
        elif images or split in ("train", "val"):
            settings[split] = f"{split}.txt"
            yield f"{split}.txt", "".join(f"./images/{image.path}\n" for image in images)


WRITER = LabelWriter("images", _files, trains_by_split=True)
