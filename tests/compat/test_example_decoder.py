import io
import math
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from object_detection import UserError
from object_detection.builders import decoder_builder
from object_detection.data_decoders.tf_example_decoder import TfExampleDecoder
from object_detection.protos.input_reader_pb2 import NUMERICAL_MASKS, PNG_MASKS
from tests.support import records
from tests.support.components import message

VEHICLES = """
  item { id: 1 name: "vehicle" descendant_ids: [3, 4] }
  item { id: 2 name: "tree" }
  item { id: 3 name: "bus" ancestor_ids: 1 keypoints { id: 2 label: "front" } }
  item { id: 4 name: "vélo" ancestor_ids: 1 keypoints { id: 0 label: "back" } }
"""
POINTS = {"object_keypoint_y": [0.1, 0.2, 0.3, 0.4], "object_keypoint_x": [0.5, 0.6, 0.7, 0.8]}
HIDDEN = [math.nan, math.nan]


@pytest.fixture
def label_map(tmp_path):
    path = tmp_path / "labels.pbtxt"
    path.write_text(VEHICLES, encoding="utf-8")
    return str(path)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.uint8(pixels)).save(file, "PNG")
    return file.getvalue()


def decode(example, **settings):
    tensors = TfExampleDecoder(**settings).decode(example.SerializeToString())
    return {key: tensor.numpy() for key, tensor in tensors.items()}


def test_png_masks_keep_their_own_size():
    masks = [np.tri(24, 64), 1 - np.tri(24, 64)]  # Together, as many pixels as the image has.
    example = records.example(object_mask=[png(255 * mask) for mask in masks])
    tensors = decode(example, load_instance_masks=True, instance_mask_type=PNG_MASKS)
    np.testing.assert_array_equal(tensors["groundtruth_instance_masks"], masks)


@pytest.mark.parametrize("mask_type", [PNG_MASKS, NUMERICAL_MASKS])
def test_an_image_without_objects_has_no_masks_and_no_keypoints(mask_type):
    settings = {"load_instance_masks": True, "instance_mask_type": mask_type, "num_keypoints": 3}
    tensors = decode(records.example(boxes=[]), **settings)
    assert tensors["groundtruth_instance_masks"].shape == (0, 48, 64)
    assert tensors["groundtruth_keypoints"].shape == (0, 3, 2)


def test_numerical_masks_have_the_images_size_if_the_record_declares_none():
    mask = np.tri(48, 64)
    example = records.example(
        0, records.BOXES[:1], object_mask=mask.ravel().tolist(), height=[], width=[]
    )
    tensors = decode(example, load_instance_masks=True)
    np.testing.assert_array_equal(tensors["groundtruth_instance_masks"], [mask])


def test_group_of_flags_are_booleans():
    example = records.example()
    example.features.feature["image/object/group_of"].int64_list.value[:] = [0, 1]
    flags = decode(example)["groundtruth_group_of"]
    assert flags.dtype == bool
    assert flags.tolist() == [False, True]


def test_shapes_are_static_where_the_settings_fix_them():
    decoder = TfExampleDecoder(True, PNG_MASKS, num_keypoints=3, num_additional_channels=2)
    specs = tf.data.Dataset.from_tensors(b"").map(decoder.decode).element_spec
    expected = {
        "image": [None, None, 3],
        "image_additional_channels": [None, None, 2],
        "original_image_spatial_shape": [2],
        "groundtruth_boxes": [None, 4],
        "groundtruth_classes": [None],
        "groundtruth_instance_masks": [None, None, None],
        "groundtruth_keypoints": [None, 3, 2],
        "groundtruth_keypoint_visibilities": [None, 3],
    }
    assert {key: specs[key].shape.as_list() for key in expected} == expected


def test_class_texts_match_in_either_unicode_form(label_map):
    texts = [unicodedata.normalize(form, "vélo") for form in ("NFC", "NFD")]
    tensors = decode(records.example(object_class_text=texts), label_map_proto_file=label_map)
    assert tensors["groundtruth_classes"].tolist() == [4, 4]


def test_keypoints_are_placed_by_name(label_map):
    example = records.example(**POINTS, object_keypoint_text=["front", "back", "roof", "front"])
    tensors = decode(
        example, label_map_proto_file=label_map, num_keypoints=3, use_keypoint_label_map=True
    )
    np.testing.assert_allclose(
        tensors["groundtruth_keypoints"],
        [[[0.2, 0.6], HIDDEN, [0.1, 0.5]], [HIDDEN, HIDDEN, [0.4, 0.8]]],
    )
    assert tensors["groundtruth_keypoint_visibilities"].tolist() == [[1, 0, 1], [0, 0, 1]]


