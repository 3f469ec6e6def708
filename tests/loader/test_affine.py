"""Free rotation and shear."""

import math

import numpy as np
import pytest
import tensorflow as tf

import object_detection
from object_detection import UserError
from object_detection._src.config.augmentations import set_affine
from object_detection._src.loader.augment.affine import rotate_and_shear, warp
from object_detection._src.loader.sample import Random, Sample
from object_detection._src.ops.instances import TensorInstances
from tests.loader.test_augmentations import run, scene
from tests.support.components import message

SIZE = np.array([100, 160])


def rotation(degrees):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return tf.constant([[cos, -sin], [sin, cos]])


def ellipse(box, **fields):
    """A white ellipse that fills a box, given in pixels."""
    top, left, bottom, right = box
    y, x = np.indices(SIZE) + 0.5
    inside = np.hypot(
        (2 * y - top - bottom) / (bottom - top), (2 * x - left - right) / (right - left)
    )
    image = np.repeat(np.uint8(255) * (inside <= 1)[..., np.newaxis], 3, axis=2)
    boxes = tf.constant([box / np.tile(SIZE, 2)], tf.float32)
    instances = TensorInstances(boxes, tf.constant([1]), tf.ones([1]), **fields)
    return Sample(tf.constant(image), instances)


def extent(pixels):
    rows, columns = np.nonzero(pixels)
    return [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]


@pytest.mark.parametrize("degrees", [0, 30, 45, -90, 180])
@pytest.mark.parametrize("masks", [None, np.zeros((1, *SIZE), np.uint8)], ids=["none", "empty"])
def test_without_a_mask_a_box_stays_tight_around_an_ellipse(degrees, masks):
    result = warp(ellipse([30, 50, 54, 120], masks=masks), rotation(degrees))
    edges = result.instances.boxes[0].numpy() * np.tile(SIZE, 2)
    assert edges == pytest.approx(extent(result.image.numpy()[..., 0] > 127), abs=1)


def test_boxes_fit_the_masks_and_the_masks_fit_the_pixels():
    seen = 0
    for seed in range(10):
        image, instances = run("random_affine", scene(seed, 3), seed)
        for box, label, mask in zip(
            instances.boxes, instances.classes, instances.masks, strict=True
        ):
            assert box * np.tile(mask.shape, 2) == pytest.approx(extent(mask), abs=1e-3)
            bright = image[..., label - 1] > 127
            assert (bright != mask).sum() < 0.03 * mask.sum()
            seen += 1
    assert seen > 20


def test_a_keypoint_stays_on_its_pixel():
    keypoints = tf.constant([[[35, 55] / SIZE]], tf.float32)
    sample = ellipse([30, 50, 40, 60], keypoints=keypoints)
    result = rotate_and_shear(sample, Random(0, 3), max_rotation=90, max_shear=20)
    centre = np.argwhere(result.image.numpy()[..., 0] > 127).mean(axis=0) + 0.5
    assert np.abs(centre - [35, 55]).max() > 5
    assert result.instances.keypoints[0, 0].numpy() * SIZE == pytest.approx(centre, abs=0.3)


def test_an_object_that_leaves_the_image_is_dropped():
    assert not len(warp(ellipse([40, 0, 60, 20]), rotation(90)).instances.boxes)


def test_rotation_keeps_within_its_angle_and_goes_both_ways():
    sample = ellipse([30, 50, 40, 60], keypoints=tf.constant([[[0.5, 0.7]]]))
    angles = []
    for position in range(20):
        result = rotate_and_shear(sample, Random(0, position), max_rotation=20, max_shear=0)
        y, x = (result.instances.keypoints[0, 0].numpy() - 0.5) * SIZE
        angles.append(math.degrees(math.atan2(y, x)))
    assert -20 <= min(angles) < -10 and 10 < max(angles) <= 20


def test_each_angle_is_set_on_its_own_and_zero_turns_it_off():
    zoom = "data_augmentation_options { random_zoom {} }"
    training = message("TrainConfig", zoom)
    set_affine(training, rotation_degrees=15, shear_degrees=None)
    set_affine(training, rotation_degrees=None, shear_degrees=5)
    affine = "random_affine { max_rotation_degrees: 15 max_shear_degrees: 5 }"
    assert training == message("TrainConfig", f"data_augmentation_options {{ {affine} }} {zoom}")
    set_affine(training, rotation_degrees=0, shear_degrees=0)
    assert training == message("TrainConfig", zoom)


@pytest.mark.parametrize("angle", [-1, 181, math.nan, True, "15"])
def test_an_impossible_angle_is_refused(angle):
    with pytest.raises(UserError, match="rotation_degrees"):
        object_detection.fit("photos", "run", rotation_degrees=angle)
