import math

import numpy as np
import pytest
import tensorflow as tf

from object_detection import UserError
from object_detection._src.compat.inputs.step_options import step_with
from object_detection._src.loader.augmentation_builder import BUILDERS
from object_detection.builders import preprocessor_builder
from object_detection.core import preprocessor
from tests.support.components import message

IMAGE = np.random.default_rng(0).uniform(0, 255, (8, 16, 3)).astype(np.float32)
BOXES = np.float32([[0, 0, 0.5, 0.25], [0.5, 0.75, 1, 1]])
MIRRORED_BOXES = [[0, 0.75, 0.5, 1], [0.5, 0, 1, 0.25]]
MASKS = np.zeros((2, 8, 16), np.float32)
MASKS[0, :4, :4] = 1
MASKS[1, 4:, 12:] = 1
FLIP = (preprocessor.random_horizontal_flip, {"probability": 1.0})

OPERATION = "min_object_covered: 0.5 min_area: 0.25 max_area: 1 overlap_thresh: 0.5 random_coef: 0"
ASPECTS = "min_aspect_ratio: 0.5 max_aspect_ratio: 2"
# Settings for the steps that need some, or whose options are not named as their fields are.
SETTINGS = {
    "drop_label_probabilistically": "label: 2",
    "normalize_image": "original_minval: 0 original_maxval: 255",
    "random_absolute_pad_image": "max_height_padding: 3 max_width_padding: 4 pad_color: [1, 2, 3]",
    "random_affine": "max_rotation_degrees: 10",
    "random_crop_image": "min_area: 0.25 max_aspect_ratio: 3",
    "random_jitter_boxes": "jitter_mode: SHRINK_SYMMETRIC",
    "random_pad_image": "max_image_height: 20 max_image_width: 30",
    "random_resize_method": "target_height: 4 target_width: 6",
    "remap_labels": "original_labels: [1, 2] new_label: 3",
    "resize_image": "new_height: 4 new_width: 6 method: AREA",
    "ssd_random_crop": f"operations {{ {OPERATION} {ASPECTS} }}",
    "ssd_random_crop_fixed_aspect_ratio": f"aspect_ratio: 2 operations {{ {OPERATION} }}",
    "ssd_random_crop_pad": f"operations {{ {OPERATION} {ASPECTS} pad_color_g: 9 "
    "min_padded_size_ratio: [1, 1] max_padded_size_ratio: [3, 2] }",
}


def tensor_dict(**others):
    tensors = {
        "image": IMAGE[np.newaxis],
        "groundtruth_boxes": BOXES,
        "groundtruth_classes": [1, 2],
    }
    return {key: tf.constant(value) for key, value in (tensors | others).items()}


def values_in(config):
    """Returns every field of a message, with the default for each field that is not set."""
    values = {}
    for field in config.DESCRIPTOR.fields:
        values[field.name] = getattr(config, field.name)
        if field.name == "operations":
            values[field.name] = [values_in(operation) for operation in config.operations]
    return values


def test_a_flip_moves_the_image_and_all_of_its_ground_truth():
    result = preprocessor.preprocess(tensor_dict(groundtruth_instance_masks=MASKS), [FLIP])
    np.testing.assert_array_equal(result["image"], [IMAGE[:, ::-1]])
    np.testing.assert_array_equal(result["groundtruth_boxes"], MIRRORED_BOXES)
    np.testing.assert_array_equal(result["groundtruth_instance_masks"], MASKS[:, :, ::-1])


@pytest.mark.parametrize(
    ("probability", "points", "depths"),
    [(0, [[0.25, 0.125], [math.nan] * 2], [5, 6]), (1, [[math.nan] * 2, [0.25, 0.875]], [6, 5])],
)
def test_visibilities_and_depths_follow_their_keypoints(probability, points, depths):
    tensors = tensor_dict(
        groundtruth_keypoints=[[[0.25, 0.125], [math.nan] * 2]] * 2,
        groundtruth_keypoint_visibilities=[[True, False]] * 2,
        groundtruth_keypoint_depths=[[5.0, 6.0]] * 2,
    )
    options = {"probability": probability, "keypoint_flip_permutation": (1, 0)}
    result = preprocessor.preprocess(tensors, [(preprocessor.random_horizontal_flip, options)])
    np.testing.assert_array_equal(result["groundtruth_keypoints"][0], points)
    np.testing.assert_array_equal(result["groundtruth_keypoint_depths"][0], depths)
    is_visible = ~np.isnan(points)[:, 0]
    np.testing.assert_array_equal(result["groundtruth_keypoint_visibilities"][0], is_visible)


