"""Every user's config that upstream reads takes a step, or is refused by name."""

import csv
import os
import shutil
from pathlib import Path

import pytest
from google.protobuf import text_format

from object_detection._src.base.findings import Findings
from object_detection._src.cli import scripts
from object_detection._src.config.pipeline import read_pipeline
from tests.support import records

FOLDER = Path(os.environ.get("OBJECT_DETECTION_SHARED", ""), "corpus", "configs", "users")
UNSUPPORTED = ("hourglass", "inception_resnet", "_ppn", "mobiledet", "-custom")


def rows():
    if not FOLDER.exists():
        return []
    with open(FOLDER / "index.tsv", newline="", encoding="utf-8") as table:
        listed = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in listed if row["upstream_parses"] == "yes"]


@pytest.mark.slow
@pytest.mark.parametrize("row", rows(), ids=lambda row: row["file"])
def test_takes_a_step_or_is_refused(row, project):
    config = read_pipeline(str(FOLDER / row["file"]), Findings()).config
    config.train_config.batch_size = config.train_config.num_steps = 1
    config.train_config.ClearField("fine_tune_checkpoint")
    reader = config.train_input_reader
    reader.label_map_path, reader.tf_record_input_reader.input_path[:] = (
        "labels.pbtxt",
        ["train.record"],
    )
    # One zoo download's config never asks for masks, which upstream cannot train either.
    reader.load_instance_masks |= "masks" in row["meta_architecture"]
    project.config.write_text(text_format.MessageToString(config))
    project.labels.write_text('item { id: 1 name: "cat" }')
    items = [records.example(n, records.BOXES[:1], (120, 160)) for n in range(2)]
    numerical = "PNG_MASKS" not in str(reader)
    project.write("train", [records.with_masks(item, numerical) for item in items])

    result = project.run(scripts.legacy_train, project.flags()[0], "--train_dir=run")
    shutil.rmtree(project.model_dir)
    if "R-FCN" in row["meta_architecture"]:
        result.refuses("rfcn_box_predictor", "R-FCN")
    elif any(part in row["feature_extractor"] for part in UNSUPPORTED):
        result.refuses(f"'{row['feature_extractor']}' is not supported", "The closest is")
    else:
        result.succeeds("Step 1/1")
