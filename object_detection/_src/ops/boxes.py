"""Computes areas, overlaps and coordinate conversions of boxes.

Boxes are float32 [..., 4] as ymin, xmin, ymax, xmax, in any one unit. The leading dimensions of two
arguments broadcast.
"""

import tensorflow as tf


def area(boxes: tf.Tensor) -> tf.Tensor:
    ymin, xmin, ymax, xmax = tf.unstack(boxes, axis=-1, num=4)
    return (ymax - ymin) * (xmax - xmin)


def intersection(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns the area of intersection of each pair of boxes. The leading dimensions broadcast."""
    top, left, bottom, right = tf.unstack(first, axis=-1, num=4)
    ymin, xmin, ymax, xmax = tf.unstack(second, axis=-1, num=4)
    height = tf.nn.relu(tf.minimum(bottom, ymax) - tf.maximum(top, ymin))
    width = tf.nn.relu(tf.minimum(right, xmax) - tf.maximum(left, xmin))
    return height * width


def iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns the intersection over union of each pair of boxes, or 0 if both are empty."""
    shared = intersection(first, second)
    return tf.math.divide_no_nan(shared, area(first) + area(second) - shared)


def generalized_iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns the generalized IoU (Rezatofighi et al. 2019) of each pair of boxes, from -1 to 1.

    Unlike IoU, it has a gradient for boxes that do not overlap.
    """
    shared = intersection(first, second)
    union = area(first) + area(second) - shared
    is_min_edge = [True, True, False, False]
    enclosing = area(tf.where(is_min_edge, tf.minimum(first, second), tf.maximum(first, second)))
    return tf.math.divide_no_nan(shared, union) - tf.math.divide_no_nan(
        enclosing - union, enclosing
    )


def ioa(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns the intersection over area: the fraction of each `second` box inside `first`."""
    return tf.math.divide_no_nan(intersection(first, second), area(second))


def negative_squared_distance(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns minus the squared distance between two boxes' coordinates, as a similarity."""
    return -tf.reduce_sum(tf.math.squared_difference(first, second), axis=-1)


def clip(boxes: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    """Clips boxes to a window, which is a box [..., 4] in the same unit."""
    low, high = tf.split(window, 2, axis=-1)
    return tf.minimum(tf.maximum(boxes, _twice(low)), _twice(high))


def relative_to(boxes: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    """Converts boxes to coordinates that are relative to another box, `window`.

    The window's top left corner becomes (0, 0), and its bottom right corner becomes (1, 1).
    """
    low, high = tf.split(window, 2, axis=-1)
    return (boxes - _twice(low)) / _twice(high - low)


def to_centers(boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the centres (y, x) and the sizes (height, width), each [..., 2]."""
    low, high = tf.split(boxes, 2, axis=-1)
    sizes = high - low
    return low + sizes / 2, sizes


def from_centers(centers: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """Returns boxes [..., 4] from their centres (y, x) and sizes (height, width), each [..., 2]."""
    return tf.concat([centers - sizes / 2, centers + sizes / 2], axis=-1)


def true_windows(true_sizes: tf.Tensor, padded_size: tf.Tensor) -> tf.Tensor:
    """Returns, for each padded image, the box [..., 4] around the part that is not padding.

    The box is ymin, xmin, ymax, xmax, as fractions of the padded height and width.

    Args:
        true_sizes: int32 [..., 2]: each image's height and width without the padding, in pixels.
        padded_size: [2]: the height and width with the padding, which is at the bottom and right.
    """
    corner = tf.cast(true_sizes, tf.float32) / tf.cast(padded_size, tf.float32)
    return tf.concat([tf.zeros_like(corner), corner], axis=-1)


def _twice(point: tf.Tensor) -> tf.Tensor:
    """Repeats a point (y, x) as (y, x, y, x), to line up with a box's coordinates."""
    return tf.concat([point, point], axis=-1)
