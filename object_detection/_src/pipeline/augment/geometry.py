"""Augmentations that flip, turn, scale or repeat an image, and its boxes and masks with it."""

import tensorflow as tf

from object_detection._src.pipeline.resizers import Method, resize_image, resize_masks
from object_detection._src.pipeline.sample import Random, Sample


def flip_horizontally(sample: Sample, random: Random) -> Sample:
    ymin, xmin, ymax, xmax = tf.unstack(sample.boxes, axis=1, num=4)
    return sample.moved(
        lambda x: tf.reverse(x, [-2]), tf.stack([ymin, 1 - xmax, ymax, 1 - xmin], 1)
    )


def flip_vertically(sample: Sample, random: Random) -> Sample:
    ymin, xmin, ymax, xmax = tf.unstack(sample.boxes, axis=1, num=4)
    return sample.moved(
        lambda x: tf.reverse(x, [-3]), tf.stack([1 - ymax, xmin, 1 - ymin, xmax], 1)
    )


def turn_left(sample: Sample, random: Random) -> Sample:
    ymin, xmin, ymax, xmax = tf.unstack(sample.boxes, axis=1, num=4)
    return sample.moved(
        lambda x: tf.image.transpose(tf.reverse(x, [-2])),
        tf.stack([1 - xmax, ymin, 1 - xmin, ymax], 1),
    )


def resize(
    sample: Sample, random: Random, *, size: tf.Tensor, method: Method = "BILINEAR"
) -> Sample:
    masks = None if sample.masks is None else resize_masks(sample.masks, size)
    return sample._replace(image=resize_image(sample.image, size, method), masks=masks)


def scaled_by(sample: Sample, random: Random, factor: tf.Tensor) -> Sample:
    size = tf.cast(tf.round(tf.cast(sample.size, tf.float32) * factor), tf.int32)
    return resize(sample, random, size=tf.maximum(size, 1))


def scale(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    return scaled_by(sample, random, random.uniform(low, high))


def downscale(sample: Sample, random: Random, *, low: int, high: int) -> Sample:
    """Shrinks the image to a random number of pixels, if it has more."""
    pixels = tf.cast(tf.reduce_prod(sample.size), tf.float32)
    return scaled_by(sample, random, tf.minimum(tf.sqrt(random.uniform(low, high) / pixels), 1.0))


def repeat(sample: Sample, random: Random, *, axis: int) -> Sample:
    """Puts a copy below the image (axis 0) or to its right (axis 1)."""
    shift = tf.tile(tf.one_hot(axis, 2), [2]) / 2
    first = sample.boxes * (1 - shift)
    rows = tf.range(tf.shape(first)[0])
    masks = sample.masks
    if masks is not None:
        empty = tf.zeros_like(masks)
        masks = tf.concat(
            [tf.concat(pair, axis + 1) for pair in ([masks, empty], [empty, masks])], 0
        )
    return sample.select(tf.tile(rows, [2]))._replace(
        image=tf.concat([sample.image] * 2, axis),
        boxes=tf.concat([first, first + shift], 0),
        masks=masks,
    )
