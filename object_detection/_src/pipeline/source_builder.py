"""`InputReader` to a source of decoded records, and the order to read it in."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.config.settings import enum_name, require
from object_detection._src.datasets.examples import ExampleParser, MaskType
from object_detection._src.datasets.records import RecordIndex
from object_detection._src.datasets.source import RecordSource
from object_detection._src.pipeline.order import RecordOrder
from object_detection.protos.input_reader_pb2 import InputReader


@dataclass(frozen=True)
class ReaderRecords:
    """The records that one input reader names."""

    reader: InputReader
    source: RecordSource
    groups: Sequence[Sequence[int]]  # The records in use, for each `input_path`.

    def order(self, seed: int) -> RecordOrder:
        weights = list(self.reader.sample_from_datasets_weights)
        return RecordOrder(self.groups, weights, seed, shuffle=self.reader.shuffle)


def mask_type_of(reader: InputReader) -> MaskType | None:
    if not reader.load_instance_masks:
        return None
    return "PNG_MASKS" if enum_name(reader, "mask_type") == "PNG_MASKS" else "NUMERICAL_MASKS"


def build_records(
    reader: InputReader,
    paths: Sequence[Sequence[str]],
    parser: ExampleParser,
    on_bytes: Callable[[int], object] = int,
) -> ReaderRecords:
    """`paths` holds the files that each `input_path` names."""
    require(paths, "tf_record_input_reader.input_path", "name at least one TFRecord file.")
    weights = reader.sample_from_datasets_weights
    require(
        not weights or (len(weights) == len(paths) and sum(weights) > 0),
        "sample_from_datasets_weights",
        f"they are {list(weights)}, for {len(paths)} input_path entries. "
        "Give one for each, and not all 0.",
    )
    index = RecordIndex([path for group in paths for path in group], on_bytes)
    numbers = range(0, len(index), reader.sample_1_of_n_examples)
    starts = [index.file_starts[file] for file in itertools.accumulate(map(len, paths), initial=0)]
    groups = []
    for group, (start, stop) in zip(paths, itertools.pairwise(starts), strict=True):
        if start == stop:
            size = sum(map(files.size, group))
            raise UserError(
                f"{', '.join(group[:3])} holds 0 records ({size} bytes). Write it again, and check "
                "that the converter finds your images and closes the file."
            )
        groups.append(range(start + -start % numbers.step, stop, numbers.step))
    return ReaderRecords(reader, RecordSource(index, parser, numbers), groups)
