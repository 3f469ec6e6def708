"""Turns a checked sample into what its record holds: upright pixels, masks and keypoints."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.datasets.annotations import Shape
from object_detection._src.datasets.images import (
    ORIENTATIONS,
    BadImageError,
    decode_image,
    encode_image,
    turned,
)
from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.masks import CroppedMask, CroppedMasks
from object_detection._src.datasets.outlines import to_mask
from object_detection._src.datasets.pictures import read_image_bytes
from object_detection._src.datasets.samples import CheckedEntry, CheckedSample
from object_detection._src.datasets.writer import LabelledImage

_FOREIGN_TO_TENSORFLOW = ("HEIF", "AVIF")


def labelled_image(
    sample: CheckedSample,
    ids: Mapping[str, int],
    names: Mapping[int, str],
    *,
    with_masks: bool,
    keypoint_names: Sequence[str] = (),
    labelled_classes: Collection[int] | None = None,
) -> LabelledImage:
    """Returns the record to write. `ids` is by the annotations' names, and `names` by id.

    `labelled_classes` are the ids of the classes that the image was labelled for, unless its own
    entry names them. Objects of any other class are left out, and ignore regions are kept.
    """
    shapes, masks = sample.shapes, None
    classes = [ids[shape.name] for shape in shapes]
    if with_masks:
        each = (_mask(sample, shape, part) for part in sample.parts for shape in part.shapes)
        masks = CroppedMasks(each, sample.picture.size)
    instances = Instances(
        boxes=sample.boxes,
        classes=np.array(classes, int),
        names=[names[id_] for id_ in classes],
        areas=np.array([shape.area for shape in shapes], float),
        is_crowd=np.array([shape.is_crowd for shape in shapes], bool),
        difficult=np.array([shape.difficult for shape in shapes], bool),
        masks=masks,
        keypoints=_keypoints(sample, keypoint_names) if keypoint_names else None,
    )
    if sample.entry.labelled_classes is not None:
        known = {name: id_ for id_, name in names.items()} | dict(ids)
        labelled_classes = {known[name] for name in sample.entry.labelled_classes if name in known}
    if labelled_classes is not None:
        is_labelled = np.isin(instances.classes, list(labelled_classes))
        instances = instances.select(is_labelled | instances.is_crowd)
    height, width = sample.picture.size
    return LabelledImage(
        sample.name,
        _upright(sample),
        height=height,
        width=width,
        instances=instances,
        labelled_classes=None if labelled_classes is None else frozenset(labelled_classes),
        source_digest=sample.entry.source_digest or sample.picture.digest,
    )


def _keypoints(sample: CheckedSample, names: Sequence[str]) -> NDArray[np.float64]:
    """Returns [N, K, 2]: y, x as fractions of the upright image, or NaN."""
    columns, parts = {name: index for index, name in enumerate(names)}, []
    for part in sample.parts:
        points = np.full((len(part.shapes), len(names), 2), np.nan)
        for row, shape in enumerate(part.shapes):
            for name, y, x in shape.keypoints:
                points[row, columns[name]] = y, x
        points /= 1 if part.entry.in_fractions else part.frame
        if part.frame != sample.picture.size:
            flips = ORIENTATIONS[sample.picture.orientation][1:]
            points = np.where(flips, 1 - points[..., ::-1], points[..., ::-1])
        parts.append(points)
    return np.concatenate(parts)


def _upright(sample: CheckedSample) -> bytes:
    try:
        encoded, picture = read_image_bytes(sample.entry, sample.folder), sample.picture
        if picture.orientation == 1 and picture.format not in _FOREIGN_TO_TENSORFLOW:
            return encoded
        pixels = turned(decode_image(encoded), picture.orientation)
    except BadImageError as error:
        raise UserError(f"{sample.path} can no longer be read: {error.detail}.") from None
    return encode_image(pixels, "JPEG")


def _mask(sample: CheckedSample, shape: Shape, part: CheckedEntry) -> CroppedMask:
    """Returns an object's mask in the upright image. A crowd without an outline fills its box."""
    entry = part.entry
    frame = part.frame
    outline = shape.outline
    if outline is None:
        ymin, xmin, ymax, xmax = shape.box
        outline = [[xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax]]
    mask = to_mask(outline, frame, (1, 1) if entry.in_fractions else frame)
    if mask.image_size not in (frame, entry.size):
        height, width = mask.image_size
        raise UserError(
            f"{entry.source}: a mask of {sample.name} is {width}x{height} pixels, and the image "
            f"{frame[1]}x{frame[0]}. Export the masks at the image's size."
        )
    mask = mask.resized(frame)  # The image may have been resized after it was labelled.
    return mask if frame == sample.picture.size else mask.turned(sample.picture.orientation)
