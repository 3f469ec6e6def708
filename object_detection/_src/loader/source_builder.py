"""Opens the TFRecord files of an `InputReader` config, and sets the order of reading them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.config.settings import enum_name, require
from object_detection._src.data.records.examples import ExampleParser, MaskType
from object_detection._src.data.records.record_files import RecordIndex
from object_detection._src.data.records.source import RecordSource
from object_detection._src.loader.class_balance import record_repeat_factors
from object_detection._src.loader.order import RecordOrder
from object_detection.protos.input_reader_pb2 import InputReader


@dataclass(frozen=True)
class ReaderRecords:
    """The TFRecord data that one `InputReader` config refers to.

    `source` loads and decodes a record by its index. `groups` lists, for each `input_path` entry of
    the config, the indices of the records to read.
    """

    reader: InputReader
    source: RecordSource
    groups: Sequence[Sequence[int]]  # For each `input_path`, the numbers of the records in use.

    def order(self, seed: int, *, balances_classes: bool = False) -> RecordOrder:
        """Returns the training order, using the reader's shuffle setting and dataset weights.

        With `balances_classes`, images with rare classes are repeated. Finding those images reads
        every record once.
        """
        weights = list(self.reader.sample_from_datasets_weights)
        factors = None
        if balances_classes:
            factors = record_repeat_factors(self.source)
        return RecordOrder(
            self.groups, weights, seed, shuffle=self.reader.shuffle, repeat_factors=factors
        )


def mask_type_of(reader: InputReader) -> MaskType | None:
    """Returns the format of the records' instance masks, or None if the reader loads no masks."""
    if not reader.load_instance_masks:
        return None
    if enum_name(reader, "mask_type") == "PNG_MASKS":
        return "PNG_MASKS"
    return "NUMERICAL_MASKS"


def build_records(
    reader: InputReader,
    paths: Sequence[Sequence[str]],
    parser: ExampleParser,
    on_bytes: Callable[[int], object] = int,
) -> ReaderRecords:
    """Indexes an input reader's TFRecord files, and returns their records.

    Args:
        reader: The input reader's config.
        paths: For each of the reader's `input_path` entries, the files that the entry matches.
        parser: Parses a serialized record.
        on_bytes: A progress callback, which is called with the number of bytes just indexed.

    Raises:
        UserError: If there is no `input_path`, an entry has no records, or
            `sample_from_datasets_weights` does not have one weight per entry and a positive sum.
    """
    check_input_paths(reader, paths)
    index = RecordIndex([path for group in paths for path in group], on_bytes)
    numbers = range(0, len(index), reader.sample_1_of_n_examples)
    first_files = itertools.accumulate(map(len, paths), initial=0)
    starts = [index.file_starts[file] for file in first_files]
    groups = []
    for group, (start, stop) in zip(paths, itertools.pairwise(starts), strict=True):
        if start == stop:
            size = sum(map(files.size, group))
            raise UserError(
                f"The input {', '.join(group[:3])} holds 0 records ({size} bytes). Write the "
                "records again, and check that the conversion script finds your images and "
                "closes the file."
            )
        first_sampled = start + -start % numbers.step  # Rounded up to a multiple of the step.
        groups.append(range(first_sampled, stop, numbers.step))
    return ReaderRecords(reader, RecordSource(index, parser, numbers), groups)


def check_input_paths(reader: InputReader, paths: Sequence[Sequence[str]]) -> None:
    """Checks an input reader's `input_path` and `sample_from_datasets_weights` settings.

    Args:
        reader: The input reader's config.
        paths: For each of the reader's `input_path` entries, the files that the entry matches.

    Raises:
        UserError: If there is no `input_path`. Also if sampling weights are given, but there is not
            exactly one per entry, or their sum is not positive.
    """
    require(
        paths,
        "tf_record_input_reader.input_path",
        "no path is set. Give at least one TFRecord file.",
    )
    weights = reader.sample_from_datasets_weights
    require(
        not weights or (len(weights) == len(paths) and sum(weights) > 0),
        "sample_from_datasets_weights",
        f"the weights are {list(weights)}, for {len(paths)} input_path entries. Give one weight "
        "per entry, with at least one above 0.",
    )
