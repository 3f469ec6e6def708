"""Parses and validates a `tf.train.Example`, both for data checks and during training."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from object_detection._src.base import limits
from object_detection._src.base.errors import did_you_mean
from object_detection._src.data.images.mask_png import from_png
from object_detection._src.data.records.record_files import BadRecordError
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMask, CroppedMasks, Size
from object_detection.protos.tf_example_pb2 import TfExample

MaskType = Literal["PNG_MASKS", "NUMERICAL_MASKS"]

# Feature keys that upstream does not have. See the fields of `Example`.
LABELLED_CLASSES = "image/labelled_classes"
SOURCE_DIGEST = "image/source_sha256"

CLIPPED = "Some boxes extend outside their image, so they are clipped to its edges."
DROPPED = (
    "Some boxes have no area, so they are dropped. A box is kept only if its coordinates are "
    "numbers, with xmin < xmax and ymin < ymax."
)
RELABELLED = (
    "In some records, the class id (image/object/class/label) does not match the id that the label "
    "map gives the class name (image/object/class/text). The class name is used."
)

_EDGES = ("ymin", "xmin", "ymax", "xmax")
_ROUNDING = 1e-4  # A box that leaves the image by no more than this is clipped without a warning.
_MAX_NORMALIZED = 2.0  # A larger coordinate cannot be a labelling slip, so it must be in pixels.
_PER_OBJECT = {
    **{f"bbox/{edge}": "float_list" for edge in _EDGES},
    "class/text": "bytes_list",
    "class/label": "int64_list",
    "weight": "float_list",
    "area": "float_list",
    "is_crowd": "int64_list",
    "difficult": "int64_list",
}


@dataclass(frozen=True)
class Example:
    """A parsed `tf.train.Example`: one image and its objects.

    The image and any masks are not decoded yet.
    """

    filename: str
    source_id: str
    key: str
    encoded_image: bytes
    declared_size: tuple[int, int] | None  # Height and width.
    instances: Instances
    repairs: list[tuple[str, str]]  # For each repair made in parsing: a warning, and the details.
    # The ids of the classes that were labelled in this image, or None for all. An object of any
    # other class may be in view without a box.
    labelled_classes: frozenset[int] | None = None
    # The SHA-256 of the user's image file, before EXIF rotation or tiling, or "" if unknown.
    source_digest: str = ""

    def decode_instances(self, height: int, width: int) -> Instances:
        """Returns the objects with their masks decoded, given the size of the decoded image."""
        if self.instances.encoded_masks is None:
            return self.instances
        size = height, width
        masks = (_decode_mask(encoded, size) for encoded in self.instances.encoded_masks)
        return replace(self.instances, masks=CroppedMasks(masks, size), encoded_masks=None)


def _decode_mask(encoded: bytes | NDArray[np.float32], size: Size) -> CroppedMask:
    """Decodes a mask from PNG bytes or a flat array.

    Raises `BadRecordError` if the mask's height and width differ from `size`.
    """
    if isinstance(encoded, bytes):
        mask = from_png(encoded)
        if mask.image_size == size:
            return mask
        found = f"the shape {mask.image_size}"
    elif encoded.size == size[0] * size[1]:
        return CroppedMask.from_array(encoded.reshape(size))
    else:
        found = f"{encoded.size:,} values"
    raise BadRecordError(
        "Some masks differ in size from their image. Store each mask at the image's size.",
        f"a mask has {found}, but the image has the shape {size}",
    )


@dataclass(frozen=True)
class ExampleParser:
    """Parses a serialized `tf.train.Example` into an `Example`."""

    # Class ids by name, from the label map. Empty if there is no label map.
    ids_by_text: Mapping[str, int] = field(default_factory=dict)
    num_classes: int | None = None  # The highest valid class id, if known.
    mask_type: MaskType | None = None  # None leaves masks unread.
    num_keypoints: int = 0  # Keypoints per object. 0 leaves keypoints unread.

    @property
    def annotations(self) -> tuple[str, ...]:
        """The names of the optional annotation types that this parser reads.

        The tuple holds "masks", "keypoints", both or neither. Each is a field of `Instances`.
        """
        fields = []
        if self.mask_type:
            fields.append("masks")
        if self.num_keypoints:
            fields.append("keypoints")
        return tuple(fields)

    def __call__(self, data: bytes) -> Example:
        """Parses one record, and repairs small mistakes such as boxes that leave the image.

        Raises:
            BadRecordError: The record has a mistake that cannot be repaired.
        """
        features = _features_of(data)
        lists = _object_lists(features)
        count = len(lists["bbox/ymin"])
        heights = _feature_values(features, "image/height", "int64_list")
        widths = _feature_values(features, "image/width", "int64_list")
        declared = None
        if heights and widths:
            declared = heights[0], widths[0]
        repairs: list[tuple[str, str]] = []

        def column(name: str, default: float, dtype: type[np.generic]) -> Any:
            """Returns a per-object feature as an array, filled with `default` if it is absent."""
            return np.array(lists[name] or [default] * count, dtype)

        raw_boxes = np.array([lists[f"bbox/{edge}"] for edge in _EDGES], np.float32).T
        boxes, usable = _repair_boxes(raw_boxes, declared, repairs)
        instances = Instances(
            boxes=boxes,
            classes=self._classes(lists["class/text"], lists["class/label"], count, repairs),
            weights=column("weight", 1, np.float32),
            areas=column("area", 0, np.float32),
            is_crowd=column("is_crowd", 0, np.bool_),
            difficult=column("difficult", 0, np.bool_),
        )
        if not (np.isfinite(instances.weights) & (instances.weights >= 0)).all():
            kind = (
                "Some object weights are negative or are not numbers. Set them to 1, or omit "
                "image/object/weight."
            )
            raise BadRecordError(kind, f"image/object/weight is {instances.weights[:8]}")
        if self.mask_type is not None:
            instances = replace(instances, encoded_masks=self._masks(features, count))
        if self.num_keypoints:
            instances = replace(instances, keypoints=self._keypoints(features, count))
        if not usable.all():
            instances = instances.select(usable)
        labelled_ids = _feature_values(features, LABELLED_CLASSES, "int64_list")
        return Example(
            filename=_text_feature(features, "image/filename"),
            source_id=_text_feature(features, "image/source_id"),
            key=_text_feature(features, "image/key/sha256"),
            encoded_image=_encoded_image(features),
            declared_size=declared,
            instances=instances,
            repairs=repairs,
            labelled_classes=frozenset(labelled_ids) or None,
            source_digest=_text_feature(features, SOURCE_DIGEST),
        )

    def _classes(
        self, texts: list[bytes], labels: list[int], count: int, repairs: list[tuple[str, str]]
    ) -> NDArray[np.int32]:
        """Returns the class ids of `count` objects.

        If there is a label map, the class names in `texts` take precedence over the numeric ids in
        `labels`. A warning about the first name that disagrees with its id is appended to
        `repairs`.
        """
        ids = labels
        if self.ids_by_text and any(texts):
            ids = [self._id_of(text.decode(errors="backslashreplace")) for text in texts]
            for text, id_, label in zip(texts, ids, labels, strict=False):
                if id_ != label:
                    name = text.decode(errors="backslashreplace")
                    repairs.append((RELABELLED, f"{name!r} is numbered {label}, not {id_}"))
                    break
        if len(ids) != count:
            raise BadRecordError(
                "Some boxes have no class. Write image/object/class/label, or write "
                "image/object/class/text and give a label map."
            )
        for id_ in ids:
            if not 1 <= id_ <= (self.num_classes or limits.CLASSES):
                valid_ids = "Ids run from 1."
                if self.num_classes:
                    valid_ids = f"Ids run from 1 to num_classes, which is {self.num_classes}."
                raise BadRecordError(f"Class id {id_} is out of range. {valid_ids}")
        return np.array(ids, np.int32)

    def _id_of(self, text: str) -> int:
        """Returns the label map's id for a class name, or raises `BadRecordError`."""
        id_ = self.ids_by_text.get(unicodedata.normalize("NFC", text))
        if id_ is None:
            advice = (
                did_you_mean(text, self.ids_by_text)
                or " Add the class to the label map, or correct the records."
            )
            raise BadRecordError(f"The class {text[:80]!r} is not in the label map.{advice}")
        return id_

    def _keypoints(self, features: Any, count: int) -> NDArray[np.float32]:
        """Returns the keypoints of `count` objects, as an array [count, K, 2].

        Each keypoint is (y, x) in fractions of the image. An unlabelled keypoint is NaN.
        """
        ys = _feature_values(features, "image/object/keypoint/y", "float_list")
        xs = _feature_values(features, "image/object/keypoint/x", "float_list")
        flags = _feature_values(features, "image/object/keypoint/visibility", "int64_list")
        if not flags:
            flags = [1] * len(ys)
        if not len(ys) == len(xs) == len(flags) == count * self.num_keypoints:
            raise BadRecordError(
                f"Each box needs {self.num_keypoints} values in each image/object/keypoint list. "
                "Give unlabelled keypoints a visibility of 0.",
                f"{len(ys)} y, {len(xs)} x and {len(flags)} visibilities for {count} boxes",
            )
        points = np.array([ys, xs], np.float32).T
        points[np.less_equal(flags, 0) | ~np.isfinite(points).all(axis=1)] = np.nan
        if (points > _MAX_NORMALIZED).any():
            raise BadRecordError(
                "Some keypoints seem to be in pixels, but must be normalized to the range 0 to 1. "
                "Divide x by the image's width and y by its height.",
                f"the largest coordinate is {np.nanmax(points):g}",
            )
        return points.reshape(count, self.num_keypoints, 2)

    def _masks(self, features: Any, count: int) -> Sequence[Any]:
        """Returns one encoded mask for each of `count` objects: PNG bytes or a flat float array."""
        if count == 0:
            return []
        feature = features["image/object/mask"]
        pngs = feature.bytes_list.value
        numbers = feature.float_list.value
        if not pngs and not numbers:
            raise BadRecordError(
                "The config sets load_instance_masks, but some records hold no image/object/mask. "
                "Add masks to the records, or set load_instance_masks: false."
            )
        stored_type = "PNG_MASKS" if pngs else "NUMERICAL_MASKS"
        if stored_type != self.mask_type:
            raise BadRecordError(
                f"The records hold {stored_type}, but the input reader expects {self.mask_type}. "
                f"Set mask_type: {stored_type}"
            )
        if len(numbers) % count or (pngs and len(pngs) != count):
            found = f"{len(pngs)} masks" if pngs else f"{len(numbers)} mask values"
            raise BadRecordError(
                "Some records do not have one mask per box. Write the records again.",
                f"{found} for {count} boxes",
            )
        return list(pngs) or list(np.array(numbers, np.float32).reshape(count, -1))


