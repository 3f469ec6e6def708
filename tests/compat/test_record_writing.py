"""The label map and feature helpers that record-writing scripts use, and the COCO converter."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from object_detection import UserError
from object_detection.dataset_tools.create_coco_tf_record import create_tf_example
from object_detection.protos.string_int_label_map_pb2 import StringIntLabelMap
from object_detection.utils import dataset_util, label_map_util
from tests.support import records


def label_map(text):
    return text_format.Parse(text, StringIntLabelMap())


@pytest.mark.parametrize("values", [[True, False], np.array([True, False])])
def test_booleans_are_stored_as_integers(values):
    assert dataset_util.int64_list_feature(values).int64_list.value == [1, 0]


def test_a_fraction_is_not_truncated_to_an_integer():
    with pytest.raises(TypeError):
        dataset_util.int64_feature(0.5)


def test_an_iterator_works_inside_a_function():
    @tf.function(autograph=False)
    def first():
        return dataset_util.make_initializable_iterator(tf.data.Dataset.range(4, 9)).get_next()

    assert first() == 4


def test_keypoints_of_all_classes_share_one_dict():
    text = 'item { keypoints { id: 4 label: "tip" } } item { keypoints { id: 0 label: "base" } }'
    assert label_map_util.get_keypoint_label_map_dict(label_map(text)) == {"tip": 4, "base": 0}
    with pytest.raises(UserError, match="label 'tip'"):
        label_map_util.get_keypoint_label_map_dict(label_map(text.replace("base", "tip")))


def test_a_repeated_keypoint_id_is_refused():
    message = label_map('item { id: 1 name: "pen" keypoints { id: 7 } keypoints { id: 7 } }')
    with pytest.raises(UserError, match=r"'pen'.* id 7"):
        label_map_util.convert_label_map_to_categories(message, 1)


def test_hierarchy_tables():
    message = label_map("item { id: 1 descendant_ids: 3 } item { id: 3 ancestor_ids: 1 }")
    ancestors, descendants = label_map_util.get_label_map_hierarchy_lut(message)
    assert ancestors.tolist() == [[0, 0, 0], [0, 0, 0], [1, 0, 0]]
    assert descendants.tolist() == [[0, 0, 1], [0, 0, 0], [0, 0, 0]]


@pytest.fixture
def convert(tmp_path):
    """Converts an image of 48 by 64 pixels, with a (class name, COCO box) for each object."""
    (tmp_path / "a.jpg").write_bytes(records.encoded())
    image = {"id": 1, "file_name": "a.jpg", "height": 48, "width": 64}

    def converted(*objects, **options):
        categories = {index: {"name": name} for index, (name, _) in enumerate(objects)}
        annotations = [
            {"category_id": index, "bbox": box, "iscrowd": True}
            for index, (_, box) in enumerate(objects)
        ]
        return create_tf_example(image, annotations, str(tmp_path), categories, **options)[1]

    return converted


def test_a_boolean_crowd_flag_is_stored(convert):
    features = convert(("cat", [0, 0, 8, 8])).features.feature
    assert features["image/object/is_crowd"].int64_list.value == [1]


def test_as_upstream_a_box_may_cross_the_left_edge_but_not_the_right(convert):
    features = convert(("cat", [-16, 0, 32, 8]), ("cat", [48, 0, 32, 8])).features.feature
    assert features["image/object/bbox/xmin"].float_list.value == [-0.25]


def test_other_classes_than_person_can_be_removed(convert):
    cat = ("cat", [0, 0, 8, 8])
    example = convert(cat, ("person", [8, 8, 8, 8]), remove_non_person_annotations=True)
    assert example.features.feature["image/object/class/text"].bytes_list.value == [b"person"]
    assert convert(cat, remove_non_person_images=True) is None


def test_densepose_is_refused(convert):
    with pytest.raises(UserError, match="densepose_annotations_dict"):
        convert(densepose_annotations_dict={})
