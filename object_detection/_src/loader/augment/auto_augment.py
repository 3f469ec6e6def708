"""AutoAugment's policy "v0" for object detection, as listed by Zoph et al. 2019."""

import math
from functools import partial

import tensorflow as tf

from object_detection._src.loader.augment.compose import compose, one_of, random_apply
from object_detection._src.loader.sample import Augmentation, Random, Sample
from object_detection._src.ops import boxes as box_ops
from object_detection._src.structures.transform import Transform

_GREY = 128.0


def policy_v0() -> Augmentation:
    """Returns an augmentation that applies one of the policy's five sub-policies at random."""
    sub_policies: list[list[Augmentation]] = [
        [random_apply(0.6, partial(_warp, shift=100.0)), random_apply(0.8, _equalize)],
        [partial(_translate_in_boxes, probability=0.2, pixels=24), random_apply(0.8, _cutout)],
        [],  # This sub-policy's operations have a probability or a strength of 0.
        [partial(_warp, shear=0.06), partial(_translate_in_boxes, probability=0.6, pixels=72)],
        [random_apply(0.6, partial(_warp, degrees=30.0)), _enhance_color],
    ]
    return one_of([compose(steps) for steps in sub_policies])


def _random_sign(random: Random) -> tf.Tensor:
    return tf.where(random.chance(0.5), 1.0, -1.0)


def _resample(pixels: tf.Tensor, *, inverse: tf.Tensor, fill: float) -> tf.Tensor:
    """Applies an affine warp to pixels [H, W, C] or [N, H, W, C], with nearest sampling.

    `inverse` is the [3, 3] matrix that maps an output pixel's (x, y) to its source. Output pixels
    whose source is outside the image get the value `fill`.
    """
    is_batched = pixels.shape.rank == 4
    images = pixels
    if not is_batched:
        images = pixels[tf.newaxis]
    result = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.reshape(inverse, [1, 9])[:, :8],
        output_shape=tf.shape(images)[1:3],
        fill_value=fill,
        interpolation="NEAREST",
    )
    result = tf.ensure_shape(result, [None, None, None, pixels.shape[-1]])
    if is_batched:
        return result
    return result[0]


def _warp(
    sample: Sample, random: Random, *, shift: float = 0.0, shear: float = 0.0, degrees: float = 0.0
) -> Sample:
    """Translates, shears or rotates an image and its objects, in a random direction.

    The translation is horizontal, by `shift` pixels. The shear is vertical, about the left edge.
    The rotation is about the centre. Boxes are clipped, and objects that leave the image are
    dropped.
    """
    sign = _random_sign(random)
    size = tf.cast(sample.size[::-1], tf.float32)  # Width and height.
    cos = math.cos(math.radians(degrees))
    sin = sign * math.sin(math.radians(degrees))
    linear = tf.convert_to_tensor([[cos, -sin], [sin + sign * shear, cos]])
    if shear:
        pivot = tf.zeros([2, 1])
    else:
        pivot = (size - 1)[:, tf.newaxis] / 2
    offset = pivot - linear @ pivot + [[sign * shift], [0.0]]
    matrix = tf.concat([tf.concat([linear, offset], 1), [[0.0, 0.0, 1.0]]], 0)
    inverse = tf.linalg.inv(matrix)

    def move(points: tf.Tensor) -> tf.Tensor:
        in_pixels = points[..., ::-1] * size - 0.5  # (x, y), from the first pixel's centre.
        warped = tf.linalg.matvec(linear, in_pixels) + offset[:, 0]
        return ((warped + 0.5) / size)[..., ::-1]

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
    """Shifts the pixels inside randomly chosen boxes up or down, and leaves the boxes in place.

    This is the paper's TranslateY_Only_BBoxes. Each box is chosen with a probability of
    `probability / 3`.
    """
    if not sample.instances.has_only_boxes:  # Masks and keypoints would no longer fit the pixels.
        return sample
    chosen = random.uniform(shape=tf.shape(sample.instances.classes)) < probability / 3
    edges = sample.instances.boxes[chosen] * tf.cast(tf.tile(sample.size, [2]), tf.float32)
    shift = _random_sign(random) * pixels

    def region(down: tf.Tensor) -> tf.Tensor:
        """Returns a mask [H, W, 1] of the pixels that stay in a chosen box when the box is moved.

        Each box is moved down by `down` pixels, or up if `down` is negative.
        """
        rows = tf.range(sample.size[0], dtype=tf.float32)
        columns = tf.range(sample.size[1], dtype=tf.float32)
        is_below_top = rows >= edges[:, :1] + tf.nn.relu(down)
        is_above_bottom = rows < edges[:, 2:3] - tf.nn.relu(-down)
        in_rows = is_below_top & is_above_bottom
        in_columns = (columns >= edges[:, 1:2]) & (columns < edges[:, 3:])
        counts = tf.matmul(
            tf.cast(in_rows, tf.float32), tf.cast(in_columns, tf.float32), transpose_a=True
        )
        return counts[..., tf.newaxis] > 0

    shifted = tf.roll(sample.image, tf.cast(shift, tf.int32), 0)
    image = tf.where(region(shift), shifted, tf.where(region(0.0), _GREY, sample.image))
    return sample._replace(image=image)


def _cutout(sample: Sample, random: Random) -> Sample:
    """Fills a square of about 160 pixels a side with grey, at a random place in the image."""
    center = random.integers(0, sample.size - 1, [2])
    rows, columns = (tf.abs(tf.range(sample.size[axis]) - center[axis]) < 80 for axis in range(2))
    covered = (rows[:, tf.newaxis] & columns)[..., tf.newaxis]
    return sample._replace(image=tf.where(covered, _GREY, sample.image))


def _equalize(sample: Sample, random: Random) -> Sample:
    """Equalizes the histogram of each channel, as Pillow does.

    A value becomes 255 times the fraction of pixels that are darker. The fraction's denominator
    excludes the pixels that have the channel's maximum value.
    """
    values = tf.cast(tf.clip_by_value(sample.image, 0.0, 255.0), tf.int32) + 256 * tf.range(3)
    counts = tf.reshape(tf.math.bincount(values, minlength=768, dtype=tf.float32), [3, 256])
    below = tf.cumsum(counts, axis=1, exclusive=True)
    darker = tf.reduce_max(tf.where(counts > 0, below, 0.0), axis=1, keepdims=True)
    levels = tf.where(darker > 0, 255 * tf.math.divide_no_nan(below, darker), tf.range(256.0))
    return sample._replace(image=tf.gather(tf.reshape(levels, [-1]), values))


def _enhance_color(sample: Sample, random: Random) -> Sample:
    """Raises the saturation by 18%, by moving each pixel away from its grey value."""
    grey = tf.image.rgb_to_grayscale(sample.image)
    return sample._replace(image=tf.clip_by_value(grey + 1.18 * (sample.image - grey), 0.0, 255.0))
