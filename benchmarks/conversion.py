"""Converts data sets to each annotation format, and measures how much the labels change.

    python -m benchmarks.conversion DATA...

Each converted data set is read back by this package and by `supervision`. COCO files are also read
by `pycocotools`. The exit status is 1 if any reader finds different objects than in the original,
or a box that moved by more than a pixel.
"""

import argparse
import contextlib
import io
import os
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from pycocotools.coco import COCO

import object_detection
from object_detection._src.base.findings import Findings
from object_detection._src.data.formats.registry import WRITERS
from object_detection._src.data.ingest.labelled_data import read_labelled_data
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.records.record_images import masks_of

# Each image's class names and boxes [N, 4] (xmin, ymin, xmax, ymax, in pixels), by file name.
Objects = dict[str, tuple[list[str], np.ndarray]]


def read_samples(data: str) -> dict[str, CheckedSample]:
    """Returns a data set's labelled images by file name, with crowd annotations removed."""
    labelled = read_labelled_data(
        data, Findings(is_quiet=True), {}, with_keypoints=False, earlier_classes=None
    )
    return {sample.name: sample.without_crowds() for sample in labelled.samples}


def objects_of(samples: dict[str, CheckedSample]) -> Objects:
    objects = {}
    for name, sample in samples.items():
        boxes = sample.boxes * np.tile(sample.picture.size, 2)
        objects[name] = [shape.name for shape in sample.shapes], boxes[:, [1, 0, 3, 2]]
    return objects


def read_with_supervision(out: Path, kind: str) -> Objects:
    """Returns the objects that `supervision` finds in a converted data set, without crowds."""
    from supervision import DetectionDataset

    if kind == "coco":
        parts = [
            DetectionDataset.from_coco(str(out / "images"), str(path))
            for path in out.glob("annotations/*.json")
        ]
    elif kind == "yolo":
        parts = [
            DetectionDataset.from_yolo(
                str(path), str(out / "labels" / path.name), str(out / "data.yaml")
            )
            for path in out.glob("images/*")
        ]
    else:
        parts = [
            DetectionDataset.from_pascal_voc(str(out / "JPEGImages"), str(out / "Annotations"))
        ]
    objects = {}
    for part in parts:
        for path, found in part.annotations.items():
            is_object = np.logical_not(found.data.get("iscrowd", np.zeros(len(found))))
            boxes = found.xyxy
            if kind == "voc":
                # Its VOC reader counts pixels from 1, and takes ignored regions for objects.
                boxes = boxes + np.array([1, 1, 0, 0])
                root = ElementTree.parse(out / "Annotations" / f"{Path(path).stem}.xml")
                is_object &= np.array(
                    [not each.findtext("ignore") for each in root.iter("object")], bool
                )
            classes = [part.classes[index] for index in np.asarray(found.class_id)[is_object]]
            objects[os.path.basename(path)] = classes, boxes[is_object]
    return objects


def read_with_pycocotools(out: Path) -> Objects:
    objects = {}
    for path in out.glob("annotations/*.json"):
        with contextlib.redirect_stdout(io.StringIO()):
            coco = COCO(path)
        for image in coco.imgs.values():
            items = coco.loadAnns(coco.getAnnIds(image["id"], iscrowd=False))
            boxes = np.reshape([item["bbox"] for item in items], (-1, 4))
            boxes[:, 2:] += boxes[:, :2]
            classes = [coco.cats[item["category_id"]]["name"] for item in items]
            objects[image["file_name"]] = classes, boxes
    return objects


def largest_shift(original: Objects, found: Objects) -> float:
    """Returns the largest shift of any box edge in pixels, or infinity if the objects differ."""
    if original.keys() != found.keys():
        return np.inf
    shifts = [0.0]
    for name, (classes, boxes) in original.items():
        if classes != found[name][0]:
            return np.inf
        shifts.append(np.abs(boxes - found[name][1]).max(initial=0))
    return max(shifts)


def mask_ious(original: dict[str, CheckedSample], found: dict[str, CheckedSample]) -> list[float]:
    """Returns the IoU of each original mask with its converted mask, or 0 if that is missing."""
    ious = []
    for name, sample in original.items():
        if not any(shape.outline for shape in sample.shapes):
            continue
        pairs = zip(masks_of(sample), masks_of(found[name]), found[name].shapes, strict=True)
        for before, after, shape in pairs:
            top, left, bottom, right = before.box
            common = np.asarray(after.sampled(np.arange(top, bottom), np.arange(left, right)))
            intersection = np.count_nonzero(common & before.pixels) if shape.outline else 0
            ious.append(intersection / max(before.area + after.area - intersection, 1))
    return ious


def measure(data: str, original: dict[str, CheckedSample], kind: str) -> bool:
    """Converts `data` to the format `kind`, and prints a table row on how the labels changed.

    Returns whether every reader found the objects of `original`, with no box edge moved by more
    than a pixel.
    """
    expected = objects_of(original)
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        out = Path(object_detection.convert(data, kind, f"{folder}/out", verbose=False))
        seconds = time.process_time() - start
        converted = read_samples(str(out))
        readers = {"ours": objects_of(converted), "supervision": read_with_supervision(out, kind)}
        if kind == "coco":
            readers["pycocotools"] = read_with_pycocotools(out)
    shifts = {reader: largest_shift(expected, found) for reader, found in readers.items()}
    ious = mask_ious(original, converted)
    masks = f"{np.mean(ious):.4f} mean, {min(ious):.3f} least" if ious else "no masks"
    moved = ", ".join(f"{reader} {shift:.3f}" for reader, shift in shifts.items())
    count = sum(len(classes) for classes, _ in expected.values())
    print(f"| {Path(data).name} | {count:,} | {kind} | {moved} | {masks} | {seconds:.1f} |")
    return max(shifts.values()) <= 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help="data sets whose images have distinct file names")
    print("| Data | Objects | Format | Largest shift, pixels | Mask IoU | CPU seconds |")
    results = []
    for data in parser.parse_args().data:
        original = read_samples(data)
        results += [measure(data, original, kind) for kind in WRITERS]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
