"""NMS over nearby boxes keeps what a comparison of all pairs keeps."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from object_detection._src.structures import nms
from object_detection._src.structures.boxes import iou

THRESHOLDS = st.sampled_from([0, 0.31, 0.61, 0.91, 1])


@given(seed=st.integers(0, 2**31), count=st.integers(0, 30), same=THRESHOLDS, other=THRESHOLDS)
def test_it_is_greedy_nms(seed, count, same, other):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 5, (count, 2))
    boxes = np.hstack([corners, corners + rng.integers(1, 5, (count, 2))]).astype(float)
    classes = rng.integers(1, 4, count)
    is_duplicate = iou(boxes, boxes) > np.where(classes[:, np.newaxis] == classes, same, other)
    expected = []
    for row in range(count):
        if not is_duplicate[row, expected].any():
            expected.append(row)
    is_kept = nms.without_duplicates(boxes, classes, same_class_iou=same, other_class_iou=other)
    assert np.flatnonzero(is_kept).tolist() == expected


def test_a_dense_image_is_compared_in_chunks():
    corners = 12.0 * np.indices((100, 100)).reshape(2, -1).T
    boxes = np.tile(np.hstack([corners, corners + 10]), (2, 1))
    classes = np.repeat([1, 2], 10_000)
    is_kept = nms.without_duplicates(boxes, classes, same_class_iou=1, other_class_iou=0.9)
    assert np.array_equal(is_kept, classes == 1)
