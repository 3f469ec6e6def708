"""Converts a validated image and its annotations to the content of a TFRecord example.

The EXIF orientation is applied to both the image and the annotations.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.data.formats.annotations import Keypoint, Shape
from object_detection._src.data.formats.outlines import to_mask
from object_detection._src.data.images.codec import BadImageError, decode_image, encode_image
from object_detection._src.data.ingest.pictures import read_image_bytes
from object_detection._src.data.ingest.samples import CheckedEntry, CheckedSample
from object_detection._src.data.records.writer import LabelledImage
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMask, CroppedMasks
from object_detection._src.structures.orientations import ORIENTATIONS, apply_orientation

_UNREADABLE_BY_TENSORFLOW = ("HEIF", "AVIF")


def labelled_image(
    sample: CheckedSample,
    ids: Mapping[str, int],
    names: Mapping[int, str],
    *,
    with_masks: bool,
    keypoint_names: Sequence[str] = (),
    labelled_classes: Collection[int] | None = None,
) -> LabelledImage:
    """Returns an image (EXIF orientation applied) and its labels, ready to write to a TFRecord.

    Args:
        sample: The image with its checked annotations.
        ids: The class id for each class name as the annotations spell it.
        names: Class names by id.
        with_masks: Whether to include instance masks.
        keypoint_names: The keypoints to include, in order. Empty for none.
        labelled_classes: The ids of the classes that the image's annotations cover. Objects of
            other classes are left out, but ignored regions are kept. None means that all classes
            are covered. If `sample.labelled_classes` is set, it is used instead of this argument.
    """
    shapes = sample.shapes
    classes = [ids[shape.name] for shape in shapes]
    masks = None
    if with_masks:
        masks = masks_of(sample)
    keypoints = None
    if keypoint_names:
        keypoints = keypoints_of(sample, keypoint_names)
    instances = Instances(
        boxes=sample.boxes,
        classes=np.array(classes, int),
        names=[names[id_] for id_ in classes],
        areas=np.array([shape.area for shape in shapes], float),
        is_crowd=np.array([shape.is_crowd for shape in shapes], bool),
        difficult=np.array([shape.difficult for shape in shapes], bool),
        masks=masks,
        keypoints=keypoints,
    )
    labelled_ids = labelled_ids_of(sample, ids, names, labelled_classes)
    if labelled_ids is not None:
        is_labelled = np.isin(instances.classes, list(labelled_ids))
        instances = instances.select(is_labelled | instances.is_crowd)
    height, width = sample.picture.size
    return LabelledImage(
        sample.name,
        _upright_image_bytes(sample),
        height=height,
        width=width,
        instances=instances,
        labelled_classes=labelled_ids,
        source_digest=sample.entry.source_digest or sample.picture.digest,
    )


def labelled_ids_of(
    sample: CheckedSample,
    ids: Mapping[str, int],
    names: Mapping[int, str],
    labelled_classes: Collection[int] | None,
) -> frozenset[int] | None:
    """Returns the ids of the classes that an image's annotations cover, or None if they cover all.

    Objects of any other class may be in the image without a box.

    Args:
        sample: The image. If `sample.labelled_classes` is set, the ids of those names are returned.
        ids: The class id for each class name as the annotations spell it.
        names: The class names by id.
        labelled_classes: The result to use if `sample.labelled_classes` is not set.
    """
    if sample.labelled_classes is None:
        if labelled_classes is None:
            return None
        return frozenset(labelled_classes)
    known = {name: id_ for id_, name in names.items()} | dict(ids)
    return frozenset(known[name] for name in sample.labelled_classes if name in known)


def masks_of(sample: CheckedSample) -> CroppedMasks:
    """Returns a mask for each of `sample.shapes`, with the image's EXIF orientation applied.

    A shape without a segmentation gets a mask that fills its box.
    """
    masks = (_mask(sample, shape, part) for part in sample.parts for shape in part.shapes)
    return CroppedMasks(masks, sample.picture.size)


def keypoints_of(sample: CheckedSample, names: Sequence[str]) -> NDArray[np.float64]:
    """Returns an image's keypoints [N, K, 2] as normalized (y, x), or NaN where unlabelled.

    The coordinates refer to the image with its EXIF orientation applied.
    """
    columns = {name: index for index, name in enumerate(names)}
    parts = []
    for part in sample.parts:
        points = np.full((len(part.shapes), len(names), 2), np.nan)
        for row, shape in enumerate(part.shapes):
            for name, y, x in shape.keypoints:
                points[row, columns[name]] = y, x
        parts.append(_upright_points(points, sample, part))
    return np.concatenate(parts)


def upright_shapes(sample: CheckedSample) -> Iterator[Shape]:
    """Yields `sample.shapes` in the pixels of the image with its EXIF orientation applied.

    Polygons stay polygons, and any other segmentation becomes an RLE of the image's size.
    """
    size = sample.picture.size
    for part in sample.parts:
        for shape, box in zip(part.shapes, (part.boxes * np.tile(size, 2)).tolist(), strict=True):
            outline = shape.outline
            if isinstance(outline, list):
                vertices = (np.reshape(polygon, (-1, 2))[:, ::-1] for polygon in outline)
                upright = (_upright_points(points, sample, part) * size for points in vertices)
                outline = [points[:, ::-1].ravel().tolist() for points in upright]
            elif outline is not None:
                outline = _mask(sample, shape, part).to_rle()
            keypoints = []
            for name, *position in shape.keypoints:
                y, x = (_upright_points(np.array(position), sample, part) * size).tolist()
                keypoints.append(Keypoint(name, y, x))
            yield replace(shape, box=tuple(box), outline=outline, keypoints=tuple(keypoints))


def _upright_points(
    points: NDArray[np.float64], sample: CheckedSample, part: CheckedEntry
) -> NDArray[np.float64]:
    """Normalizes points [..., 2] (y, x) to the range 0 to 1, and applies the EXIF orientation.

    The points are in the unit of the annotations in `part`: pixels, or fractions of the image.
    """
    if not part.entry.in_fractions:
        points = points / part.frame
    if part.frame != sample.picture.size:  # The image was labelled without its EXIF rotation.
        flips = ORIENTATIONS[sample.picture.orientation][1:]
        points = np.where(flips, 1 - points[..., ::-1], points[..., ::-1])
    return points


def _upright_image_bytes(sample: CheckedSample) -> bytes:
    """Returns the encoded image, with its EXIF orientation applied.

    An image that needs rotating or flipping, or is HEIF or AVIF, is re-encoded as JPEG. For all
    other images, the file's bytes are returned unchanged.
    """
    picture = sample.picture
    try:
        encoded = read_image_bytes(sample.entry, sample.folder)
        if picture.orientation == 1 and picture.format not in _UNREADABLE_BY_TENSORFLOW:
            return encoded
        pixels = apply_orientation(decode_image(encoded), picture.orientation)
    except BadImageError as error:
        raise UserError(
            f"The image {sample.path} can no longer be read: {error.detail}. Restore the image, "
            "and run the command again."
        ) from None
    return encode_image(pixels, "JPEG")


def _mask(sample: CheckedSample, shape: Shape, part: CheckedEntry) -> CroppedMask:
    """Returns an object's mask, aligned with the image after its EXIF orientation is applied.

    A crowd without a segmentation gets a mask that fills its box.
    """
    entry = part.entry
    frame = part.frame
    outline = shape.outline
    if outline is None:
        ymin, xmin, ymax, xmax = shape.box
        outline = [[xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax]]
    unit = (1, 1) if entry.in_fractions else frame
    mask = to_mask(outline, frame, unit)
    if mask.image_size not in (frame, entry.size):
        height, width = mask.image_size
        raise UserError(
            f"{entry.source}: a mask of {sample.name} is {width}x{height} pixels, but the image "
            f"is {frame[1]}x{frame[0]}. Export the masks at the image's size."
        )
    mask = mask.resized(frame)  # The image may have been resized after it was labelled.
    if frame == sample.picture.size:
        return mask
    return mask.apply_orientation(sample.picture.orientation)
