import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.artifacts.card import Suppression
from object_detection._src.inference.suppression import suppress
from object_detection._src.ops.nms import NonMaxSuppression


@pytest.mark.parametrize(
    "limits", [(0.2, 0.5, 100, 100), (0, 0.3, 4, 100), (0.5, 0.7, 9, 15), (1, 0.5, 5, 5)]
)
def test_suppression_keeps_what_the_models_own_does(limits):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 0.5, (200, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.2, 0.5, (200, 2))]).astype(np.float32)
    scores = rng.random((200, 3), np.float32)
    found = suppress(boxes, scores, Suppression(*limits))
    expected = NonMaxSuppression(*limits)(
        tf.constant(boxes[None, :, None]), tf.constant(scores[None])
    ).of_image(0)
    for name in ("boxes", "scores", "classes"):
        assert np.array_equal(getattr(found, name), getattr(expected, name))
