"""Writes labelled images as TFRecords, with upstream's feature names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from google.protobuf.message import Message

from object_detection._src.base import files
from object_detection._src.datasets.records import framed
from object_detection.protos.tf_example_pb2 import TfExample


@dataclass(frozen=True)
class LabelledObject:
    box: Sequence[float]  # ymin, xmin, ymax, xmax, as fractions of the image.
    name: str
    class_id: int
    mask: bytes | None = None  # A PNG of the image's size, which is nonzero on the object.
    is_crowd: bool = False
    difficult: bool = False
    area: float = 0  # In square pixels. 0 is unknown.


@dataclass(frozen=True)
class LabelledImage:
    filename: str
    encoded: bytes
    height: int
    width: int
    objects: Sequence[LabelledObject]
    source_id: str = ""  # Unique among the records. By default the file name.


def to_example(image: LabelledImage) -> TfExample:
    example = TfExample()
    features, objects = example.features.feature, image.objects
    features["image/encoded"].bytes_list.value.append(image.encoded)
    for key, text in (("filename", image.filename), ("source_id", image.source_id)):
        encoded = (text or image.filename).encode(errors="backslashreplace")
        features[f"image/{key}"].bytes_list.value.append(encoded)
    features["image/height"].int64_list.value.append(image.height)
    features["image/width"].int64_list.value.append(image.width)
    for index, edge in enumerate(("ymin", "xmin", "ymax", "xmax")):
        features[f"image/object/bbox/{edge}"].float_list.value.extend(o.box[index] for o in objects)
    features["image/object/class/text"].bytes_list.value.extend(o.name.encode() for o in objects)
    features["image/object/class/label"].int64_list.value.extend(o.class_id for o in objects)
    for flag in ("is_crowd", "difficult"):
        if any(values := [int(getattr(o, flag)) for o in objects]):
            features[f"image/object/{flag}"].int64_list.value.extend(values)
    if any(o.is_crowd for o in objects):  # A crowd is no one object to learn.
        features["image/object/weight"].float_list.value.extend(not o.is_crowd for o in objects)
    if any(areas := [o.area for o in objects]):
        features["image/object/area"].float_list.value.extend(areas)
    if masks := [o.mask for o in objects if o.mask is not None]:
        features["image/object/mask"].bytes_list.value.extend(masks)
    return example


def write_records(path: str, examples: Iterable[Message]) -> None:
    with files.opened(path, "wb") as file:
        for example in examples:
            file.write(framed(example.SerializeToString(deterministic=True)))
