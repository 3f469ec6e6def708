"""Writes labelled images as TFRecords, with upstream's feature names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import tensorflow as tf


@dataclass(frozen=True)
class LabelledObject:
    box: Sequence[float]  # ymin, xmin, ymax, xmax, as fractions of the image.
    name: str
    class_id: int
    mask: bytes | None = None  # A PNG of the image's size, which is nonzero on the object.


@dataclass(frozen=True)
class LabelledImage:
    filename: str
    encoded: bytes
    height: int
    width: int
    objects: Sequence[LabelledObject]


def to_example(image: LabelledImage) -> tf.train.Example:
    example = tf.train.Example()
    features, objects = example.features.feature, image.objects
    features["image/encoded"].bytes_list.value.append(image.encoded)
    for key in ("image/filename", "image/source_id"):
        features[key].bytes_list.value.append(image.filename.encode())
    features["image/height"].int64_list.value.append(image.height)
    features["image/width"].int64_list.value.append(image.width)
    for index, edge in enumerate(("ymin", "xmin", "ymax", "xmax")):
        features[f"image/object/bbox/{edge}"].float_list.value.extend(o.box[index] for o in objects)
    features["image/object/class/text"].bytes_list.value.extend(o.name.encode() for o in objects)
    features["image/object/class/label"].int64_list.value.extend(o.class_id for o in objects)
    if masks := [o.mask for o in objects if o.mask is not None]:
        features["image/object/mask"].bytes_list.value.extend(masks)
    return example


def write_records(path: str, examples: Iterable[tf.train.Example]) -> None:
    with tf.io.TFRecordWriter(path) as writer:
        for example in examples:
            writer.write(example.SerializeToString())
