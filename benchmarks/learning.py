"""Trains a two-stage detector from ImageNet weights, to check that it learns on real data.

Faster R-CNN is trained on the raccoon data set, and Mask R-CNN on the strawberry data set.
"""

import argparse
import io
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.scripts import model_main

_MASKS = """
model { faster_rcnn { num_classes: 2 number_of_stages: 3 second_stage_mask_prediction_loss_weight: 4
  second_stage_box_predictor { mask_rcnn_box_predictor {
    predict_instance_masks: true mask_prediction_conv_depth: 64 } } } }
eval_config { metrics_set: ["coco_detection_metrics", "coco_mask_metrics"] }
"""


def _readers(train: Path, evaluation: Path, labels: Path, more: str = "") -> str:
    return "".join(
        f'{name}_input_reader {{ label_map_path: "{labels}" {more} '
        f'tf_record_input_reader {{ input_path: "{record}" }} }}'
        for name, record in (("train", train), ("eval", evaluation))
    )


def raccoon(source: Path, folder: Path) -> str:
    """Writes the raccoon data set's training TFRecord into `folder`.

    Returns the training and evaluation input readers for the data set, as pipeline config text.
    """
    from benchmarks.workloads import write_raccoon_record

    write_raccoon_record(source, folder / "train")
    labels = source / "training" / "object-detection.pbtxt"
    return _readers(folder / "train", source / "data" / "test.record", labels)


def strawberry(source: Path, folder: Path) -> str:
    from object_detection._src.data.records.writer import to_example, write_records

    for split in ("train", "valid"):
        write_records(str(folder / split), map(to_example, _coco_images(source / split)))
    labels = folder / "labels.pbtxt"
    labels.write_text('item { id: 1 name: "R_strawberry" } item { id: 2 name: "people" }')
    masks = "load_instance_masks: true mask_type: PNG_MASKS"
    return _MASKS + _readers(folder / "train", folder / "valid", labels, masks)


def _coco_images(folder: Path) -> Iterator[Any]:
    from object_detection._src.data.records.writer import LabelledImage
    from object_detection._src.structures.instances import Instances

    coco = json.loads((folder / "_annotations.coco.json").read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    for image in coco["images"]:
        height = image["height"]
        width = image["width"]
        boxes = []
        classes = []
        pngs = []
        for row in (row for row in coco["annotations"] if row["image_id"] == image["id"]):
            mask = Image.new("L", (width, height))
            png = io.BytesIO()
            for polygon in row["segmentation"]:
                ImageDraw.Draw(mask).polygon(polygon, 1)
            mask.save(png, "PNG")
            x, y, across, down = row["bbox"]
            boxes.append([y / height, x / width, (y + down) / height, (x + across) / width])
            classes.append(row["category_id"])
            pngs.append(png.getvalue())
        objects = Instances(
            boxes=np.reshape(boxes, (-1, 4)),
            classes=np.array(classes, int),
            names=[names[id_] for id_ in classes],
            encoded_masks=pngs,
        )
        name = image["file_name"]
        yield LabelledImage(name, (folder / name).read_bytes(), height, width, objects)


def main() -> int:
    data_sets = {"raccoon": raccoon, "strawberry": strawberry}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=data_sets)
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    parser.add_argument("--shared", type=Path, default=shared, required=not shared)
    given, trainer_flags = parser.parse_known_args()
    start_tensorflow()
    with tempfile.TemporaryDirectory() as folder:
        override = data_sets[given.data](given.shared / "datasets" / given.data, Path(folder))
        config = Path(__file__).with_suffix(".config")
        flags = [f"--pipeline_config_path={config}", f"--config_override={override}", "--seed=0"]
        return model_main([*flags, f"--model_dir={folder}/run", *trainer_flags])


if __name__ == "__main__":
    sys.exit(main())