def filename_in(data: bytes) -> str:
    """Returns a record's `image/filename`, even if its labels are invalid, or "" if it has none."""
    try:
        return _text_feature(_features_of(data), "image/filename")
    except BadRecordError:
        return ""


def has_values(data: bytes, key: str) -> bool:
    """Returns whether a record's feature `key` holds any float or any non-empty byte string."""
    if key.encode() not in data:  # Quicker than parsing.
        return False
    feature = _features_of(data)[key]
    return any(feature.bytes_list.value) or bool(feature.float_list.value)


def image_in(data: bytes) -> bytes:
    """Returns a record's encoded image, without validating its labels."""
    return _encoded_image(_features_of(data))


def image_identity(data: bytes) -> tuple[str, str, bytes]:
    """Returns a record's file name, the SHA-256 of its original image file, and its image.

    The image is still encoded. The record's annotations are not validated.
    """
    features = _features_of(data)
    return (
        _text_feature(features, "image/filename"),
        _text_feature(features, SOURCE_DIGEST),
        _encoded_image(features),
    )


def _encoded_image(features: Any) -> bytes:
    return next(iter(_feature_values(features, "image/encoded", "bytes_list")), b"")


def describe_classes(data: bytes) -> tuple[list[str], MaskType | None]:
    """Returns the class names of a record's objects, and its mask type: "PNG_MASKS" or None."""
    features = _features_of(data)
    texts = filter(None, _feature_values(features, "image/object/class/text", "bytes_list"))
    names = [unicodedata.normalize("NFC", text.decode(errors="backslashreplace")) for text in texts]
    if any(features["image/object/mask"].bytes_list.value):
        return names, "PNG_MASKS"
    return names, None


