"""Augmentations that crop or pad: each picks a window in pixels, and `reframe` does the rest."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.datasets.transform import Transform
from object_detection._src.ops import boxes as box_ops
from object_detection._src.pipeline.augment.geometry import scaled_by
from object_detection._src.pipeline.sample import Random, Sample

Pair = tuple[float, float]


def reframe(
    sample: Sample,
    *,
    corner: tf.Tensor,
    size: tf.Tensor,
    min_visible: float = 0.0,
    clip: bool = True,
) -> Sample:
    """Returns the view through a window, which is black where it reaches past the image.

    `corner` and `size` are int32 [2], y first. An object is dropped if none of its box is in the
    window, or a smaller share than `min_visible`.
    """
    start = tf.maximum(corner, 0)
    stop = tf.minimum(corner + size, sample.size)
    margins = tf.stack([start - corner, corner + size - stop], axis=1)

    def view(x: tf.Tensor) -> tf.Tensor:
        part = x[..., start[0] : stop[0], start[1] : stop[1], :]
        # Padding whole rows is many times as fast as padding pixels of three bytes.
        leading, channels = tf.shape(part)[:-3], x.shape[-1]
        rows = tf.reshape(part, tf.concat([leading, (stop - start) * [1, channels]], 0))
        rows = tf.pad(rows, tf.pad(margins * [[1], [channels]], [[x.shape.rank - 3, 0], [0, 0]]))
        padded = tf.reshape(rows, tf.concat([leading, size, [channels]], 0))
        return tf.ensure_shape(padded, [*[None] * (x.shape.rank - 1), x.shape[-1]])

    window = tf.cast(tf.concat([corner, corner + size], 0) / tf.tile(sample.size, [2]), tf.float32)
    visible = box_ops.ioa(window, sample.instances.boxes)
    sample = sample.select((visible > 0) & (visible >= min_visible))
    low, high = tf.split(window, 2)
    sample = sample.transformed(
        Transform(points=lambda points: (points - low) / (high - low), pixels=view)
    )
    boxes = sample.instances.boxes
    return sample.with_fields(boxes=tf.where(clip, tf.clip_by_value(boxes, 0.0, 1.0), boxes))


@dataclass(frozen=True)
class CropRule:
    """The bounds within which a crop's window is drawn, and what becomes of the boxes."""

    min_object_covered: float  # The window holds this share of at least one box.
    aspect_ratios: Pair  # The least and the most width over height.
    areas: Pair  # The least and the most, as shares of the image's.
    min_visible: float  # Objects with a smaller share of their box in the window are dropped.
    clip: bool  # Whether boxes are clipped to the window.
    skip_probability: float  # Of leaving the image whole.


def crop(sample: Sample, random: Random, *, rules: Sequence[CropRule]) -> Sample:
    """Crops by one of the rules, drawn at random."""
    choice, seed = random.integers(0, len(rules) - 1), random.seed()
    shape = tf.shape(sample.image)
    boxes = tf.clip_by_value(sample.instances.boxes, 0.0, 1.0)[tf.newaxis]

    def draw(rule: CropRule) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.image.stateless_sample_distorted_bounding_box(
            shape,
            boxes,
            seed,
            min_object_covered=rule.min_object_covered,
            aspect_ratio_range=rule.aspect_ratios,
            area_range=rule.areas,
            max_attempts=100,
            use_image_if_no_bounding_boxes=True,
        )[:2]

    corner, size = tf.switch_case(choice, [functools.partial(draw, rule) for rule in rules])
    skip = random.chance(tf.gather([rule.skip_probability for rule in rules], choice))
    return reframe(
        sample,
        corner=tf.where(skip, 0, corner[:2]),
        size=tf.where(skip, sample.size, size[:2]),
        min_visible=tf.where(skip, 0.0, tf.gather([rule.min_visible for rule in rules], choice)),
        clip=tf.gather([rule.clip for rule in rules], choice),
    )


def crop_to_aspect_ratio(
    sample: Sample, random: Random, *, ratio: float, min_visible: float, clip: bool
) -> Sample:
    size = tf.clip_by_value(_sides_at(sample, ratio), 1, sample.size)
    corner = random.integers(0, sample.size - size, [2])
    return reframe(sample, corner=corner, size=size, min_visible=min_visible, clip=clip)