def test_a_crop_drops_an_object_from_every_field():
    tensors = tensor_dict(groundtruth_classes=np.eye(2), groundtruth_weights=[0.25, 0.5])
    options = {"aspect_ratio_range": (1, 1), "area_range": (0.5, 0.5), "overlap_thresh": 0.9}
    result = preprocessor.preprocess(tensors, [(preprocessor.random_crop_image, options)])
    ((top, *_),) = result["groundtruth_boxes"].numpy()
    kept = BOXES[:, 0].tolist().index(top)
    np.testing.assert_array_equal(result["groundtruth_classes"], [np.eye(2)[kept]])
    np.testing.assert_array_equal(result["groundtruth_weights"], [[0.25, 0.5][kept]])


def test_a_configs_steps_run_in_order():
    steps = [
        "remap_labels { original_labels: 2 new_label: 7 }",
        "drop_label_probabilistically { label: 1 }",
        "resize_image { new_height: 4 new_width: 8 method: NEAREST_NEIGHBOR }",
    ]
    options = [preprocessor_builder.build(message("PreprocessingStep", step)) for step in steps]
    result = preprocessor.preprocess(tensor_dict(), options)
    np.testing.assert_array_equal(result["groundtruth_classes"], [7])
    np.testing.assert_array_equal(result["groundtruth_boxes"], BOXES[1:])
    np.testing.assert_array_equal(result["image"], [IMAGE[::2, ::2]])


@pytest.mark.parametrize("name", sorted(set(BUILDERS) - {"random_mosaic"}))
def test_the_builders_options_keep_every_setting_of_a_step(name):
    step = message("PreprocessingStep", f"{name} {{ {SETTINGS.get(name, '')} }}")
    function, options = preprocessor_builder.build(step)
    settings = {
        option: value
        for option, value in (function.defaults | options).items()
        if "seed" not in option
    }
    rebuilt = step_with(name, settings, function.defaults)
    expected = values_in(getattr(step, name))
    found = values_in(getattr(rebuilt, name))
    for field, value in expected.items():
        if value != []:  # An empty list stands for the default, which the function spells out.
            assert found[field] == value, field


def test_each_element_of_a_data_set_gets_its_own_random_numbers():
    options = [(preprocessor.random_adjust_brightness, {})]
    dataset = tf.data.Dataset.from_tensors(tensor_dict()).repeat(4)
    dataset = dataset.map(lambda tensors: preprocessor.preprocess(tensors, options))
    assert len({float(np.mean(tensors["image"])) for tensors in dataset}) == 4


def test_a_function_can_be_called_directly():
    image, boxes = preprocessor.random_horizontal_flip(IMAGE, BOXES, probability=1.0)
    np.testing.assert_array_equal(image, IMAGE[:, ::-1])
    np.testing.assert_array_equal(boxes, MIRRORED_BOXES)
    np.testing.assert_allclose(preprocessor.normalize_image(IMAGE, 0, 255, 0, 1), IMAGE / 255, 1e-6)


def test_the_argument_map_chooses_the_fields_and_takes_a_users_function():
    def invert(image, *, white):
        return white - image

    argument_map = preprocessor.get_default_func_arg_map() | {invert: ("image",)}
    tensors = tensor_dict(groundtruth_instance_masks=MASKS)
    result = preprocessor.preprocess(tensors, [FLIP, (invert, {"white": 255})], argument_map)
    np.testing.assert_array_equal(result["image"], [255 - IMAGE[:, ::-1]])
    np.testing.assert_array_equal(result["groundtruth_instance_masks"], MASKS)


@pytest.mark.parametrize(
    ("function", "options", "named"),
    [
        (preprocessor.random_horizontal_flip, {"chance": 1}, "'chance'"),
        (preprocessor.random_horizontal_flip, {"probability": 50}, r"probability.* 50"),
        (preprocessor.random_pad_image, {"center_pad": True}, "center_pad=True"),
        (preprocessor.random_crop_image, {"area_range": 0.5}, "area_range=0.5"),
        (preprocessor.ssd_random_crop, {"random_coef": [0.5]}, r"random_coef.*\[0.5\]"),
        (abs, {}, "func_arg_map"),
    ],
)
def test_a_wrong_option_is_named(function, options, named):
    with pytest.raises(UserError, match=named):
        preprocessor.preprocess(tensor_dict(), [(function, options)])


def test_an_image_without_a_batch_axis_is_refused():
    with pytest.raises(UserError, match=r"\(8, 16, 3\)"):
        preprocessor.preprocess(tensor_dict(image=IMAGE), [FLIP])


@pytest.mark.parametrize("name", ["random_mosaic", "rgb_to_gray"])
def test_a_step_that_cannot_be_previewed_is_refused_by_name(name):
    with pytest.raises(UserError, match=name):
        preprocessor_builder.build(message("PreprocessingStep", f"{name} {{}}"))


def test_an_ssd_crop_keeps_its_default_of_no_pad_colour():
    image, *_ = preprocessor.ssd_random_crop_pad(
        tf.constant(IMAGE), BOXES, tf.constant([1, 2]), tf.ones([2]), random_coef=(0.0,) * 6
    )
    assert image.shape[2] == 3
