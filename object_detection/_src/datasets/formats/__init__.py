"""One reader per annotation format. Each returns None for a file that is not of its format."""

from collections.abc import Callable
from typing import NamedTuple

from object_detection._src.datasets.annotations import AnnotationFile
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.formats import (
    coco,
    create_ml,
    cvat,
    label_studio,
    labelme,
    table,
    tfrecord,
    via,
    voc,
    vott,
    yolo,
)


class AnnotationFormat(NamedTuple):
    """One row of the table. Files with one of its endings are offered to `read`."""

    name: str
    flag: str  # Its value of --format.
    read: Callable[[Document], AnnotationFile | None]
    endings: tuple[str, ...]
    has_sidecars: bool = False  # Each file is about one image.


YOLO = AnnotationFormat("YOLO", "yolo", yolo.read, (".txt",), has_sidecars=True)
# Where several formats hold the same labels, the earlier one is taken.
FORMATS = (
    AnnotationFormat("COCO JSON", "coco", coco.read, (".json",)),
    AnnotationFormat("CVAT XML", "cvat", cvat.read, (".xml",)),
    AnnotationFormat("PASCAL VOC XML", "voc", voc.read, (".xml",), has_sidecars=True),
    AnnotationFormat("LabelMe JSON", "labelme", labelme.read, (".json",), has_sidecars=True),
    AnnotationFormat("CSV", "csv", table.read, (".csv", ".tsv")),
    YOLO,
    AnnotationFormat("TFRecord", "tfrecord", tfrecord.read, ("",)),
    AnnotationFormat("Label Studio JSON", "label_studio", label_studio.read, (".json",)),
    AnnotationFormat("VIA JSON", "via", via.read_json, (".json",)),
    AnnotationFormat("VIA CSV", "via", via.read_csv, (".csv",)),
    AnnotationFormat("VoTT JSON", "vott", vott.read, (".json", ".vott")),
    AnnotationFormat("Create ML JSON", "create_ml", create_ml.read, (".json",)),
)


def formats_to_read(choice: str | None) -> list[AnnotationFormat]:
    """Returns the formats that a value of --format allows."""
    if choice is None:
        return list(FORMATS)
    flag = YOLO.flag if choice.startswith(YOLO.flag) else choice
    return [form for form in FORMATS if form.flag == flag]
