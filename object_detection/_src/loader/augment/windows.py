"""Augmentations that crop or pad an image.

Each augmentation chooses a rectangle in pixels, called the window, which may extend past the image.
`reframe` then crops or pads the image to the window and adjusts the ground truth.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.loader.augment.geometry import scaled_by
from object_detection._src.loader.sample import Random, Sample
from object_detection._src.ops import boxes as box_ops
from object_detection._src.structures.transform import Transform

Pair = tuple[float, float]


def reframe(
    sample: Sample,
    *,
    corner: tf.Tensor,
    size: tf.Tensor,
    min_visible: float = 0.0,
    clip: bool = True,
) -> Sample:
    """Crops or pads a sample to a rectangular window. Areas outside the image become black.

    Args:
        sample: The sample to crop or pad.
        corner: int32 [2]: the window's top left (y, x) in pixels, which may be negative.
        size: int32 [2]: the window's height and width in pixels.
        min_visible: An object is dropped if less than this fraction of its box is in the window. An
            object that is wholly outside is always dropped.
        clip: Whether to clip the boxes to the window.
    """
    start = tf.maximum(corner, 0)
    stop = tf.minimum(corner + size, sample.size)
    margins = tf.stack([start - corner, corner + size - stop], axis=1)

    def view(x: tf.Tensor) -> tf.Tensor:
        """Crops and pads pixels [..., H, W, C] to the window."""
        part = x[..., start[0] : stop[0], start[1] : stop[1], :]
        # Padding whole rows is many times as fast as padding pixels of three bytes.
        leading = tf.shape(part)[:-3]
        channels = x.shape[-1]
        rows = tf.reshape(part, tf.concat([leading, (stop - start) * [1, channels]], 0))
        row_margins = margins * [[1], [channels]]
        paddings = tf.pad(row_margins, [[x.shape.rank - 3, 0], [0, 0]])  # Zero on the leading axes.
        rows = tf.pad(rows, paddings)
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
    """The constraints on a random crop, and the rules for dropping and clipping its boxes."""

    min_object_covered: float  # The window contains this fraction of at least one box.
    aspect_ratios: Pair  # The minimum and maximum of the window's width over its height.
    areas: Pair  # The minimum and maximum of the window's area, as fractions of the image's.
    min_visible: float  # Objects with a smaller share of their box in the window are dropped.
    clip: bool  # Whether boxes are clipped to the window.
    skip_probability: float  # The probability that the image is not cropped at all.


def crop(sample: Sample, random: Random, *, rules: Sequence[CropRule]) -> Sample:
    """Takes a random crop that satisfies one of `rules`, which is itself chosen at random."""
    choice = random.integers(0, len(rules) - 1)
    seed = random.seed()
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
    """Takes the largest crop whose width over height is `ratio`, at a random position."""
    size = tf.clip_by_value(_sides_at(sample, ratio), 1, sample.size)
    corner = random.integers(0, sample.size - size, [2])
    return reframe(sample, corner=corner, size=size, min_visible=min_visible, clip=clip)


def pad(
    sample: Sample,
    random: Random,
    *,
    min_size: tf.Tensor,
    max_size: tf.Tensor,
    color: Sequence[float],
) -> Sample:
    """Places the image at a random position on a canvas of random size.

    `min_size` and `max_size` bound the canvas's height and width, in pixels. The canvas is filled
    with the RGB `color`, or with the image's mean colour if `color` is empty.
    """
    min_size = tf.maximum(min_size, sample.size)
    size = random.integers(min_size, tf.maximum(max_size, min_size), [2])
    corner = -random.integers(0, size - sample.size, [2])
    image = tf.cast(sample.image, tf.float32)
    if color:
        fill = tf.constant(color)
    else:
        fill = tf.reduce_mean(image, axis=[0, 1])
    # `reframe` pads with zeros, so the colour is subtracted before and added back after.
    sample = reframe(sample._replace(image=image - fill), corner=corner, size=size, clip=False)
    return sample._replace(image=sample.image + fill)


def crop_and_pad(
    sample: Sample,
    random: Random,
    *,
    rules: Sequence[CropRule],
    min_ratios: Pair,
    max_ratios: Pair,
    color: Sequence[float],
) -> Sample:
    """Applies `crop` and then `pad`.

    `min_ratios` and `max_ratios` bound the canvas's height and width, as multiples of the image's
    size before the crop.
    """
    min_size = tf.cast(tf.cast(sample.size, tf.float32) * min_ratios, tf.int32)
    max_size = tf.cast(tf.cast(sample.size, tf.float32) * max_ratios, tf.int32)
    cropped = crop(sample, random, rules=rules)
    return pad(cropped, random, min_size=min_size, max_size=max_size, color=color)


def pad_by_pixels(
    sample: Sample, random: Random, *, max_padding: tuple[int, int], color: Sequence[float]
) -> Sample:
    """Pads the image's height and width by random amounts, of up to `max_padding` pixels."""
    return pad(
        sample, random, min_size=sample.size, max_size=sample.size + max_padding, color=color
    )


