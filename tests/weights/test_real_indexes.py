"""Every weight has a key of its shape in the checkpoints that people really have."""

import csv
import json

import pytest

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.models.builders.detector_builder import build_for, build_model
from object_detection._src.models.families import has_mask_head
from object_detection._src.zoo.tensorflow_zoo import ZOO

# Each index, the config to build (the download's from our zoo, or its own), and its class count.
INDEXES = [
    *(
        (name, ZOO[name].config_path, 90)
        for name in (
            "ssd_mobilenet_v1_coco_2018_01_28",
            "ssd_mobilenet_v2_coco_2018_03_29",
            "ssdlite_mobilenet_v2_coco_2018_05_09",
            "faster_rcnn_inception_v2_coco_2018_01_28",
            "mask_rcnn_inception_v2_coco_2018_01_28",
            "ssd_mobilenet_v2_fpnlite_320x320_coco17_tpu-8",
            "ssd_mobilenet_v2_fpnlite_640x640_coco17_tpu-8",
            "ssd_mobilenet_v2_320x320_coco17_tpu-8",
            "ssd_mobilenet_v1_fpn_640x640_coco17_tpu-8",
            "ssd_resnet50_v1_fpn_640x640_coco17_tpu-8",
            "efficientdet_d0_coco17_tpu-32",
        )
    ),
    ("ssd_mobilenet_v2_coco_2018_03_29", "pipeline.config", 90),
    ("mask_rcnn_inception_v2_coco_2018_01_28", "pipeline.config", 90),
    ("user_exported_tf2_faster_rcnn_resnet50_v1", "pipeline.config", 6),
    ("user_training_tf2_ssd_mobilenet_v2_fpnlite", "pipeline.config", 1),
    ("user_exported_tf2_ssd_mobilenet_v2_fpnlite", "pipeline.config", 1),
    ("user_training_tf1_faster_rcnn_inception_v2", "pipeline.config", None),
]


def shapes_in(folder):
    with open(folder / "variables.tsv", newline="") as table:
        return {
            row["key"]: json.loads(row["shape"]) for row in csv.DictReader(table, delimiter="\t")
        }


@pytest.mark.parametrize(("name", "config", "classes"), INDEXES, ids=[row[0] for row in INDEXES])
def test_every_weight_has_a_key(name, config, classes, shared):
    folder = shared / "corpus" / "checkpoint_indexes" / name
    model = read_pipeline(str(folder / config), Findings()).config.model
    if classes:
        getattr(model, model.WhichOneof("model")).num_classes = classes
    shapes = shapes_in(folder)
    built = build_model(model)
    assert has_mask_head(shapes) == built.detector.has_masks
    for stored in built.layout:
        for leaf, variable in stored.variables.items():
            keys = [f"model/{path}/{leaf}/.ATTRIBUTES/VARIABLE_VALUE" for path in stored.paths]
            found = [shapes[key] for key in (stored.tf1_key(leaf), *keys) if key in shapes]
            assert found == [variable.shape.as_list()], keys


@pytest.mark.parametrize(
    ("name", "config"),
    [
        (
            "ssd_mobilenet_v1_quantized_300x300_coco14_sync_2018_07_18",
            "../../configs/zoo_tf1/ssd_mobilenet_v1_quantized_300x300_coco14_sync.config",
        ),
        ("faster_rcnn_inception_resnet_v2_640x640_coco17_tpu-8", "pipeline.config"),
    ],
)
def test_no_key_is_left_over(name, config, shared):
    folder = shared / "corpus" / "checkpoint_indexes" / name
    layout = build_for(read_pipeline(str(folder / config), Findings()), Findings()).layout
    counts = ("global_step", "save_counter", "_CHECKPOINTABLE")
    theirs = {key: shape for key, shape in shapes_in(folder).items() if not key.startswith(counts)}
    assert theirs == {
        f"model/{stored.paths[0]}/{leaf}/.ATTRIBUTES/VARIABLE_VALUE"
        if "tpu" in name
        else stored.tf1_key(leaf): variable.shape.as_list()
        for stored in layout
        for leaf, variable in stored.variables.items()
    }
