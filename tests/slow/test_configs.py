"""Every config of the zoo's or a user's takes a step, saves and exports, or is refused by name."""

import csv
import os
import shutil
from pathlib import Path

import pytest
from google.protobuf import text_format

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.cli import scripts, verbs
from object_detection._src.config.model_block import block_of
from object_detection._src.config.settings import chosen
from tests.support import records

FOLDER = Path(os.environ.get("OBJECT_DETECTION_SHARED", ""), "corpus", "configs")
# By a part of the file's name.
REFUSALS = {
    "context_rcnn": "Context R-CNN",
    "deepmac": "DeepMAC",
    "_nas_": "'faster_rcnn_nas' is not supported",
    "mnasfpn": "'ssd_mobilenet_v2_mnasfpn' is not supported",
    "spaghettinet": "'ssd_spaghettinet' is not supported",
    "-custom": "'ssd_efficientnet-custom' is not supported",  # In its user's copy of upstream.
}


def names():
    if not FOLDER.exists():
        return []
    with open(FOLDER / "users" / "index.tsv", newline="", encoding="utf-8") as table:
        rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        users = [f"users/{row['file']}" for row in rows if row["upstream_parses"] == "yes"]
    return sorted(str(x.relative_to(FOLDER)) for x in FOLDER.glob("zoo_*/*.config")) + users


def shrink(block):
    """Leaves the layers as they are, and gives them less to do."""
    name, resizer = chosen(block.image_resizer, "image_resizer")
    if name == "fixed_shape_resizer":
        resizer.height = resizer.width = 192  # With one cell at level 7, batch norm would blow up.
    else:  # EfficientDet pads, and normalizes level 7 dozens of times.
        resizer.min_dimension = resizer.max_dimension = 384 if resizer.pad_to_max_dimension else 192
    if hasattr(block, "first_stage_max_proposals"):
        block.first_stage_max_proposals = block.second_stage_batch_size = 8
        block.second_stage_post_processing.batch_non_max_suppression.max_total_detections = 8


@pytest.mark.slow
@pytest.mark.parametrize("name", names())
def test_takes_a_step_and_exports_or_is_refused(name, project):
    config = read_pipeline(str(FOLDER / name), Findings()).config
    shrink(block := block_of(config))
    config.train_config.batch_size = config.train_config.num_steps = 1
    config.train_config.ClearField("fine_tune_checkpoint")
    reader = config.train_input_reader
    reader.label_map_path = "labels.pbtxt"
    reader.tf_record_input_reader.input_path[:] = ["train.record"]
    # One zoo download's config never asks for masks, which upstream cannot train either.
    reader.load_instance_masks |= getattr(block, "number_of_stages", 0) == 3
    project.config.write_text(text_format.MessageToString(config))
    project.labels.write_text('item { id: 1 name: "cat" }')
    points = {f"object_keypoint_{axis}": [0.3] * reader.num_keypoints for axis in "yx"}
    items = [records.example(n, records.BOXES[:1], (120, 160), **points) for n in range(2)]
    numerical = "PNG_MASKS" not in str(reader)
    project.write("train", [records.with_masks(item, numerical) for item in items])

    result = project.run(scripts.legacy_train, project.flags()[0], "--train_dir=run")
    if refusal := next((words for part, words in REFUSALS.items() if part in name), None):
        result.refuses(refusal)
        return
    result.succeeds("Step 1/1", "Saved step 1")
    assert ("Loss/human_pose/keypoint/heatmap" in project.metrics("train")[0]) or "kpts" not in name
    project.run(verbs.main, "export", "run", "--format=saved_model", "--out=run/out").succeeds()
    shutil.rmtree(project.model_dir)
