"""Whole models, with upstream's checkpoints, give upstream's numbers (see tests/reference)."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from numpy.testing import assert_allclose

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.families import settle
from object_detection._src.models.faster_rcnn import loss as region_loss
from object_detection._src.weights.reader import Checkpoint
from object_detection.builders import model_builder
from tools.reference import cases

CASES = sorted(path.parent.name for path in cases.FOLDER.glob("*/expected.npz"))
# These only repeat others' layers, or take long.
SLOW = "hourglass_(32|52|104)|resnet50_(v1_)?ppn|atrous|mobiledet_(dsp|gpu)|v3_large"


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * bool(re.search(SLOW, x))) for x in CASES]
)
@pytest.mark.end_to_end
def test_matches_upstream(name, tmp_path):
    case = cases.Case(name)
    expected = case.expected()
    whole = Path(os.environ.get("OBJECT_DETECTION_SHARED", ""), "reference/models", name)
    if whole.exists():  # Whole arrays in place of samples.
        expected = dict(np.load(whole / "expected.npz"))
    model, _ = restored(case, tmp_path, is_training=False)

    images, shapes = model.preprocess(tf.cast(case.image()[np.newaxis], tf.float32))
    limit = 1e-3 if "resnet" in name else 1e-4
    check_array(images[:, ::7, ::7], expected, "preprocessed/every_7th", limit)
    check_array(images[:, -1], expected, "preprocessed/last_row", limit)
    assert shapes.numpy().tolist() == expected["true_image_shape"].tolist()

    outputs = model.predict(images, shapes)
    check_features(outputs, expected)
    limits = {"anchors": 1e-3 if "rcnn" in name else 1e-6, "proposal_boxes": 2e-2}
    for key in {key.partition("#")[0] for key in under("predict/", expected)}:
        head, _, stack = key.partition("@")
        found = (
            outputs[head][int(stack or -1)] if isinstance(outputs[head], list) else outputs[head]
        )
        check_array(found, expected, f"predict/{key}", limits.get(key, 3e-3))
    check_detections(model.postprocess(outputs, shapes), under("postprocess/", expected))

    truth = {key: [value] for key, value in under("groundtruth/", expected).items()}
    points = [np.where(each < 0, np.nan, each) for each in truth.get("keypoints", ())]
    model.provide_groundtruth(
        truth["boxes"],
        truth["classes_one_hot"],
        truth.get("masks"),
        groundtruth_keypoints_list=points or None,
        groundtruth_weights_list=truth["weights"],
    )
    losses = {f"loss/{tag}": value for tag, value in model.loss(outputs, shapes).items()}
    losses["regularization_loss"] = sum(model.regularization_losses())
    assert set(losses) == {key for key in expected if "loss" in key}
    for key, value in losses.items():
        assert_allclose(value, expected[key], rtol=2e-4, err_msg=key)


@pytest.fixture
def proposals_only(monkeypatch):
    """Our second stage may learn from the true boxes too. Upstream's has its 64 proposals alone."""
    sample = region_loss.balanced_sample

    def from_proposals(positive, negative, *others):
        is_proposal = tf.range(positive.shape[1]) < 64
        return sample(positive & is_proposal, negative & is_proposal, *others)

    monkeypatch.setattr(region_loss, "balanced_sample", from_proposals)


