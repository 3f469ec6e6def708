"""Draws boxes, masks and keypoints on images in place, without a display.

Only the functions for tensors import TensorFlow.

Example:
    visualization_utils.visualize_boxes_and_labels_on_image_array(
        image, boxes, classes, scores, category_index, use_normalized_coordinates=True
    )
    visualization_utils.save_image_array_as_png(image, "found.png")
"""

import functools
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from object_detection._src.base import files
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.compat import array_drawing
from object_detection._src.compat.array_drawing import (
    Array,
    draw_bounding_box_on_image,
    draw_bounding_box_on_image_array,
    draw_bounding_boxes_on_image,
    draw_bounding_boxes_on_image_array,
    draw_float_channel_on_image_array,
    draw_keypoints_on_image,
    draw_keypoints_on_image_array,
    draw_mask_on_image_array,
)
from object_detection._src.inference import drawing

if TYPE_CHECKING:
    from tensorflow import Tensor

__all__ = [
    "STANDARD_COLORS",
    "add_cdf_image_summary",
    "add_hist_image_summary",
    "create_visualization_fn",
    "draw_bounding_box_on_image",
    "draw_bounding_box_on_image_array",
    "draw_bounding_boxes_on_image",
    "draw_bounding_boxes_on_image_array",
    "draw_bounding_boxes_on_image_tensors",
    "draw_float_channel_on_image_array",
    "draw_heatmaps_on_image",
    "draw_heatmaps_on_image_array",
    "draw_heatmaps_on_image_tensors",
    "draw_keypoints_on_image",
    "draw_keypoints_on_image_array",
    "draw_mask_on_image_array",
    "draw_part_mask_on_image_array",
    "draw_side_by_side_evaluation_image",
    "encode_image_array_as_png_str",
    "save_image_array_as_png",
    "visualize_boxes_and_labels_on_image_array",
]
__getattr__ = other_names(
    __name__,
    "DensePose and Estimator's metric ops are not supported. To draw an evaluation dict, use "
    "draw_side_by_side_evaluation_image.",
)

CategoryIndex = Mapping[int, Mapping[str, Any]]

# The colour of each class id. A script may edit or replace this list.
STANDARD_COLORS = [
    "AliceBlue", "Chartreuse", "Aqua", "Aquamarine", "Azure", "Beige", "Bisque", "BlanchedAlmond",
    "BlueViolet", "BurlyWood", "CadetBlue", "AntiqueWhite", "Chocolate", "Coral", "CornflowerBlue",
    "Cornsilk", "Crimson", "Cyan", "DarkCyan", "DarkGoldenRod", "DarkGrey", "DarkKhaki",
    "DarkOrange", "DarkOrchid", "DarkSalmon", "DarkSeaGreen", "DarkTurquoise", "DarkViolet",
    "DeepPink", "DeepSkyBlue", "DodgerBlue", "FireBrick", "FloralWhite", "ForestGreen", "Fuchsia",
    "Gainsboro", "GhostWhite", "Gold", "GoldenRod", "Salmon", "Tan", "HoneyDew", "HotPink",
    "IndianRed", "Ivory", "Khaki", "Lavender", "LavenderBlush", "LawnGreen", "LemonChiffon",
    "LightBlue", "LightCoral", "LightCyan", "LightGoldenRodYellow", "LightGray", "LightGrey",
    "LightGreen", "LightPink", "LightSalmon", "LightSeaGreen", "LightSkyBlue", "LightSlateGray",
    "LightSlateGrey", "LightSteelBlue", "LightYellow", "Lime", "LimeGreen", "Linen", "Magenta",
    "MediumAquaMarine", "MediumOrchid", "MediumPurple", "MediumSeaGreen", "MediumSlateBlue",
    "MediumSpringGreen", "MediumTurquoise", "MediumVioletRed", "MintCream", "MistyRose", "Moccasin",
    "NavajoWhite", "OldLace", "Olive", "OliveDrab", "Orange", "OrangeRed", "Orchid",
    "PaleGoldenRod", "PaleGreen", "PaleTurquoise", "PaleVioletRed", "PapayaWhip", "PeachPuff",
    "Peru", "Pink", "Plum", "PowderBlue", "Purple", "Red", "RosyBrown", "RoyalBlue", "SaddleBrown",
    "Green", "SandyBrown", "SeaGreen", "SeaShell", "Sienna", "Silver", "SkyBlue", "SlateBlue",
    "SlateGray", "SlateGrey", "Snow", "SpringGreen", "SteelBlue", "GreenYellow", "Teal", "Thistle",
    "Tomato", "Turquoise", "Violet", "Wheat", "White", "WhiteSmoke", "Yellow", "YellowGreen",
]  # fmt: skip
# Neighbours in `STANDARD_COLORS` look alike, so consecutive tracks are this many colours apart.
_TRACK_COLOR_STRIDE = 13


