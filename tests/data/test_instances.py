"""The fields of `Instances` are indexed together."""

import numpy as np
import pytest

from object_detection._src.structures.instances import Instances

THREE = Instances(
    boxes=np.arange(12.0).reshape(3, 4),
    classes=np.array([1, 2, 3]),
    names=["a", "b", "c"],
    masks=np.arange(12, dtype=np.uint8).reshape(3, 2, 2),
    encoded_masks=[b"a", b"b\0", b"c"],
    keypoints=np.arange(6.0).reshape(3, 1, 2),
    box_masks=np.linspace(0, 1, 12).reshape(3, 2, 2),
    keypoint_scores=np.array([[0.1], [0.2], [0.3]]),
)


@pytest.mark.parametrize("rows", [np.array([1, 2]), np.array([False, True, True]), slice(1, None)])
def test_selecting_and_joining_reach_every_field(rows):
    turned = Instances.concatenate([THREE.select(rows), THREE.select(slice(1))])
    for name, values in vars(THREE).items():
        assert np.array_equal(getattr(turned, name), [*values[1:], values[0]]), name


def test_fields_that_are_not_given_get_neutral_values():
    assert THREE.weights.tolist() == [1, 1, 1] and not THREE.is_crowd.any()


def test_a_field_of_another_length_is_refused():
    with pytest.raises(ValueError, match=r"'classes' has 2 rows.* 3 boxes"):
        Instances(THREE.boxes, THREE.classes[:2])


def test_an_image_of_a_batch_loses_its_padding():
    boxes = np.arange(24.0).reshape(2, 3, 4)
    classes = np.array([[1, 2, 3], [4, 0, 0]])
    second = Instances.from_batch(1, [3, 1], boxes=boxes, classes=classes, keypoints=None)
    assert second.boxes.tolist() == [[12, 13, 14, 15]]
    assert second.classes.tolist() == [4]
    assert not np.shares_memory(second.boxes, boxes)
