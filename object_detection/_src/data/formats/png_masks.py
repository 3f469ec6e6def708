"""Reads PNG instance masks: one PNG per image, in which each pixel is its object's number."""

import collections
import re

import numpy as np

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.formats.annotations import (
    UNNAMED_CLASS,
    AnnotationFile,
    ImageEntry,
)
from object_detection._src.data.formats.drawn.painted_masks import mask_shape
from object_detection._src.data.images.codec import BadImageError, decode_numbered
from object_detection._src.structures.masks import CroppedMask, Size

VOC_FOLDER = "segmentationobject"
_FOLDER_WORD = re.compile(rf"{VOC_FOLDER}|instance|mask")
_NAME_SUFFIX = re.compile(r"[_ .-](instance|mask)s?$")
_MAX_EXAMINED = 100  # Whether masks number objects or classes is inferred from this many.


def find_masks(folder: Folder) -> list[str]:
    """Returns the paths of the data set's instance masks.

    A mask is a PNG in a folder such as masks/, or with a name such as a_mask.png for a.jpg.

    Raises:
        UserError: It is unclear whether the PNGs are instance masks or semantic masks, and the user
            did not settle this with --format.
    """
    kinds = {path: _kind(folder.relative(path)) for path in folder.images}
    photo_stems = {names.stem(path) for path, kind in kinds.items() if not kind}
    by_kind = collections.defaultdict(list)
    for path, kind in kinds.items():
        if kind:
            by_kind[kind].append(path)
    candidates = {
        kind: paths
        for kind, paths in by_kind.items()
        if any(_image_stem(path) in photo_stems for path in paths)
    }
    if VOC_FOLDER in candidates:
        return candidates[VOC_FOLDER]
    for paths in candidates.values():
        if _are_instance_masks(paths, folder):
            return paths
    found = [path for paths in candidates.values() for path in paths]
    if found and not folder.options.get("format"):
        raise UserError(
            f"It is unclear whether masks such as {found[0]} are instance masks or semantic masks. "
            f"If each pixel value in a mask is one object, add {flag('format', 'png_masks')}. "
            "Semantic masks, in which each value is a class, do not separate the objects and "
            "cannot be used."
        )
    return found


def read(document: Document) -> AnnotationFile:
    """Reads one instance mask. Every object gets the same class."""
    masks, size = object_masks(document)
    entry = ImageEntry(_image_stem(document.path), document.path, size=size, is_sidecar=True)
    entry.shapes = [mask_shape(UNNAMED_CLASS, mask) for mask in masks.values()]
    if document.folder.options.get("rename_classes"):
        return AnnotationFile([entry])
    warning = (
        f"PNG instance masks have no class names, so every object has the class {UNNAMED_CLASS!r}. "
        f"To name the class, add {flag('rename_classes', f'{UNNAMED_CLASS}=NAME')}."
    )
    return AnnotationFile([entry], warnings=[warning])


def object_masks(document: Document) -> tuple[dict[int, CroppedMask], Size]:
    """Splits an instance mask PNG into one binary mask per object.

    Returns the masks by pixel value (the object's number), and the PNG's height and width.
    """
    numbers = _decode(document)
    height, width = numbers.shape
    # The boxes of all objects are found in one pass, from the ends of each row's runs.
    is_change = numbers[:, 1:] != numbers[:, :-1]
    is_run_end = np.ones(numbers.shape, bool)
    is_run_end[:, 1:-1] = is_change[:, 1:] | is_change[:, :-1]
    points = np.argwhere(is_run_end & (numbers != 0))
    values, owners = np.unique(numbers[points[:, 0], points[:, 1]], return_inverse=True)
    starts = np.full((len(values), 2), max(height, width))
    stops = np.zeros_like(starts)
    np.minimum.at(starts, owners, points)
    np.maximum.at(stops, owners, points + 1)
    total_area = (stops - starts).prod(axis=1).sum()
    if len(values) > limits.OBJECTS_PER_IMAGE or total_area > limits.IMAGE_PIXELS:
        raise UserError(
            f"The mask {document.path} has {len(values):,} different values, spread over the "
            "image. In an instance mask, each object has one value. Save the mask without "
            "anti-aliasing."
        )
    masks = {}
    for value, (top, left), (bottom, right) in zip(
        values.tolist(), starts.tolist(), stops.tolist(), strict=True
    ):
        pixels = numbers[top:bottom, left:right] == value
        masks[value] = CroppedMask(pixels, top, left, (height, width))
    return masks, (height, width)


def _decode(document: Document) -> np.ndarray:
    try:
        return decode_numbered(document.content)
    except BadImageError as error:
        raise UserError(
            f"The mask {document.path} cannot be decoded: {error.detail}. Export the mask again."
        ) from None


def _kind(relative_path: str) -> str:
    """Returns the word, such as "mask" or "instance", that marks a PNG's path as a mask.

    The word may end the file's name, or be in the name of its folder. A word from the file name is
    returned with a leading underscore, such as "_mask" for a_mask.png. Returns "" if the path has
    no such word, or is not a PNG.
    """
    *folders, name = names.parts(relative_path)
    if not name.endswith(".png"):
        return ""
    parent = next((folder for folder in reversed(folders) if folder not in names.SPLITS), "")
    word = _FOLDER_WORD.search(parent)
    suffix = _NAME_SUFFIX.search(names.stem(name))
    if suffix:
        return f"_{suffix[1]}"
    return word[0] if word else ""


def _image_stem(mask_path: str) -> str:
    """Returns the normalized name, without extension, of the image that a mask belongs to."""
    return names.image_stem(_NAME_SUFFIX.sub("", names.stem(mask_path)))


def _are_instance_masks(paths: list[str], folder: Folder) -> bool:
    """Returns whether the PNGs are clearly instance masks, as opposed to semantic masks.

    Instance masks are recognized by pixel values that run 1, 2, 3... without gaps, up to a count
    that varies between images. In semantic masks, the values have gaps where a class is absent, or
    are the same few in every image.
    """
    examined = paths[:: 1 + len(paths) // _MAX_EXAMINED]
    counts = []
    for path in examined:
        try:
            numbers = _decode(Document(path, folder))
        except UserError:
            continue  # The error is reported when the file is read.
        values = np.unique(numbers[numbers != 0])
        if values.max(initial=0) == len(values):
            counts.append(len(values))
    return len(counts) >= 0.9 * len(examined) and len(set(counts) - {0}) >= 3
