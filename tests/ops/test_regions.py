import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.ops import regions
from object_detection._src.ops.sampling import balanced_sample


def test_crops_and_their_gradients_are_tensorflows_on_each_level():
    maps = [tf.random.stateless_normal([2, side, side + 1, 3], [side, 0]) for side in (8, 4)]
    corners = tf.random.stateless_uniform([2, 3, 2], [0, 1], 0, 0.5)
    boxes, levels = (
        tf.concat([corners, corners + 0.4], 2),
        np.array([[0, 1, 0], [1, 1, 0]], np.int32),
    )

    def theirs():
        flat, images = tf.reshape(boxes, [-1, 4]), [0, 0, 0, 1, 1, 1]
        fine, coarse = (tf.image.crop_and_resize(x, flat, images, (5, 3)) for x in maps)
        return tf.where(levels.reshape(-1, 1, 1, 1) == 0, fine, coarse)

    results = []
    for crop in (lambda: regions.crop_and_resize(maps, boxes, (5, 3), levels=levels), theirs):
        with tf.GradientTape() as tape:
            tape.watch(maps)
            squares = tf.square(crop())
        results.append([squares, *tape.gradient(squares, maps)])
    for ours, expected in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("positives", "negatives", "expected"), [(30, 50, (4, 12)), (1, 50, (1, 15)), (0, 5, (0, 5))]
)
def test_negatives_fill_what_positives_leave_free(positives, negatives, expected):
    kinds = np.repeat([0, 1, 2], [positives, negatives, 20])[np.newaxis]
    chosen = balanced_sample(kinds == 0, kinds == 1, 16, 0.25, tf.constant([1, 2])).numpy()
    assert np.bincount(kinds[chosen], minlength=3).tolist() == [*expected, 0]
