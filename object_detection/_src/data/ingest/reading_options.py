"""Defines the options that decide how labels are read, and which classes are used."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from typing_extensions import TypedDict

from object_detection._src.base.options import Flag
from object_detection._src.data.formats.choices import READABLE


class InterpretationOptions(TypedDict, total=False):
    """The user's options for interpreting labels, whether the labels are in files or in memory.

    If an option is not set, its value is inferred from the data. It is an error if the data is too
    ambiguous for that.
    """

    classes: Annotated[str | Sequence[str] | None, Flag("NAMES", is_repeatable=True)]
    """The classes to keep, such as "cat,dog", by their names after `rename_classes`. The objects
    of other classes are left out. By default all classes are kept."""

    rename_classes: Annotated[
        str | Sequence[str] | Mapping[str, str] | None, Flag("OLD=NEW", is_repeatable=True)
    ]
    """New names for classes of the data, such as "cat=animal,dog=animal", or a dict in Python.
    Classes that get the same name are merged."""

    unlabelled_images: Annotated[str | None, Flag(choices=("skip", "background"))]
    """What to do with images that have no annotation: "skip" them, or treat them as "background"
    images without objects."""

    resized_images: Annotated[str | None, Flag(choices=("scale", "keep"))]
    """What to do if an image's size differs from the size that its annotation declares: "scale" the
    coordinates to the real size, or "keep" them."""

    crowds: Annotated[str | None, Flag(choices=("objects", "ignore"))]
    """What to do with annotations that are marked iscrowd: treat them as ordinary "objects", or as
    regions to "ignore"."""

    similar_classes: Annotated[str | None, Flag(choices=("merge", "keep"))]
    """What to do with class names that differ only in case or spacing: "merge" them into one class,
    or "keep" them apart."""


class LabelOptions(InterpretationOptions, total=False):
    """`InterpretationOptions` plus `box_format`, which applies only to annotation files."""

    box_format: Annotated[str | None, Flag(choices=("xyxy", "xywh", "cxcywh"))]
    """The meaning of a box's four numbers in a CSV, COCO or metadata.jsonl file: two corners
    ("xyxy"), the top left corner and the size ("xywh"), or the centre and the size ("cxcywh")."""


class ReadingOptions(LabelOptions, total=False):
    """All options for reading labelled data: `LabelOptions` plus the annotation `format`."""

    format: Annotated[str | None, Flag(choices=READABLE)]
    """The annotation format to read, such as "coco" or "yolo". Annotation files in other formats
    are ignored. By default the format is detected."""


DEFAULT_READING: ReadingOptions = {}  # No option is set, so every choice is inferred from the data.
