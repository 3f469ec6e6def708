"""Reads and writes the instance mask PNGs in PASCAL VOC's SegmentationObject folder.

A pixel with the value N belongs to the Nth object in the image's XML file.
"""

import io
import posixpath
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from PIL import Image

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.formats.annotations import ImageEntry, Shape
from object_detection._src.data.formats.png_masks import VOC_FOLDER, object_masks
from object_detection._src.structures.masks import CroppedMask, Size

MAX_OBJECTS = 254  # The value 255 marks the borders of objects.
_MIN_INSIDE = 0.8  # The fraction of a mask that must lie in its object's box.
_MISMATCH = (
    "Some masks in the SegmentationObject folder are left out, because they are damaged or do not "
    "match the objects in the XML file. Only the boxes are used."
)


def add_masks(entry: ImageEntry, folder: Folder) -> list[str]:
    """Gives the objects in `entry` their masks, if the image has a PNG in SegmentationObject/.

    Returns:
        A list with one warning if the PNG is damaged or does not match the boxes, and otherwise an
        empty list.
    """
    stem = names.stem(entry.source)
    data_set = posixpath.dirname(posixpath.dirname(names.key(entry.source)))
    expected = f"{data_set}/{VOC_FOLDER}/{stem}.png"
    found = [path for path in folder.by_stem.get(stem, ()) if names.key(path) == expected]
    if not found:
        return []
    try:
        masks, size = object_masks(Document(found[0], folder))
    except UserError:
        return [_MISMATCH]
    shapes = dict(enumerate(entry.shapes, start=1))
    is_match = all(
        number in shapes and _lies_in_box(mask, shapes[number]) for number, mask in masks.items()
    )
    if not is_match or entry.size not in (None, size):
        return [_MISMATCH]
    for number, mask in masks.items():
        entry.shapes[number - 1] = replace(shapes[number], outline=mask.to_rle())
    folder.ledger.use("file", found[0], "instance masks")
    return []


def _lies_in_box(mask: CroppedMask, shape: Shape) -> bool:
    """Returns whether most of a mask lies in an object's box, enlarged by a pixel on each side."""
    ymin, xmin, ymax, xmax = shape.box
    top, left, bottom, right = mask.box
    rows = np.arange(max(top, int(ymin) - 1), min(bottom, int(ymax) + 1))
    columns = np.arange(max(left, int(xmin) - 1), min(right, int(xmax) + 1))
    return mask.sampled(rows, columns).area >= _MIN_INSIDE * mask.area


def paint(
    masks: Mapping[int, CroppedMask], size: Size, crowds: Collection[int]
) -> tuple[bytes, bool]:
    """Encodes an image's instance masks as one palette PNG, whose pixels are object numbers.

    Where masks overlap, the pixel goes to the smallest object, so that no object is hidden by a
    larger one. Crowds are painted below all other objects, whatever their size.

    Args:
        masks: Each object's mask, by the object's number.
        size: The image's height and width.
        crowds: The numbers of the objects that are crowds.

    Returns:
        The PNG's bytes, and whether any masks overlap.
    """
    numbers = np.zeros(size, np.uint8)
    areas = {number: mask.area for number, mask in masks.items()}
    for number in sorted(masks, key=lambda number: (number not in crowds, -areas[number])):
        top, left, bottom, right = masks[number].box
        numbers[top:bottom, left:right][masks[number].pixels] = number
    image = Image.fromarray(numbers)
    image.putpalette(_palette())
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue(), bool(np.count_nonzero(numbers) < sum(areas.values()))


def _palette() -> bytes:
    """Returns PASCAL VOC's standard palette, as the RGB bytes of 256 colours.

    Each colour is computed from its index. Bits 0, 1 and 2 of the index become the highest bits of
    red, green and blue. Bits 3, 4 and 5 become the second highest bits, and so on.
    """
    numbers = np.arange(256)
    colours = np.zeros((256, 3), int)
    for bit in range(8):
        level, channel = divmod(bit, 3)
        colours[:, channel] |= (numbers >> bit & 1) << (7 - level)
    return colours.astype(np.uint8).tobytes()
