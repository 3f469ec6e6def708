"""Reads the annotations in existing TFRecord files. The embedded images are loaded on demand."""

import os

import numpy as np

from object_detection._src.base.errors import UserError
from object_detection._src.config.label_map import LabelMap
from object_detection._src.data.folders.documents import Document, UnreadableError
from object_detection._src.data.formats.annotations import (
    AnnotationFile,
    DroppedField,
    ImageEntry,
    Shape,
)
from object_detection._src.data.ingest.classes import label_map_in
from object_detection._src.data.records.examples import (
    CLIPPED,
    DROPPED,
    ExampleParser,
    describe_classes,
    has_values,
    image_in,
)
from object_detection._src.data.records.record_files import (
    START_BYTES,
    BadRecordError,
    RecordIndex,
    starts_a_record,
)


def read(document: Document) -> AnnotationFile | None:
    """Reads the annotations in a TFRecord file of `tf.train.Example` messages.

    Returns None if the file is not a TFRecord file, or is a TensorBoard log.
    """
    path = document.path
    folder = document.folder
    if "tfevents" in os.path.basename(path):
        return None
    try:
        if not starts_a_record(folder.read(path, START_BYTES)):
            return None
        index = RecordIndex([folder.on_disk(path)])
        label_map = label_map_in(folder)
    except OSError as error:
        raise UnreadableError(
            f"The file {path} cannot be read: {error.strerror}. Check its permissions, or copy it "
            "again."
        ) from None
    names, ids = _classes(label_map)
    annotations = AnnotationFile([])
    warnings: set[str] = set()
    for number in range(len(index)):
        try:
            annotations.entries.append(
                _entry(index, number, path=path, names=names, ids=ids, warnings=warnings)
            )
        except BadRecordError as error:
            raise UserError(f"{path}, record {number}: {error}") from None
    annotations.warnings = sorted(warnings)
    return annotations


def _classes(label_map: LabelMap | None) -> tuple[dict[int, str], dict[str, int]]:
    """Returns a label map's (names by id, ids by name), or two empty dicts if it is None."""
    if label_map is None:
        return {}, {}
    return label_map.names(), label_map.ids_by_text()


def _entry(
    index: RecordIndex,
    number: int,
    *,
    path: str,
    names: dict[int, str],
    ids: dict[str, int],
    warnings: set[str],
) -> ImageEntry:
    """Converts one record to an `ImageEntry` with normalized boxes.

    Args:
        index: The index of the TFRecord file.
        number: The record's position in the file, from 0.
        path: The file's path.
        names: The label map's class names by id. Empty if there is no label map.
        ids: The label map's class ids by name. Empty if there is no label map.
        warnings: Collects the warnings about repairs made to the record.
    """
    data = index.read(number)
    texts, mask_type = describe_classes(data)
    has_label_map = bool(ids)
    if not has_label_map:  # Use the class names stored in the record.
        names = dict(enumerate(dict.fromkeys(texts), start=1))
        ids = {text: id_ for id_, text in names.items()}
    example = ExampleParser(ids, mask_type=mask_type)(data)
    instances = example.instances
    dropped: list[DroppedField] = []
    if has_values(data, "image/object/keypoint/x"):
        dropped.append("record_keypoints")
    if not mask_type and has_values(data, "image/object/mask"):
        dropped.append("mask")
    if not np.isin(instances.weights, (0, 1)).all():
        dropped.append("weight")
    name = example.filename or f"{os.path.basename(path)}-{number}"
    entry = ImageEntry(name, path, size=example.declared_size, in_fractions=True)
    entry.source_digest = example.source_digest
    if example.labelled_classes is not None and has_label_map:
        entry.labelled_classes = frozenset(names[i] for i in example.labelled_classes if i in names)
    for row, id_ in enumerate(instances.classes.tolist()):
        outline = None
        if instances.encoded_masks:
            outline = instances.encoded_masks[row]
        entry.shapes.append(
            Shape(
                names.get(id_, str(id_)),
                tuple(instances.boxes[row].tolist()),
                outline,
                is_crowd=bool(instances.is_crowd[row] or instances.weights[row] == 0),
                may_be_object=bool(instances.is_crowd[row]),
                difficult=bool(instances.difficult[row]),
                area=float(instances.areas[row]),
                dropped=tuple(dropped),
            )
        )
    for kind, case in example.repairs:
        if kind == DROPPED:
            entry.unread.append(f"{path}, record {number}: a box with no area, at {case}")
        elif has_label_map or kind == CLIPPED:
            warnings.add(kind)
    if example.encoded_image:
        entry.read_embedded = lambda: image_in(index.read(number))
    return entry
