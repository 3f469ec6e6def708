"""Lists the supported annotation formats, with the reader and any writer of each.

A reader takes a `Document` and returns an `AnnotationFile`, or None if the file is not in the
reader's format. Boxes are returned as (ymin, xmin, ymax, xmax), in pixels unless
`ImageEntry.in_fractions` marks them as normalized.

Many functions of the readers take an argument `place`. It is a location in an annotation file, such
as "labels.json: annotation 7", and error messages start with it.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.formats import (
    create_ml,
    dota,
    hugging_face,
    kitti,
    label_studio,
    labelme,
    png_masks,
    tfrecord,
    via,
    vott,
)
from object_detection._src.data.formats.annotations import AnnotationFile
from object_detection._src.data.formats.coco import reader as coco
from object_detection._src.data.formats.coco import writer as coco_writer
from object_detection._src.data.formats.cvat import reader as cvat
from object_detection._src.data.formats.table import reader as table
from object_detection._src.data.formats.voc import reader as voc
from object_detection._src.data.formats.voc import writer as voc_writer
from object_detection._src.data.formats.writing.label_set import LabelWriter
from object_detection._src.data.formats.yolo import reader as yolo
from object_detection._src.data.formats.yolo import writer as yolo_writer
from object_detection._src.data.formats.yolo.settings import is_class_list, is_yaml
from object_detection._src.data.formats.yolo.splits import follow_yaml, splits_from_yaml


class Index(NamedTuple):
    """A format's functions for reading its data set description file, such as YOLO's data.yaml.

    Such a file names the data set's folders and splits.
    """

    has_name: Callable[[str | None], bool]  # Whether a path names such a file.
    # Adds the folders that the file names, if the user gave the file as the data's path.
    include_folders: Callable[[Folder], None]
    # Returns each image's splits by its path, given a function that reads a list of images.
    splits: Callable[[Folder, Callable[[str, str], Iterable[str]]], dict[str, set[str]]]


class AnnotationFormat(NamedTuple):
    """An annotation format: its names, its reader and writer, and how its files are laid out."""

    name: str  # The name that messages show.
    flag: str  # The value of --format that selects this format.
    read: Callable[[Document], AnnotationFile | None]
    endings: tuple[str, ...]  # Files with one of these suffixes are passed to `read`.
    other_flags: tuple[str, ...] = ()  # Values of --format that select a variant of the format.
    has_sidecars: bool = False  # Whether the format has one annotation file per image.
    # Whether a file is a list of objects, each of which names its image.
    lists_objects: bool = False
    takes_box_format: bool = False  # Whether the reader follows --box_format.
    # Whether the format lets an image without objects have an empty label file, or no label file.
    omits_backgrounds: bool = False
    # Whether these labels are ignored for an image that also has labels in another format. Few
    # trainers read such a format, so its files often remain beside a converted and corrected copy.
    is_secondary: bool = False
    # For labels that are images, finds those images. They are read only if no other labels exist.
    find_label_images: Callable[[Folder], list[str]] | None = None
    # Whether a path names a file that lists the names of the format's class numbers.
    is_class_list: Callable[[str, Folder], bool] | None = None
    index_file: Index | None = None
    writer: LabelWriter | None = None


# A file is read in the first format that accepts it. Where several formats hold the same labels,
# the format listed first is used.
FORMATS = (
    AnnotationFormat(
        "COCO JSON",
        "coco",
        coco.read,
        (".json",),
        lists_objects=True,
        takes_box_format=True,
        writer=coco_writer.WRITER,
    ),
    AnnotationFormat("CVAT XML", "cvat", cvat.read, (".xml",)),
    AnnotationFormat(
        "PASCAL VOC XML", "voc", voc.read, (".xml",), has_sidecars=True, writer=voc_writer.WRITER
    ),
    AnnotationFormat("LabelMe JSON", "labelme", labelme.read, (".json",), has_sidecars=True),
    AnnotationFormat(
        "CSV", "csv", table.read, (".csv", ".tsv"), lists_objects=True, takes_box_format=True
    ),
    AnnotationFormat("KITTI", "kitti", kitti.read, (".txt",), has_sidecars=True, is_secondary=True),
    AnnotationFormat("DOTA", "dota", dota.read, (".txt",), has_sidecars=True, is_secondary=True),
    AnnotationFormat(
        "YOLO",
        "yolo",
        yolo.read,
        (".txt",),
        other_flags=("yolo_segment", "yolo_pose"),
        has_sidecars=True,
        omits_backgrounds=True,
        is_class_list=is_class_list,
        index_file=Index(is_yaml, follow_yaml, splits_from_yaml),
        writer=yolo_writer.WRITER,
    ),
    AnnotationFormat("TFRecord", "tfrecord", tfrecord.read, ("",)),
    AnnotationFormat("Label Studio JSON", "label_studio", label_studio.read, (".json",)),
    AnnotationFormat("VIA JSON", "via", via.read_json, (".json",)),
    AnnotationFormat("VIA CSV", "via", via.read_csv, (".csv",)),
    AnnotationFormat("VoTT JSON", "vott", vott.read, (".json", ".vott")),
    AnnotationFormat("Create ML JSON", "create_ml", create_ml.read, (".json",)),
    AnnotationFormat(
        "Hugging Face JSONL",
        "hugging_face",
        hugging_face.read,
        (".jsonl",),
        takes_box_format=True,
        is_secondary=True,
    ),
    AnnotationFormat(
        "PNG instance masks",
        "png_masks",
        png_masks.read,
        (".png",),
        has_sidecars=True,
        find_label_images=png_masks.find_masks,
    ),
)
INDEXES = [form.index_file for form in FORMATS if form.index_file]
WRITERS = {form.flag: form.writer for form in FORMATS if form.writer}


def formats_to_read(choice: str | None) -> list[AnnotationFormat]:
    """Returns the formats that match the --format value `choice`, or all formats if it is None."""
    return [form for form in FORMATS if choice in (None, form.flag, *form.other_flags)]


def writer_for(choice: str) -> LabelWriter:
    """Returns the writer of the format `choice`, such as "coco", or raises `UserError`."""
    if choice not in WRITERS:
        raise UserError(
            f"Labels cannot be written as {choice!r}.{did_you_mean(str(choice), WRITERS)} Use one "
            f"of {', '.join(WRITERS)}."
        )
    return WRITERS[choice]


def is_index(path: str | None) -> bool:
    """Returns whether `path` names a file that describes a whole data set, such as data.yaml."""
    return any(index.has_name(path) for index in INDEXES)
