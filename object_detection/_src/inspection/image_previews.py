"""Makes the pictures of one image for `inspect`'s HTML page: a preview, crops and close-ups.

Each image is decoded only once, at the lowest resolution that these pictures need.
"""

import math
import os
import pathlib
import urllib.parse
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.data.formats.annotations import IGNORE, Shape
from object_detection._src.data.images.codec import (
    BadImageError,
    ImageInfo,
    decode_image,
    inspect_image,
)
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.records.record_images import keypoints_of, masks_of
from object_detection._src.inspection import outliers
from object_detection._src.inspection.reading import InspectedData, ListedImage
from object_detection._src.reporting import gallery
from object_detection._src.reporting.gallery import Mark, Picture, jpeg_url, preview, rounded
from object_detection._src.structures.boxes import intersection
from object_detection._src.structures.orientations import ORIENTATIONS, apply_orientation

_PREVIEW_SIDE = 480
_CROP_SIDE = 112
_CLOSE_UP_SIDE = 280
_MASK_SIDE = 1024  # The most pixels along an image's side at which masks are shown.
_CROP_MARGIN = 0.08  # On each side of a box, as a share of the box's longer side.
_CLOSE_UP_MARGIN = 0.45
_MIN_CLOSE_UP_PIXELS = 64
_IGNORE_REGION_COLOR = "#b0b0b0"
_PNG_DEPTH_OFFSET = 24  # The byte of a PNG file that holds its number of bits per channel.


@dataclass
class ImagePreviews:
    """The pictures of one image on `inspect`'s HTML page.

    They are a preview of the whole image, a crop of each object, and close-ups of suspected label
    errors. If the image cannot be decoded, there are no crops, and the other pictures are blank.
    """

    picture: Picture
    rows: list[int] = field(default_factory=list)  # Of the shapes that are objects, not crowds.
    crops: list[str] = field(default_factory=list)  # A data URL for each of `rows`.
    descriptors: NDArray[np.float16] | None = None  # For each of `rows`. See `outliers.describe`.
    close_ups: list[Picture] = field(default_factory=list)
    problem: tuple[str, str] | None = None  # A warning and its case.


def make_previews(
    image: ListedImage, data: InspectedData, regions: Sequence[Sequence[float]], out: str
) -> ImagePreviews:
    """Returns a labelled preview of an image, a crop of each object, and close-ups of `regions`.

    Args:
        image: One of `data.images`.
        data: The data set.
        regions: The boxes to zoom in on, as fractions of the image.
        out: The folder of `inspect`'s HTML page. The link to the image's file is relative to it.
    """
    rows = [row for row, shape in enumerate(image.shapes) if not shape.is_crowd]
    boxes = image.sample.boxes[rows] if image.sample else np.zeros((0, 4))
    try:
        encoded = image.read()
        info = inspect_image(encoded, thorough=False)
        height, width = _upright_size(info)
        crop_boxes = [_with_margin(box, height, width) for box in boxes.tolist()]
        windows = [_square_around(region, height, width) for region in regions]
        wanted = [([0.0, 0.0, 1.0, 1.0], _PREVIEW_SIDE)]
        wanted += [(box, _CROP_SIDE) for box in crop_boxes]
        wanted += [(window, _CLOSE_UP_SIDE) for window in windows]
        scale = min(max(side / _longer_side(box, height, width) for box, side in wanted), 1)
        enough = (math.ceil(info.height * scale), math.ceil(info.width * scale))
        pixels = Image.fromarray(
            apply_orientation(decode_image(encoded, enough), info.exif_orientation)
        )
    except BadImageError as error:
        blank = Picture(src="", width=1, height=1, marks=[])
        problem = (
            "Some images cannot be decoded, so they have no preview. Replace or remove the files.",
            f"{image.path}: {error.detail}",
        )
        return ImagePreviews(blank, close_ups=[blank] * len(regions), problem=problem)

    src = jpeg_url(preview(pixels, _PREVIEW_SIDE))
    picture = Picture(src=src, width=width, height=height, marks=[])
    if _browsers_show_alike(encoded, info):
        picture["original"] = _link(image, data, out)
    result = ImagePreviews(picture, rows)
    if image.sample:
        picture["marks"] = _marks(image.sample, data)
        try:
            _add_masks(picture["marks"], image.sample)
        except UserError as error:
            result.problem = (
                "Some masks are invalid, so they are not shown. Correct their annotations.",
                str(error),
            )
    if rows:
        crops = [preview(pixels, _CROP_SIDE, box) for box in crop_boxes]
        result.crops = list(map(jpeg_url, crops))
        patch_size = (outliers.PATCH_SIDE, outliers.PATCH_SIDE)
        patches = np.array([crop.resize(patch_size, Image.Resampling.BILINEAR) for crop in crops])
        sizes = (boxes[:, 2:] - boxes[:, :2]) * (height, width) / max(height, width)
        result.descriptors = outliers.describe(patches, sizes)
    result.close_ups = [_close_up(pixels, picture, window) for window in windows]
    return result


def _upright_size(info: ImageInfo) -> tuple[int, int]:
    is_transposed, _, _ = ORIENTATIONS.get(info.exif_orientation, ORIENTATIONS[1])
    if is_transposed:
        return info.width, info.height
    return info.height, info.width


