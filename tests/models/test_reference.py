"""Whole models, with upstream's checkpoints, give upstream's numbers."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from object_detection.builders import model_builder
from object_detection.checkpoints.reader import Checkpoint
from object_detection.config.pipeline import read_pipeline
from object_detection.core.findings import Findings

CASES = [
    "tf1_faster_rcnn_inception_v2",
    "tf1_faster_rcnn_resnet50",
    "tf1_mask_rcnn_inception_v2",
    "tf1_ssd_inception_v2",
    "tf1_ssd_mobilenet_v1",
    "tf1_ssd_mobilenet_v2",
    "tf1_ssdlite_mobilenet_v2",
    "tf2_centernet_mobilenet_v2_fpn",
    "tf2_centernet_resnet50_v1_fpn",
    "tf2_efficientdet_d0",
    "tf2_faster_rcnn_resnet50_v1",
    "tf2_ssd_mobilenet_v1_fpn",
    "tf2_ssd_mobilenet_v2",
    "tf2_ssd_mobilenet_v2_fpnlite",
    "tf2_ssd_resnet50_v1_fpn",
]


@pytest.mark.parametrize("name", CASES)
def test_matches_upstream(name, shared, write_case_checkpoint, tmp_path):
    from weights import case_image

    folder = shared / "reference" / "models" / name
    expected = np.load(folder / "expected.npz")
    config = read_pipeline(str(folder / "pipeline.config"), Findings()).config
    model = model_builder.build(config.model, is_training=False)
    prefix = write_case_checkpoint(name, tmp_path)
    if name.startswith("tf2"):
        status = tf.train.Checkpoint(model=model).restore(prefix)
        status.expect_partial().assert_nontrivial_match()
    else:
        Checkpoint(prefix).load(model._state.model.layout)

    images, shapes = model.preprocess(tf.cast(case_image(folder)[np.newaxis], tf.float32))
    limit = 1e-3 if "resnet" in name else 1e-4
    assert_allclose(images[:, ::7, ::7], expected["preprocessed/every_7th"], 0, limit)
    assert_allclose(images[:, -1], expected["preprocessed/last_row"], 0, limit)
    assert shapes.numpy().tolist() == expected["true_image_shape"].tolist()

    outputs = model.predict(images, shapes)
    check_features(outputs, expected)
    limits = {"anchors": 1e-3 if "rcnn" in name else 1e-6, "proposal_boxes": 2e-2}
    for key, value in under("predict/", expected).items():
        found = outputs[key][0] if isinstance(outputs[key], list) else outputs[key]
        assert_allclose(found, value, 0, limits.get(key, 3e-3), err_msg=key)
    check_detections(model.postprocess(outputs, shapes), under("postprocess/", expected))

    truth = {key: [value] for key, value in under("groundtruth/", expected).items()}
    model.provide_groundtruth(
        truth["boxes"],
        truth["classes_one_hot"],
        truth.get("masks"),
        groundtruth_weights_list=truth["weights"],
    )
    losses = {f"loss/{tag}": value for tag, value in model.loss(outputs, shapes).items()}
    losses["regularization_loss"] = sum(model.regularization_losses())
    assert set(losses) == {key for key in expected if "loss" in key}
    for key, value in losses.items():
        assert_allclose(value, expected[key], rtol=2e-4, err_msg=key)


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
    assert set(found) == {key.partition("/")[0] for key in expected}
    assert found["num_detections"] == expected["num_detections"]
    count = int(found["num_detections"][0])
    keys = [key for key in expected if key.startswith("detection_") and "strided" not in key]
    ours, theirs = (
        np.column_stack([np.reshape(source[key][0, :count], (count, -1)) for key in keys])
        for source in (found, expected)
    )
    distances = np.abs(ours[:, np.newaxis] - theirs).max(axis=2)
    assert distances.min(axis=0).max() < 1e-3
    assert distances.min(axis=1).max() < 1e-3
    for key in (key for key in found if key.startswith("raw_")):
        ours = found[key] if key in expected else found[key][:, ::17]
        assert_allclose(
            ours, expected.get(key, expected.get(f"{key}/every_17th")), 0, 3e-3, err_msg=key
        )
