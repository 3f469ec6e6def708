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
)


@pytest.mark.parametrize("rows", [np.array([1, 2]), np.array([False, True, True]), slice(1, None)])
def test_selecting_and_joining_reach_every_field(rows):
    turned = Instances.concatenate([THREE.select(rows), THREE.select(slice(1))])
    for name, values in vars(THREE).items():
        assert np.array_equal(getattr(turned, name), [*values[1:], values[0]]), name


def test_fields_that_are_not_given_get_neutral_values():
    assert THREE.weights.tolist() == [1, 1, 1] and not THREE.is_crowd.any()


def test_a_field_of_another_length_is_refused():
    with pytest.raises(ValueError, match="classes has 2 rows, for 3 boxes"):
        Instances(THREE.boxes, THREE.classes[:2])
