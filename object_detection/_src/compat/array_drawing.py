"""Upstream's functions that draw boxes, keypoints or masks on a PIL image or array, in place."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.errors import UserError
from object_detection._src.inference import drawing

Array = NDArray[Any]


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

    The coordinates are normalized to [0, 1], or in pixels if `use_normalized_coordinates` is false.
    `thickness` is in pixels. Each string in `display_str_list` is one line of the box's caption.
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
    with drawing_on(image) as picture:
        style = color, thickness, display_str_list, use_normalized_coordinates
        draw_bounding_box_on_image(picture, ymin, xmin, ymax, xmax, *style)


def draw_bounding_boxes_on_image(
    image: Image.Image,
    boxes: Array,
    color: str = "red",
    thickness: int = 4,
    display_str_list_list: Sequence[Sequence[str]] = (),
) -> None:
    """Draws boxes on a PIL image, in place.

    `boxes` is [N, 4]: ymin, xmin, ymax, xmax, normalized to [0, 1]. `thickness` is in pixels.
    `display_str_list_list` has a list of caption lines for each box.
    """
    captions = itertools.chain(display_str_list_list, itertools.repeat(()))
    for (ymin, xmin, ymax, xmax), lines in zip(checked_boxes(boxes), captions, strict=False):
        draw_bounding_box_on_image(image, ymin, xmin, ymax, xmax, color, thickness, lines)


def draw_bounding_boxes_on_image_array(
    image: Array,
    boxes: Array,
    color: str = "red",
    thickness: int = 4,
    display_str_list_list: Sequence[Sequence[str]] = (),
) -> None:
    """Draws boxes on a writable RGB array [H, W, 3], in place.

    The other arguments are as in `draw_bounding_boxes_on_image`.
    """
    with drawing_on(image) as picture:
        draw_bounding_boxes_on_image(picture, boxes, color, thickness, display_str_list_list)


def draw_keypoints_on_image(
    image: Image.Image,
    keypoints: Array,
    keypoint_scores: Array | None = None,
    min_score_thresh: float = 0.5,
    color: str = "red",
    radius: float = 2,
    use_normalized_coordinates: bool = True,
    keypoint_edges: Sequence[tuple[int, int]] | None = None,
    keypoint_edge_color: str = "green",
    keypoint_edge_width: int = 2,
) -> None:
    """Draws one object's keypoints on a PIL image, in place.

    Args:
        image: The image to draw on.
        keypoints: [K, 2]: y and x. A keypoint with a NaN is not drawn.
        keypoint_scores: [K]. Keypoints at or below `min_score_thresh` are not drawn.
        min_score_thresh: The score threshold. It is unused without `keypoint_scores`.
        color: The colour of the dots.
        radius: The radius of the dots, in pixels.
        use_normalized_coordinates: Whether keypoints are fractions of the image, or else pixels.
        keypoint_edges: The pairs of keypoint indices to join with lines.
        keypoint_edge_color: The colour of the lines.
        keypoint_edge_width: The width of the lines, in pixels.
    """
    points = np.array(keypoints, float)
    if points.size and points.shape[1:] != (2,):
        raise UserError(
            f"The argument keypoints has shape {list(points.shape)}, but must have shape [K, 2]. "
            "Pass the y and x of one object's keypoints."
        )
    points = points.reshape(-1, 2)
    if use_normalized_coordinates:
        points *= (image.height, image.width)
    if keypoint_scores is not None:
        points[np.asarray(keypoint_scores) <= min_score_thresh] = np.nan
    if keypoint_edges is not None:
        drawing.draw_edges(image, points, keypoint_edges, keypoint_edge_color, keypoint_edge_width)
    drawing.draw_dots(image, points, [color] * len(points), radius)


def draw_keypoints_on_image_array(
    image: Array,
    keypoints: Array,
    keypoint_scores: Array | None = None,
    min_score_thresh: float = 0.5,
    color: str = "red",
    radius: float = 2,
    use_normalized_coordinates: bool = True,
    keypoint_edges: Sequence[tuple[int, int]] | None = None,
    keypoint_edge_color: str = "green",
    keypoint_edge_width: int = 2,
) -> None:
    """Draws one object's keypoints on a writable RGB array [H, W, 3], in place.

    The other arguments are as in `draw_keypoints_on_image`.
    """
    with drawing_on(image) as picture:
        draw_keypoints_on_image(
            picture,
            keypoints,
            keypoint_scores,
            min_score_thresh,
            color,
            radius,
            use_normalized_coordinates,
            keypoint_edges,
            keypoint_edge_color,
            keypoint_edge_width,
        )


def draw_mask_on_image_array(
    image: Array, mask: Array, color: str = "red", alpha: float = 0.4
) -> None:
    """Tints an RGB array [H, W, 3] in place where `mask` [H, W] is set, with opacity `alpha`."""
    check_covers(image, mask, "mask")
    with drawing_on(image) as picture:
        drawing.tint(picture, np.asarray(mask), color, alpha)


def draw_float_channel_on_image_array(
    image: Array, channel: Array, mask: Array, alpha: float = 0.9, cmap: str = "YlGn"
) -> None:
    """Overlays a 2-D array of values on an RGB array [H, W, 3] in place, using a colormap.

    Args:
        image: The array to draw on.
        channel: [H, W], from 0 to 1.
        mask: [H, W], nonzero where the overlay is drawn.
        alpha: The overlay's opacity, from 0 to 1.
        cmap: The name of a Matplotlib colormap.
    """
    import matplotlib  # Slow to import, and no other drawing needs it.

    check_covers(image, channel, "channel")
    check_covers(image, mask, "mask")
    colors = matplotlib.colormaps[cmap](np.asarray(channel, float), bytes=True)
    with drawing_on(image) as picture:
        opacity = _opacity_image(alpha * (np.asarray(mask) > 0))
        picture.paste(to_pil_image(colors), mask=opacity)


def draw_heatmaps(image: Image.Image, heatmaps: Array, colors: Sequence[str]) -> None:
    """Paints each channel of `heatmaps` [h, w, C] in its own colour, with its values as opacity.

    The values are from 0 to 1. The heatmaps are resized to the image if their sizes differ.
    """
    channels = np.moveaxis(np.asarray(heatmaps), 2, 0)
    for heatmap, color in zip(channels, itertools.cycle(colors)):
        opacity = _opacity_image(heatmap).resize(image.size, Image.Resampling.BILINEAR)
        image.paste(Image.new(image.mode, image.size, color), mask=opacity)


def check_covers(image: Array, plane: Array, name: str) -> None:
    """Raises `UserError` unless the 2-D array `plane` has the height and width of `image`.

    `name` is what the error message calls the array.
    """
    expected = list(np.shape(image)[:2])
    if list(np.shape(plane)) != expected:
        raise UserError(
            f"The array {name} has shape {list(np.shape(plane))}, but must have the image's "
            f"height and width, {expected}. Resize it first."
        )


def checked_boxes(boxes: Array) -> Array:
    """Returns `boxes` as a float array [N, 4], and raises `UserError` for any other shape."""
    boxes = np.asarray(boxes, float)
    if boxes.size and boxes.shape[1:] != (4,):
        advice = ""
        if boxes.ndim == 3:
            advice = " Pass the boxes of one image, as in boxes[0]."
        raise UserError(
            f"The argument boxes has shape {list(boxes.shape)}, but must have shape [N, 4].{advice}"
        )
    return boxes.reshape(-1, 4)


def to_pil_image(image: Array) -> Image.Image:
    """Converts an array with values from 0 to 255 to an RGB PIL image."""
    return Image.fromarray(np.asarray(image).clip(0, 255).astype(np.uint8)).convert("RGB")


@contextlib.contextmanager
def drawing_on(image: Array) -> Iterator[Image.Image]:
    """Yields a PIL copy of the array `image` to draw on, and then copies the drawn pixels back.

    Pixels that were not drawn on keep their exact values. A float image whose maximum is in (0, 1]
    is assumed to be normalized, so the drawn colours are scaled to 0 to 1 too.
    """
    if not isinstance(image, np.ndarray) or image.shape[2:] != (3,) or not image.flags.writeable:
        raise UserError(
            f"The image must be a writable NumPy array of shape [height, width, 3]. Its type is "
            f"{type(image).__name__} and its shape is {list(np.shape(image))}. Copy a read-only "
            "image with numpy.array(image), or load the file with object_detection.read_image."
        )
    if image.dtype == np.uint8:
        picture = Image.fromarray(image)
        yield picture
        image[...] = picture
        return
    scale = 1
    if image.dtype.kind == "f" and 0 < image.max(initial=0) <= 1:
        scale = 255
    picture = to_pil_image(image * scale)
    before = np.array(picture)
    yield picture
    after = np.asarray(picture)
    is_drawn = (after != before).any(axis=2)
    image[is_drawn] = after[is_drawn] / scale


def _opacity_image(opacity: Array) -> Image.Image:
    """Converts opacities [H, W] from 0 to 1 to a mask for PIL's `paste`."""
    return Image.fromarray((255 * opacity.clip(0, 1)).astype(np.uint8))
