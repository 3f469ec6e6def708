"""Defines the common data classes that every annotation format is parsed into."""

import dataclasses
import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from object_detection._src.base.errors import UserError
from object_detection._src.structures.skeleton import Skeleton

Box = tuple[float, float, float, float]  # ymin, xmin, ymax, xmax.
Polygon = Sequence[float]  # x, y, x, y and so on.
# An object's segmentation: polygons in the same unit as its box, a COCO RLE, or a PNG mask.
Outline = Sequence[Polygon] | dict[str, Any] | bytes
# The kinds of information about an object that may be dropped when its annotation is read.
DroppedField = Literal["angle", "confidence", "keypoints", "record_keypoints", "mask", "weight"]

# LabelMe's reserved labels, which converters carry into other formats. Neither is a class.
IGNORE = "__ignore__"  # An ignored region for every class.
BACKGROUND = "_background_"  # A hole in an object.
UNNAMED_CLASS = "object"  # The class of objects whose labels name none.
# The visibility flags of a labelled keypoint in COCO and YOLO. 0 is a keypoint without a label.
OCCLUDED = 1
VISIBLE = 2
# A file whose description starts with these words is meant to hold a model's scores.
MODEL_LABELLED = "Model-labelled"


class Keypoint(NamedTuple):
    """A labelled keypoint, visible or occluded.

    `y` and `x` are in the same unit as the object's box: pixels, or fractions of the image size.
    """

    name: str
    y: float
    x: float


@dataclass(frozen=True)
class Shape:
    """One annotated object: its class, box, and optional segmentation and keypoints.

    Coordinates are in the annotation file's unit: pixels, or fractions of the image size.
    """

    name: str  # The class name.
    box: Box
    outline: Outline | None = None
    is_crowd: bool = False  # A crowd or an ignored region: neither an object nor background.
    # Whether only the iscrowd flag makes this shape a crowd. Some tools set it on ordinary objects.
    may_be_object: bool = False
    difficult: bool = False
    area: float = 0  # COCO's area field, in square pixels, or 0 if unknown.
    dropped: tuple[DroppedField, ...] = ()  # Information in the annotation that was not kept.
    keypoints: tuple[Keypoint, ...] = ()  # Empty unless `Folder.reads_keypoints` is set.
    occluded_keypoints: frozenset[str] = frozenset()  # The names of the hidden `keypoints`.
    # The confidence, between 0 and 1, that a model wrote into the label file. Training ignores it.
    score: float | None = None

    @property
    def completeness(self) -> int:
        """The object's number of keypoints, plus 1 if it has a polygon or a mask.

        When an object is annotated twice, the annotation with the higher count is kept.
        """
        return int(self.outline is not None) + len(self.keypoints)

    def keypoint_rows(self, names: Sequence[str]) -> list[tuple[float, float, int]]:
        """Returns (x, y, visibility) for each keypoint in `names`, or zeros if it is unlabelled.

        The visibility is COCO's: 1 for occluded and 2 for visible.
        """
        rows = {}
        for name, y, x in self.keypoints:
            visibility = OCCLUDED if name in self.occluded_keypoints else VISIBLE
            rows[name] = x, y, visibility
        return [rows.get(name, (0, 0, 0)) for name in names]

    def scaled(self, y_factor: float, x_factor: float) -> "Shape":
        """Returns a copy with the box, polygons, keypoints and area scaled by the given factors.

        RLE and PNG masks state their own image size, so they are not changed.
        """
        ymin, xmin, ymax, xmax = self.box
        outline = self.outline
        if isinstance(outline, list):
            factors = x_factor, y_factor
            outline = [
                [value * factors[index % 2] for index, value in enumerate(polygon)]
                for polygon in outline
            ]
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
    """The annotations of one image in one annotation file."""

    image: str  # The image's name or path, as written in the annotation file.
    source: str  # The path of the annotation file.
    shapes: list[Shape] = field(default_factory=list)
    size: tuple[int, int] | None = None  # The height and width that the file declares.
    unread: list[str] = field(default_factory=list)  # Objects with no box, such as lines.
    splits: set[str] = field(default_factory=set)
    in_fractions: bool = False  # Whether coordinates are fractions of the image, and not pixels.
    # The possible box formats, if the file does not state one. Until one is chosen, the boxes hold
    # the file's four numbers as if the format were "xyxy".
    box_formats: tuple[str, ...] = ()
    usual_box_format: str = ""  # The one of `box_formats` to use unless it clearly does not fit.
    # Whether the source is a COCO keypoints file, which may repeat objects of an instances file.
    is_keypoints_file: bool = False
    is_labelled: bool = True  # False for an image that a tool lists but nobody has labelled yet.
    # Whether the source is a sidecar: a file that annotates one image, and may be named after it.
    is_sidecar: bool = False
    alias: str = ""  # Another name that the image may have.
    # Returns the encoded image, if the image is embedded in the annotation file.
    read_embedded: Callable[[], bytes] | None = None
    source_digest: str = ""  # For a TFRecord entry, the SHA-256 of the original image file.
    # The classes that the image was labelled for. None means every class.
    labelled_classes: frozenset[str] | None = None
    format: str = ""  # The name of the annotation format.
    path: str | None = None  # Where the image was found.

    @property
    def origin(self) -> tuple[str, str]:
        """A key that is equal for all annotations that a labelling tool exported together.

        The key is (format name, path of the annotation file). For formats with one annotation file
        per image, the path is that of the file's folder.
        """
        if self.is_sidecar:
            return self.format, os.path.dirname(self.source)
        return self.format, self.source

    @property
    def is_background(self) -> bool:
        """Whether this is a placeholder for an image with no objects and no annotation file."""
        return self.source == self.path

    @property
    def place(self) -> str:
        """The annotation file's path and the image's name, as a location for error messages."""
        if self.image:
            return f"{self.source}: {self.image}"
        return self.source

    @property
    def num_objects(self) -> int:
        """The number of annotated objects, including those that have no box, such as lines."""
        return len(self.shapes) + len(self.unread)


