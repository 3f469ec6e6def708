"""The workloads: real configs, on the raccoon data set, with no fine-tune checkpoint."""

import csv
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from google.protobuf import text_format

from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.writer import LabelledImage, to_example, write_records


@dataclass(frozen=True)
class Workload:
    config: str  # Within the shared folder.
    batch_size: int
    generation: Literal["tf1", "tf2"]  # Of the upstream that runs it.

    def write_config(self, shared: Path, folder: Path, num_classes: int) -> Path:
        """Writes the training record and a config that names it. Returns the config's path."""
        raccoon = shared / "datasets" / "raccoon"
        write_raccoon_record(raccoon, folder / "train.record")
        config = read_pipeline(str(shared / self.config), Findings()).config
        getattr(config.model, str(config.model.WhichOneof("model"))).num_classes = num_classes
        config.train_config.batch_size = self.batch_size
        config.train_config.ClearField("fine_tune_checkpoint")
        names = ["raccoon", *range(2, num_classes + 1)]
        labels = folder / "labels.pbtxt"
        labels.write_text(
            "".join(f'item {{ id: {i} name: "{n}" }}' for i, n in enumerate(names, 1))
        )
        for reader, record in (
            (config.train_input_reader, folder / "train.record"),
            (config.eval_input_reader[0], raccoon / "data" / "test.record"),
        ):
            reader.label_map_path = str(labels)
            reader.tf_record_input_reader.input_path[:] = [str(record)]
        path = folder / "workload.config"
        path.write_text(text_format.MessageToString(config))
        return path


WORKLOADS = {
    "W1": Workload("datasets/raccoon/training/ssd_mobilenet_v1_pets.config", 24, "tf1"),
    "W2": Workload(
        "corpus/configs/zoo_tf2/ssd_mobilenet_v2_fpnlite_320x320_coco17_tpu-8.config", 8, "tf2"
    ),
    "W3": Workload("corpus/configs/zoo_tf1/faster_rcnn_inception_v2_pets.config", 1, "tf1"),
}


def write_raccoon_record(raccoon: Path, path: Path) -> None:
    with open(raccoon / "data" / "train_labels.csv", newline="") as table:
        rows = sorted(csv.DictReader(table), key=lambda row: row["filename"])
    images = (
        _image(raccoon / "images" / name, list(own))
        for name, own in itertools.groupby(rows, lambda row: row["filename"])
    )
    write_records(str(path), map(to_example, images))


def _image(path: Path, rows: list[dict[str, str]]) -> LabelledImage:
    height, width = int(rows[0]["height"]), int(rows[0]["width"])
    sides = {"ymin": height, "xmin": width, "ymax": height, "xmax": width}
    objects = Instances(
        boxes=np.array([[int(row[edge]) / side for edge, side in sides.items()] for row in rows]),
        classes=np.ones(len(rows), int),
        names=[row["class"] for row in rows],
    )
    return LabelledImage(path.name, path.read_bytes(), height, width, objects)
