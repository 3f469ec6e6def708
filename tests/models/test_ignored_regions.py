"""In every family, crowds and unlabelled classes are neither objects nor background."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.d_fine.denoising import noisy_queries
from object_detection._src.models.parts.queries import to_corners
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.structures import Labels
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from slim.mode import INFERENCE, Mode
from tests.support import models

OBJECT, WHOLE, LOWER_HALF = [0.1, 0.1, 0.4, 0.4], [0.0, 0.0, 1.0, 1.0], [0.5, 0.0, 1.0, 1.0]
SOFTMAX_FAMILIES = ("detr", "faster_rcnn")
every_family = pytest.mark.parametrize("family", models.FAMILIES)


def labels_with(region=None, ignored_classes=None, box=OBJECT):
    """One object of the first class, a row of padding, and a region."""
    return Labels(
        boxes=tf.constant([[box, [0.0] * 4]]),
        classes=tf.constant([[[1.0, 0.0], [0.0, 0.0]]]),
        weights=tf.constant([[1.0, 0.0]]),
        present=tf.constant([[True, False]]),
        ignored=region
        and IgnoredRegions(tf.constant([[region]]), tf.constant([[ignored_classes]])),
    )


def without_objects(labels):
    empty = labels.map(tf.zeros_like)
    return empty._replace(ignored=labels.ignored)


@functools.cache
def predicted(family):
    config = text_format.Parse(
        models.config_for(models.FAMILIES[family][0]), TrainEvalPipelineConfig()
    )
    detector = build_model(config.model, seed=0).detector
    images = tf.random.stateless_uniform([1, 64, 64, 3], [0, 0])
    outputs = detector.predict(images, tf.constant([[64, 64]]), INFERENCE)
    if family == "detr":  # Untrained queries all lie in the middle.
        boxes = tf.random.stateless_uniform(outputs.center_boxes.shape, [0, 1], 0.1, 0.9)
        outputs = outputs._replace(
            center_boxes=boxes, auxiliary=(boxes[None], outputs.logits[None])
        )
    return detector, outputs


def learnt(family, labels):
    """Returns the losses, and the gradient [A, columns] of the class logits."""
    detector, outputs = predicted(family)
    logits = outputs.centers if family == "center_net" else outputs.logits
    if family == "detr":
        logits = outputs.auxiliary[1]
    with tf.GradientTape() as tape:
        tape.watch(logits)
        found = detector.loss(outputs, labels)
        total = tf.add_n(list(found.terms.values()))
    return found, tape.gradient(total, logits).numpy().reshape(-1, logits.shape[-1])


def places(family):
    """Returns each prediction's anchor, region or box, as fractions of the image."""
    outputs = predicted(family)[1]
    if family == "center_net":
        corners = np.float32(list(np.ndindex(16, 16)))
        return np.hstack([corners, corners + 1]) / 16
    if family == "faster_rcnn":
        return outputs.regions.boxes[0].numpy() / 64
    if family in ("ssd", "anchor_free"):
        return np.asarray(outputs.anchors)
    return to_corners(outputs.center_boxes[0]).numpy()


@every_family
def test_a_region_without_classes_changes_no_loss(family):
    plain, plain_gradient = learnt(family, labels_with())
    padded, gradient = learnt(family, labels_with(WHOLE, [False, False]))
    assert {tag: x.numpy() for tag, x in padded.terms.items()} == {
        tag: x.numpy() for tag, x in plain.terms.items()
    }
    np.testing.assert_allclose(gradient, plain_gradient, rtol=1e-5, atol=1e-9)


@every_family
def test_an_unlabelled_class_is_not_learnt_as_background(family):
    before = learnt(family, without_objects(labels_with()))[1]
    after = learnt(family, without_objects(labels_with(WHOLE, [False, True])))[1]
    assert (before[:, -1] > 0).any()
    if family in SOFTMAX_FAMILIES:  # It rises with the background, against the labelled class.
        is_background = before[:, 0] < 0
        assert is_background.any() and (after[is_background, -1] < 0).all()
    else:
        assert not after[:, -1].any()
        np.testing.assert_allclose(after[:, -2], before[:, -2], rtol=1e-5)


@every_family
def test_a_crowd_is_no_background_and_no_object(family):
    plain, before = learnt(family, labels_with())
    crowded, after = learnt(family, labels_with(LOWER_HALF, [True, True]))
    is_inside = places(family)[:, ::2].mean(axis=1) >= 0.5
    assert before[is_inside].any() and not after[is_inside].any()
    np.testing.assert_allclose(after[~is_inside], before[~is_inside], rtol=1e-5, atol=1e-9)
    assert crowded.normalizer == plain.normalizer


@every_family
def test_an_object_within_a_crowd_is_still_learnt_and_is_of_no_other_class(family):
    box = places(family)[0].tolist()
    before = learnt(family, labels_with(box=box))[1]
    after = learnt(family, labels_with(WHOLE, [True, True], box))[1]
    is_positive = before[:, -2] < 0
    assert is_positive.any() and (after[is_positive, -1] > 0).all()
    np.testing.assert_allclose(after[is_positive], before[is_positive], rtol=1e-5)


def test_softmax_adds_an_ignored_class_to_the_background():
    logits = tf.math.log([[0.2, 0.3, 0.5]] * 2)
    targets = tf.constant([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
    is_ignored = tf.constant([[False, True]] * 2)
    found = losses.class_losses(losses.SoftmaxLoss(2.0), 2 * logits, targets, is_ignored)
    assert np.exp(-found[:, 0]) == pytest.approx([0.7, 0.5])


@pytest.mark.parametrize(
    ("ignored_classes", "objectness", "has_negatives"),
    [
        ([False, False], 1.0, True),
        ([False, True], 1.0, False),
        ([False, True], -1.0, True),
        ([True, True], -1.0, False),
    ],
)
def test_proposals_that_may_be_unlabelled_objects_are_no_negatives(
    ignored_classes, objectness, has_negatives
):
    detector, outputs = predicted("faster_rcnn")
    logits = tf.broadcast_to([0.0, objectness], outputs.first_stage.logits.shape)
    outputs = outputs._replace(first_stage=outputs.first_stage._replace(logits=logits))
    with tf.GradientTape() as tape:
        tape.watch(logits)
        terms = detector.loss(outputs, labels_with(WHOLE, ignored_classes)).terms
    gradient = tape.gradient(terms["Loss/RPNLoss/objectness_loss"], logits).numpy()[..., 1]
    assert (gradient < 0).any()
    assert (gradient > 0).any() == has_negatives


def test_a_crowd_fills_no_place_among_the_sampled_regions():
    detector, outputs = predicted("faster_rcnn")
    labels = labels_with([0.0, 0.0, 64.0, 64.0], [True, True])
    labels = labels._replace(boxes=64 * labels.boxes)
    sampled = detector.second_stage.loss_function.sample(outputs.regions, labels, [0, 0])
    boxes = sampled.boxes[sampled.present]
    assert len(boxes) and np.min(box_ops.iou(boxes, labels.boxes[0, 0])) >= 0.5


def test_denoising_passes_over_a_crowds_row():
    present = tf.constant([[True, False, True, False]])
    weights = tf.cast(present, tf.float32)
    labels = Labels(tf.constant([[OBJECT] * 4]), weights[..., None], weights, present)
    noisy = noisy_queries(labels, 4, Mode(training=True, seed=tf.zeros([2], tf.int64)))
    assert noisy.matches[0, :4].numpy().tolist() == [0, 2, 0, 2]
