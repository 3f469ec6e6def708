"""Defines `DataSource`, which says where the user's labelled images are.

A `DataSource` is a path, a sequence of images in memory, or a group of such sources.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.data.ingest.reading_options import ReadingOptions


@dataclass(frozen=True, kw_only=True)
class MemoryItem:
    """One image of a `MemorySource`. Its labels are as the user gave them, and not yet checked."""

    image: bytes | NDArray[np.uint8]  # An image file's bytes, or RGB [H, W, 3].
    boxes: Any  # [N, 4].
    labels: Any  # [N]: class names or ids.
    masks: Any = None  # [N, H, W].
    segmentations: Any = None  # [N]: COCO's polygons or RLEs, in place of `masks`.
    keypoints: Any = None  # [N, K, 2], or [N, K, 3] with visibilities.
    is_crowd: Any = None  # [N].
    name: str = ""  # The image's file name, if it has one.
    split: str | None = None
    size: tuple[int, int] | None = None  # The height and width that the labels declare.


@dataclass(frozen=True, kw_only=True)
class MemorySource:
    """Labelled images in a Python sequence, which are loaded one at a time."""

    kind: str  # A word for messages, such as "arrays".
    length: int
    load: Callable[[int], MemoryItem]
    box_format: str  # A key of `arrays.BOX_FORMATS`.
    normalized: bool  # Whether coordinates are fractions of the image, and not pixels.
    class_names: Mapping[int, str] = field(default_factory=dict)  # By the ids in the labels.
    keypoint_names: Sequence[str] = ()

    def __str__(self) -> str:
        return f"<{self.kind}>"


@dataclass(frozen=True)
class SourceGroup:
    """One or more paths or in-memory data sets, with reading options that apply only to them."""

    parts: Sequence["DataSource"]
    options: ReadingOptions = field(default_factory=ReadingOptions)

    def __str__(self) -> str:
        return " + ".join(map(str, self.parts))


DataSource = str | MemorySource | SourceGroup


def leaves_of(source: DataSource) -> Iterator[str | MemorySource]:
    """Flattens nested `SourceGroup`s, and yields each path and in-memory data set in order."""
    if isinstance(source, SourceGroup):
        for part in source.parts:
            yield from leaves_of(part)
    else:
        yield source


def paths_in(source: DataSource) -> list[str]:
    """Returns all file and folder paths in `source`, including those in nested groups."""
    return [leaf for leaf in leaves_of(source) if isinstance(leaf, str)]


def is_plain(source: DataSource) -> bool:
    """Returns whether `source` has only paths: no in-memory data, and no options of its own."""
    if isinstance(source, SourceGroup):
        return not source.options and all(map(is_plain, source.parts))
    return isinstance(source, str)


def of_paths(paths: Sequence[str]) -> DataSource:
    """Returns a `DataSource` for one or more paths."""
    if len(paths) == 1:
        return paths[0]
    return SourceGroup(tuple(paths))
