"""Builds a `tf.data.Dataset` of decoded records, for custom training and evaluation loops.

The data sets consist of TensorFlow ops only, so they also work inside a `tf.function` and in a TF1
graph. They have TF1's methods too, such as `make_initializable_iterator`.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from object_detection._src.compat.inputs import record_files
from object_detection._src.compat.inputs.features import Tensors
from object_detection._src.compat.inputs.record_checks import check_records
from object_detection._src.compat.inputs.record_files import DatasetFunction, FileReader
from object_detection._src.structures.standard_fields import InputDataFields as Keys
from object_detection.builders import decoder_builder
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.utils.dataset_util import make_initializable_iterator

__all__ = ["build", "make_initializable_iterator", "read_dataset", "shard_function_for_context"]


def build(
    input_reader_config: InputReader,
    batch_size: int | None = None,
    transform_input_data_fn: Callable[[Tensors], Any] | None = None,
    input_context: tf.distribute.InputContext | None = None,
    reduce_to_frame_fn: Callable[..., tf.data.Dataset] | None = None,
) -> tf.data.Dataset:
    """Builds a data set that reads TFRecords, and yields a dict of tensors for each image.

    Args:
        input_reader_config: An input reader block of a pipeline config, which names the TFRecords.
        batch_size: If given, images are batched and padded with zeros. With `input_context`, this
            is the global batch size.
        transform_input_data_fn: Applied to each image's dict before batching.
        input_context: Shards the records among the workers of a distribution strategy.
        reduce_to_frame_fn: A function that transforms the data set of decoded records. It is called
            as `reduce_to_frame_fn(dataset, map_fn, batch_size, input_reader_config)`. It can call
            `map_fn(dataset, fn)` to run `dataset.map(fn)` in parallel.

    Returns:
        A data set of the dicts that `TfExampleDecoder.decode` returns, each with
        `num_groundtruth_boxes` added. Unlike in the trainer, invalid records are neither repaired
        nor skipped.

    Raises:
        UserError: A setting is wrong, a file is missing or damaged, or the first records cannot be
            parsed with the reader's settings.
    """
    reader = input_reader_config
    decoder = decoder_builder.build(reader)
    groups = record_files.readable_files(reader.tf_record_input_reader.input_path)
    check_records(reader, groups)
    if input_context and batch_size:
        batch_size = input_context.get_per_replica_batch_size(batch_size)

    @tf.autograph.experimental.do_not_convert
    def decode(record: tf.Tensor) -> Tensors:
        tensors = decoder.decode(record)
        return tensors | {Keys.num_groundtruth_boxes: tf.shape(tensors[Keys.groundtruth_boxes])[0]}

    dataset = record_files.read_tfrecords(groups, reader, input_context)
    if reader.sample_1_of_n_examples > 1:
        dataset = dataset.shard(reader.sample_1_of_n_examples, 0)
    dataset = _map(dataset, decode)
    if reduce_to_frame_fn:
        dataset = reduce_to_frame_fn(dataset, _map, batch_size, reader)
    if transform_input_data_fn:
        dataset = _map(dataset, transform_input_data_fn)
    if batch_size:
        dataset = dataset.padded_batch(batch_size, drop_remainder=reader.drop_remainder)
    return dataset.prefetch(reader.num_prefetch_batches)


def read_dataset(
    file_read_func: FileReader,
    input_files: Sequence[str] | str,
    config: InputReader,
    filename_shard_fn: DatasetFunction | None = None,
) -> tf.data.Dataset:
    """Returns the undecoded records of some files, shuffled and repeated as `config` says.

    Args:
        file_read_func: Opens one file as a data set, as `tf.data.TFRecordDataset` does.
        input_files: Paths or glob patterns. If `config` sets `sample_from_datasets_weights`, each
            path or pattern has one weight, and records are drawn from it in proportion to that
            weight.
        config: An input reader block. Its own `input_path` is not used.
        filename_shard_fn: Selects this worker's files. `shard_function_for_context` returns such a
            function.
    """
    if isinstance(input_files, str | os.PathLike):
        input_files = [input_files]
    groups = record_files.readable_files(input_files)
    return record_files.read_files(file_read_func, groups, config, filename_shard_fn)


def shard_function_for_context(
    input_context: tf.distribute.InputContext | None,
) -> DatasetFunction | None:
    """Returns a function that keeps only the current worker's shard of a data set.

    Returns None if `input_context` is None.
    """
    if input_context is None:
        return None
    return record_files.sharding(input_context)


def _map(
    dataset: tf.data.Dataset,
    fn_to_map: Callable[[Any], Any],
    batch_size: int | None = None,
    input_reader_config: InputReader | None = None,
) -> tf.data.Dataset:
    """Maps `fn_to_map` over `dataset` in parallel.

    `batch_size` and `input_reader_config` are unused. They are accepted because a user's
    `reduce_to_frame_fn` passes them when it calls this function.
    """
    return dataset.map(fn_to_map, tf.data.AUTOTUNE)
