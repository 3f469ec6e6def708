"""Upstream's drawing functions, checked by the pixels that they change."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageColor

from object_detection import UserError
from object_detection.utils import visualization_utils as viz

INDEX = {1: {"id": 1, "name": "cat"}}
BOX = [0.5, 0.25, 0.875, 0.75]  # Exact in float32 too.
EDGE = (70, 26)  # A pixel of the box's left side, in an image of 100 by 100.
CHARTREUSE = [127, 255, 0]  # The colour of class 1.


def black(*shape):
    return np.zeros(shape or (100, 100, 3), np.uint8)


def visualized(image, class_id=1, score=0.9, **options):
    return viz.visualize_boxes_and_labels_on_image_array(
        image, [BOX], [class_id], [score], INDEX, use_normalized_coordinates=True, **options
    )


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 255), (-120, 300)])
def test_a_float_image_is_unchanged_if_nothing_is_drawn(low, high):
    image = np.random.default_rng(0).uniform(low, high, (100, 100, 3))
    np.testing.assert_array_equal(visualized(image.copy(), score=0.1), image)


@pytest.mark.parametrize(("gray", "white"), [(0.3, 1), (80.5, 255)])
def test_a_float_image_is_drawn_on_in_its_own_range(gray, white):
    image = visualized(np.full((100, 100, 3), gray))
    np.testing.assert_allclose(image[EDGE], np.multiply(CHARTREUSE, white / 255))
    assert (image[:20] == gray).all()


@pytest.mark.parametrize(
    ("class_id", "options", "color"),
    [
        (1, {}, "Chartreuse"),
        (18, {}, "DarkCyan"),
        (128, {}, "Aqua"),
        (1, {"track_ids": [2]}, "DarkTurquoise"),
        (1, {"agnostic_mode": True}, "DarkOrange"),
    ],
)
def test_boxes_have_upstreams_colors(class_id, options, color):
    assert tuple(visualized(black(), class_id, **options)[EDGE]) == ImageColor.getrgb(color)


def test_a_script_can_replace_the_colors(monkeypatch):
    monkeypatch.setattr(viz, "STANDARD_COLORS", ["Red", "Blue"])
    assert visualized(black())[EDGE].tolist() == [0, 0, 255]


def test_only_confident_keypoints_and_their_edges_are_drawn():
    image = black(50, 100, 3)
    keypoints = [[0.2, 0.1], [0.2, 0.5], [0.8, 0.5], [np.nan, 0.9]]
    edges = [(0, 1), (1, 2), (1, 3)]
    viz.draw_keypoints_on_image_array(image, keypoints, [1, 1, 0.5, 1], keypoint_edges=edges)
    assert image[10, [10, 30, 50]].tolist() == [[255, 0, 0], [0, 128, 0], [255, 0, 0]]
    assert not image[14:].any() and not image[:, 54:].any()


def test_a_batch_of_keypoints_is_refused():
    with pytest.raises(UserError, match=r"\[3, 5, 2\]"):
        viz.draw_keypoints_on_image_array(black(), np.zeros((3, 5, 2)))


def test_heatmap_values_are_the_opacity_of_their_channels_color():
    heatmaps = np.array([[[0, 1], [0, 0.2], [0, 0]]])
    drawn = viz.draw_heatmaps_on_image_array(black(1, 3, 3), heatmaps)
    assert drawn.tolist() == [[CHARTREUSE, [25, 51, 0], [0, 0, 0]]]


def test_heatmap_logits_are_resized_to_the_images():
    logits = tf.constant([[[[-30.0, 30.0], [-30.0, -30.0]]]])
    drawn = viz.draw_heatmaps_on_image_tensors(black(1, 4, 8, 1), logits, apply_sigmoid=True)
    assert drawn.numpy()[0, 3, [0, 7]].tolist() == [CHARTREUSE, [0, 0, 0]]


def test_each_part_has_its_color():
    image = black(1, 3, 3)
    viz.draw_part_mask_on_image_array(image, np.array([[0, 2, 3]]), alpha=1)
    assert image.tolist() == [[[0, 0, 0], CHARTREUSE, [0, 255, 255]]]


def test_a_channel_is_colormapped_inside_its_mask():
    image = black(1, 2, 3)
    viz.draw_float_channel_on_image_array(image, np.ones((1, 2)), [[0, 1]], 1, "autumn")
    assert image.tolist() == [[[0, 0, 0], [255, 255, 0]]]


def test_tensors_are_unpadded_resized_and_drawn_on_in_a_graph():
    padded = np.pad(np.full((1, 20, 20, 4), 9, np.uint8), [(0, 0), (0, 5), (0, 10), (0, 0)])

    @tf.function(autograph=False)
    def draw(images):
        return viz.draw_bounding_boxes_on_image_tensors(
            images, [[BOX]], [[1]], [[0.9]], INDEX, [[100, 100]], [[20, 20, 4]]
        )

    np.testing.assert_array_equal(draw(padded)[0], visualized(black() + 9))


def test_drawing_leaves_the_input_tensor_alone():
    images = tf.constant(black(1, 100, 100, 3))
    drawn = viz.draw_bounding_boxes_on_image_tensors(images, [[BOX]], [[1]], [[0.9]], INDEX)
    assert drawn.numpy().any() and not images.numpy().any()


@pytest.mark.parametrize("is_batched", [False, True])
def test_detections_are_left_and_ground_truth_without_padding_is_right(is_batched):
    values = {
        "detection_boxes": [BOX],
        "detection_classes": [1],
        "detection_scores": [0.9],
        "groundtruth_boxes": [BOX, [0, 0, 0.2, 0.2]],
        "groundtruth_classes": [2, 0],
        "num_groundtruth_boxes": 1,
    }
    if is_batched:
        values = {key: [value] for key, value in values.items()}
    values["original_image"] = black(1, 100, 100, 3)
    eval_dict = {key: tf.constant(value) for key, value in values.items()}
    (picture,) = viz.draw_side_by_side_evaluation_image(eval_dict, INDEX)
    left, right = np.split(picture.numpy()[0], 2, axis=1)
    np.testing.assert_array_equal(left, visualized(black()))
    np.testing.assert_array_equal(right, visualized(black(), class_id=2, score=1))


def test_the_visualization_function_takes_the_included_arguments_in_order():
    draw = viz.create_visualization_fn(
        INDEX, include_masks=True, include_track_ids=True, use_normalized_coordinates=True
    )
    masks = np.eye(100)[np.newaxis]
    expected = visualized(black(), instance_masks=masks, track_ids=[3])
    np.testing.assert_array_equal(draw(black(), [BOX], [1], [0.9], masks, [3]), expected)


def test_png_encoding_is_lossless():
    image = visualized(black())
    decoded = Image.open(io.BytesIO(viz.encode_image_array_as_png_str(image)))
    np.testing.assert_array_equal(decoded, image)


def test_charts_become_image_summaries():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        viz.add_cdf_image_summary([3.0, 1.0], "losses")
        viz.add_hist_image_summary([3.0, 1.0], [0, 2, 4], "scores")
        summary = tf.compat.v1.Summary.FromString(session.run(tf.compat.v1.summary.merge_all()))
    assert [value.tag for value in summary.value] == ["losses/image/0", "scores/image/0"]
    for value in summary.value:
        pixels = np.asarray(Image.open(io.BytesIO(value.image.encoded_image_string)))
        assert (pixels[..., 2] > pixels[..., 0]).any()  # The plotted line is blue.
