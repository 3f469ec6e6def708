"""The registry of annotation formats, with one reader module per format.

A reader takes a `Document` and returns an `AnnotationFile`, or None if the file is not in the
reader's format. Boxes are returned as (ymin, xmin, ymax, xmax), in pixels unless
`ImageEntry.in_fractions` marks them as normalized. Throughout the readers, `place` is the location
in the file that error messages start with, such as "labels.json: annotation 7".
"""

from collections.abc import Callable
from typing import NamedTuple

from object_detection._src.data.folders.documents import Document
from object_detection._src.data.formats import create_ml, label_studio, labelme, tfrecord, via, vott
from object_detection._src.data.formats.annotations import AnnotationFile
from object_detection._src.data.formats.coco import reader as coco
from object_detection._src.data.formats.cvat import reader as cvat
from object_detection._src.data.formats.table import reader as table
from object_detection._src.data.formats.voc import reader as voc
from object_detection._src.data.formats.yolo import reader as yolo


class AnnotationFormat(NamedTuple):
    """An annotation format that can be read: its names, its reader and its file suffixes."""

    name: str  # The name that messages show.
    flag: str  # The value of --format that selects this format.
    read: Callable[[Document], AnnotationFile | None]
    endings: tuple[str, ...]  # Files with one of these suffixes are passed to `read`.
    has_sidecars: bool = False  # Whether the format has one annotation file per image.


YOLO = AnnotationFormat("YOLO", "yolo", yolo.read, (".txt",), has_sidecars=True)
# Where several formats hold the same labels, the format listed first is used.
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
    """Returns the formats that `choice`, the value of --format, selects. None selects all."""
    if choice is None:
        return list(FORMATS)
    flag = choice
    if choice.startswith(YOLO.flag):  # yolo_segment and yolo_pose share YOLO's reader.
        flag = YOLO.flag
    return [annotation_format for annotation_format in FORMATS if annotation_format.flag == flag]