def _features_of(data: bytes) -> Any:
    """Parses a serialized `tf.train.Example`, and returns its map of features."""
    try:
        return TfExample.FromString(data).features.feature
    except DecodeError:
        raise BadRecordError(
            "Some records are not tf.train.Example messages. Write the TFRecords again."
        ) from None


def _feature_values(features: Any, key: str, kind: str) -> list[Any]:
    """Returns the values of the feature `key` of a `tf.train.Example`.

    Raises `BadRecordError` if the values are not stored as `kind`, such as "float_list".
    """
    found = features[key].WhichOneof("kind")
    if not found:
        return []
    values = list(getattr(features[key], found).value)
    if values and found != kind:
        raise BadRecordError(f"The feature {key} is written as {found}. It must be {kind}.")
    return values


def _text_feature(features: Any, key: str) -> str:
    """Returns a feature's first value as text, or "" if the feature holds no byte string."""
    # Training does not depend on these features, so a number in their place is not an error.
    values = features[key].bytes_list.value
    if not values:
        return ""
    return values[0].decode(errors="backslashreplace")


def _object_lists(features: Any) -> dict[str, list[Any]]:
    """Returns a record's "image/object/..." features, keyed by name without that prefix.

    Raises:
        BadRecordError: The lists differ in length, or hold too many objects.
    """
    lists = {
        key: _feature_values(features, f"image/object/{key}", kind)
        for key, kind in _PER_OBJECT.items()
    }
    lengths = {key: len(values) for key, values in lists.items() if values or "bbox" in key}
    if len(set(lengths.values())) > 1:
        raise BadRecordError(
            "The image/object lists differ in length. Each list needs one entry per object.",
            ", ".join(f"{key} has {length}" for key, length in lengths.items()),
        )
    if lengths["bbox/ymin"] > limits.OBJECTS_PER_IMAGE:
        raise BadRecordError(
            f"Some images have more than {limits.OBJECTS_PER_IMAGE:,} objects. Cut the images "
            "into tiles.",
            f"{lengths['bbox/ymin']:,} objects",
        )
    return lists


