"""Defines `Dataset`: labelled images from paths, from arrays or from another library."""

import collections
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from typing_extensions import Unpack

from object_detection._src.api.datasets import hugging_face, sequences, supervision
from object_detection._src.api.datasets.sample import Sample, loaded_sample
from object_detection._src.base import files, paths
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import with_options
from object_detection._src.base.wording import counted
from object_detection._src.data.ingest.labelled_data import read_labelled_data
from object_detection._src.data.ingest.reading_options import InterpretationOptions, ReadingOptions
from object_detection._src.data.sources import class_options
from object_detection._src.data.sources.description import DataSource, MemorySource, SourceGroup
from object_detection._src.inference.image_files import Channels

BoxFormat = Literal["xyxy", "xywh", "cxcywh", "yxyx"]
ClassNames = Sequence[str] | Mapping[int, str]
Data: TypeAlias = "str | os.PathLike[str] | Dataset | Sequence[str | os.PathLike[str] | Dataset]"


class Dataset:
    """Labelled images, for `fit`, `Detector.evaluate`, `inspect` and `convert`.

    The labels are validated when the data set is created. Only the labels are kept in memory.
    Indexing loads one image with its labels, as a `Sample`. Functions such as `fit` read the images
    again on every call.

    Example:
        data = object_detection.Dataset(["photos", "more.zip"], rename_classes={"Box": "box"})
        print(len(data), data.classes, data.splits)
        data[0]  # A notebook shows the image with its labels.
    """

    @with_options(ReadingOptions)
    def __init__(self, data: Data, **reading: Unpack[ReadingOptions]) -> None:
        """Reads labelled images from one data set, or from several that are combined.

        Args:
            data: A folder of labelled images, a zip file of one, a `data.yaml`, an annotation file
                or another `Dataset`. It may also be a list of these. The data sets in a list need
                not annotate the same classes.
            **reading: The options for reading labelled images.

        Raises:
            UserError: The data has a mistake that prevents its use.
        """
        source = _with_absolute_paths(as_source(data))
        if reading:
            source = SourceGroup([source], class_options.as_stored(reading))
        self._source: DataSource = source
        findings = Findings()
        with console(verbose=False):
            # A data set of background images may be joined with another one later.
            self._labelled = read_labelled_data(
                source, findings, {}, with_keypoints=True, earlier_classes=None, needs_objects=False
            )
            for sample in self._labelled.samples:
                sample.use("data set")
            self._labelled.record_unused_files()  # It warns of images without labels, for example.
            findings.report()

    @classmethod
    @with_options(InterpretationOptions)
    def from_arrays(
        cls,
        images: Any,
        boxes: Any,
        labels: Any,
        *,
        box_format: BoxFormat,
        normalized: bool = False,
        class_names: ClassNames | None = None,
        masks: Any = None,
        keypoints: Any = None,
        keypoint_names: Sequence[str] = (),
        split: str | Sequence[str | None] | None = None,
        channels: Channels = "rgb",
        **options: Unpack[InterpretationOptions],
    ) -> "Dataset":
        """Makes a data set from sequences that have one entry for each image.

        A sequence is anything with a length and indexing, so it may load its entries on demand.

        Args:
            images: Each is a uint8 array [H, W, 3], a PIL image, a path or an image file's bytes.
            boxes: For each image, its boxes [N, 4].
            labels: For each image, the class name or class id [N] of each box.
            box_format: The meaning of a box's four numbers: two corners ("xyxy"), the top left
                corner and the size ("xywh"), the centre and the size ("cxcywh"), or two corners
                with y first, as in TensorFlow ("yxyx").
            normalized: Whether coordinates are fractions of the image. By default they are pixels.
            class_names: The names of the class ids: a list for ids that count from 0, or a dict.
            masks: For each image, its masks [N, H, W] of 0 and 1.
            keypoints: For each image, its keypoints [N, K, 2], in the boxes' unit. They are x and
                y, or y and x for "yxyx". NaN marks a keypoint that is not labelled, as does a
                visibility of 0 in an array [N, K, 3].
            keypoint_names: The names of the K keypoints.
            split: The split of all images, such as "train" or "val", or a sequence with each
                image's split. Without splits, `fit` holds out a fifth of the images.
            channels: The channel order of image arrays: "rgb", or "bgr" as in OpenCV.
            **options: The options for interpreting labels.

        Example:
            data = Dataset.from_arrays([image], [[[10, 20, 50, 60]]], [["cat"]], box_format="xyxy")
        """
        items = sequences.Columns(
            image=images, boxes=boxes, labels=labels, masks=masks, keypoints=keypoints
        )
        return cls.from_sequence(
            items,
            box_format=box_format,
            normalized=normalized,
            class_names=class_names,
            keypoint_names=keypoint_names,
            split=split,
            channels=channels,
            **options,
        )

    @classmethod
    @with_options(InterpretationOptions)
    def from_sequence(
        cls,
        items: Any,
        *,
        box_format: BoxFormat,
        normalized: bool = False,
        class_names: ClassNames | None = None,
        keypoint_names: Sequence[str] = (),
        split: str | Sequence[str | None] | None = None,
        channels: Channels = "rgb",
        **options: Unpack[InterpretationOptions],
    ) -> "Dataset":
        """Makes a data set from a sequence of labelled images, such as a PyTorch-style data set.

        Args:
            items: Anything with a length and indexing. Each item is `(image, boxes, labels)`, or a
                dict with the keys "image", "boxes" and "labels", and optionally "masks" and
                "keypoints", or `(image, dict)`. An index must give the same item each time.
            box_format: As in `from_arrays`, which also describes the values in an item.
            normalized: As in `from_arrays`.
            class_names: As in `from_arrays`.
            keypoint_names: As in `from_arrays`.
            split: As in `from_arrays`.
            channels: As in `from_arrays`.
            **options: The options for interpreting labels.
        """
        source = MemorySource(
            kind="arrays",
            length=sequences.length_of(items, "items"),
            load=sequences.loader(items, split, channels),
            box_format=sequences.checked_box_format(box_format),
            normalized=normalized,
            class_names=sequences.names_by_id(class_names),
            keypoint_names=sequences.checked_keypoint_names(keypoint_names),
        )
        return cls._from_memory(source, options)

    @classmethod
    @with_options(InterpretationOptions)
    def from_supervision(
        cls, dataset: Any, *, split: str | None = None, **options: Unpack[InterpretationOptions]
    ) -> "Dataset":
        """Makes a data set from a `supervision.DetectionDataset`, with its masks.

        Args:
            dataset: The `DetectionDataset`.
            split: The split of all its images, such as "train" or "val".
            **options: The options for interpreting labels.
        """
        return cls._from_memory(supervision.source_of(dataset, split), options)

    @classmethod
    @with_options(InterpretationOptions)
    def from_hugging_face(
        cls,
        dataset: Any,
        *,
        box_format: BoxFormat,
        normalized: bool = False,
        class_names: ClassNames | None = None,
        keypoint_names: Sequence[str] = (),
        label_key: str | None = None,
        **options: Unpack[InterpretationOptions],
    ) -> "Dataset":
        """Makes a data set from a `datasets.Dataset` or a `datasets.DatasetDict`, with its splits.

        The data needs one image column, and a column "objects" with the keys "bbox" and "category"
        (or "label"). COCO's "segmentation", "keypoints" and "iscrowd" are read too.

        Args:
            dataset: The `Dataset` or `DatasetDict`.
            box_format: As in `from_arrays`. Hugging Face data sets do not store their box format,
                so look it up on the data set's page on the Hub. Most use COCO's "xywh".
            normalized: Whether coordinates are fractions of the image. By default they are pixels.
            class_names: The names of the class ids. By default those of the `ClassLabel` feature.
            keypoint_names: The names of the keypoints.
            label_key: The key of "objects" that holds the class, if it has another name.
            **options: The options for interpreting labels.
        """
        source = hugging_face.source_of(
            dataset,
            box_format=sequences.checked_box_format(box_format),
            normalized=normalized,
            class_names=sequences.names_by_id(class_names),
            keypoint_names=sequences.checked_keypoint_names(keypoint_names),
            label_key=label_key,
        )
        return cls._from_memory(source, options)

    @classmethod
    def _from_memory(cls, source: MemorySource, options: InterpretationOptions) -> "Dataset":
        if not source.length:
            raise UserError("The data set has no images. Give at least one image.")
        data: Any = source  # Only this module passes a `MemorySource`.
        return cls(data, **options)

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of their ids in a model that is trained on this data."""
        return list(self._labelled.names.values())

    @property
    def splits(self) -> dict[str, int]:
        """The number of images in each split that the data defines, such as "train" and "val"."""
        names = (name for sample in self._labelled.samples for name in sorted(sample.entry.splits))
        return dict(collections.Counter(names))

    def __len__(self) -> int:
        return len(self._labelled.samples)

    def __getitem__(self, index: int) -> Sample:
        """Loads one image with its labels."""
        return loaded_sample(self._labelled.samples[operator.index(index)], self._labelled)

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        text = f"{counted(len(self), 'image')}, {counted(len(self.classes), 'class')}"
        for name, count in self.splits.items():
            text += f", {name}: {count:,}"
        return f"<Dataset of {text}>"


def as_source(data: Data) -> DataSource:
    """Converts a user's data argument, from Python or the command line, to a `DataSource`.

    A single path stays a `str`, so that the caller can check whether it is a config or TFRecords.
    """
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    if isinstance(data, Dataset):
        return data._source
    if isinstance(data, MemorySource):
        return data
    if supervision.is_data_set(data):
        return supervision.source_of(data, None)
    if hugging_face.is_data_set(data):
        raise UserError(
            "A Hugging Face data set does not record its box format. Wrap it in "
            "`Dataset.from_hugging_face(data, box_format=...)`."
        )
    if not isinstance(data, list | tuple):
        raise UserError(
            f"The data must be a path, a `Dataset` or a list of these, not {type(data).__name__}. "
            "For images in memory, use `Dataset.from_arrays` or `Dataset.from_sequence`."
        )
    parts = list(map(as_source, data))
    if not parts:
        raise UserError("The list of data is empty. Give a path or a `Dataset`.")
    if len(parts) == 1:
        return parts[0]
    return SourceGroup(parts)


def _with_absolute_paths(source: DataSource) -> DataSource:
    """Returns `source` with paths that stay valid if the working folder changes."""
    if isinstance(source, str):
        paths.refuse_unusable(source)
        return files.absolute(source)
    if isinstance(source, SourceGroup):
        return SourceGroup(list(map(_with_absolute_paths, source.parts)), source.options)
    return source
