"""Defines `SourceData`, the result of reading one of the user's data sets."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.ingest.discovery import Reading
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.structures.skeleton import Skeleton


@dataclass(frozen=True, kw_only=True)
class SourceData:
    """The images, annotations and class names that were read from one of the user's data sets.

    A data set, also called a source, is given as one path or as one sequence of images in memory.
    Only the images that passed the checks are included. The classes have no ids yet, because ids
    are assigned after all data sets are joined.
    """

    name: str  # A short name, unique among the sources that are read together.
    # What a later command recognizes the source by: its absolute path, or a hash in angle brackets.
    identity: str
    folder: Folder
    reading: Reading
    samples: Sequence[CheckedSample]
    listed_classes: Sequence[str]  # The class names that the source declares, in order.
    label_map: LabelMap | None  # It defines the class ids, unless classes are renamed or joined.
    # The error for each class that the source's label map lacks. Renaming the class mends it.
    unknown_classes: Mapping[str, str]
    category_ids: frozenset[tuple[str, int]]  # Pairs of a class name and its COCO category id.
    skeletons: Sequence[Skeleton]
    # If the source is one split of a data set, as photos/valid is, the path of that data set.
    split_of: str = ""

    def object_counts(self) -> collections.Counter[str]:
        """Counts the objects of each class, without crowds and ignored regions."""
        return collections.Counter(
            shape.name for sample in self.samples for shape in sample.objects
        )

    def class_names(self) -> list[str]:
        """Returns the class names that the files declare, then those that occur only on objects."""
        return list(dict.fromkeys([*self.listed_classes, *files_by_class(self.samples)]))


def files_by_class(samples: Iterable[CheckedSample]) -> dict[str, str]:
    """Maps each class that occurs in the data to the path of one annotation file that uses it."""
    parts = (part for sample in samples for part in sample.parts)
    return {shape.name: part.entry.source for part in parts for shape in part.shapes}


def stop_at_errors(findings: Findings) -> None:
    """Raises `UserError` if `findings` has collected any errors.

    The collected warnings are logged first, because they may explain the errors.
    """
    if findings.errors:
        findings.report()
