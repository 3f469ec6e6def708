"""Crops regions of interest out of feature maps, by bilinear sampling on a regular grid.

Boxes are ymin, xmin, ymax, xmax.
"""

from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import IntOrTensor, shape_of
from slim.patches import gather_rows

_EDGE_TOLERANCE = 1e-4  # In cells. A point this close to the map's edge is on it.
_CANONICAL_SIDE = 224.0  # The reference box side of the FPN paper, in pixels.


def crop_and_resize(
    maps: Sequence[tf.Tensor],
    boxes: tf.Tensor,
    size: tuple[int, int],
    *,
    levels: tf.Tensor | None = None,
    images: tf.Tensor | None = None,
    fade: bool = False,
) -> tf.Tensor:
    """Crops each box out of a feature map, and resizes the crop bilinearly.

    The first and last sample points lie on the box's corners. The gradient is deterministic, which
    is not true of `tf.image.crop_and_resize`.

    Args:
        maps: The feature maps, each [B, H, W, C].
        boxes: [B, R, 4], as fractions of the map.
        size: The height and width of a crop.
        levels: int32 [B, R]: which of `maps` to crop each box from. The default is the first.
        images: int32 [B, R]: the batch index, within the feature map, to crop each box from. By
            default, `boxes[b]` are cropped from image b.
        fade: Whether values fade to zero over one cell beyond the map's edge. Otherwise every
            sample outside the map is zero.

    Returns:
        float32 [B * R, *size, C].
    """
    batch, count = shape_of(boxes)[:2]
    boxes = tf.reshape(tf.stop_gradient(boxes), [-1, 4])
    if levels is None:
        levels = tf.zeros([batch * count], tf.int32)
    else:
        levels = tf.reshape(levels, [-1])
    if images is None:
        images = tf.repeat(tf.range(batch), count)
    else:
        images = tf.reshape(images, [-1])
    # The cells of all maps are flattened into one table, in which each map has a start.
    shapes = tf.stack([tf.shape(x)[:3] for x in maps])
    starts = tf.gather(tf.cumsum(tf.reduce_prod(shapes, axis=1), exclusive=True), levels)
    _, heights, widths = tf.unstack(tf.gather(shapes, levels), axis=1, num=3)
    channels = maps[0].shape[3]
    cells = tf.concat([tf.reshape(x, [-1, channels]) for x in maps], axis=0)

    rows, row_weights = _neighbours(boxes[:, 0], boxes[:, 2], heights, size[0], fade)
    columns, column_weights = _neighbours(boxes[:, 1], boxes[:, 3], widths, size[1], fade)
    rows = (starts + images * heights * widths)[:, None, None] + rows * widths[:, None, None]
    # [boxes, size, size, 2, 2]: the four cells around each point, and their weights.
    corners = rows[:, :, None, :, None] + columns[:, None, :, None, :]
    weights = row_weights[:, :, None, :, None] * column_weights[:, None, :, None, :]
    values = tf.cast(gather_rows(cells, tf.reshape(corners, [-1, 4])), tf.float32)
    crops = tf.matmul(tf.reshape(weights, [-1, 1, 4]), values)
    return tf.reshape(crops, [batch * count, *size, channels])


def crop_within(features: tf.Tensor, boxes: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """Crops boxes out of a feature map and resizes the crops, for inference only.

    The boxes must lie inside the map. This function needs a fifth of the memory of
    `crop_and_resize`, but is unsuitable for training, because its gradient is not deterministic.
    `features` are [B, H, W, C], `boxes` are [B, R, 4] as fractions of the map, and the result is
    float32 [B * R, *size, C].
    """
    batch, count = shape_of(boxes)[:2]
    # The boxes stop just short of the edge, because rounding would put the last samples outside.
    inside = tf.clip_by_value(tf.reshape(boxes, [-1, 4]), 0.0, 1 - 1e-6)
    features = tf.cast(features, tf.float32)  # The op does not take bfloat16.
    return tf.image.crop_and_resize(features, inside, tf.repeat(tf.range(batch), count), size)


def box_samplers(
    boxes: tf.Tensor, map_size: Sequence[IntOrTensor], size: tuple[int, int]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns two interpolation matrices per box, which crop and resize a 2D map by matmuls.

    The crop of a map [H, W] is `down @ map @ across.T`. Sampling is bilinear, and the first and
    last sample points lie on the box's edges. Matmuls are used because TFLite, ONNX and XLA all
    support them.

    Args:
        boxes: [..., 4], as fractions of the map.
        map_size: The map's height H and width W.
        size: The height and width of a crop.

    Returns:
        `down`, which is [..., size[0], H], and `across`, which is [..., size[1], W].
    """
    samplers = []
    for axis, (length, points) in enumerate(zip(map_size, size, strict=True)):
        low = boxes[..., axis : axis + 1]
        high = boxes[..., axis + 2 : axis + 3]
        cells = tf.cast(length, tf.float32)
        positions = (low + (high - low) * tf.linspace(0.0, 1.0, points)) * cells - 0.5
        positions = tf.clip_by_value(positions, 0.0, cells - 1)
        samplers.append(tf.nn.relu(1 - tf.abs(tf.expand_dims(positions, -1) - tf.range(cells))))
    return samplers[0], samplers[1]


def pyramid_levels(boxes: tf.Tensor, num_levels: int) -> tf.Tensor:
    """Returns the index of the feature pyramid level to crop each box from, as in the FPN paper.

    `boxes` are [..., 4] in pixels. Level 0 is the finest. A box of 224x224 pixels gets the second
    coarsest level. Doubling its sides gives the next coarser level, and halving them the next finer
    level.
    """
    octaves = tf.math.log(tf.sqrt(tf.maximum(box_ops.area(boxes), 1.0)) / _CANONICAL_SIDE)
    levels = tf.floor(octaves / tf.math.log(2.0)) + num_levels - 2
    return tf.cast(tf.clip_by_value(levels, 0, num_levels - 1), tf.int32)


def _neighbours(
    low: tf.Tensor, high: tf.Tensor, lengths: tf.Tensor, points: int, fade: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the two cells around each sample point along one axis, and their bilinear weights.

    Args:
        low: [R]: where each box starts along the axis, as a fraction of the map.
        high: [R]: where each box ends.
        lengths: int32 [R]: the length of each box's map along the axis, in cells.
        points: The number of sample points in a box.
        fade: Whether the weights fade to zero over one cell beyond the map's edge, instead of being
            zero everywhere outside the map.

    Returns:
        int32 cell indices and float32 weights, each [R, points, 2].
    """
    last = tf.cast(lengths - 1, tf.float32)[:, None, None]
    if points > 1:
        steps = tf.linspace(0.0, 1.0, points)
    else:
        steps = tf.constant([0.5])
    positions = (low[:, None] + (high - low)[:, None] * steps)[..., None] * last
    cells = tf.floor(positions) + tf.constant([0.0, 1.0])
    inside = (cells >= 0) & (cells <= last)
    if not fade:
        inside &= (positions > -_EDGE_TOLERANCE) & (positions < last + _EDGE_TOLERANCE)
    weights = tf.where(inside, 1 - tf.abs(positions - cells), 0.0)
    return tf.cast(tf.where(inside, cells, 0.0), tf.int32), weights
