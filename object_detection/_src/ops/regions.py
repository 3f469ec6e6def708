"""Samples feature maps on a regular grid within boxes."""

from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import IntOrTensor, shape_of
from slim.patches import gather_rows

_ROUNDING = 1e-4  # In cells. A point this close to the map's edge is on it.
_CANONICAL_SIDE = 224.0


def crop_and_resize(
    maps: Sequence[tf.Tensor],
    boxes: tf.Tensor,
    size: tuple[int, int],
    *,
    levels: tf.Tensor | None = None,
    images: tf.Tensor | None = None,
    fade: bool = False,
) -> tf.Tensor:
    """Returns float32 [B * R, *size, C]: bilinear samples from corner to corner of each box.

    `boxes` are [B, R, 4], as fractions. The int32 [B, R] `levels` choose among the maps, each
    [B, H, W, C], and `images` among their rows. Outside a map the result is zero, at once or with
    `fade` over one cell. Unlike TensorFlow's own op, the gradient is the same on every run.
    """
    batch, count = shape_of(boxes)[:2]
    boxes = tf.reshape(tf.stop_gradient(boxes), [-1, 4])
    levels = tf.zeros([batch * count], tf.int32) if levels is None else tf.reshape(levels, [-1])
    images = tf.repeat(tf.range(batch), count) if images is None else tf.reshape(images, [-1])
    shapes = tf.stack([tf.shape(x)[:3] for x in maps])
    starts = tf.gather(tf.cumsum(tf.reduce_prod(shapes, axis=1), exclusive=True), levels)
    _, heights, widths = tf.unstack(tf.gather(shapes, levels), axis=1, num=3)
    channels = maps[0].shape[3]
    cells = tf.concat([tf.reshape(x, [-1, channels]) for x in maps], axis=0)

    rows, row_weights = _neighbours(boxes[:, 0], boxes[:, 2], heights, size[0], fade)
    columns, column_weights = _neighbours(boxes[:, 1], boxes[:, 3], widths, size[1], fade)
    rows = (starts + images * heights * widths)[:, None, None] + rows * widths[:, None, None]
    # [boxes, size, size, 2, 2]: the four cells around each point, and their shares.
    corners = rows[:, :, None, :, None] + columns[:, None, :, None, :]
    shares = row_weights[:, :, None, :, None] * column_weights[:, None, :, None, :]
    values = tf.cast(gather_rows(cells, tf.reshape(corners, [-1, 4])), tf.float32)
    crops = tf.matmul(tf.reshape(shares, [-1, 1, 4]), values)
    return tf.reshape(crops, [batch * count, *size, channels])


def crop_within(features: tf.Tensor, boxes: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """The same for boxes within one map, in a fifth of the memory, where no gradient is needed."""
    batch, count = shape_of(boxes)[:2]
    # Just inside the edge, which rounding would otherwise cross.
    inside = tf.clip_by_value(tf.reshape(boxes, [-1, 4]), 0.0, 1 - 1e-6)
    return tf.image.crop_and_resize(features, inside, tf.repeat(tf.range(batch), count), size)


def box_samplers(
    boxes: tf.Tensor, map_size: Sequence[IntOrTensor], size: tuple[int, int]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the matrices that crop and resize a map [H, W] as `down @ map @ across.T`.

    They are [..., size[0], H] and [..., size[1], W], for boxes [..., 4] in fractions. The points
    run from edge to edge of a box. Products need no op that TFLite, ONNX or XLA lacks.
    """
    samplers = []
    for axis, (length, points) in enumerate(zip(map_size, size, strict=True)):
        low, high = boxes[..., axis : axis + 1], boxes[..., axis + 2 : axis + 3]
        cells = tf.cast(length, tf.float32)
        places = (low + (high - low) * tf.linspace(0.0, 1.0, points)) * cells - 0.5
        places = tf.clip_by_value(places, 0.0, cells - 1)
        samplers.append(tf.nn.relu(1 - tf.abs(tf.expand_dims(places, -1) - tf.range(cells))))
    return samplers[0], samplers[1]


def pyramid_levels(boxes: tf.Tensor, num_levels: int) -> tf.Tensor:
    """Returns the map that suits each box in pixels. A side of 224 takes the last but one."""
    octaves = tf.math.log(tf.sqrt(tf.maximum(box_ops.area(boxes), 1.0)) / _CANONICAL_SIDE)
    levels = tf.floor(octaves / tf.math.log(2.0)) + num_levels - 2
    return tf.cast(tf.clip_by_value(levels, 0, num_levels - 1), tf.int32)


def _neighbours(
    low: tf.Tensor, high: tf.Tensor, lengths: tf.Tensor, points: int, fade: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns, along one axis, the two cells [R, points, 2] around each point, and their shares."""
    last = tf.cast(lengths - 1, tf.float32)[:, None, None]
    steps = tf.linspace(0.0, 1.0, points) if points > 1 else tf.constant([0.5])
    positions = (low[:, None] + (high - low)[:, None] * steps)[..., None] * last
    cells = tf.floor(positions) + tf.constant([0.0, 1.0])
    inside = (cells >= 0) & (cells <= last)
    if not fade:
        inside &= (positions > -_ROUNDING) & (positions < last + _ROUNDING)
    shares = tf.where(inside, 1 - tf.abs(positions - cells), 0.0)
    return tf.cast(tf.where(inside, cells, 0.0), tf.int32), shares
