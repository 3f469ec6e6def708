"""Defines the benchmark workloads: real configs that train from scratch on the raccoon data."""

import csv
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from google.protobuf import text_format

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.config.model_block import block_of
from object_detection._src.data.records.writer import LabelledImage, to_example, write_records
from object_detection._src.structures.instances import Instances

CONFIGS = Path(object_detection.__file__).parent / "configs"


@dataclass(frozen=True)
class Workload:
    config: str | Path  # Within the shared folder, unless it is absolute.
    batch_size: int
    # The upstream that runs the same config, or the network's name in `drivers/torch_peers.py`.
    peer: Literal["tf1", "tf2", "small", "detr"] | None = None
    size: tuple[int, int] | None = None  # Height and width, in place of the config's resizer.
    override: str = ""

    def write_config(self, shared: Path, folder: Path, num_classes: int) -> Path:
        """Writes the raccoon records and a config for them. Returns the config's path."""
        raccoon = shared / "datasets" / "raccoon"
        write_raccoon_record(raccoon, train := folder / "train.record")
        names = ["raccoon", *map(str, range(2, num_classes + 1))]
        return self.config_for(shared, folder, names, (train, raccoon / "data" / "test.record"))

    def config_for(
        self, shared: Path, folder: Path, names: Sequence[str], records: tuple[Path, Path]
    ) -> Path:
        """Writes this workload's pipeline config into `folder`, and returns the config's path.

        The config reads the training and evaluation TFRecord files in `records`. A label map of the
        class `names` is written beside it.
        """
        config = read_pipeline(str(shared / self.config), Findings(), self.override).config
        model = block_of(config)
        model.num_classes = len(names)
        config.train_config.batch_size = self.batch_size
        if self.size:
            resizer = model.image_resizer.fixed_shape_resizer
            resizer.height, resizer.width = self.size
        config.train_config.ClearField("fine_tune_checkpoint")
        labels = folder / "labels.pbtxt"
        labels.write_text(
            "".join(f'item {{ id: {i} name: "{n}" }}' for i, n in enumerate(names, 1))
        )
        readers = (
            config.train_input_reader,
            (config.eval_input_reader or [config.eval_input_reader.add()])[0],
        )
        for reader, record in zip(readers, records, strict=True):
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
    "W4": Workload(
        CONFIGS / "presets/small.config",
        4,
        "small",
        (256, 320),
        # As in the PyTorch baseline, Adam updates every layer.
        """model { anchor_free { feature_extractor { frozen_stages: 0 } } }
        train_config { optimizer { adam_optimizer { use_muon: false } } }""",
    ),
    "W5": Workload(
        CONFIGS / "presets/detr-resnet-50.config",
        2,
        "detr",
        (416, 544),
        "model { detr { frozen_stages: 2 } }",
    ),
}
# With the most augmentation that `prepare` gives it.
LARGE = Workload(
    CONFIGS / "presets/large.config",
    16,
    size=(352, 480),
    override="""train_config {
      data_augmentation_options { random_mosaic { probability: 0.5 } }
      data_augmentation_options { random_zoom { min_scale: 0.6 max_scale: 1.6 } }
      data_augmentation_options { random_horizontal_flip {} }
      data_augmentation_options { random_adjust_brightness { max_delta: 0.15 } }
      data_augmentation_options { random_adjust_contrast {} }
      data_augmentation_options { random_adjust_saturation { min_delta: 0.5 max_delta: 1.5 } }
    }""",
)


def write_raccoon_record(raccoon: Path, path: Path) -> None:
    with open(raccoon / "data" / "train_labels.csv", newline="") as table:
        rows = sorted(csv.DictReader(table), key=lambda row: row["filename"])
    images = (
        _image(raccoon / "images" / name, list(own))
        for name, own in itertools.groupby(rows, lambda row: row["filename"])
    )
    write_records(str(path), map(to_example, images))


def _image(path: Path, rows: list[dict[str, str]]) -> LabelledImage:
    height = int(rows[0]["height"])
    width = int(rows[0]["width"])
    sides = {"ymin": height, "xmin": width, "ymax": height, "xmax": width}
    objects = Instances(
        boxes=np.array([[int(row[edge]) / side for edge, side in sides.items()] for row in rows]),
        classes=np.ones(len(rows), int),
        names=[row["class"] for row in rows],
    )
    return LabelledImage(path.name, path.read_bytes(), height, width, objects)
