import numpy as np
import pytest

from object_detection.utils import np_box_list_ops as ops
from object_detection.utils.np_box_list import BoxList


@pytest.fixture
def boxes():
    boxes = BoxList(np.array([[0, 0, 4, 4], [0, 1, 4, 5], [8, 8, 9, 9]], float))
    boxes.add_field("scores", np.array([0.6, 0.7, 0.2]))
    boxes.add_field("class_scores", np.ones((3, 2)))
    return boxes


@pytest.mark.parametrize(
    ("order", "scores"),
    [(ops.SortOrder.ASCEND, [0.2, 0.6, 0.7]), (ops.SortOrder.DESCEND, [0.7, 0.6, 0.2])],
)
def test_boxes_are_sorted_in_the_given_order(boxes, order, scores):
    assert ops.sort_by_field(boxes, "scores", order).get_field("scores").tolist() == scores


@pytest.mark.parametrize(("threshold", "scores"), [(0.5, [0.7, 0.2]), (1.0, [0.7, 0.6])])
def test_nms_keeps_the_best_boxes_that_do_not_overlap(boxes, threshold, scores):
    assert ops.non_max_suppression(boxes, 2, threshold).get_field("scores").tolist() == scores


@pytest.mark.parametrize(
    ("function", "arguments", "named"),
    [
        (ops.sort_by_field, ("scores", "highest"), "'highest'"),
        (ops.sort_by_field, ("class_scores",), r"\[3, 2\]"),
        (ops.gather, (np.array([0, 7]),), "7"),
        (ops.gather, (np.array([[0], [1]]),), r"\[2, 1\]"),
        (ops.non_max_suppression, (5, 50), "50"),
        (ops.non_max_suppression, (-4, 0.5), "-4"),
    ],
)
def test_a_bad_argument_is_a_value_error_that_names_it(boxes, function, arguments, named):
    with pytest.raises(ValueError, match=named):
        function(boxes, *arguments)


def test_a_score_per_class_is_not_taken_for_a_score_per_box(boxes):
    by_class = BoxList(boxes.get())
    by_class.add_field("scores", np.array([[0.9, 0.8], [0.1, 0.1], [0.1, 0.1]]))
    with pytest.raises(ValueError, match="multi_class_non_max_suppression"):
        ops.filter_scores_greater_than(by_class, 0.5)
