"""AutoAugment's policy "v0" for detection, as Zoph et al. 2019 list it."""

import math
from functools import partial

import tensorflow as tf

from object_detection._src.datasets.transform import Transform
from object_detection._src.ops import boxes as box_ops
from object_detection._src.pipeline.augment.compose import in_turn, one_of, sometimes
from object_detection._src.pipeline.sample import Augmentation, Random, Sample

_GREY = 128.0


def policy_v0() -> Augmentation:
    pairs: list[list[Augmentation]] = [
        [sometimes(0.6, partial(_warp, shift=100.0)), sometimes(0.8, _equalize)],
        [partial(_translate_in_boxes, probability=0.2, pixels=24), sometimes(0.8, _cutout)],
        [],  # Its operations have a probability or a strength of 0.
        [partial(_warp, shear=0.06), partial(_translate_in_boxes, probability=0.6, pixels=72)],
        [sometimes(0.6, partial(_warp, degrees=30.0)), _enhance_color],
    ]
    return one_of([in_turn(pair) for pair in pairs])


def _sign(random: Random) -> tf.Tensor:
    return tf.where(random.chance(0.5), 1.0, -1.0)


def _resample(pixels: tf.Tensor, *, inverse: tf.Tensor, fill: float) -> tf.Tensor:
    """Takes [H, W, C] or [N, H, W, C]. `inverse` [3, 3] maps a result's (x, y) to its source."""
    images = pixels if pixels.shape.rank == 4 else pixels[tf.newaxis]
    result = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.reshape(inverse, [1, 9])[:, :8],
        output_shape=tf.shape(images)[1:3],
        fill_value=fill,
        interpolation="NEAREST",
    )
    result = tf.ensure_shape(result, [None, None, None, pixels.shape[-1]])
    return result if pixels.shape.rank == 4 else result[0]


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

    def move(points: tf.Tensor) -> tf.Tensor:
        in_pixels = points[..., ::-1] * size - 0.5  # (x, y), from the first pixel's centre.
        return ((tf.linalg.matvec(linear, in_pixels) + offset[:, 0] + 0.5) / size)[..., ::-1]

    moved = sample.transformed(
        Transform(
            points=move,
            pixels=partial(_resample, inverse=inverse, fill=0.0),
            image=partial(_resample, inverse=inverse, fill=_GREY),
        )
    )
    boxes = tf.clip_by_value(moved.instances.boxes, 0.0, 1.0)
    return moved.with_fields(boxes=boxes).select(box_ops.area(boxes) > 0)


def _translate_in_boxes(
    sample: Sample, random: Random, *, probability: float, pixels: int
) -> Sample:
    """The paper's TranslateY_Only_BBoxes: moves the content of some boxes up or down in them."""
    if not sample.instances.has_only_boxes:  # Anything finer would no longer fit.
        return sample
    chosen = random.uniform(shape=tf.shape(sample.instances.classes)) < probability / 3
    edges = sample.instances.boxes[chosen] * tf.cast(tf.tile(sample.size, [2]), tf.float32)
    shift = _sign(random) * pixels

    def region(down: tf.Tensor) -> tf.Tensor:
        rows, columns = (tf.range(sample.size[axis], dtype=tf.float32) for axis in range(2))
        rows = (rows >= edges[:, :1] + tf.nn.relu(down)) & (
            rows < edges[:, 2:3] - tf.nn.relu(-down)
        )
        columns = (columns >= edges[:, 1:2]) & (columns < edges[:, 3:])
        counts = tf.matmul(tf.cast(rows, tf.float32), tf.cast(columns, tf.float32), True)
        return counts[..., tf.newaxis] > 0

    shifted = tf.roll(sample.image, tf.cast(shift, tf.int32), 0)
    image = tf.where(region(shift), shifted, tf.where(region(0.0), _GREY, sample.image))
    return sample._replace(image=image)


def _cutout(sample: Sample, random: Random) -> Sample:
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
