"""Augmentations that change pixel values and leave the objects where they are."""

import tensorflow as tf

from object_detection._src.ops.graphs import is_compiling
from object_detection._src.pipeline.sample import Random, Sample


def _floats(sample: Sample) -> tf.Tensor:
    return tf.cast(sample.image, tf.float32)


def _repainted(sample: Sample, image: tf.Tensor) -> Sample:
    return sample._replace(image=tf.clip_by_value(image, 0.0, 255.0))


def brightness(sample: Sample, random: Random, *, max_delta: float) -> Sample:
    return _repainted(sample, _floats(sample) + 255 * random.uniform(-max_delta, max_delta))


def contrast(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    image, factor = _floats(sample), random.uniform(low, high)
    if not is_compiling():
        return _repainted(sample, tf.image.adjust_contrast(image, factor))
    columns = tf.reduce_mean(tf.reshape(image, [image.shape[0], -1]), 0)  # XLA is fast along rows.
    mean = tf.reduce_mean(tf.reshape(columns, [-1, 3]), 0)
    return _repainted(sample, mean + (image - mean) * factor)


def saturation(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    factor = random.uniform(low, high)
    if not is_compiling():
        return _repainted(sample, tf.raw_ops.AdjustSaturation(images=_floats(sample), scale=factor))
    # The same, where XLA would go to HSV and back: channels move away from the brightest.
    image = _floats(sample)
    red, green, blue = tf.split(image, 3, axis=-1)  # It is slow to reduce so short an axis.
    value = tf.maximum(tf.maximum(red, green), blue)
    chroma = value - tf.minimum(tf.minimum(red, green), blue)
    factor = tf.minimum(tf.nn.relu(factor), tf.math.divide_no_nan(value, chroma))
    return _repainted(sample, value - (value - image) * factor)


def hue(sample: Sample, random: Random, *, max_delta: float) -> Sample:
    turn = random.uniform(-max_delta, max_delta)
    return _repainted(sample, tf.raw_ops.AdjustHue(images=_floats(sample), delta=turn))


def gamma(sample: Sample, random: Random, *, exponent: float, gain: float) -> Sample:
    return _repainted(sample, 255 * gain * (_floats(sample) / 255) ** exponent)


def pixel_scale(sample: Sample, random: Random, *, low: float, high: float) -> Sample:
    return _repainted(sample, _floats(sample) * random.uniform(low, high, tf.shape(sample.image)))


def affine(sample: Sample, random: Random, *, scale: float, shift: list[float]) -> Sample:
    """Not clipped, because its purpose is to change the range."""
    return sample._replace(image=_floats(sample) * scale + shift)


def gray(sample: Sample, random: Random) -> Sample:
    return sample._replace(image=tf.tile(tf.image.rgb_to_grayscale(sample.image), [1, 1, 3]))


def jpeg_quality(sample: Sample, random: Random, *, low: int, high: int) -> Sample:
    encoded = tf.raw_ops.EncodeJpegVariableQuality(
        images=tf.saturate_cast(sample.image, tf.uint8), quality=random.integers(low, high)
    )
    return sample._replace(image=tf.cast(tf.io.decode_jpeg(encoded, 3), sample.image.dtype))


def black_patches(
    sample: Sample, random: Random, *, count: int, probability: float, relative_side: float
) -> Sample:
    side = tf.cast(tf.cast(tf.reduce_min(sample.size), tf.float32) * relative_side, tf.int32)
    places = random.uniform(0.0, 1 - relative_side, [count, 2])
    corners = tf.cast(places * tf.cast(sample.size, tf.float32), tf.int32)
    sides = tf.where(random.uniform(shape=[count, 1]) < probability, side, 0)
    covered = _squares(sample.size, corners, sides)
    return sample._replace(image=tf.where(covered, tf.zeros([], sample.image.dtype), sample.image))


def gaussian_patch(
    sample: Sample, random: Random, *, sides: tuple[int, int], stddevs: tuple[float, float]
) -> Sample:
    side = random.integers(*sides, [1, 1])
    corner = random.integers(0, sample.size - 1, [1, 2]) - side // 2
    noise = tf.random.stateless_normal(tf.shape(sample.image), random.seed())
    noise *= 255 * random.uniform(*stddevs)
    return _repainted(
        sample, _floats(sample) + tf.where(_squares(sample.size, corner, side), noise, 0.0)
    )


def _squares(size: tf.Tensor, corners: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
    """Returns bool [H, W, 1]: the union of squares with corners [K, 2] and sides [K, 1]."""

    def spans(axis: int) -> tf.Tensor:
        distance = tf.range(size[axis]) - corners[:, axis, tf.newaxis]
        return tf.cast((distance >= 0) & (distance < sides), tf.float32)

    return tf.matmul(spans(0), spans(1), transpose_a=True)[..., tf.newaxis] > 0