def _repair_boxes(
    boxes: NDArray[np.float32], declared: tuple[int, int] | None, repairs: list[tuple[str, str]]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Clips boxes to the image, and finds the boxes that are finite and have a positive area.

    Args:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
        declared: The image's height and width as the record states them, for the error message.
        repairs: Receives a warning for each box that is clipped or must be dropped.

    Returns:
        The clipped boxes [N, 4], and a boolean mask [N] of the boxes to keep.

    Raises:
        BadRecordError: The coordinates seem to be in pixels.
    """
    if all(0 <= y0 < y1 <= 1 and 0 <= x0 < x1 <= 1 for y0, x0, y1, x1 in boxes.tolist()):
        return boxes, np.ones(len(boxes), bool)  # A fast path, as this runs in every epoch.
    finite = np.isfinite(boxes).all(axis=1)
    in_pixels = finite & (boxes > _MAX_NORMALIZED).any(axis=1)
    if in_pixels.any():
        size = ""
        if declared:
            size = f" in an image {declared[1]} wide and {declared[0]} high"
        raise BadRecordError(
            "Some box coordinates seem to be in pixels, but must be normalized to the range 0 to "
            "1. Divide x by the image's width and y by its height.",
            _describe_box(boxes[in_pixels][0]) + size,
        )
    clipped = np.clip(boxes, 0, 1)
    usable = np.asarray(finite & (clipped[:, 2:] > clipped[:, :2]).all(axis=1))
    outside = usable & (np.abs(clipped - boxes) > _ROUNDING).any(axis=1)
    repairs += [(DROPPED, _describe_box(box)) for box in boxes[~usable]]
    repairs += [(CLIPPED, _describe_box(box)) for box in boxes[outside]]
    return clipped, usable


def _describe_box(box: NDArray[np.float32]) -> str:
    return ", ".join(f"{edge} {value:.4g}" for edge, value in zip(_EDGES, box, strict=True))