@pytest.mark.parametrize("name", cases.GRADIENT_OVERRIDES)
@pytest.mark.end_to_end
def test_a_training_batch_has_upstreams_losses_and_gradients(name, tmp_path, proposals_only):
    case = cases.Case(name)
    expected = np.load(case.folder / "gradients.npz")
    model, variables = restored(case, tmp_path, case.is_training, cases.GRADIENT_OVERRIDES[name])
    images, boxes, classes = cases.training_batch(case)
    images, shapes = model.preprocess(tf.constant(images))
    model.provide_groundtruth(
        **cases.groundtruth(boxes, classes, shapes.numpy(), images.shape[1:3], case.has_masks)
    )
    with tf.GradientTape() as tape:
        losses = model.loss(model.predict(images, shapes), shapes)
        losses["regularization_loss"] = sum(model.regularization_losses())
        total = sum(losses.values())
    gradients = tape.gradient(total, variables)

    assert set(losses) == set(expected["loss_tags"])
    for tag, value in zip(expected["loss_tags"], expected["losses"], strict=True):
        assert_allclose(losses[tag], value, rtol=2e-4, err_msg=tag)
    ours = {key: cases.sketch(each) for key, each in gradients.items() if each is not None}
    assert set(ours) == set(expected["keys"])
    for key, theirs in zip(expected["keys"], expected["sketches"], strict=True):
        # Upstream's own gradients move by up to 1.7% of their norm on other CPU kernels.
        assert np.linalg.norm(ours[key] - theirs) <= 0.05 * np.linalg.norm(theirs), key


def restored(case, folder, is_training, override=""):
    """Returns the case's model with its weights, and the trainable ones by upstream's keys."""
    config = (pipeline := read_pipeline(str(case.config_path), Findings())).config
    text_format.Merge(override, config.model)
    if config.model.center_net.keypoint_label_map_path:
        config.model.center_net.keypoint_label_map_path = str(case.folder / "keypoints.pbtxt")
    settle(pipeline, None, Findings())
    built = build_model(config.model)
    model = model_builder.DetectionModel(built, is_training=is_training)
    checkpoint, layout = Checkpoint(case.write_checkpoint(folder)), built.layout
    if checkpoint.is_tf2:
        status = tf.train.Checkpoint(model=model).restore(checkpoint.prefix)
        status.expect_partial().assert_nontrivial_match()
    else:
        checkpoint.load(layout)
    return model, {
        checkpoint.key(stored, name): variable
        for stored in layout
        for name, variable in stored.variables.items()
        if variable.trainable
    }


def check_array(found, expected, key, limit):
    if key in expected:
        assert_allclose(found, expected[key], 0, limit, err_msg=key)
    else:
        assert list(found.shape) == expected[f"{key}#shape"].tolist(), key
        assert_allclose(cases.sample(found), expected[f"{key}#sample"], 0, limit, err_msg=key)


def under(prefix, expected):
    return {key.removeprefix(prefix): expected[key] for key in expected if key.startswith(prefix)}


def check_features(outputs, expected):
    for key, value in under("features/", expected).items():
        name, level, view = key.split("/")
        features = tf.nest.flatten(outputs[name])[int(level)].numpy()
        views = {
            "shape": features.shape,
            "top_left": features[0, :4, :4, :8],
            "bottom_right": features[0, -4:, -4:, -8:],
            "channel_mean": features.mean(axis=(0, 1, 2))[:64],
        }
        assert_allclose(views[view], value, 0, 3e-3, err_msg=key)


def check_detections(found, expected):
    """Pairs detections by all of their values, because scores may be too close to order."""
    assert set(found) == {key.partition("/")[0].partition("#")[0] for key in expected}
    assert found["num_detections"] == expected["num_detections"]
    count = int(found["num_detections"][0])
    keys = [key for key in expected if key.startswith("detection_") and "strided" not in key]
    if "detection_masks" in keys and expected["detection_masks"].dtype.kind == "i":
        found["detection_masks"] = found["detection_masks"].numpy() > 0.5  # Ours are probabilities.
    ours, theirs = (
        np.column_stack([np.reshape(source[key][0, :count], (count, -1)) for key in keys])
        for source in (found, expected)
    )
    distances = np.abs(ours[:, np.newaxis] - theirs).max(axis=2)
    assert distances.min(axis=0).max() < 1e-3
    assert distances.min(axis=1).max() < 1e-3
    for key in (key for key in found if key.startswith("raw_")):
        if f"{key}/shape" in expected:
            check_array(found[key][:, ::17], expected, f"{key}/every_17th", 3e-3)
        else:
            check_array(found[key], expected, key, 3e-3)
