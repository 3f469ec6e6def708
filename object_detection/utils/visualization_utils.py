"""Draws boxes, masks and keypoints on images in place, without TensorFlow or a display.

Example:
    visualization_utils.visualize_boxes_and_labels_on_image_array(
        image, boxes, classes, scores, category_index, use_normalized_coordinates=True
    )
    visualization_utils.save_image_array_as_png(image, "found.png")
"""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.inference import drawing
from object_detection._src.inference.drawing import Color

Array = NDArray[Any]


def visualize_boxes_and_labels_on_image_array(
    image: Array,
    boxes: Array,
    classes: Array,
    scores: Array | None,
    category_index: Mapping[int, Mapping[str, Any]],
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
        image: A writable RGB array [H, W, 3].
        boxes: [N, 4]: ymin, xmin, ymax, xmax.
        classes: [N]: keys of `category_index`.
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

    def color_of(row: int) -> Color:
        if scores is None:
            return groundtruth_box_visualization_color
        if agnostic_mode:
            return "darkorange"
        if track_ids is not None:
            return drawing.class_color(int(track_ids[row]))
        return drawing.class_color(int(classes[row]))

    rows_by_box: dict[tuple[float, ...], list[int]] = {}  # Several classes may share a box.
    for row, box in enumerate(_checked_boxes(boxes).tolist()):
        if scores is None or scores[row] > min_score_thresh:
            rows_by_box.setdefault(tuple(box), []).append(row)
    shown = list(itertools.islice(rows_by_box.items(), max_boxes_to_draw or None))
    with _drawing_on(image) as picture:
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
                points = np.array(keypoints[row], float) * scale
                if keypoint_scores is not None:
                    points[np.asarray(keypoint_scores[row]) <= min_score_thresh] = np.nan
                _draw_keypoints(picture, points, keypoint_edges, color, line_thickness / 2)
    return image


def draw_bounding_box_on_image(
    image: Image.Image,
    ymin: float,
    xmin: float,
    ymax: float,
    xmax: float,
    color: str = "red",
    thickness: int = 4,
    display_str_list: Sequence[str] = (),
    use_normalized_coordinates: bool = True,
) -> None:
    """Draws one box on a PIL image, in place.

    The edges are fractions of the image, or pixels without `use_normalized_coordinates`.
    `thickness` is in pixels, and each text of `display_str_list` is a line of the caption.
    """
    box = np.array([ymin, xmin, ymax, xmax], float)
    if use_normalized_coordinates:
        width, height = image.size
        box = box * (height, width, height, width)
    drawing.draw_box(image, box, color, thickness, display_str_list)


def draw_bounding_box_on_image_array(
    image: Array,
    ymin: float,
    xmin: float,
    ymax: float,
    xmax: float,
    color: str = "red",
    thickness: int = 4,
    display_str_list: Sequence[str] = (),
    use_normalized_coordinates: bool = True,
) -> None:
    """Draws one box on a writable RGB array [H, W, 3], in place.

    The other arguments are as in `draw_bounding_box_on_image`.
    """
    with _drawing_on(image) as picture:
        style = color, thickness, display_str_list, use_normalized_coordinates
        draw_bounding_box_on_image(picture, ymin, xmin, ymax, xmax, *style)


def draw_bounding_boxes_on_image_array(
    image: Array,
    boxes: Array,
    color: str = "red",
    thickness: int = 4,
    display_str_list_list: Sequence[Sequence[str]] = (),
) -> None:
    """Draws boxes on a writable RGB array [H, W, 3], in place.

    `boxes` is [N, 4]: ymin, xmin, ymax, xmax, as fractions. `thickness` is in pixels, and
    `display_str_list_list` has the lines of each box's caption.
    """
    captions = itertools.chain(display_str_list_list, itertools.repeat(()))
    with _drawing_on(image) as picture:
        width, height = picture.size
        scale = (height, width, height, width)
        for box, caption_lines in zip(_checked_boxes(boxes), captions, strict=False):
            drawing.draw_box(picture, box * scale, color, thickness, caption_lines)


def draw_mask_on_image_array(
    image: Array, mask: Array, color: str = "red", alpha: float = 0.4
) -> None:
    """Tints an RGB array [H, W, 3] in place where `mask` [H, W] is set, with opacity `alpha`."""
    if np.shape(mask) != image.shape[:2]:
        raise UserError(f"The mask has shape {np.shape(mask)}, and must have {image.shape[:2]}.")
    with _drawing_on(image) as picture:
        drawing.tint(picture, np.asarray(mask), color, alpha)


def save_image_array_as_png(image: Array, output_path: str) -> None:
    """Writes an RGB array [H, W, 3] with values from 0 to 255 as a PNG file."""
    files.write(os.fspath(output_path), drawing.encoded(_to_pil_image(image)))


def _checked_boxes(boxes: Array) -> Array:
    """Returns `boxes` as a float array [N, 4], and raises `UserError` for any other shape."""
    boxes = np.asarray(boxes, float)
    if boxes.size and boxes.shape[1:] != (4,):
        advice = ""
        if boxes.ndim == 3:
            advice = " Take one image's, as in boxes[0]."
        raise UserError(f"boxes must have shape [N, 4], not {list(boxes.shape)}.{advice}")
    return boxes.reshape(-1, 4)


def _to_pil_image(image: Array) -> Image.Image:
    return Image.fromarray(np.asarray(image).astype(np.uint8)).convert("RGB")


@contextlib.contextmanager
def _drawing_on(image: Array) -> Iterator[Image.Image]:
    """Yields a PIL copy of the array `image` to draw on, and then copies the pixels back."""
    if not isinstance(image, np.ndarray) or image.shape[2:] != (3,) or not image.flags.writeable:
        raise UserError(
            f"The image, of shape {list(np.shape(image))}, must be a writable array "
            "[height, width, 3]. object_detection.read_image gives one."
        )
    picture = _to_pil_image(image)
    yield picture
    image[...] = picture


def _draw_keypoints(
    picture: Image.Image,
    points: Array,
    edges: Sequence[tuple[int, int]] | None,
    color: Color,
    radius: float,
) -> None:
    """Draws one object's keypoints as dots, joined by a line for each index pair in `edges`.

    `points` is [K, 2] as y and x in pixels, with NaN for keypoints that should not be drawn.
    """
    pen = ImageDraw.Draw(picture)
    shown = {index: (x, y) for index, (y, x) in enumerate(points.tolist()) if np.isfinite(x + y)}
    if edges is not None:
        for start, end in edges:
            if start in shown and end in shown:
                pen.line([shown[start], shown[end]], color, max(int(radius), 1))
    for x, y in shown.values():
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), color)