@dataclass
class AnnotationFile:
    """The parsed content of one annotation file."""

    entries: list[ImageEntry]
    classes: Sequence[str] = ()  # The class names that the file declares, in order.
    category_ids: Mapping[str, int] = field(default_factory=dict)  # COCO ids, by class name.
    warnings: list[str] = field(default_factory=list)
    skeletons: Sequence[Skeleton] = ()  # The keypoint skeletons that the file declares.


def class_name(value: object, place: str) -> str:
    """Returns `value` as a class name, stripped of whitespace and Unicode-normalized (NFC).

    Raises `UserError` if the name is missing. The message starts with `place`, the value's location
    in the annotation file.
    """
    name = ""
    if isinstance(value, str | int | float):
        name = str(value).strip()
    if not name:
        raise UserError(f"{place} has no class name. Add a class name, or remove the entry.")
    return unicodedata.normalize("NFC", name)


def image_name(value: object, place: str) -> str:
    """Returns `value` as an image's file name, without surrounding whitespace.

    Raises `UserError` if the name is missing. The message starts with `place`, the value's location
    in the annotation file.
    """
    name = "" if value is None else str(value).strip()
    if not name:
        raise UserError(
            f"{place} has no file name. Add the image's file name, or remove the entry."
        )
    return name


def keyword(value: object) -> str:
    """Normalizes a word from an annotation file, such as "Polygon" or "Train", for comparison.

    The result is NFKC-normalized and in lower case, without outer spaces or trailing full stops.
    """
    return unicodedata.normalize("NFKC", str(value)).strip().rstrip(".").lower()


def is_set(flag: object) -> bool:
    """Returns whether a flag such as iscrowd is 1, 1.0, "true" or "yes" (case-insensitive)."""
    return keyword(flag) in ("1", "1.0", "true", "yes")