def visualize_boxes_and_labels_on_image_array(
    image: Array,
    boxes: Array,
    classes: Array,
    scores: Array | None,
    category_index: CategoryIndex,
    instance_masks: Array | None = None,
    instance_boundaries: Array | None = None,
    keypoints: Array | None = None,
    keypoint_scores: Array | None = None,
    keypoint_edges: Sequence[tuple[int, int]] | None = None,
    track_ids: Array | None = None,
    use_normalized_coordinates: bool = False,
    max_boxes_to_draw: int | None = 20,
    min_score_thresh: float = 0.5,
    agnostic_mode: bool = False,
    line_thickness: int = 4,
    mask_alpha: float = 0.4,
    groundtruth_box_visualization_color: str = "black",
    skip_boxes: bool = False,
    skip_scores: bool = False,
    skip_labels: bool = False,
    skip_track_ids: bool = False,
) -> Array:
    """Draws detections on an image, in place, and returns the image.

    Args:
        image: A writable RGB array [H, W, 3]. Pixels that are not drawn on keep their values.
        boxes: [N, 4]: ymin, xmin, ymax, xmax.
        classes: [N]: keys of `category_index`, and indices into `STANDARD_COLORS`.
        scores: [N], or None for ground truth, which is drawn in one colour without captions.
        category_index: A dict with a `name` for each class id.
        instance_masks: [N, H, W], nonzero on the object.
        instance_boundaries: [N, H, W], drawn in red.
        keypoints: [N, K, 2]: y and x, in the boxes' unit.
        keypoint_scores: [N, K]. Keypoints at or below `min_score_thresh` are hidden.
        keypoint_edges: The pairs of keypoint indices to join with lines.
        track_ids: [N]. If given, boxes are coloured by track id instead of by class.
        use_normalized_coordinates: Whether the boxes are fractions of the image, or else pixels.
        max_boxes_to_draw: The maximum number of boxes to draw, or None for all.
        min_score_thresh: Only boxes with a higher score are drawn.
        agnostic_mode: Draws all classes in the same colour, without class names.
        line_thickness: In pixels.
        mask_alpha: The masks' opacity, from 0 to 1.
        groundtruth_box_visualization_color: The colour of boxes without scores.
        skip_boxes: Leaves out the box outlines.
        skip_scores: Leaves the scores out of the captions.
        skip_labels: Leaves the names out of the captions.
        skip_track_ids: Leaves the track ids out of the captions.
    """

    def caption(row: int) -> str:
        if scores is None:
            return ""
        name = category_index.get(int(classes[row]), {"name": "N/A"})["name"]
        parts = []
        if not (skip_labels or agnostic_mode):
            parts.append(str(name))
        if not skip_scores:
            parts.append(f"{round(100 * float(scores[row]))}%")
        if track_ids is not None and not skip_track_ids:
            parts.append(f"ID {track_ids[row]}")
        return ": ".join(parts)

    def color_of(row: int) -> str:
        if scores is None:
            return groundtruth_box_visualization_color
        if agnostic_mode:
            return "DarkOrange"
        if track_ids is not None:
            return _standard_color(_TRACK_COLOR_STRIDE * int(track_ids[row]))
        return _standard_color(int(classes[row]))

    rows_by_box: dict[tuple[float, ...], list[int]] = {}  # Several classes may share a box.
    for row, box in enumerate(array_drawing.checked_boxes(boxes).tolist()):
        if scores is None or scores[row] > min_score_thresh:
            rows_by_box.setdefault(tuple(box), []).append(row)
    shown = list(itertools.islice(rows_by_box.items(), max_boxes_to_draw or None))
    with array_drawing.drawing_on(image) as picture:
        scale = np.array((1, 1))
        if use_normalized_coordinates:
            scale = np.array((picture.height, picture.width))
        for box, rows in reversed(shown):  # The first box, usually the best, ends up on top.
            row = rows[0]
            color = color_of(row)
            if instance_masks is not None:
                drawing.tint(picture, np.asarray(instance_masks[row]), color, mask_alpha)
            if instance_boundaries is not None:
                drawing.tint(picture, np.asarray(instance_boundaries[row]), "red", 1.0)
            width = 0 if skip_boxes else line_thickness
            drawing.draw_box(picture, box * np.tile(scale, 2), color, width, map(caption, rows))
            if keypoints is not None:
                draw_keypoints_on_image(
                    picture,
                    keypoints[row],
                    None if keypoint_scores is None else keypoint_scores[row],
                    min_score_thresh,
                    color=color,
                    radius=line_thickness / 2,
                    use_normalized_coordinates=use_normalized_coordinates,
                    keypoint_edges=keypoint_edges,
                    keypoint_edge_color=color,
                    keypoint_edge_width=max(line_thickness // 2, 1),
                )
    return image


def create_visualization_fn(
    category_index: CategoryIndex,
    include_masks: bool = False,
    include_keypoints: bool = False,
    include_keypoint_scores: bool = False,
    include_track_ids: bool = False,
    **kwargs: Any,
) -> Callable[..., Array]:
    """Returns a drawing function with only positional arguments, for `tf.numpy_function`.

    The returned function takes an image, boxes, classes and scores. Masks, keypoints, keypoint
    scores and track ids follow in that order, each only if its `include_*` flag is set. The
    function returns a copy of the image with the detections drawn on it. `kwargs` are passed to
    `visualize_boxes_and_labels_on_image_array`.
    """
    is_included = {
        "instance_masks": include_masks,
        "keypoints": include_keypoints,
        "keypoint_scores": include_keypoint_scores,
        "track_ids": include_track_ids,
    }
    names = [name for name in is_included if is_included[name]]

    def draw(image: Array, boxes: Array, classes: Array, scores: Array, *more: Array) -> Array:
        options: dict[str, Any] = kwargs | dict(zip(names, more, strict=True))
        return visualize_boxes_and_labels_on_image_array(
            np.array(image), boxes, classes, scores, category_index, **options
        )

    return draw


def draw_part_mask_on_image_array(
    image: Array, mask: Array, alpha: float = 0.4, num_parts: int = 24
) -> None:
    """Overlays a part segmentation, such as body parts, on an RGB array [H, W, 3], in place.

    `mask` [H, W] holds part numbers from 1 to `num_parts`, and 0 on the background. Each part gets
    its own colour, with opacity `alpha`.
    """
    array_drawing.check_covers(image, mask, "mask")
    with array_drawing.drawing_on(image) as picture:
        for index in range(num_parts):
            drawing.tint(picture, np.equal(mask, index + 1), _standard_color(index), alpha)


def draw_heatmaps_on_image(image: Image.Image, heatmaps: Array) -> None:
    """Paints heatmaps [H, W, C] on a PIL image in place, channel i in `STANDARD_COLORS[i]`.

    A heatmap's values, from 0 to 1, are the opacity. Heatmaps of another size are resized.
    """
    array_drawing.draw_heatmaps(image, heatmaps, STANDARD_COLORS)


def draw_heatmaps_on_image_array(image: Array, heatmaps: Array) -> Array:
    """Returns a uint8 copy of an RGB array [H, W, 3], painted as by `draw_heatmaps_on_image`."""
    picture = array_drawing.to_pil_image(image)
    draw_heatmaps_on_image(picture, heatmaps)
    return np.array(picture)


def encode_image_array_as_png_str(image: Array) -> bytes:
    """Encodes an RGB array [H, W, 3] with values from 0 to 255 as a PNG."""
    return drawing.encoded(array_drawing.to_pil_image(image))


def save_image_array_as_png(image: Array, output_path: str) -> None:
    """Writes an RGB array [H, W, 3] with values from 0 to 255 as a PNG file."""
    files.write(os.fspath(output_path), encode_image_array_as_png_str(image))


def draw_bounding_boxes_on_image_tensors(
    images: "Tensor",
    boxes: "Tensor",
    classes: "Tensor",
    scores: "Tensor",
    category_index: CategoryIndex,
    original_image_spatial_shape: "Tensor | None" = None,
    true_image_shape: "Tensor | None" = None,
    instance_masks: "Tensor | None" = None,
    keypoints: "Tensor | None" = None,
    keypoint_scores: "Tensor | None" = None,
    keypoint_edges: Sequence[tuple[int, int]] | None = None,
    track_ids: "Tensor | None" = None,
    max_boxes_to_draw: int | None = 20,
    min_score_thresh: float = 0.2,
    use_normalized_coordinates: bool = True,
) -> "Tensor":
    """Draws detections on a batch of images [B, H, W, C], and returns uint8 RGB images.

    The arguments are as in `visualize_boxes_and_labels_on_image_array`, with a batch axis in front.

    If `original_image_spatial_shape` [B, 2] is given, each image is resized to that size before it
    is drawn on. If `true_image_shape` [B, 3] is given too, the image is first cropped to that
    shape, which removes its padding.
    """
    from object_detection._src.compat.tensor_drawing import draw_on_batch

    draw = functools.partial(
        visualize_boxes_and_labels_on_image_array,
        category_index=category_index,
        keypoint_edges=keypoint_edges,
        max_boxes_to_draw=max_boxes_to_draw,
        min_score_thresh=min_score_thresh,
        use_normalized_coordinates=use_normalized_coordinates,
    )
    detections = {
        "boxes": boxes,
        "classes": classes,
        "scores": scores,
        "instance_masks": instance_masks,
        "keypoints": keypoints,
        "keypoint_scores": keypoint_scores,
        "track_ids": track_ids,
    }
    return draw_on_batch(
        draw,
        images,
        detections,
        true_shapes=true_image_shape,
        original_shapes=original_image_spatial_shape,
    )


def draw_heatmaps_on_image_tensors(
    images: "Tensor", heatmaps: "Tensor", apply_sigmoid: bool = False
) -> "Tensor":
    """Paints heatmaps [B, h, w, K] on images [B, H, W, C], and returns uint8 RGB images.

    The heatmaps hold values from 0 to 1, or logits with `apply_sigmoid`.
    """
    import tensorflow as tf

    from object_detection._src.compat.tensor_drawing import draw_on_batch

    if apply_sigmoid:
        heatmaps = tf.sigmoid(heatmaps)
    size = tf.shape(images)[1:3]
    heatmaps = tf.compat.v1.image.resize_bilinear(heatmaps, size)
    return draw_on_batch(draw_heatmaps_on_image_array, images, {"heatmaps": heatmaps})


def draw_side_by_side_evaluation_image(
    eval_dict: Mapping[str, Any],
    category_index: CategoryIndex,
    max_boxes_to_draw: int | None = 20,
    min_score_thresh: float = 0.2,
    use_normalized_coordinates: bool = True,
    keypoint_edges: Sequence[tuple[int, int]] | None = None,
) -> list["Tensor"]:
    """Draws each image twice: with its detections on the left, and its ground truth on the right.

    `eval_dict` is the result of `eval_util.result_dict_for_single_example`, or a batch of such
    results. `max_boxes_to_draw` and `min_score_thresh` apply only to the detections.

    Returns:
        A uint8 tensor [1, H, 2 * W, 3] for each image.
    """
    import tensorflow as tf

    from object_detection._src.compat.tensor_drawing import split_evaluation_dict

    draw = functools.partial(
        draw_bounding_boxes_on_image_tensors,
        category_index=category_index,
        keypoint_edges=keypoint_edges,
        use_normalized_coordinates=use_normalized_coordinates,
    )
    pictures = []
    for found, groundtruth in split_evaluation_dict(eval_dict):
        left = draw(**found, max_boxes_to_draw=max_boxes_to_draw, min_score_thresh=min_score_thresh)
        right = draw(**groundtruth, max_boxes_to_draw=None, min_score_thresh=0.0)
        pictures.append(tf.concat([left, right], axis=2))
    return pictures


def add_cdf_image_summary(values: "Tensor", name: str) -> None:
    """Adds a TF1 image summary that plots the cumulative sum of the sorted `values` [N].

    The values are sorted in ascending order, and the cumulative sum is normalized to end at 1.
    """
    from object_detection._src.compat.tensor_drawing import add_plot_summary

    def plot(axes: Any, values: Array) -> None:
        ranks = np.arange(1, values.size + 1) / values.size
        axes.plot(ranks, np.cumsum(np.sort(values)) / values.sum())
        axes.set(xlabel="Share of the values, smallest first", ylabel="Share of the sum")

    add_plot_summary(name, plot, values)


def add_hist_image_summary(values: "Tensor", bins: Sequence[float], name: str) -> None:
    """Adds a TF1 image summary that plots a histogram of `values` [N], with bin edges `bins`."""
    from object_detection._src.compat.tensor_drawing import add_plot_summary

    def plot(axes: Any, values: Array, bins: Array) -> None:
        axes.stairs(*np.histogram(values, bins))
        axes.set(xlabel="Value", ylabel="Count")

    add_plot_summary(name, plot, values, bins)


def _standard_color(index: int) -> str:
    return STANDARD_COLORS[index % len(STANDARD_COLORS)]
