"""Reads an input reader's files as a `tf.data.Dataset`, with TensorFlow ops only.

A Python callback would deadlock an iterator that a `tf.function` owns: TensorFlow destroys such an
iterator while holding Python's global lock, and waits for threads that need that lock.
"""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence

import tensorflow as tf

from object_detection._src.base import files, paths, progress
from object_detection._src.base.errors import UserError
from object_detection._src.config.settings import require
from object_detection._src.datasets.records import starts_a_record
from object_detection.protos.input_reader_pb2 import InputReader

# Opens one file, whose path is a string tensor, as a data set of records.
FileReader = Callable[[tf.Tensor], tf.data.Dataset]
DatasetFunction = Callable[[tf.data.Dataset], tf.data.Dataset]

_without_autograph = tf.autograph.experimental.do_not_convert
_GZIP_MAGIC = b"\x1f\x8b"
_RECORD_HEADER_BYTES = 12


def readable_files(patterns: Sequence[str]) -> list[list[str]]:
    """Returns, for each path or pattern, the matching files at paths that TensorFlow can open.

    Remote files are copied to a temporary folder, because TensorFlow lacks most remote file
    systems. If the files do not fit there, TensorFlow reads them in place if it can.
    """
    groups = [paths.expand(os.fspath(pattern)) for pattern in patterns]
    remote = [path for group in groups for path in group if files.scheme(path)]
    if not remote:
        return groups
    needed_bytes = sum(map(files.size, remote))
    folder = _folder_of_copies()
    if needed_bytes <= shutil.disk_usage(folder).free / 2:
        return [[_local_copy(path) for path in group] for group in groups]
    for path in remote:
        if files.scheme(path) not in tf.io.gfile.get_registered_schemes():
            raise UserError(
                f"TensorFlow cannot read {path} directly, and {os.path.dirname(folder)} has no "
                f"room to copy {progress.size(needed_bytes)} of records. Set TMPDIR to a larger "
                "disk, or mount the bucket."
            )
    return groups


@functools.cache
def _folder_of_copies() -> str:
    """Returns a temporary folder that lasts as long as the process, as a graph may."""
    folder = tempfile.mkdtemp(prefix="records-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _local_copy(path: str) -> str:
    """Downloads a remote file and returns the copy's path, or returns a local path unchanged.

    A new copy replaces any earlier copy of the same file, so repeated calls take no more space.
    """
    if not files.scheme(path):
        return path
    digest = hashlib.sha256(path.encode()).hexdigest()[:16]
    copy = os.path.join(_folder_of_copies(), f"{digest}-{os.path.basename(path)}")
    draft = f"{copy}.partial"
    try:
        files.copy(path, draft)
        files.commit(draft, copy)
    except OSError as error:
        raise UserError(f"{path} cannot be copied to {copy}: {error.strerror}.") from None
    return copy


def sharding(context: tf.distribute.InputContext) -> DatasetFunction:
    """Returns a function that selects one worker's part of a data set."""
    return lambda dataset: dataset.shard(context.num_input_pipelines, context.input_pipeline_id)


def read_tfrecords(
    groups: Sequence[Sequence[str]], reader: InputReader, context: tf.distribute.InputContext | None
) -> tf.compat.v1.data.Dataset:
    """Returns one worker's records from TFRecord files, each of which is plain or in GZIP.

    Workers divide the files among themselves. If there are too few files for that, they divide the
    records of each file. `groups` and `reader` are as in `read_files`.
    """
    all_files = [path for group in groups for path in group]
    gzipped = [path for path in all_files if _is_gzipped(path)]

    def open_file(path: tf.Tensor) -> tf.data.Dataset:
        is_gzipped = tf.reduce_any(tf.equal(path, tf.constant(gzipped, tf.string)))
        return tf.data.TFRecordDataset(path, compression_type=tf.where(is_gzipped, "GZIP", ""))

    if context is None:
        return read_files(open_file, groups, reader)
    shard = sharding(context)
    if min(map(len, groups)) >= context.num_input_pipelines:
        return read_files(open_file, groups, reader, shard)
    return read_files(lambda path: shard(open_file(path)), groups, reader)


def _is_gzipped(path: str) -> bool:
    header = files.read(path, _RECORD_HEADER_BYTES)
    # A plain file starts with its first record's length, which may equal the magic number.
    return header.startswith(_GZIP_MAGIC) and not starts_a_record(header)


def read_files(
    open_file: FileReader,
    groups: Sequence[Sequence[str]],
    reader: InputReader,
    shard_files: DatasetFunction | None = None,
) -> tf.compat.v1.data.Dataset:
    """Returns the records of some files, shuffled, repeated and mixed as an input reader says.

    Args:
        open_file: Opens one file.
        groups: The files of each of the reader's `input_path` entries.
        reader: The input reader's settings.
        shard_files: Selects this worker's part of a data set of file names.
    """
    require(groups, "tf_record_input_reader.input_path", "it is not set. Name a TFRecord file.")
    weights = list(reader.sample_from_datasets_weights)
    if not weights:
        all_files = [path for group in groups for path in group]
        return _read_group(open_file, all_files, reader, shard_files)
    require(
        len(weights) == len(groups) and sum(weights) > 0,
        "sample_from_datasets_weights",
        f"{weights} does not fit the {len(groups)} input_path entries. Give one weight for each "
        "entry, and at least one weight above 0.",
    )
    datasets = [_read_group(open_file, group, reader, shard_files) for group in groups]
    return with_tf1_methods(tf.data.Dataset.sample_from_datasets(datasets, weights))


def _read_group(
    open_file: FileReader,
    group: Sequence[str],
    reader: InputReader,
    shard_files: DatasetFunction | None,
) -> tf.compat.v1.data.Dataset:
    """Returns the interleaved records of some files. Each epoch holds every record once."""
    names = tf.data.Dataset.from_tensor_slices(list(group))
    if shard_files:
        names = shard_files(names)  # Before shuffling, which differs between workers.
    if reader.shuffle:
        names = names.shuffle(len(group))
    dataset = names.interleave(
        _without_autograph(lambda path: open_file(path)),
        cycle_length=max(min(reader.num_readers, len(group)), 1),
        block_length=max(reader.read_block_length, 1),
    )
    if reader.shuffle:
        dataset = dataset.shuffle(max(reader.shuffle_buffer_size, 1))
    return with_tf1_methods(dataset.repeat(reader.num_epochs or None))


def with_tf1_methods(dataset: tf.data.Dataset) -> tf.compat.v1.data.Dataset:
    """Returns the same elements as a TF1 data set, which has `make_initializable_iterator`."""
    once = tf.compat.v1.data.Dataset.from_tensors(0)
    return once.flat_map(_without_autograph(lambda _: dataset))
