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
    "tf1_ssd_mobilenet_v1",
    "tf1_ssd_mobilenet_v2",
    "tf1_ssdlite_mobilenet_v2",
    "tf2_ssd_mobilenet_v1_fpn",
    "tf2_ssd_mobilenet_v2",
    "tf2_ssd_mobilenet_v2_fpnlite",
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
    assert_allclose(images[:, ::7, ::7], expected["preprocessed/every_7th"], atol=1e-4, rtol=0)
    assert_allclose(images[:, -1], expected["preprocessed/last_row"], atol=1e-4, rtol=0)
    assert shapes.numpy().tolist() == expected["true_image_shape"].tolist()

    outputs = model.predict(images, shapes)
    check_features(outputs["feature_maps"], expected)
    assert_allclose(outputs["anchors"], expected["predict/anchors"], atol=1e-6, rtol=0)
    for key in ("box_encodings", "class_predictions_with_background"):
        assert_allclose(outputs[key], expected[f"predict/{key}"], atol=3e-3, rtol=0)
    check_detections(model.postprocess(outputs, shapes), expected)

    model.provide_groundtruth(
        [expected["groundtruth/boxes"]],
        [expected["groundtruth/classes_one_hot"]],
        groundtruth_weights_list=[expected["groundtruth/weights"]],
    )
    losses = {f"loss/{tag}": value for tag, value in model.loss(outputs, shapes).items()}
    losses["regularization_loss"] = sum(model.regularization_losses())
    assert set(losses) == {key for key in expected if "loss" in key}
    for key, value in losses.items():
        assert_allclose(value, expected[key], rtol=2e-4, err_msg=key)


def check_features(maps, expected):
    assert len(maps) == sum(key.endswith("/top_left") for key in expected)
    for level, features in enumerate(maps):
        x = features.numpy()[0]
        for key, value in {
            "shape": features.shape,
            "top_left": x[:4, :4, :8],
            "bottom_right": x[-4:, -4:, -8:],
            "channel_mean": x.mean(axis=(0, 1))[:64],
        }.items():
            assert_allclose(value, expected[f"features/feature_maps/{level}/{key}"], 0, 3e-3)


def check_detections(found, expected):
    """Pairs detections by class, score and box, because scores may be too close to order."""
    ours, theirs = (
        np.column_stack(
            [source[f"{prefix}detection_{key}"][0] for key in ("classes", "scores", "boxes")]
        )
        for source, prefix in ((found, ""), (expected, "postprocess/"))
    )
    assert found["num_detections"] == expected["postprocess/num_detections"]
    distances = np.abs(ours[:, np.newaxis] - theirs).max(axis=2)
    assert distances.min(axis=0).max() < 1e-3
    assert distances.min(axis=1).max() < 1e-3
