"""Writes labelled images as TFRecords, with the TensorFlow Object Detection API's feature keys."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from google.protobuf.message import Message

from object_detection._src.base import files
from object_detection._src.data.images.mask_png import to_png
from object_detection._src.data.records.examples import LABELLED_CLASSES, SOURCE_DIGEST
from object_detection._src.data.records.record_files import framed
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMasks
from object_detection.protos.tf_example_pb2 import TfExample


@dataclass(frozen=True)
class LabelledImage:
    """An encoded image with its labels: the content of one record to write."""

    filename: str
    encoded: bytes
    height: int
    width: int
    instances: Instances  # Needs `names`. Masks are `CroppedMasks`, or PNGs in `encoded_masks`.
    source_id: str = ""  # Unique among the records. By default the file name.
    labelled_classes: frozenset[int] | None = None  # As in `Example`.
    source_digest: str = ""  # As in `Example`.


def to_example(image: LabelledImage) -> TfExample:
    """Converts a labelled image to a `tf.train.Example` with the Object Detection API's keys."""
    example = TfExample()
    features = example.features.feature
    instances = image.instances
    features["image/encoded"].bytes_list.value.append(image.encoded)
    for key, text in (("filename", image.filename), ("source_id", image.source_id)):
        encoded = (text or image.filename).encode(errors="backslashreplace")
        features[f"image/{key}"].bytes_list.value.append(encoded)
    features["image/height"].int64_list.value.append(image.height)
    features["image/width"].int64_list.value.append(image.width)
    if image.source_digest:
        features[SOURCE_DIGEST].bytes_list.value.append(image.source_digest.encode())
    if image.labelled_classes:
        features[LABELLED_CLASSES].int64_list.value.extend(sorted(image.labelled_classes))
    for edge, values in zip(("ymin", "xmin", "ymax", "xmax"), instances.boxes.T, strict=True):
        features[f"image/object/bbox/{edge}"].float_list.value.extend(values.tolist())
    texts = [name.encode() for name in instances.names or ()]
    features["image/object/class/text"].bytes_list.value.extend(texts)
    features["image/object/class/label"].int64_list.value.extend(instances.classes.tolist())
    for key, flags in (("is_crowd", instances.is_crowd), ("difficult", instances.difficult)):
        if flags.any():
            features[f"image/object/{key}"].int64_list.value.extend(flags.astype(int).tolist())
    weights = np.where(instances.is_crowd, 0, instances.weights)  # The loss must ignore crowds.
    if (weights != 1).any():
        features["image/object/weight"].float_list.value.extend(weights.tolist())
    if instances.areas.any():
        features["image/object/area"].float_list.value.extend(instances.areas.tolist())
    pngs = instances.encoded_masks
    if isinstance(instances.masks, CroppedMasks):
        pngs = [to_png(mask) for mask in instances.masks]
    if pngs:
        features["image/object/mask"].bytes_list.value.extend(pngs)
    if instances.keypoints is not None:
        points = instances.keypoints.reshape(-1, 2)
        for axis, values in zip("yx", np.nan_to_num(points).T, strict=True):
            features[f"image/object/keypoint/{axis}"].float_list.value.extend(values.tolist())
        # COCO's visibility flags are 0 for an unlabelled keypoint, and 2 for a visible one.
        visibility = np.where(np.isnan(points[:, 0]), 0, 2)
        features["image/object/keypoint/visibility"].int64_list.value.extend(visibility.tolist())
    return example


def write_records(path: str, examples: Iterable[Message]) -> None:
    """Writes protocol buffer messages to an uncompressed TFRecord file."""
    with files.opened(path, "wb") as file:
        for example in examples:
            file.write(framed(example.SerializeToString(deterministic=True)))