def pad_to_aspect_ratio(
    sample: Sample, random: Random, *, ratio: float, min_ratios: Pair, max_ratios: Pair
) -> Sample:
    """Pads the bottom and right with black, to a random size with the aspect ratio `ratio`.

    `ratio` is width / height. `min_ratios` and `max_ratios` bound the padded height and width, as
    multiples of the original height and width.
    """
    smallest_canvas = tf.cast(tf.maximum(_sides_at(sample, ratio), sample.size), tf.float32)
    share = tf.cast(sample.size, tf.float32) / smallest_canvas
    high = tf.maximum(tf.reduce_min(share * max_ratios), 1.0)
    low = tf.clip_by_value(tf.reduce_max(share * min_ratios), 1.0, high)
    size = tf.cast(tf.round(smallest_canvas * random.uniform(low, high)), tf.int32)
    return reframe(sample, corner=tf.zeros([2], tf.int32), size=size, clip=False)


def square_by_scale(
    sample: Sample, random: Random, *, scales: Sequence[float], max_border: int
) -> Sample:
    """Takes CenterNet's random square crop, which is padded where it reaches past the image.

    The square's side is the image's long side times a random one of `scales`. The square's centre
    is at least `max_border` pixels from every image edge. If the image is too small for that
    margin, the margin is halved until it fits.
    """
    scale = tf.gather(scales, random.integers(0, len(scales) - 1))
    long_side = tf.cast(tf.reduce_max(sample.size), tf.float32)
    side = tf.maximum(tf.cast(long_side * scale, tf.int32), 1)
    # The border is halved until it leaves room for a centre.
    borders = tf.constant([max_border >> halvings for halvings in range(32)])[:, tf.newaxis]
    border = tf.reduce_max(tf.where(2 * borders <= sample.size, borders, 0), axis=0)
    center = random.integers(border, sample.size - border, [2])
    return reframe(sample, corner=center - side // 2, size=tf.stack([side, side]))


def zoom(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    """Zooms in or out, by cropping or padding to a window that has the image's aspect ratio.

    The magnification is log-uniform from `low` to `high`, so that x and 1/x are equally likely.
    """
    factor = tf.exp(random.uniform(math.log(low), math.log(high)))
    size = tf.maximum(tf.cast(tf.cast(sample.size, tf.float32) / factor, tf.int32), 1)
    slack = sample.size - size
    corner = random.integers(tf.minimum(slack, 0), tf.maximum(slack, 0), [2])
    return reframe(sample, corner=corner, size=size, min_visible=0.25)


def scale_to_square(
    sample: Sample, random: Random, *, side: int, low: float, high: float
) -> Sample:
    """Applies EfficientDet's scale jitter, which ends with a square image of `side` pixels.

    The image's long side is scaled to `side` times a random factor from `low` to `high`. The image
    is then cropped at a random position, or padded at the bottom and right.
    """
    long_side = tf.cast(tf.reduce_max(sample.size), tf.float32)
    sample = scaled_by(sample, random, random.uniform(low, high) * side / long_side)
    corner = random.integers(0, tf.maximum(sample.size - side, 0), [2])
    return reframe(sample, corner=corner, size=tf.constant([side, side]))


def _sides_at(sample: Sample, ratio: float) -> tf.Tensor:
    """Returns the height, and the width, that would each give the image the aspect ratio `ratio`.

    `ratio` is width / height. The result is int32 [2], rounded: the height that fits the image's
    current width, and the width that fits its current height.
    """
    height, width = tf.unstack(tf.cast(sample.size, tf.float32))
    return tf.cast(tf.round([width / ratio, height * ratio]), tf.int32)
