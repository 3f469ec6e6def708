"""Augmentations that change pixel values and leave the objects where they are."""

import tensorflow as tf

from object_detection._src.loader.sample import Random, Sample
from object_detection._src.ops.graphs import is_compiling


def _float_image(sample: Sample) -> tf.Tensor:
    return tf.cast(sample.image, tf.float32)


def _with_clipped_image(sample: Sample, image: tf.Tensor) -> Sample:
    """Returns the sample with a new image, whose values are clipped to the range 0 to 255."""
    return sample._replace(image=tf.clip_by_value(image, 0.0, 255.0))


def brightness(sample: Sample, random: Random, *, max_delta: float) -> Sample:
    """Shifts the brightness by one random offset from -255 * `max_delta` to 255 * `max_delta`."""
    image = _float_image(sample)
    offset = 255 * random.uniform(-max_delta, max_delta)
    return _with_clipped_image(sample, image + offset)


def contrast(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    """Adjusts the contrast by a random factor from `low` to `high`, about each channel's mean."""
    image = _float_image(sample)
    factor = random.uniform(low, high)
    if not is_compiling():
        return _with_clipped_image(sample, tf.image.adjust_contrast(image, factor))
    # The mean is taken in two steps, because XLA is fast at averaging whole rows.
    mean_row = tf.reduce_mean(tf.reshape(image, [image.shape[0], -1]), 0)
    mean = tf.reduce_mean(tf.reshape(mean_row, [-1, 3]), 0)
    return _with_clipped_image(sample, mean + (image - mean) * factor)


def saturation(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    """Multiplies the saturation by a random factor from `low` to `high`."""
    factor = random.uniform(low, high)
    if not is_compiling():
        adjusted = tf.raw_ops.AdjustSaturation(images=_float_image(sample), scale=factor)
        return _with_clipped_image(sample, adjusted)
    # XLA would convert to HSV and back. Scaling each channel's distance from the pixel's brightest
    # channel gives the same result directly.
    image = _float_image(sample)
    red, green, blue = tf.split(image, 3, axis=-1)  # It is slow to reduce so short an axis.
    value = tf.maximum(tf.maximum(red, green), blue)
    chroma = value - tf.minimum(tf.minimum(red, green), blue)
    factor = tf.minimum(tf.nn.relu(factor), tf.math.divide_no_nan(value, chroma))
    return _with_clipped_image(sample, value - (value - image) * factor)


def hue(sample: Sample, random: Random, *, max_delta: float) -> Sample:
    """Rotates the hue by a random fraction of a full turn, of up to `max_delta` either way."""
    delta = random.uniform(-max_delta, max_delta)
    adjusted = tf.raw_ops.AdjustHue(images=_float_image(sample), delta=delta)
    return _with_clipped_image(sample, adjusted)


def gamma(sample: Sample, random: Random, *, exponent: float, gain: float) -> Sample:
    """Applies gamma correction: `gain * value ** exponent`, on values scaled to 0 to 1."""
    return _with_clipped_image(sample, 255 * gain * (_float_image(sample) / 255) ** exponent)


def pixel_scale(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    """Multiplies every value of the image by its own random factor from `low` to `high`."""
    image = _float_image(sample)
    factors = random.uniform(low, high, tf.shape(sample.image))
    return _with_clipped_image(sample, image * factors)


def affine(sample: Sample, random: Random, *, scale: float, shift: list[float]) -> Sample:
    """Multiplies the pixels by `scale` and adds `shift`, which has one value or one per channel.

    The result is not clipped, because the purpose is to change the pixels' range.
    """
    return sample._replace(image=_float_image(sample) * scale + shift)


def gray(sample: Sample, random: Random) -> Sample:
    """Converts the image to grayscale, and keeps its three channels."""
    return sample._replace(image=tf.tile(tf.image.rgb_to_grayscale(sample.image), [1, 1, 3]))


def jpeg_quality(sample: Sample, random: Random, *, low: int, high: int) -> Sample:
    """Adds JPEG artefacts, by encoding and decoding at a random quality from `low` to `high`."""
    encoded = tf.raw_ops.EncodeJpegVariableQuality(
        images=tf.saturate_cast(sample.image, tf.uint8), quality=random.integers(low, high)
    )
    return sample._replace(image=tf.cast(tf.io.decode_jpeg(encoded, 3), sample.image.dtype))


def black_patches(
    sample: Sample, random: Random, *, count: int, probability: float, relative_side: float
) -> Sample:
    """Paints up to `count` black squares at random positions, each with the given probability.

    A square's side is `relative_side` times the image's short side.
    """
    side = tf.cast(tf.cast(tf.reduce_min(sample.size), tf.float32) * relative_side, tf.int32)
    positions = random.uniform(0.0, 1 - relative_side, [count, 2])
    corners = tf.cast(positions * tf.cast(sample.size, tf.float32), tf.int32)
    sides = tf.where(random.uniform(shape=[count, 1]) < probability, side, 0)
    covered = _squares(sample.size, corners, sides)
    return sample._replace(image=tf.where(covered, tf.zeros([], sample.image.dtype), sample.image))


def gaussian_patch(
    sample: Sample, random: Random, *, sides: tuple[int, int], stddevs: tuple[float, float]
) -> Sample:
    """Adds Gaussian noise to a square at a random place in the image.

    The square's side, in pixels, is drawn from the range `sides`. The noise's standard deviation,
    as a fraction of 255, is drawn from the range `stddevs`.
    """
    side = random.integers(*sides, [1, 1])
    corner = random.integers(0, sample.size - 1, [1, 2]) - side // 2
    noise = tf.random.stateless_normal(tf.shape(sample.image), random.seed())
    noise *= 255 * random.uniform(*stddevs)
    image = _float_image(sample)
    covered = _squares(sample.size, corner, side)
    return _with_clipped_image(sample, image + tf.where(covered, noise, 0.0))


def _squares(size: tf.Tensor, corners: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
    """Returns bool [H, W, 1]: the pixels of an image of `size` that any of K squares covers.

    `corners` [K, 2] are the squares' top left (y, x), and `sides` are [K, 1], both in pixels.
    """

    def spans(axis: int) -> tf.Tensor:
        distance = tf.range(size[axis]) - corners[:, axis, tf.newaxis]
        return tf.cast((distance >= 0) & (distance < sides), tf.float32)

    return tf.matmul(spans(0), spans(1), transpose_a=True)[..., tf.newaxis] > 0