def pad(
    sample: Sample, random: Random, *, least: tf.Tensor, most: tf.Tensor, color: Sequence[float]
) -> Sample:
    """Places the image on a canvas of a size between two bounds. No `color` means its mean."""
    least = tf.maximum(least, sample.size)
    size = random.integers(least, tf.maximum(most, least), [2])
    corner = -random.integers(0, size - sample.size, [2])
    image = tf.cast(sample.image, tf.float32)
    fill = tf.constant(color) if color else tf.reduce_mean(image, axis=[0, 1])
    sample = reframe(sample._replace(image=image - fill), corner=corner, size=size, clip=False)
    return sample._replace(image=sample.image + fill)


def crop_and_pad(
    sample: Sample,
    random: Random,
    *,
    rules: Sequence[CropRule],
    least: Pair,
    most: Pair,
    color: Sequence[float],
) -> Sample:
    """`least` and `most` bound the canvas, in multiples of the image's size before the crop."""
    low, high = (tf.cast(tf.cast(sample.size, tf.float32) * r, tf.int32) for r in (least, most))
    return pad(crop(sample, random, rules=rules), random, least=low, most=high, color=color)


def pad_by_pixels(
    sample: Sample, random: Random, *, most: tuple[int, int], color: Sequence[float]
) -> Sample:
    return pad(sample, random, least=sample.size, most=sample.size + most, color=color)


def pad_to_aspect_ratio(
    sample: Sample, random: Random, *, ratio: float, least: Pair, most: Pair
) -> Sample:
    """Pads the bottom and right. `least` and `most` bound the canvas, in multiples of the image."""
    tight = tf.cast(tf.maximum(_sides_at(sample, ratio), sample.size), tf.float32)
    share = tf.cast(sample.size, tf.float32) / tight
    high = tf.maximum(tf.reduce_min(share * most), 1.0)
    low = tf.clip_by_value(tf.reduce_max(share * least), 1.0, high)
    size = tf.cast(tf.round(tight * random.uniform(low, high)), tf.int32)
    return reframe(sample, corner=tf.zeros([2], tf.int32), size=size, clip=False)


def square_by_scale(
    sample: Sample, random: Random, *, scales: Sequence[float], max_border: int
) -> Sample:
    """CenterNet's crop: a multiple of the long side, centred away from the image's border."""
    scale = tf.gather(scales, random.integers(0, len(scales) - 1))
    side = tf.maximum(tf.cast(tf.cast(tf.reduce_max(sample.size), tf.float32) * scale, tf.int32), 1)
    # The border is halved until it leaves room for a centre.
    borders = tf.constant([max_border >> halvings for halvings in range(32)])[:, tf.newaxis]
    border = tf.reduce_max(tf.where(2 * borders <= sample.size, borders, 0), axis=0)
    center = random.integers(border, sample.size - border, [2])
    return reframe(sample, corner=center - side // 2, size=tf.stack([side, side]))


def zoom(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    """Magnifies by a factor that is as likely to be 1/x as x. The window has the image's shape."""
    factor = tf.exp(random.uniform(math.log(low), math.log(high)))
    size = tf.maximum(tf.cast(tf.cast(sample.size, tf.float32) / factor, tf.int32), 1)
    slack = sample.size - size
    corner = random.integers(tf.minimum(slack, 0), tf.maximum(slack, 0), [2])
    return reframe(sample, corner=corner, size=size, min_visible=0.25)


def scale_to_square(
    sample: Sample, random: Random, *, side: int, low: float, high: float
) -> Sample:
    """EfficientDet's scale jitter: the long side becomes a random multiple of the square's."""
    long_side = tf.cast(tf.reduce_max(sample.size), tf.float32)
    sample = scaled_by(sample, random, random.uniform(low, high) * side / long_side)
    corner = random.integers(0, tf.maximum(sample.size - side, 0), [2])
    return reframe(sample, corner=corner, size=tf.constant([side, side]))


def _sides_at(sample: Sample, ratio: float) -> tf.Tensor:
    """Returns the height that the image's width has at an aspect ratio, and the reverse."""
    height, width = tf.unstack(tf.cast(sample.size, tf.float32))
    return tf.cast(tf.round([width / ratio, height * ratio]), tf.int32)
