import numpy as np
import pytest

from object_detection._src.config.thresholds import Thresholds
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.pseudo_labels import choose_labels
from object_detection._src.zoo.published import PUBLISHED

OBJECT = (0.2, 0.2, 0.6, 0.6)
SHIFTED = (0.21, 0.21, 0.61, 0.61)
PART = (0.3, 0.3, 0.4, 0.4)
ELSEWHERE = (0.7, 0.7, 0.9, 0.9)


def beside_a_sure_object(box, score, class_id):
    boxes, scores, classes = (
        np.array([OBJECT, box]),
        np.array([0.9, score]),
        np.array([1, class_id]),
    )
    return Detections(boxes, scores, classes, ["a", "b"], None, np.zeros((8, 8, 3), np.uint8))


@pytest.mark.parametrize(
    ("box", "class_id", "unsure"),
    [(ELSEWHERE, 1, [1]), (PART, 2, [1]), (PART, 1, []), (SHIFTED, 1, []), (SHIFTED, 2, [])],
)
def test_a_weak_box_leaves_a_doubt_unless_its_object_is_labelled(box, class_id, unsure):
    found = beside_a_sure_object(box, 0.4, class_id)
    assert choose_labels(found, 0.5, Thresholds()) == ([0], unsure)


@pytest.mark.parametrize(("box", "sure"), [(SHIFTED, [0]), (PART, [0, 1])])
def test_owl_vit_labels_an_object_with_one_word(box, sure):
    found = beside_a_sure_object(box, 0.4, 2)
    assert choose_labels(found, 0.1, PUBLISHED["owlvit-base"].thresholds) == (sure, [])
