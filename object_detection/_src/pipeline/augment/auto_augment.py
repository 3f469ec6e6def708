"""AutoAugment's policy "v0" for detection, as Zoph et al. 2019 list it."""

import math
from functools import partial

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.pipeline.augment.compose import in_turn, one_of, sometimes
from object_detection._src.pipeline.sample import Augmentation, Random, Sample

_GREY = 128.0


def policy_v0() -> Augmentation:
    pairs: list[list[Augmentation]] = [
        [sometimes(0.6, partial(_warp, shift=100.0)), sometimes(0.8, _equalize)],
        [partial(_slide_objects, probability=0.2, pixels=24), sometimes(0.8, _cut_out)],
        [],  # Its operations have a probability or a strength of 0.
        [partial(_warp, shear=0.06), partial(_slide_objects, probability=0.6, pixels=72)],
        [sometimes(0.6, partial(_warp, degrees=30.0)), _enhance_color],
    ]
    return one_of([in_turn(pair) for pair in pairs])


def _sign(random: Random) -> tf.Tensor:
    return tf.where(random.chance(0.5), 1.0, -1.0)


def _transform(images: tf.Tensor, inverse: tf.Tensor, fill: float) -> tf.Tensor:
    """`inverse` is [3, 3], from a result's (x, y) to its source."""
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.reshape(inverse, [1, 9])[:, :8],
        output_shape=tf.shape(images)[1:3],
        fill_value=fill,
        interpolation="NEAREST",
    )


def _warp(
    sample: Sample, random: Random, *, shift: float = 0.0, shear: float = 0.0, degrees: float = 0.0
) -> Sample:
    """Shifts sideways, shears about the left edge or turns about the centre, either way."""
    sign, size = _sign(random), tf.cast(sample.size[::-1], tf.float32)
    cos, sin = math.cos(math.radians(degrees)), sign * math.sin(math.radians(degrees))
    linear = tf.convert_to_tensor([[cos, -sin], [sin + sign * shear, cos]])
    pivot = tf.zeros([2, 1]) if shear else (size - 1)[:, tf.newaxis] / 2
    offset = pivot - linear @ pivot + [[sign * shift], [0.0]]
    inverse = tf.linalg.inv(tf.concat([tf.concat([linear, offset], 1), [[0.0, 0.0, 1.0]]], 0))

    corners = tf.gather(sample.boxes, [[1, 0], [3, 0], [1, 2], [3, 2]], axis=1) * size - 0.5
    corners = ((tf.linalg.matvec(linear, corners) + offset[:, 0] + 0.5) / size)[..., ::-1]
    boxes = tf.concat([tf.reduce_min(corners, axis=1), tf.reduce_max(corners, axis=1)], axis=1)
    moved = sample._replace(
        image=tf.ensure_shape(
            _transform(sample.image[tf.newaxis], inverse, _GREY)[0], [None, None, 3]
        ),
        boxes=tf.clip_by_value(boxes, 0.0, 1.0),
        masks=None if sample.masks is None else _transform(sample.masks, inverse, 0.0),
    )
    return moved.keep(box_ops.area(moved.boxes) > 0)


def _slide_objects(sample: Sample, random: Random, *, probability: float, pixels: int) -> Sample:
    """Moves the content of some boxes up or down within them. Its masks would no longer fit."""
    if sample.masks is not None:
        return sample
    chosen = random.uniform(shape=tf.shape(sample.classes)) < probability / 3
    edges = sample.boxes[chosen] * tf.cast(tf.tile(sample.size, [2]), tf.float32)
    shift = _sign(random) * pixels

    def region(down: tf.Tensor) -> tf.Tensor:
        rows, columns = (tf.range(sample.size[axis], dtype=tf.float32) for axis in range(2))
        rows = (rows >= edges[:, :1] + tf.nn.relu(down)) & (
            rows < edges[:, 2:3] - tf.nn.relu(-down)
        )
        columns = (columns >= edges[:, 1:2]) & (columns < edges[:, 3:])
        counts = tf.matmul(tf.cast(rows, tf.float32), tf.cast(columns, tf.float32), True)
        return counts[..., tf.newaxis] > 0

    slid = tf.roll(sample.image, tf.cast(shift, tf.int32), 0)
    image = tf.where(region(shift), slid, tf.where(region(0.0), _GREY, sample.image))
    return sample._replace(image=image)


def _cut_out(sample: Sample, random: Random) -> Sample:
    center = random.integers(0, sample.size - 1, [2])
    rows, columns = (tf.abs(tf.range(sample.size[axis]) - center[axis]) < 80 for axis in range(2))
    covered = (rows[:, tf.newaxis] & columns)[..., tf.newaxis]
    return sample._replace(image=tf.where(covered, _GREY, sample.image))


def _equalize(sample: Sample, random: Random) -> Sample:
    """As Pillow's: a value becomes the share of pixels below it, the brightest ones aside."""
    values = tf.cast(tf.clip_by_value(sample.image, 0.0, 255.0), tf.int32) + 256 * tf.range(3)
    counts = tf.reshape(tf.math.bincount(values, minlength=768, dtype=tf.float32), [3, 256])
    below = tf.cumsum(counts, axis=1, exclusive=True)
    darker = tf.reduce_max(tf.where(counts > 0, below, 0.0), axis=1, keepdims=True)
    levels = tf.where(darker > 0, 255 * tf.math.divide_no_nan(below, darker), tf.range(256.0))
    return sample._replace(image=tf.gather(tf.reshape(levels, [-1]), values))


def _enhance_color(sample: Sample, random: Random) -> Sample:
    grey = tf.image.rgb_to_grayscale(sample.image)
    return sample._replace(image=tf.clip_by_value(grey + 1.18 * (sample.image - grey), 0.0, 255.0))
