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
    read: Callable[[Document], AnnotationFile | None]
    endings: tuple[str, ...]
    has_sidecars: bool = False  # Each file is about one image.


YOLO = AnnotationFormat("YOLO", yolo.read, (".txt",), has_sidecars=True)
# Where several formats hold the same labels, the earlier one is taken.
FORMATS = (
    AnnotationFormat("COCO JSON", coco.read, (".json",)),
    AnnotationFormat("CVAT XML", cvat.read, (".xml",)),
    AnnotationFormat("PASCAL VOC XML", voc.read, (".xml",), has_sidecars=True),
    AnnotationFormat("LabelMe JSON", labelme.read, (".json",), has_sidecars=True),
    AnnotationFormat("CSV", table.read, (".csv", ".tsv")),
    YOLO,
    AnnotationFormat("TFRecord", tfrecord.read, ("",)),
    AnnotationFormat("Label Studio JSON", label_studio.read, (".json",)),
    AnnotationFormat("VIA JSON", via.read_json, (".json",)),
    AnnotationFormat("VIA CSV", via.read_csv, (".csv",)),
    AnnotationFormat("VoTT JSON", vott.read, (".json", ".vott")),
    AnnotationFormat("Create ML JSON", create_ml.read, (".json",)),
)
