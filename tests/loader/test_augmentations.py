"""Whatever an augmentation does, boxes, masks and keypoints stay on their objects."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from object_detection._src.loader.augmentation_builder import BUILDERS, build_augmentation
from object_detection._src.loader.sample import Random, Sample
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.instances import TensorInstances
from tests.support.components import message

MOVING = {
    "random_horizontal_flip": "",
    "random_vertical_flip": "",
    "random_rotation90": "",
    "random_image_scale": "min_scale_ratio: 0.8",
    "random_downscale_to_target_pixels": "min_target_pixels: 8000 max_target_pixels: 9000",
    "resize_image": "new_height: 100 new_width: 150",
    "random_resize_method": "target_height: 100 target_width: 150",
    "random_self_concat_image": "concat_vertical_probability: .5 concat_horizontal_probability: .5",
    "random_crop_image": "min_object_covered: 0",
    "ssd_random_crop": "",
    "ssd_random_crop_pad": "operations { min_aspect_ratio: 0.5 max_aspect_ratio: 2 min_area: 0.1 "
    "max_area: 1 max_padded_size_ratio: [2, 2] }",
    "ssd_random_crop_fixed_aspect_ratio": "",
    "ssd_random_crop_pad_fixed_aspect_ratio": "",
    "random_crop_pad_image": "pad_color: [9, 9, 9]",
    "random_crop_to_aspect_ratio": "aspect_ratio: 2",
    "random_zoom": "",
    "random_pad_image": "",
    "random_absolute_pad_image": "max_height_padding: 30 max_width_padding: 50",
    "random_square_crop_by_scale": "",
    "random_scale_crop_and_pad_to_square": "output_size: 128 scale_min: 0.9",
}
REPAINTING = {
    "random_adjust_brightness": "",
    "random_adjust_contrast": "",
    "random_adjust_saturation": "",
    "random_adjust_hue": "",
    "random_distort_color": "",
    "adjust_gamma": "gamma: 2",
    "random_pixel_value_scale": "",
    "random_rgb_to_gray": "probability: 1",
    "random_jpeg_quality": "max_jpeg_quality: 50",
    "random_black_patches": "",
    "random_patch_gaussian": "min_patch_size: 9",
    "normalize_image": "original_maxval: 255",
    "subtract_channel_mean": "means: [1, 2, 3]",
}
RELABELLING = {
    "random_jitter_boxes": "ratio: 0.1 jitter_mode: EXPAND",
    "drop_label_probabilistically": "label: 1",
    "remap_labels": "original_labels: [1] new_label: 2",
}
WARPING = {
    "autoaugment_image": "",
    "random_affine": "max_rotation_degrees: 180 max_shear_degrees: 20 probability: 1",
}
OPTIONS = MOVING | REPAINTING | RELABELLING | WARPING
SPEC = Sample(
    tf.TensorSpec([None, None, 3], tf.uint8),
    TensorInstances.spec(["masks", "keypoints"])._replace(ignored=IgnoredRegions.spec(3)),
)


@functools.cache
def augmentation(name):
    augment = build_augmentation([message("PreprocessingStep", f"{name} {{ {OPTIONS[name]} }}")])
    return tf.function(
        lambda sample, position: augment(sample, Random(1, position)),
        autograph=False,
    ).get_concrete_function(SPEC, tf.TensorSpec([], tf.int64))


def scene(seed, count=2):
    """Up to three rectangles. That of class n is bright in channel n - 1, and nothing else is.

    Each is also an ignored region for its class.
    """
    rng = np.random.default_rng(seed)
    size = rng.integers(70, 130, 2)
    image = rng.integers(0, 20, (*size, 3), np.uint8)
    boxes, masks = np.zeros((count, 4), np.float32), np.zeros((count, *size), np.uint8)
    for index in range(count):
        sides = rng.integers(15, 45, 2)
        corner = rng.integers(0, size - sides + 1)
        area = tuple(map(slice, corner, corner + sides))
        image[(*area, index)], masks[index][area] = 255, 1
        boxes[index] = np.concatenate([corner, corner + sides]) / np.tile(size, 2)
    classes, corners = np.arange(1, count + 1, dtype=np.int32), boxes.reshape(-1, 2, 2)
    weights = np.ones(count, np.float32)
    instances = TensorInstances(boxes, classes, weights, masks=masks, keypoints=corners)
    ignored = IgnoredRegions(boxes, np.eye(count, 3, dtype=bool))
    return Sample(image, instances._replace(ignored=ignored))


def run(name, sample, position):
    tensors = Sample(tf.constant(sample.image), sample.instances.map(tf.constant))
    image, instances = augmentation(name)(tensors, tf.constant(position, tf.int64))
    return Sample(image.numpy(), instances.map(np.asarray))


def test_every_augmentation_is_tested():
    assert OPTIONS.keys() == BUILDERS.keys() - {"random_mosaic"}  # It needs several records.


@pytest.mark.parametrize("name", MOVING)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**31), count=st.integers(0, 3))
def test_boxes_and_masks_move_with_the_pixels(name, seed, count):
    result = run(name, scene(seed, count), seed)
    size = np.tile(result.image.shape[:2], 2)
    assert result.instances.masks.shape[:3] == (len(result.instances.boxes), *size[:2])
    for box, label, mask in zip(
        result.instances.boxes, result.instances.classes, result.instances.masks, strict=True
    ):
        bright, edges = result.image[..., label - 1] > 127, box * size
        if (edges[2:] - edges[:2]).min() < 4:
            continue  # A sliver at a crop's edge may hold no whole pixel.
        rows, columns = np.nonzero(mask)
        extent = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
        assert np.abs(edges - extent).max() <= 3
        top, left, bottom, right = np.round(edges).astype(int)
        assert bright[top + 2 : bottom - 2, left + 2 : right - 2].all()
        if name != "random_self_concat_image":
            bright[max(top - 3, 0) : bottom + 3, max(left - 3, 0) : right + 3] = False
            assert not bright.any()


@pytest.mark.parametrize("name", [*MOVING, "random_affine"])
def test_an_ignored_region_stays_while_any_of_its_pixels_do(name):
    for seed in range(8):
        result = run(name, scene(seed, 3), seed)
        boxes, classes = result.instances.ignored
        edges = np.round(boxes * np.tile(result.image.shape[:2], 2)).astype(int)
        uncovered = result.image > 127
        for (top, left, bottom, right), own in zip(edges, classes, strict=True):
            uncovered[max(top - 3, 0) : bottom + 3, max(left - 3, 0) : right + 3, own] = False
        assert not uncovered.any()


def test_a_merged_class_is_ignored_where_a_part_of_it_is():
    ignored = run("remap_labels", scene(0, 3), 0).instances.ignored
    assert ignored.classes[:, 1].tolist() == [True, True, False]


@pytest.mark.parametrize("name", [*MOVING, *REPAINTING, "random_affine"])
def test_it_changes_the_image_and_depends_only_on_its_position(name):
    sample = scene(0)
    images = [run(name, sample, position).image for position in range(12)]
    assert not all(np.array_equal(image, sample.image) for image in images)
    assert np.array_equal(run(name, sample, 5).image, images[5])


@pytest.mark.parametrize("name", REPAINTING)
def test_repainting_leaves_the_objects_alone(name):
    sample = scene(0)
    result = run(name, sample, 0)
    assert result.image.shape == sample.image.shape
    assert -3 <= result.image.min() <= result.image.max() <= 255
    np.testing.assert_equal(result.instances, sample.instances)


def test_relabelling():
    sample = scene(0)
    dropped = run("drop_label_probabilistically", sample, 0)
    assert dropped.instances.classes.tolist() == [2]
    assert np.array_equal(dropped.instances.masks, sample.instances.masks[1:])
    assert run("remap_labels", sample, 0).instances.classes.tolist() == [2, 2]
    growth = (run("random_jitter_boxes", sample, 0).instances.boxes - sample.instances.boxes) * [
        -1,
        -1,
        1,
        1,
    ]
    sides = np.tile(sample.instances.boxes[:, 2:] - sample.instances.boxes[:, :2], 2)
    assert growth.any() and (growth >= 0).all() and (growth <= 0.05 * sides + 1e-6).all()


def test_autoaugment_moves_masks_and_boxes_with_the_pixels():
    moved = 0
    for seed in range(100):
        sample = scene(seed, 3)
        result = run("autoaugment_image", sample, seed)
        size, uncovered = np.tile(result.image.shape[:2], 2), (result.image != 128).any(axis=2)
        for box, label, mask in zip(
            result.instances.boxes, result.instances.classes, result.instances.masks, strict=True
        ):
            # Its colour operations keep the order of a channel's values.
            channel = result.image[..., label - 1]
            inside, outside = (channel[(mask == value) & uncovered] for value in (1, 0))
            assert inside.min(initial=256) > outside.max(initial=-1)
            if box.min() > 0 and box.max() < 1:  # The corners of a turned box may be cut off.
                rows, columns = np.nonzero(mask)
                extent = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
                assert np.abs(box * size - extent).max() <= 1.5
                moved += np.abs((box - sample.instances.boxes[label - 1]) * size).max() > 2
    assert moved > 30


def test_autoaugment_without_masks_gives_valid_pictures():
    augment = build_augmentation([message("PreprocessingStep", "autoaugment_image {}")])
    image, instances = scene(0)
    sample = Sample(tf.constant(image), TensorInstances(*map(tf.constant, instances[:3])))
    images = [augment(sample, Random(0, position)).image.numpy() for position in range(40)]
    assert all(0 <= image.min() <= image.max() <= 255 for image in images)
    assert len({image.tobytes() for image in images}) > 15
