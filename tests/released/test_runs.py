"""Run folders and exports of earlier releases open, resume and give the same detections.

`tools/released/stored.py` wrote them.
"""

import base64
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import object_detection
from object_detection._src.data.records.record_files import RecordIndex
from object_detection.builders import model_builder
from object_detection.utils import config_util

pytestmark = [
    pytest.mark.end_to_end,
    pytest.mark.skipif(sys.platform != "linux", reason="The stored paths are Linux's"),
]

FAMILIES = ["anchor_free", "ssd", "center_net", "faster_rcnn"]
STORED = [*(f"1/{family}" for family in FAMILIES), "2/tiled_masks"]
FULL = [
    pytest.param(f"{format_version}/full_{family}", marks=pytest.mark.slow)
    for format_version in (1, 2)
    for family in FAMILIES
]
each_fixture = pytest.mark.parametrize("name", STORED + FULL)
# For scores, and for boxes as fractions. Processors' kernels round differently.
TOLERANCE = 2e-4


def assert_detects(model, picture, expected, **options):
    """Pairs detections by their values, because scores may be too close to order."""
    found = object_detection.load(model).predict(picture, min_score=0, **options)
    count = len(expected["scores"])
    assert_allclose(found.scores[:count], expected["scores"], 0, TOLERANCE, err_msg=model)
    ours = np.column_stack([found.boxes, found.scores, found.classes])
    theirs = np.column_stack([expected[key] for key in ("boxes", "scores", "classes")])
    pairs = np.abs(theirs[:, np.newaxis] - ours).max(axis=2).argmin(axis=1)
    assert_allclose(ours[pairs], theirs, 0, TOLERANCE, err_msg=model)
    assert [found.names[index] for index in pairs] == expected["names"]
    assert (found.masks is not None) == ("packed_masks" in expected)
    if found.masks is not None:
        masks = np.unpackbits(np.frombuffer(base64.b64decode(expected["packed_masks"]), np.uint8))
        # A pixel on a mask's edge may fall on either side of the threshold.
        assert (found.masks[pairs].ravel() != masks).sum() <= 0.01 * masks.sum()


def newest_checkpoint(folder):
    return f"{folder}/{Path(tf.train.latest_checkpoint(folder)).name}"


def logged(folder):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def assert_resumes(run, expected, folder):
    before = logged(folder)
    printed = run(*expected["command"], f"--model_dir={folder}")

    after = logged(folder)
    assert after[: len(before)] == before, printed
    assert all(line["step"] > before[-1]["step"] for line in after[len(before) :]), printed
    assert (after[-1]["split"], after[-1]["step"]) == ("eval", expected["num_steps"]), printed
    # These follow from the stored weights, step and optimizer state together.
    model = newest_checkpoint(folder)
    # This version's evaluation marks the run as single-label, which the released code did not do.
    detections = expected["detections_after_resume"]
    assert_detects(model, expected["picture"], detections, agnostic_nms=False)


@each_fixture
def test_checkpoints_and_exports_give_the_same_detections(name, look_at):
    expected = look_at(name)
    assert {"run", "exports/saved_model"} < set(expected["detections"])
    for model, detections in expected["detections"].items():
        assert_detects(model, expected["picture"], detections)


@each_fixture
def test_a_checkpoint_restores_into_a_built_model(name, look_at):
    look_at(name)
    config = config_util.get_configs_from_pipeline_file("run/pipeline.config")
    model = model_builder.build(config["model"], is_training=False)
    status = tf.train.Checkpoint(model=model).restore(newest_checkpoint("run"))
    status.expect_partial().assert_existing_objects_matched()


@pytest.mark.parametrize(
    "name",
    [
        "1/ssd",
        "1/center_net",
        pytest.param("1/faster_rcnn", marks=pytest.mark.slow),
        *FULL,
    ],
)
def test_a_stopped_run_resumes_with_the_same_command(name, look_at, work_on, run):
    expected = look_at(name)
    work_on(name)
    assert_resumes(run, expected, "run")


@pytest.mark.parametrize("name", ["1/anchor_free", "2/tiled_masks", FULL[0]])
def test_a_moved_run_evaluates_and_resumes(name, look_at, work_on, run):
    expected = look_at(name)
    work_on(name)
    shutil.move("run", "moved/to here")
    shutil.copytree("moved/to here/data", "run/data")
    for records in Path("run/data").glob("*.record"):
        records.write_text("Another run's, which took this one's place.")
    metrics = object_detection.load("moved/to here").evaluate()
    assert {key: metrics[key] for key in expected["metrics"]} == pytest.approx(expected["metrics"])
    assert_resumes(run, expected, "moved/to here")


@pytest.mark.slow
@each_fixture
def test_a_run_evaluates_and_exports_as_before(name, look_at, work_on, run):
    expected = look_at(name)
    work_on(name)
    metrics = object_detection.load("run").evaluate()
    assert {key: metrics[key] for key in expected["metrics"]} == pytest.approx(expected["metrics"])
    run("object_detection", "export", "run", "--format=saved_model", "--out=again")
    assert_detects("again", expected["picture"], expected["detections"]["exports/saved_model"])


@pytest.mark.parametrize("name", ["1/anchor_free", "2/tiled_masks"])
def test_a_run_without_a_list_of_its_training_images_is_not_scored_on_them(name, work_on, run):
    work_on(name)
    held_out = len(RecordIndex([str(path) for path in Path("run/data").glob("eval-*")]))
    assert f"on {held_out} images: mAP" in run("object_detection", "evaluate", "run", "--data=coco")
