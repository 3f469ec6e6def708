"""One reader per annotation format. Each returns None for a file that is not of its format."""

from collections.abc import Callable
from typing import NamedTuple

from object_detection.dataset_tools.annotations import Annotations
from object_detection.dataset_tools.documents import Document
from object_detection.dataset_tools.formats import (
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


class Format(NamedTuple):
    name: str
    read: Callable[[Document], Annotations | None]
    endings: tuple[str, ...]
    has_sidecars: bool = False  # Each file is about one image.


YOLO = Format("YOLO", yolo.read, (".txt",), has_sidecars=True)
# Where several formats hold the same labels, the earlier one is taken.
FORMATS = (
    Format("COCO JSON", coco.read, (".json",)),
    Format("CVAT XML", cvat.read, (".xml",)),
    Format("PASCAL VOC XML", voc.read, (".xml",), has_sidecars=True),
    Format("LabelMe JSON", labelme.read, (".json",), has_sidecars=True),
    Format("CSV", table.read, (".csv", ".tsv")),
    YOLO,
    Format("TFRecord", tfrecord.read, ("",)),
    Format("Label Studio JSON", label_studio.read, (".json",)),
    Format("VIA JSON", via.read_json, (".json",)),
    Format("VIA CSV", via.read_csv, (".csv",)),
    Format("VoTT JSON", vott.read, (".json", ".vott")),
    Format("Create ML JSON", create_ml.read, (".json",)),
)
