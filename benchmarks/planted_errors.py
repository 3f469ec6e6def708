"""Copies a data set with errors planted in its training labels, and records where they are."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.findings import Findings
from object_detection._src.data.ingest.pictures import read_image_bytes
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.split_data import SplitData, read_data
from object_detection._src.structures.boxes import iou

KINDS = ("missing box", "wrong class", "loose box", "spurious box")
SHARE = 0.05
_LOOSE_IOU = (0.3, 0.6)  # The range of a loose box's IoU with the right box.
_MAX_STRAY_IOU = 0.1  # A spurious box overlaps no object by more than this.
_MAX_DRAWS = 1000

Box = NDArray[np.float64]  # [4]: ymin, xmin, ymax, xmax, as fractions of the image.


@dataclass(frozen=True)
class PlantedError:
    """One error that was deliberately injected into the labels.

    If the error is a deleted label, `box` is the box that was deleted. Otherwise `box` is the wrong
    label's box, as it appears in the corrupted data set.
    """

    kind: str
    image: str
    box: Box


@dataclass(eq=False)
class _Label:
    box: Box
    class_id: int


def plant_errors(source: Path, out: Path, seed: int) -> tuple[list[PlantedError], int]:
    """Writes `source` to `out` in COCO's format, with errors in 5% of the training labels.

    The errors are split evenly among four kinds: missing box, wrong class, loose box and spurious
    box. Returns the errors, and the number of training labels in `source`.
    """
    data = read_data(str(source), Findings())
    random = np.random.default_rng(seed)
    training = [_labels_of(sample, data) for sample in data.training]
    originals = [np.array([label.box for label in labels]) for labels in training]
    places = [(image, label) for image, labels in enumerate(training) for label in labels]
    class_ids = sorted({label.class_id for _, label in places})
    errors: list[PlantedError] = []
    for index in random.permutation(len(places)):
        if len(errors) == round(SHARE * len(places)):
            break
        image, label = places[index]
        kind = KINDS[len(errors) % len(KINDS)]
        box: Box | None = label.box
        if kind == "missing box":
            training[image].remove(label)
        elif kind == "wrong class":
            label.class_id = int(random.choice([id_ for id_ in class_ids if id_ != label.class_id]))
        elif kind == "loose box":
            box = _loosened(label.box, random)
            if box is not None:
                label.box = box
        else:
            box = _moved_to_background(label.box, originals[image], random)
            if box is not None:
                training[image].append(_Label(box, label.class_id))
        if box is not None:
            errors.append(PlantedError(kind, f"train/{_file_name(image)}", box))
    _write_split(out / "train", data, data.training, training)
    evaluation = [_labels_of(sample, data) for sample in data.evaluation]
    _write_split(out / "valid", data, data.evaluation, evaluation)
    return errors, len(places)


def _labels_of(sample: CheckedSample, data: SplitData) -> list[_Label]:
    pairs = zip(sample.shapes, sample.boxes, strict=True)
    return [_Label(box, data.ids[shape.name]) for shape, box in pairs if not shape.is_crowd]


def _loosened(box: Box, random: np.random.Generator) -> Box | None:
    """Moves each edge of a box at random to make it loose. Returns None if every attempt fails."""
    sides = np.tile(box[2:] - box[:2], 2)
    for _ in range(_MAX_DRAWS):
        moved = (box + sides * random.uniform(-0.5, 0.5, 4)).clip(0, 1)
        if _LOOSE_IOU[0] <= iou(moved[np.newaxis], box[np.newaxis]).item() <= _LOOSE_IOU[1]:
            return moved
    return None


def _moved_to_background(
    box: Box, objects: NDArray[np.float64], random: np.random.Generator
) -> Box | None:
    """Moves a box to a random place away from `objects` [N, 4]. Returns None if there is none."""
    size = box[2:] - box[:2]
    for _ in range(_MAX_DRAWS):
        corner = random.uniform(0, 1 - size)
        moved = np.concatenate([corner, corner + size])
        if iou(moved[np.newaxis], objects).max() <= _MAX_STRAY_IOU:
            return moved
    return None


def _file_name(index: int) -> str:
    return f"{index:05}.jpg"


def _write_split(
    folder: Path, data: SplitData, samples: Sequence[CheckedSample], labels: list[list[_Label]]
) -> None:
    """Writes one split into `folder`: copies of its images, and a COCO annotation file.

    `labels[i]` holds the labels to write for the image `samples[i]`.
    """
    folder.mkdir(parents=True)
    images = []
    annotations: list[dict[str, Any]] = []
    for index, sample in enumerate(samples):
        (folder / _file_name(index)).write_bytes(read_image_bytes(sample.entry, sample.folder))
        height, width = sample.picture.size
        images.append(
            {"id": index, "file_name": _file_name(index), "height": height, "width": width}
        )
        for label in labels[index]:
            top, left, bottom, right = label.box * [height, width, height, width]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": index,
                    "category_id": label.class_id,
                    "bbox": [left, top, right - left, bottom - top],
                }
            )
    categories = [{"id": id_, "name": name} for id_, name in data.names.items()]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(document))