def test_a_keypoint_id_beyond_num_keypoints_is_refused(label_map):
    with pytest.raises(UserError, match=r"labels\.pbtxt.*'front'"):
        TfExampleDecoder(
            label_map_proto_file=label_map, num_keypoints=2, use_keypoint_label_map=True
        )


def test_keypoint_depths():
    example = records.example(
        **POINTS, object_keypoint_z=[1.0, 2.0, 3.0, 4.0], object_keypoint_z_weights=[0.5] * 4
    )
    tensors = decode(example, num_keypoints=2, load_keypoint_depth_features=True)
    assert tensors["groundtruth_keypoint_depths"].tolist() == [[1, 2], [3, 4]]
    assert tensors["groundtruth_keypoint_depth_weights"].tolist() == [[0.5, 0.5]] * 2


def test_the_hierarchy_adds_ancestors_of_objects(label_map):
    example = records.example(object_class_text=["unknown", "bus"], object_area=[7.0, 9.0])
    tensors = decode(example, label_map_proto_file=label_map, expand_hierarchy_labels=True)
    assert tensors["groundtruth_classes"].tolist() == [-1, 1, 3]
    assert tensors["groundtruth_area"].tolist() == [7, 9, 9]
    np.testing.assert_allclose(tensors["groundtruth_boxes"], np.take(records.BOXES, [0, 1, 1], 0))


def test_the_hierarchy_adds_descendants_of_absent_classes(label_map):
    example = records.example(class_text=["vehicle", "tree"], class_confidence=[0.0, 1.0])
    tensors = decode(example, label_map_proto_file=label_map, expand_hierarchy_labels=True)
    assert tensors["groundtruth_image_classes"].tolist() == [2, 1, 3, 4]
    assert tensors["groundtruth_image_confidences"].tolist() == [1, 0, 0, 0]


def test_the_hierarchy_needs_a_label_map():
    with pytest.raises(UserError, match="label_map_proto_file"):
        TfExampleDecoder(expand_hierarchy_labels=True)


def test_dense_pose_points_are_padded_for_each_object():
    coordinates = {f"object_densepose_{axis}": [float(i)] * 3 for i, axis in enumerate("yxvu", 1)}
    example = records.example(object_densepose_num=[1, 2], **coordinates)
    example.features.feature["image/object/densepose/part_index"].int64_list.value[:] = [5, 6, 7]
    tensors = decode(example, load_dense_pose=True)
    assert tensors["groundtruth_dp_part_ids"].tolist() == [[5, 0], [6, 7]]
    assert tensors["groundtruth_dp_surface_coords"][0].tolist() == [[1, 2, 3, 4], [0, 0, 0, 0]]


def test_the_builder_decodes_the_extra_features_that_a_reader_asks_for():
    example = records.example(object_track_label=[11, 12])
    features = example.features.feature
    channels = [png(np.full((48, 64), value)) for value in (30, 200)]
    features["image/additional_channels/encoded"].bytes_list.value[:] = channels
    features["image/object/class/multiclass_scores"].float_list.value[:] = [0.25, 0.75, 1, 0]
    features["image/context_features"].float_list.value[:] = range(6)
    features["image/context_feature_length"].int64_list.value[:] = [3]
    reader = message(
        "InputReader",
        "num_additional_channels: 2 load_multiclass_scores: true load_track_id: true "
        "load_context_features: true",
    )
    tensors = decoder_builder.build(reader).decode(example.SerializeToString())
    assert tensors["image_additional_channels"][5, 5].numpy().tolist() == [30, 200]
    assert tensors["multiclass_scores"].numpy().tolist() == [0.25, 0.75, 1, 0]
    assert tensors["groundtruth_track_ids"].numpy().tolist() == [11, 12]
    assert tensors["context_features"].numpy().tolist() == [[0, 1, 2], [3, 4, 5]]


def test_sequence_examples_are_refused_by_name():
    with pytest.raises(UserError, match="TF_SEQUENCE_EXAMPLE"):
        decoder_builder.build(message("InputReader", "input_type: TF_SEQUENCE_EXAMPLE"))
