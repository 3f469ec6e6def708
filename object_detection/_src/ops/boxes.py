"""Box maths. Boxes are float32 [..., 4] as ymin, xmin, ymax, xmax, in any one unit."""

import tensorflow as tf


def area(boxes: tf.Tensor) -> tf.Tensor:
    ymin, xmin, ymax, xmax = tf.unstack(boxes, axis=-1, num=4)
    return (ymax - ymin) * (xmax - xmin)


def intersection(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns the shared area of each pair. The leading dimensions broadcast."""
    top, left, bottom, right = tf.unstack(first, axis=-1, num=4)
    ymin, xmin, ymax, xmax = tf.unstack(second, axis=-1, num=4)
    height = tf.nn.relu(tf.minimum(bottom, ymax) - tf.maximum(top, ymin))
    return height * tf.nn.relu(tf.minimum(right, xmax) - tf.maximum(left, xmin))


def iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    shared = intersection(first, second)
    return tf.math.divide_no_nan(shared, area(first) + area(second) - shared)


def generalized_iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Rezatofighi et al. 2019: from -1 to 1, and with a gradient for boxes that do not touch."""
    shared = intersection(first, second)
    union = area(first) + area(second) - shared
    is_low = [True, True, False, False]
    hull = area(tf.where(is_low, tf.minimum(first, second), tf.maximum(first, second)))
    return tf.math.divide_no_nan(shared, union) - tf.math.divide_no_nan(hull - union, hull)


def ioa(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns the share of each second box that lies in the first."""
    return tf.math.divide_no_nan(intersection(first, second), area(second))


def negative_squared_distance(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(tf.math.squared_difference(first, second), axis=-1)


def clip(boxes: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    low, high = tf.split(window, 2, axis=-1)
    return tf.minimum(tf.maximum(boxes, _twice(low)), _twice(high))


def relative_to(boxes: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    """Returns the boxes as fractions of a window."""
    low, high = tf.split(window, 2, axis=-1)
    return (boxes - _twice(low)) / _twice(high - low)


def to_centers(boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the centres (y, x) and the sizes (height, width), each [..., 2]."""
    low, high = tf.split(boxes, 2, axis=-1)
    sizes = high - low
    return low + sizes / 2, sizes


def from_centers(centers: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    return tf.concat([centers - sizes / 2, centers + sizes / 2], axis=-1)


def true_windows(true_sizes: tf.Tensor, padded_size: tf.Tensor) -> tf.Tensor:
    """Returns [..., 4]: where each image lies in its padded frame, from int32 sizes [..., 2]."""
    corner = tf.cast(true_sizes, tf.float32) / tf.cast(padded_size, tf.float32)
    return tf.concat([tf.zeros_like(corner), corner], axis=-1)


def _twice(point: tf.Tensor) -> tf.Tensor:
    return tf.concat([point, point], axis=-1)
