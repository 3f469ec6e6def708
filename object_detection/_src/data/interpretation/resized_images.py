"""Rescales the annotations of images that were resized after they were labelled."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import replace

from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted, flag
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.ingest.pictures import StoredImage

_TOLERANCE = 0.02  # A fraction of the image's side. Sizes are rounded, and boxes overshoot a bit.

Size = tuple[int, int]  # Height and width.


def scale_to_images(
    pictures: Mapping[ImageEntry, StoredImage], choice: str | None, findings: Findings
) -> None:
    """Fixes annotations that state an image size different from that of the image file.

    Boxes, polygons and keypoints are either rescaled in place or kept as they are. The decision is
    made once for each annotation file, or folder of per-image files.

    Args:
        pictures: Maps each image's annotations to the metadata of its image file.
        choice: The value of --resized_images. "scale" rescales the coordinates to the actual image
            size, "keep" leaves them unchanged, and None infers which is right from the boxes.
        findings: Receives a note of each decision, or an error if the right choice cannot be
            inferred.
    """
    origins: dict[str, dict[ImageEntry, tuple[Size, Size]]] = collections.defaultdict(dict)
    for entry, picture in pictures.items():
        stored = picture.frame(entry)
        if not (entry.shapes and entry.size) or entry.size == stored:
            continue
        if entry.in_fractions:  # Only the areas are in pixels.
            factor = stored[0] * stored[1] / (entry.size[0] * entry.size[1])
            entry.shapes = [replace(shape, area=shape.area * factor) for shape in entry.shapes]
        else:
            origins[entry.origin[1]][entry] = entry.size, stored
    for origin, sizes in origins.items():
        action = choice or _infer_action(sizes)
        images = f"{counted(len(sizes), 'image')} in {origin}"
        if action == "scale":
            for entry, (declared, stored) in sizes.items():
                factors = stored[0] / declared[0], stored[1] / declared[1]
                entry.shapes = [shape.scaled(*factors) for shape in entry.shapes]
            findings.note(
                f"The labels of {images} are scaled from the image size in the annotations to the "
                "actual size"
            )
        elif action == "keep":
            findings.note(
                f"The annotations give the wrong size for {images}, so the actual size is used"
            )
        else:
            for entry, (declared, stored) in sizes.items():
                case = (
                    f"the annotation says {declared[1]}x{declared[0]}, but the image is "
                    f"{stored[1]}x{stored[0]}"
                )
                findings.error(_ambiguous_sizes_error(), f"{entry.place}: {case}")


def _infer_action(sizes: Mapping[ImageEntry, tuple[Size, Size]]) -> str | None:
    """Infers whether boxes need rescaling, for images whose annotations state a wrong size.

    Args:
        sizes: For each image's annotations, the size that they state and the image file's actual
            size.

    Returns:
        "scale" if the boxes were drawn at the stated size, "keep" if they were drawn at the actual
        size, or None if it is unclear.
    """
    fits_declared = all(_fits(entry, declared) for entry, (declared, _) in sizes.items())
    fits_stored = all(_fits(entry, stored) for entry, (_, stored) in sizes.items())
    if fits_stored and not fits_declared:
        return "keep"
    factors = [(new[0] / old[0], new[1] / old[1]) for old, new in sizes.values()]
    keeps_aspect = all(abs(y_scale / x_scale - 1) <= _TOLERANCE for y_scale, x_scale in factors)
    # If the image was shrunk and all boxes still fit, the boxes may have been rescaled already.
    may_be_scaled = fits_stored and any(min(pair) < 1 - _TOLERANCE for pair in factors)
    overshoots = sum(not _fits(entry, declared) for entry, (declared, _) in sizes.items())
    if keeps_aspect and not may_be_scaled and overshoots <= len(sizes) // 10:
        return "scale"
    return None


def _fits(entry: ImageEntry, size: Sequence[int]) -> bool:
    """Returns whether all boxes in `entry` lie inside an image of `size` (height, width).

    A box may overshoot the right and bottom edges by a small tolerance.
    """
    bottom, right = (side * (1 + _TOLERANCE) + 1 for side in size)
    return all(shape.box[2] <= bottom and shape.box[3] <= right for shape in entry.shapes)


def _ambiguous_sizes_error() -> str:
    """Returns the error message for when it is unclear whether labels need to be rescaled."""
    return (
        "Some images do not have the size that their annotations declare. If they were resized "
        f"after labelling, add {flag('resized_images', 'scale')}. If the coordinates already "
        f"match the actual image size, add {flag('resized_images', 'keep')}. Cropped, padded or "
        "rotated images must be labelled again."
    )
