"""Augmentations that flip, rotate, scale or tile an image together with its objects."""

from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.loader.resizers import Method, resizing
from object_detection._src.loader.sample import Random, Sample
from object_detection._src.ops.instances import TensorInstances
from object_detection._src.structures.transform import Transform


def flip_horizontally(sample: Sample, random: Random) -> Sample:
    return sample.transformed(
        Transform(
            points=lambda points: tf.where([False, True], 1 - points, points),
            pixels=lambda pixels: tf.reverse(pixels, [-2]),
        )
    )


def flip_vertically(sample: Sample, random: Random) -> Sample:
    return sample.transformed(
        Transform(
            points=lambda points: tf.where([True, False], 1 - points, points),
            pixels=lambda pixels: tf.reverse(pixels, [-3]),
        )
    )


def rotate_90(sample: Sample, random: Random) -> Sample:
    """Rotates the image and its objects by 90 degrees counter-clockwise."""
    transpose = Transform(points=lambda points: tf.reverse(points, [-1]), pixels=tf.image.transpose)
    return flip_horizontally(sample, random).transformed(transpose)


def permute_keypoints(sample: Sample, random: Random, *, order: Sequence[int]) -> Sample:
    """Reorders each object's keypoints, so that keypoint i is the former keypoint `order[i]`.

    A flip needs this, because it swaps left and right keypoints, such as the two hands.
    """
    if sample.instances.keypoints is None or not order:
        return sample
    return sample.with_fields(keypoints=tf.gather(sample.instances.keypoints, order, axis=1))


def resize(
    sample: Sample, random: Random, *, size: tf.Tensor, method: Method = "BILINEAR"
) -> Sample:
    """Stretches the image and its objects to `size`, a height and width in pixels."""
    return sample.transformed(resizing(size, method))


def scaled_by(sample: Sample, random: Random, factor: tf.Tensor) -> Sample:
    """Resizes the image and its objects by a given factor, and keeps the aspect ratio."""
    size = tf.cast(tf.round(tf.cast(sample.size, tf.float32) * factor), tf.int32)
    return resize(sample, random, size=tf.maximum(size, 1))


def scale(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    """Resizes the image and its objects by a random factor from `low` to `high`."""
    return scaled_by(sample, random, random.uniform(low, high))


def downscale(sample: Sample, random: Random, *, low: int, high: int) -> Sample:
    """Shrinks the image to a random pixel count from `low` to `high`. It is never enlarged."""
    pixels = tf.cast(tf.reduce_prod(sample.size), tf.float32)
    factor = tf.sqrt(random.uniform(low, high) / pixels)
    return scaled_by(sample, random, tf.minimum(factor, 1.0))


def repeat(sample: Sample, random: Random, *, axis: int) -> Sample:
    """Appends a copy of the image and its objects below (axis 0) or to the right (axis 1)."""
    half = tf.one_hot(axis, 2) / 2
    first = Transform(
        points=lambda points: points * (1 - half),
        pixels=lambda pixels: tf.concat([pixels, tf.zeros_like(pixels)], axis - 3),
    )
    second = Transform(
        points=lambda points: points * (1 - half) + half,
        pixels=lambda pixels: tf.concat([tf.zeros_like(pixels), pixels], axis - 3),
    )
    copies = [sample.instances.transformed(transform) for transform in (first, second)]
    return Sample(tf.concat([sample.image] * 2, axis), TensorInstances.concatenate(copies))
