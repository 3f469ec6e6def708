"""An augmentation that rotates and shears an image by arbitrary angles."""

import math

import tensorflow as tf

from object_detection._src.loader.sample import Random, Sample
from object_detection._src.ops import boxes as box_ops
from object_detection._src.structures.transform import Transform

_MIN_VISIBLE = 0.25  # Objects with a smaller share of their box in view are dropped.
_WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)


def rotate_and_shear(
    sample: Sample, random: Random, *, max_rotation: float, max_shear: float
) -> Sample:
    """Shears the image along both axes and then rotates it, each by a random angle either way.

    The maximum angles are in degrees.
    """
    angle = random.uniform(-1, 1) * math.radians(max_rotation)
    slopes = tf.tan(random.uniform(-1, 1, [2]) * math.radians(max_shear))
    rotation = tf.stack([[tf.cos(angle), -tf.sin(angle)], [tf.sin(angle), tf.cos(angle)]])
    vertical_shear = tf.stack([[1.0, slopes[0]], [0.0, 1.0]])
    horizontal_shear = tf.stack([[1.0, 0.0], [slopes[1], 1.0]])
    return warp(sample, rotation @ vertical_shear @ horizontal_shear)


def warp(sample: Sample, matrix: tf.Tensor) -> Sample:
    """Applies a linear map about the image's centre. The image keeps its size, and gaps are black.

    Because the bounding box of a box's four warped corners can be twice as large as the object, the
    new box is instead fitted to the object's mask or, without a mask, to the ellipse inscribed in
    the old box (Kalra et al. 2021, "Towards Rotation Invariance in Object Detection").

    Args:
        sample: The sample to warp.
        matrix: float32 [2, 2]: maps a column (y, x), in pixels from the centre, to its new place.
    """
    size = tf.cast(sample.size, tf.float32)
    on_fractions = matrix * size / size[:, tf.newaxis]

    def move(points: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum((points - 0.5)[..., tf.newaxis, :] * on_fractions, axis=-1) + 0.5

    centers, sides = box_ops.to_centers(sample.instances.boxes)
    radii = tf.norm(sides[:, tf.newaxis] * on_fractions, axis=-1) / 2
    boxes = tf.concat([move(centers) - radii, move(centers) + radii], axis=1)
    is_kept = box_ops.ioa(tf.constant(_WHOLE_IMAGE), boxes) >= _MIN_VISIBLE
    boxes = tf.clip_by_value(boxes, 0.0, 1.0)
    warped = sample.transformed(
        Transform(
            points=move,
            pixels=lambda masks: _resample(masks, matrix, "NEAREST"),
            image=lambda image: _resample(image[tf.newaxis], matrix, "BILINEAR")[0],
        )
    )
    if sample.instances.masks is not None:
        has_mask = tf.reduce_max(sample.instances.masks, axis=[1, 2]) > 0
        mask_boxes = _boxes_around(warped.instances.masks)
        boxes = tf.where(has_mask[:, tf.newaxis], mask_boxes, boxes)
        is_kept &= box_ops.area(boxes) > 0
    return warped.with_fields(boxes=boxes).select(is_kept)


def _resample(images: tf.Tensor, matrix: tf.Tensor, interpolation: str) -> tf.Tensor:
    """Warps images [N, H, W, C] about their centre by `matrix` [2, 2], which acts on (y, x)."""
    size = tf.shape(images)[1:3]
    # The op maps each result pixel (x, y) to its source, and a pixel's centre is a whole number.
    inverse = tf.reverse(tf.linalg.inv(matrix), [0, 1])
    center = (tf.cast(size[::-1, tf.newaxis], tf.float32) - 1) / 2
    rows = tf.concat([inverse, center - inverse @ center], axis=1)
    resampled = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.pad(tf.reshape(rows, [1, 6]), [[0, 0], [0, 2]]),
        output_shape=size,
        fill_value=0.0,
        interpolation=interpolation,
    )
    return tf.ensure_shape(resampled, images.shape)


def _boxes_around(masks: tf.Tensor) -> tf.Tensor:
    """Returns the boxes [N, 4] of masks [N, H, W], as fractions. An empty mask's box is empty."""
    starts = []
    stops = []
    for other_axis in (2, 1):
        is_covered = tf.reduce_max(masks, axis=other_axis) > 0
        edges = tf.linspace(0.0, 1.0, tf.shape(is_covered)[1] + 1)
        stop = tf.reduce_max(tf.where(is_covered, edges[1:], 0.0), axis=1)
        start = tf.reduce_min(tf.where(is_covered, edges[:-1], 1.0), axis=1)
        starts.append(tf.minimum(start, stop))
        stops.append(stop)
    return tf.stack([*starts, *stops], axis=1)
