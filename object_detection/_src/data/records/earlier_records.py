"""Reads and copies an earlier training run's TFRecords, for reuse together with new data."""

import collections
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from object_detection._src.artifacts.training_images import TrainingImages, image_key
from object_detection._src.base.progress import Counter
from object_detection._src.config.label_map import LabelMap
from object_detection._src.data.images.codec import BadImageError, inspect_image, thumbnail_of
from object_detection._src.data.records import provenance
from object_detection._src.data.records.examples import Example, ExampleParser
from object_detection._src.data.records.record_files import BadRecordError, RecordIndex
from object_detection._src.data.records.writer import LabelledImage, to_example, write_records
from object_detection._src.data.splits import near_copies
from object_detection._src.structures.instances import Instances
from object_detection.protos.input_reader_pb2 import InputReader

_SHARD_BYTES = 128 * 2**20


@dataclass(frozen=True)
class EarlierRecord:
    """The annotations in one TFRecord example from an earlier training run, without pixels."""

    number: int  # The record's number in its `RecordIndex`.
    source_digest: str  # The SHA-256 of the original image file.
    instances: Instances  # The objects of `labelled_classes`.
    labelled_classes: frozenset[int]  # The ids of the classes that the image was labelled for.

    @property
    def key(self) -> bytes:
        """The short hash that identifies the original image file."""
        return image_key(self.source_digest)


@dataclass(frozen=True)
class EarlierRecords:
    """The TFRecord examples of an earlier run's training set or evaluation set."""

    index: RecordIndex
    parser: ExampleParser
    records: Sequence[EarlierRecord]

    @classmethod
    def open(cls, reader: InputReader, label_map: LabelMap) -> "EarlierRecords":
        """Loads the annotations from the TFRecord files in an input reader config.

        Raises `UserError` if the files cannot be opened.
        """
        index = provenance.open_records([reader])
        parser = ExampleParser(label_map.ids_by_text())
        numbers = range(0, len(index), reader.sample_1_of_n_examples)
        records = []
        for number, digest in provenance.source_digests(index, numbers).items():
            try:
                example = parser(index.read(number))
            except BadRecordError:
                continue  # The earlier run skipped it too.
            labelled = example.labelled_classes or frozenset(label_map.names())
            records.append(EarlierRecord(number, digest, example.instances, labelled))
        return cls(index, parser, records)

    def __len__(self) -> int:
        return len(self.records)

    def objects_by_class(self) -> collections.Counter[int]:
        """Counts the objects of each class id, not counting ignored regions (weight 0)."""
        counts = collections.Counter[int]()
        for record in self.records:
            counts.update(record.instances.classes[record.instances.weights > 0].tolist())
        return counts

    def superseded_by(self, classes_by_key: Mapping[bytes, frozenset[int]]) -> "EarlierRecords":
        """Returns these records, minus the annotations that a new data set replaces.

        If a record's image is also in the new data, the record loses its objects of the classes
        that the new annotations cover. If the record's own annotations cover no further class, the
        whole record is dropped.

        Args:
            classes_by_key: Maps the file hash (`image_key`) of each image in the new data to the
                ids of the classes that its annotations cover.
        """
        kept = []
        for record in self.records:
            if record.key not in classes_by_key:
                kept.append(record)
                continue
            labelled = record.labelled_classes - classes_by_key[record.key]
            if labelled:
                instances = _select_classes(record.instances, labelled)
                kept.append(replace(record, instances=instances, labelled_classes=labelled))
        return replace(self, records=kept)

    def without(self, images: TrainingImages) -> "EarlierRecords":
        """Returns these records, minus those whose image is a copy or near-copy of one in `images`.

        Records whose image cannot be decoded are dropped too.
        """
        records = []
        appearances = []
        for record in self.records:
            try:
                thumbnail = thumbnail_of(self._example(record).encoded_image)
            except BadImageError:
                continue
            if record.key not in images.keys:
                records.append(record)
                appearances.append(near_copies.appearance_of(thumbnail, record.instances.boxes))
        if not records:
            return replace(self, records=[])
        is_copy = near_copies.has_match(np.array(appearances), images.appearances, near_copies.COPY)
        return replace(self, records=list(itertools.compress(records, ~is_copy)))

    def write(self, stem: str, names: Mapping[int, str], parser: ExampleParser) -> list[str]:
        """Copies the records into new TFRecord shards, and returns the shards' paths.

        Args:
            stem: The prefix of each shard's path.
            names: The new run's class names, by id. The earlier classes have kept their ids.
            parser: The new run's parser, which decides whether masks and keypoints are copied.
        """
        source = replace(self, parser=replace(parser, ids_by_text=self.parser.ids_by_text))
        num_bytes = self.index.num_bytes * len(self) / max(len(self.index), 1)
        count = min(math.ceil(num_bytes / _SHARD_BYTES), len(self))
        shards = [f"{stem}-{number:05d}-of-{count:05d}.record" for number in range(count)]
        for number, shard in enumerate(shards):
            images = source._images(self.records[number::count], names)
            write_records(shard, map(to_example, images))
        return shards

    def _images(
        self, records: Sequence[EarlierRecord], names: Mapping[int, str]
    ) -> Iterator[LabelledImage]:
        """Yields the image and labels of each record, ready to write. Bad records are skipped."""
        for record in Counter("Copying earlier records", len(records)).over(records):
            try:
                example = self._example(record)
                size = inspect_image(example.encoded_image, thorough=False)
            except BadRecordError:
                continue
            instances = _select_classes(example.instances, record.labelled_classes)
            yield LabelledImage(
                example.filename,
                example.encoded_image,
                height=size.height,
                width=size.width,
                instances=replace(instances, names=[names[id_] for id_ in instances.classes]),
                source_id=f"earlier/{example.source_id or example.filename}",
                source_digest=record.source_digest,
                labelled_classes=record.labelled_classes,
            )

    def _example(self, record: EarlierRecord) -> Example:
        return self.parser(self.index.read(record.number))


def _select_classes(instances: Instances, classes: frozenset[int]) -> Instances:
    """Returns the objects of the given classes, and all ignored regions (weight 0) of any class."""
    return instances.select(np.isin(instances.classes, list(classes)) | (instances.weights == 0))
