"""The report's analysis pairs boxes as a comparison of all pairs would."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from object_detection._src.evaluation.analysis import BACKGROUND, analyse
from object_detection._src.structures import overlaps
from object_detection._src.structures.instances import Instances


def truth_of(boxes, classes):
    return Instances(np.array(boxes, float), np.array(classes))


def cells_of(box):
    return {(y, x) for y in range(box[0], box[2]) for x in range(box[1], box[3])}


@given(seed=st.integers(0, 2**31), counts=st.tuples(st.integers(0, 25), st.integers(0, 25)))
def test_every_pair_that_overlaps_by_half_is_found(seed, counts):
    rng = np.random.default_rng(seed)
    corners = [rng.integers(0, 5, (count, 2)) for count in counts]
    first, second = (np.hstack([low, low + rng.integers(0, 6, low.shape)]) for low in corners)
    expected = [
        (row, column, len(a & b) / len(a | b))
        for row, a in enumerate(map(cells_of, first))
        for column, b in enumerate(map(cells_of, second))
        if a & b and 2 * len(a & b) >= len(a | b)
    ]
    assert list(zip(*overlaps.overlapping(first, second), strict=True)) == expected


def test_a_box_of_the_right_class_is_paired_before_a_closer_one():
    truth = truth_of([[0, 0, 10, 10], [20, 20, 30, 30], [50, 50, 60, 60], [0, 50, 9, 59]], [1] * 4)
    boxes = np.array([[0, 0, 10, 10], [20, 20, 30, 29], [0, 0, 10, 7], [0, 50, 9, 59]])
    found = Instances(boxes, np.array([2, 2, 1, 1]), np.array([0.9, 0.8, 0.7, 0.6]))
    analysis = analyse({0: (truth, found)})
    assert analysis.confusion == {(1, 1): 2, (1, 2): 1, (1, BACKGROUND): 1, (BACKGROUND, 2): 1}
    best = analysis.best
    assert (best.threshold, best.precision, best.recall) == (0.6, 0.5, 0.5)


def test_a_detection_in_a_crowd_of_its_class_is_not_judged():
    boxes = np.array([[0, 0, 100, 100], [0, 0, 10, 10]], float)
    truth = Instances(boxes, np.array([1, 1]), is_crowd=np.array([True, False]))
    boxes = np.array([[50, 50, 60, 60], [70, 70, 80, 80], [0, 0, 10, 10]], float)
    found = Instances(boxes, np.array([1, 2, 1]), np.array([0.9, 0.8, 0.7]))
    analysis = analyse({0: (truth, found)})
    assert analysis.confusion == {(1, 1): 1, (BACKGROUND, 2): 1}
    assert (analysis.best.precision, analysis.best.recall) == (0.5, 1)


def test_a_dense_image_is_analysed_without_comparing_all_pairs(monkeypatch):
    compared, iou = [], overlaps.elementwise_iou
    monkeypatch.setattr(
        overlaps, "elementwise_iou", lambda a, b: compared.append(len(a)) or iou(a, b)
    )
    corners = 12.0 * np.indices((100, 100)).reshape(2, -1).T
    boxes, classes = np.hstack([corners, corners + 10]), np.ones(10_000, int)
    found = Instances(boxes[::-1] + 1, classes, np.linspace(0.9, 0.6, 10_000))
    assert analyse({0: (truth_of(boxes, classes), found)}).confusion == {(1, 1): 10_000}
    assert sum(compared) <= 0.03 * 10_000**2
    assert max(compared) < 300_000