def _longer_side(box: Sequence[float], height: int, width: int) -> float:
    """Returns the longer side of a box in pixels, and at least 1."""
    top, left, bottom, right = box
    return max((bottom - top) * height, (right - left) * width, 1)


def _with_margin(box: Sequence[float], height: int, width: int) -> list[float]:
    """Adds a narrow margin to a box, and clips it to the image. Coordinates are normalized."""
    top, left, bottom, right = box
    margin = max(_CROP_MARGIN * _longer_side(box, height, width), 1)
    return [
        max(top - margin / height, 0),
        max(left - margin / width, 0),
        min(bottom + margin / height, 1),
        min(right + margin / width, 1),
    ]


def _square_around(box: Sequence[float], height: int, width: int) -> list[float]:
    """Returns a square window around a box, shifted and clipped to lie within the image."""
    side = (1 + 2 * _CLOSE_UP_MARGIN) * _longer_side(box, height, width)
    extent = np.minimum(max(side, _MIN_CLOSE_UP_PIXELS) / np.array([height, width]), 1)
    start = np.clip(np.add(box[:2], box[2:]) / 2 - extent / 2, 0, 1 - extent)
    return [*start.tolist(), *np.minimum(start + extent, 1).tolist()]


def _close_up(pixels: Image.Image, whole: Picture, window: list[float]) -> Picture:
    """Returns a close-up of the region `window` of an image, with the boxes that overlap it.

    Args:
        pixels: The decoded image.
        whole: The picture of the whole image, which has the boxes.
        window: ymin, xmin, ymax, xmax, as fractions of the image.
    """
    boxes = np.reshape([mark["box"] for mark in whole["marks"]], (-1, 4))
    is_near = intersection(boxes, np.array([window]))[:, 0] > 0
    marks = [
        Mark(box=mark["box"], text=mark["text"], color=mark["color"])
        for mark, is_shown in zip(whole["marks"], is_near, strict=True)
        if is_shown
    ]
    src = jpeg_url(preview(pixels, _CLOSE_UP_SIDE, window))
    return Picture(
        src=src, width=whole["width"], height=whole["height"], marks=marks, part=rounded(window)
    )


def _marks(sample: CheckedSample, data: InspectedData) -> list[Mark]:
    """Returns the box, caption and keypoints to draw for each of a sample's objects."""
    skeleton = data.labelled.skeleton
    points: Any = None
    if skeleton:
        points = keypoints_of(sample, skeleton.names)
    marks = []
    for row, (shape, box) in enumerate(zip(sample.shapes, sample.boxes.tolist(), strict=True)):
        if shape.name == IGNORE:
            marks.append(
                Mark(
                    box=rounded(box), text="ignored region", color=_IGNORE_REGION_COLOR, dashed=True
                )
            )
            continue
        class_id = data.class_ids[shape.name]
        text = _caption(shape, data.names[class_id])
        mark = Mark(
            box=rounded(box), text=text, color=gallery.css_color(class_id), class_id=class_id
        )
        if shape.is_crowd:
            mark["dashed"] = True
        if skeleton and shape.keypoints:
            mark.update(gallery.keypoint_overlay(points[row], skeleton.names, skeleton.edges))
        marks.append(mark)
    return marks


def _caption(shape: Shape, name: str) -> str:
    if shape.score is not None:
        name += f" {shape.score:.0%}"
    if shape.is_crowd:
        return f"{name} (crowd or ignored region)"
    if shape.difficult:
        return f"{name} (difficult)"
    return name


def _add_masks(marks: Sequence[Mark], sample: CheckedSample) -> None:
    """Adds each object's mask, if it has one, to the object's entry in `marks`.

    Raises:
        UserError: If a mask does not fit the image.
    """
    shapes = sample.shapes
    if all(shape.outline is None for shape in shapes):
        return
    height, width = sample.picture.size
    scale = min(_MASK_SIDE / max(height, width), 1)
    masks = masks_of(sample).resized((math.ceil(height * scale), math.ceil(width * scale)))
    for mark, shape, mask in zip(marks, shapes, masks, strict=True):
        if shape.outline is not None and mask.pixels.size:
            mark["mask"] = gallery.mask_overlay(mask, mark["color"])


def _browsers_show_alike(encoded: bytes, info: ImageInfo) -> bool:
    """Returns whether every browser decodes an image file to the same pixels as this package."""
    if info.exif_orientation != 1:
        return False
    return info.format == "JPEG" or (info.format == "PNG" and encoded[_PNG_DEPTH_OFFSET] <= 8)


def _link(image: ListedImage, data: InspectedData, out: str) -> str:
    """Returns the relative URL of an image's file, for an HTML page in the folder `out`.

    The result is "" if a browser cannot open the file, or if the URL would reveal the names of
    folders above the data set, such as the user's home folder. Symbolic links are not resolved,
    because their targets may reveal such names too.
    """
    path = image.entry.path
    if not path or files.scheme(out) or not os.path.isfile(path):
        return ""
    is_path_shown = data.shareable(image.path) == image.path
    # From anywhere else, the URL would lead down through the folders above the data.
    is_near_data = pathlib.Path(files.absolute(out)).is_relative_to(
        os.path.dirname(image.folder.root)
    )
    if not (is_path_shown and is_near_data):
        return ""
    relative = os.path.relpath(path, out)
    return urllib.parse.quote(os.fsencode(relative.replace(os.sep, "/")))
