"""Defines the input (`LabelSet`) and the interface (`LabelWriter`) of the annotation writers."""

import collections
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from object_detection._src.base.findings import Findings
from object_detection._src.data.formats.annotations import Shape
from object_detection._src.structures.masks import Size
from object_detection._src.structures.skeleton import Skeleton


class Category(NamedTuple):
    """One class of the data set."""

    class_id: int  # In the label map.
    coco_id: int
    name: str


class Label(NamedTuple):
    """One annotated object to write: its class id, and its shape in pixel coordinates.

    If the shape has a segmentation, that is either polygons or a COCO RLE.
    """

    class_id: int
    shape: Shape


@dataclass(frozen=True)
class ImageLabels:
    """The labels of one image, in pixels, after its EXIF orientation has been applied."""

    path: str  # Within the format's image folder. No two paths are equal without their extensions.
    size: Size
    labels: Sequence[Label]
    splits: frozenset[str] = frozenset()  # Each name is usable as a file name.
    # The names of the classes that the image was labelled for. None means every class.
    labelled_classes: frozenset[str] | None = None

    @property
    def stem(self) -> str:
        """The image's path without the extension."""
        return posixpath.splitext(self.path)[0]


@dataclass(frozen=True)
class LabelSet:
    """The labelled images and the classes of a data set that is to be written."""

    images: Sequence[ImageLabels]
    categories: Sequence[Category]  # All classes, with objects or not.
    origin: str  # One line of text that says where the labels come from.
    skeleton: Skeleton | None = None

    @property
    def by_split(self) -> dict[str, list[ImageLabels]]:
        """The images of each split. An image may be in several splits, or in none."""
        members = collections.defaultdict(list)
        for image in self.images:
            for split in sorted(image.splits):
                members[split].append(image)
        return dict(members)

    def warn_where(self, test: Callable[[Shape], object], message: str, findings: Findings) -> None:
        """Warns with `message` about each image that has an object for which `test` is true."""
        for image in self.images:
            if any(test(label.shape) for label in image.labels):
                findings.warn(message, image.path)

    def warn_of_partly_labelled_images(self, consequence: str, findings: Findings) -> None:
        """Warns about each image in which only some of the data set's classes were annotated.

        `consequence` ends the warning, and says what happens to such images in the output format.
        """
        for image in self.images:
            if image.labelled_classes is not None:
                findings.warn(
                    f"Some images were labelled for only some classes. {consequence}", image.path
                )


Files = Iterator[tuple[str, str | bytes]]  # Paths within the data set's folder, and their content.


class LabelWriter(NamedTuple):
    """Describes how to write a data set in one annotation format.

    Attributes:
        image_folder: The images' folder, relative to the data set's folder.
        files: A function that yields the name and content of each label file, and warns of labels
            that the format cannot store.
        trains_by_split: Whether the tools that train on this format need a "train" and a "val"
            split, each with its own folder of images.
    """

    image_folder: str
    files: Callable[[LabelSet, Findings], Files]
    trains_by_split: bool = False
