"""The one form that every annotation format is read into."""

import dataclasses
import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from object_detection._src.base.errors import UserError
from object_detection._src.datasets.skeleton import Skeleton

Box = tuple[float, float, float, float]  # ymin, xmin, ymax, xmax.
Polygon = Sequence[float]  # x, y, x, y and so on.
# Polygons in the box's unit, COCO's run lengths, or a PNG.
Outline = Sequence[Polygon] | dict[str, Any] | bytes
# What a file may say of an object, and the records cannot hold.
Detail = Literal["angle", "confidence", "keypoints", "record_keypoints", "mask", "weight"]

# LabelMe's reserved labels, which converters carry into other formats. Neither is a class.
IGNORE = "__ignore__"  # An ignore region for every class.
BACKGROUND = "_background_"  # A hole in an object.


class Keypoint(NamedTuple):
    """A labelled keypoint, hidden or not, in its box's unit."""

    name: str
    y: float
    x: float


@dataclass(frozen=True)
class Shape:
    """One object as an annotation file gives it, in that file's unit."""

    name: str
    box: Box
    outline: Outline | None = None
    is_crowd: bool = False  # A crowd or an ignore region: neither an object nor background.
    may_be_object: bool = False  # It is a crowd only by iscrowd, which tools misuse.
    difficult: bool = False
    area: float = 0  # COCO's, in square pixels. 0 is unknown.
    dropped: tuple[Detail, ...] = ()
    keypoints: tuple[Keypoint, ...] = ()  # Read only if the folder `reads_keypoints`.

    @property
    def detail_count(self) -> int:
        """The number of outlines and keypoints, by which the fuller of two copies is chosen."""
        return (self.outline is not None) + len(self.keypoints)

    def scaled(self, y_factor: float, x_factor: float) -> "Shape":
        """Returns the shape in another unit. RLE and PNG masks state their own size, and stay."""
        ymin, xmin, ymax, xmax = self.box
        outline = self.outline
        if isinstance(outline, list):
            factors = x_factor, y_factor
            outline = [[v * factors[i % 2] for i, v in enumerate(each)] for each in outline]
        points = (Keypoint(name, y * y_factor, x * x_factor) for name, y, x in self.keypoints)
        return dataclasses.replace(
            self,
            box=(ymin * y_factor, xmin * x_factor, ymax * y_factor, xmax * x_factor),
            outline=outline,
            area=self.area * y_factor * x_factor,
            keypoints=tuple(points),
        )


@dataclass(eq=False)
class ImageEntry:
    """What one annotation file says of one image."""

    image: str  # Its name or path, as written.
    source: str  # The annotation file.
    shapes: list[Shape] = field(default_factory=list)
    size: tuple[int, int] | None = None  # The height and width that the file declares.
    unread: list[str] = field(default_factory=list)  # Describes each shape that gives no box.
    splits: set[str] = field(default_factory=set)
    in_fractions: bool = False  # Or else in pixels.
    # What a table's numbers may be, if it does not say. The boxes then hold them as corners.
    box_formats: tuple[str, ...] = ()
    is_keypoints_file: bool = False  # COCO's, which may repeat objects of an instances file.
    is_labelled: bool = True  # Some tools list images that nobody has looked at.
    is_sidecar: bool = False  # The file is about this image alone, and may share its stem.
    alias: str = ""  # Another name that the image may have.
    read_embedded: Callable[[], bytes] | None = None
    source_digest: str = ""  # From a record: the SHA-256 of the file that it was made from.
    labelled_classes: frozenset[str] | None = None  # From a record. None means every class.
    format: str = ""
    path: str | None = None  # Where the image was found.

    @property
    def origin(self) -> tuple[str, str]:
        """Entries of one origin were written together: a file, or a folder of sidecars."""
        return self.format, os.path.dirname(self.source) if self.is_sidecar else self.source

    @property
    def is_background(self) -> bool:
        """Whether it stands for the annotation that an image without objects lacks."""
        return self.source == self.path

    @property
    def place(self) -> str:
        return f"{self.source}: {self.image}" if self.image else self.source

    @property
    def num_objects(self) -> int:
        return len(self.shapes) + len(self.unread)


@dataclass
class AnnotationFile:
    """One file's content."""

    entries: list[ImageEntry]
    classes: Sequence[str] = ()  # Those that the file lists, in order.
    category_ids: Mapping[str, int] = field(default_factory=dict)  # COCO's own, by class name.
    warnings: list[str] = field(default_factory=list)
    skeletons: Sequence[Skeleton] = ()  # Those that the file lists.


def class_name(value: object, place: str) -> str:
    name = str(value).strip() if isinstance(value, str | int | float) else ""
    if not name:
        raise UserError(f"{place} has no class name. Give it one, or remove it.")
    return unicodedata.normalize("NFC", name)


def image_name(value: object, place: str) -> str:
    name = "" if value is None else str(value).strip()
    if not name:
        raise UserError(f"{place} has no file name. Give it one, or remove it.")
    return name


def keyword(value: object) -> str:
    """Returns a word such as a shape's type or a split in plain lower case, however it is typed."""
    return unicodedata.normalize("NFKC", str(value)).strip().rstrip(".").lower()


def is_set(flag: object) -> bool:
    """Returns whether a flag such as iscrowd is on, as JSON, XML or a spreadsheet writes that."""
    return keyword(flag) in ("1", "1.0", "true", "yes")
