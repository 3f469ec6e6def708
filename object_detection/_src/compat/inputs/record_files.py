"""Reads an input reader's files as a `tf.data.Dataset`, with TensorFlow ops only.

Python callbacks are avoided, because they would deadlock an iterator that is created inside a
`tf.function`: TensorFlow holds the GIL while it destroys such an iterator, and waits for threads
that need the GIL.
"""

import os
from collections.abc import Callable, Sequence

import tensorflow as tf

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.data.records.local_copies import NoRoomError, TemporaryFile, local_copies
from object_detection._src.data.records.record_files import holds_gzipped_records
from object_detection._src.loader.source_builder import check_input_paths
from object_detection.protos.input_reader_pb2 import InputReader

# Opens one file, whose path is a string tensor, as a data set of records.
FileReader = Callable[[tf.Tensor], tf.data.Dataset]
DatasetFunction = Callable[[tf.data.Dataset], tf.data.Dataset]

_without_autograph = tf.autograph.experimental.do_not_convert
# Copies of remote files are kept until the process exits, because a graph may read them until then.
_held_copies: set[TemporaryFile] = set()


def readable_files(patterns: Sequence[str]) -> list[list[str]]:
    """Expands each path or glob pattern to a list of files that TensorFlow can open.

    Remote files are copied to a temporary folder, because TensorFlow does not support most remote
    file systems. If the copies do not fit on the disk, the remote paths are returned unchanged. In
    that case, `UserError` is raised if TensorFlow does not support a path's URL scheme.
    """
    groups = [paths.expand(os.fspath(pattern)) for pattern in patterns]
    all_files = [path for group in groups for path in group]
    try:
        copies = local_copies(all_files)
    except NoRoomError as error:
        readable_schemes = (None, *tf.io.gfile.get_registered_schemes())
        for path in all_files:
            if files.scheme(path) not in readable_schemes:
                raise UserError(
                    f"TensorFlow cannot read {path} directly, and {error}. Set TMPDIR to a larger "
                    "disk, or mount the bucket."
                ) from None
        return groups
    _held_copies.update(copies.values())
    local_paths = {path: copy.path for path, copy in copies.items()}
    return [[local_paths.get(path, path) for path in group] for group in groups]


def sharding(context: tf.distribute.InputContext) -> DatasetFunction:
    """Returns a function that shards a data set, keeping only the current worker's shard."""
    return lambda dataset: dataset.shard(context.num_input_pipelines, context.input_pipeline_id)


def read_tfrecords(
    groups: Sequence[Sequence[str]], reader: InputReader, context: tf.distribute.InputContext | None
) -> tf.compat.v1.data.Dataset:
    """Reads plain or gzipped TFRecord files, and returns this worker's shard of the records.

    The data is sharded by file if each list in `groups` has at least as many files as there are
    workers. Otherwise it is sharded by record.

    Args:
        groups: One list of file paths for each `input_path` pattern in `reader`.
        reader: The input reader's config, with the shuffle and repeat settings.
        context: Identifies this worker. If it is None, the data is not sharded.
    """
    all_files = [path for group in groups for path in group]
    gzipped = [path for path in all_files if holds_gzipped_records(path)]

    def open_file(path: tf.Tensor) -> tf.data.Dataset:
        is_gzipped = tf.reduce_any(tf.equal(path, tf.constant(gzipped, tf.string)))
        return tf.data.TFRecordDataset(path, compression_type=tf.where(is_gzipped, "GZIP", ""))

    if context is None:
        return read_files(open_file, groups, reader)
    shard = sharding(context)
    if min(map(len, groups)) >= context.num_input_pipelines:
        return read_files(open_file, groups, reader, shard)
    return read_files(lambda path: shard(open_file(path)), groups, reader)


def read_files(
    open_file: FileReader,
    groups: Sequence[Sequence[str]],
    reader: InputReader,
    shard_files: DatasetFunction | None = None,
) -> tf.compat.v1.data.Dataset:
    """Returns the files' records, shuffled, repeated and sampled as `reader` specifies.

    Args:
        open_file: Opens one file.
        groups: One list of file paths for each `input_path` pattern in `reader`.
        reader: The input reader's settings.
        shard_files: Selects this worker's part of a data set of file names.
    """
    check_input_paths(reader, groups)
    weights = list(reader.sample_from_datasets_weights)
    if not weights:
        all_files = [path for group in groups for path in group]
        return _read_group(open_file, all_files, reader, shard_files)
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
    """Wraps `dataset` in a TF1 `Dataset`, which has methods like `make_initializable_iterator`."""
    once = tf.compat.v1.data.Dataset.from_tensors(0)
    return once.flat_map(_without_autograph(lambda _: dataset))
