"""Builds a `tf.data.Dataset` of upstream's tensor dicts for custom training and evaluation."""

import secrets
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base import paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.standard_fields import InputDataFields as Keys
from object_detection._src.config.label_map import read_label_map
from object_detection._src.datasets.examples import ExampleParser
from object_detection._src.datasets.source import DecodedRecord, RecordSource
from object_detection._src.models.builders.detector_builder import mistakes_in
from object_detection._src.pipeline.source_builder import build_records, mask_type_of
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.utils.dataset_util import make_initializable_iterator

__all__ = ["build", "make_initializable_iterator"]
Tensors = dict[str, tf.Tensor]

_SPECS = {
    Keys.image: tf.TensorSpec([None, None, 3], tf.uint8),
    Keys.source_id: tf.TensorSpec([], tf.string),
    Keys.filename: tf.TensorSpec([], tf.string),
    Keys.key: tf.TensorSpec([], tf.string),
    Keys.original_image_spatial_shape: tf.TensorSpec([2], tf.int32),
    Keys.num_groundtruth_boxes: tf.TensorSpec([], tf.int32),
    Keys.groundtruth_boxes: tf.TensorSpec([None, 4], tf.float32),
    Keys.groundtruth_classes: tf.TensorSpec([None], tf.int64),
    Keys.groundtruth_weights: tf.TensorSpec([None], tf.float32),
    Keys.groundtruth_is_crowd: tf.TensorSpec([None], tf.bool),
    Keys.groundtruth_area: tf.TensorSpec([None], tf.float32),
    Keys.groundtruth_difficult: tf.TensorSpec([None], tf.int64),
}
_MASK_SPECS = {Keys.groundtruth_instance_masks: tf.TensorSpec([None, None, None], tf.float32)}


def build(
    input_reader_config: InputReader,
    batch_size: int | None = None,
    transform_input_data_fn: Callable[[Tensors], Any] | None = None,
    input_context: tf.distribute.InputContext | None = None,
) -> tf.data.Dataset:
    """Builds a data set that reads the reader's TFRecords, and yields a dict of tensors per image.

    Args:
        input_reader_config: An input reader block of a pipeline config.
        batch_size: If given, images are batched and padded with zeros. With `input_context`, this
            is the global batch size.
        transform_input_data_fn: Applied to each image's dict before batching.
        input_context: Shards the records among the workers of a distribution strategy.

    Returns:
        A data set of dicts keyed by `InputDataFields`. The image is uint8 [H, W, 3], and the boxes
        are [N, 4] in normalized ymin, xmin, ymax, xmax. Bad records are skipped.
    """
    reader = input_reader_config
    if not isinstance(reader, InputReader):
        raise UserError(f"input_reader_config must be an InputReader, not {type(reader).__name__}.")
    for mistake in mistakes_in(reader):
        raise mistake
    patterns = reader.tf_record_input_reader.input_path
    data = build_records(
        reader, [paths.expand(pattern) for pattern in patterns], _build_parser(reader)
    )
    _load_first_usable_record(data.source)
    specs = _SPECS
    if reader.load_instance_masks:
        specs = _SPECS | _MASK_SPECS
    if input_context:
        seed = 0  # Workers must agree on the order, so that their shards do not overlap.
    else:
        seed = secrets.randbits(32)
    order = data.order(seed)

    def load(position: int) -> list[Any]:
        """Returns whether the record at `position` is usable, followed by one array per spec."""
        record = data.source.load(order[int(position)])
        values: dict[str, Any] = {}
        if record is not None:
            values = _record_values(record)
        arrays = [_to_array(values.get(key), spec) for key, spec in specs.items()]
        return [record is not None, *arrays]

    def read(position: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
        """Runs `load` as a TensorFlow op, and returns the usable flag and the dict of tensors."""
        types = [spec.dtype for spec in specs.values()]
        usable, *values = tf.numpy_function(load, [position], [tf.bool, *types])
        return tf.reshape(usable, []), {
            key: tf.ensure_shape(value, spec.shape)
            for (key, spec), value in zip(specs.items(), values, strict=True)
        }

    num_examples = len(data.source) * reader.num_epochs  # Zero epochs means repeat forever.
    dataset = tf.data.Dataset.range(num_examples or tf.int64.max)
    if input_context is not None:
        dataset = dataset.shard(input_context.num_input_pipelines, input_context.input_pipeline_id)
        if batch_size:
            batch_size = input_context.get_per_replica_batch_size(batch_size)
    dataset = dataset.map(tf.autograph.experimental.do_not_convert(read), tf.data.AUTOTUNE)
    dataset = dataset.filter(_is_usable).map(_tensors)
    if transform_input_data_fn is not None:
        dataset = dataset.map(transform_input_data_fn, tf.data.AUTOTUNE)
    if batch_size:
        dataset = dataset.padded_batch(batch_size, drop_remainder=reader.drop_remainder)
    return dataset.prefetch(2)


def _load_first_usable_record(source: RecordSource) -> None:
    """Loads records until one is usable, so that an error common to all records is raised early.

    Inside the pipeline, tf.data would wrap the error in an exception of its own.
    """
    for number in source.numbers:
        record = source.load(number)
        if record is not None:
            return


def _is_usable(usable: tf.Tensor, tensors: Tensors) -> tf.Tensor:
    return usable


def _tensors(usable: tf.Tensor, tensors: Tensors) -> Tensors:
    """Drops the `usable` flag from an element of the data set."""
    return tensors


def _build_parser(reader: InputReader) -> ExampleParser:
    """Returns a record parser for the reader's label map and mask type."""
    ids: dict[str, int] = {}
    if reader.label_map_path:
        ids = read_label_map(reader.label_map_path).ids_by_text()
    return ExampleParser(ids, mask_type=mask_type_of(reader))


def _record_values(record: DecodedRecord) -> dict[str, Any]:
    """Returns a decoded record's image, metadata and ground truth, keyed by `InputDataFields`."""
    example = record.example
    instances = record.instances
    return {
        Keys.image: record.image,
        Keys.source_id: example.source_id.encode(),
        Keys.filename: example.filename.encode(),
        Keys.key: example.key.encode(),
        Keys.original_image_spatial_shape: record.image.shape[:2],
        Keys.num_groundtruth_boxes: len(instances),
        Keys.groundtruth_boxes: instances.boxes,
        Keys.groundtruth_classes: instances.classes,
        Keys.groundtruth_weights: instances.weights,
        Keys.groundtruth_is_crowd: instances.is_crowd,
        Keys.groundtruth_area: instances.areas,
        Keys.groundtruth_difficult: instances.difficult,
        Keys.groundtruth_instance_masks: instances.masks,
    }


def _to_array(value: Any, spec: tf.TensorSpec) -> Any:
    """Converts `value` to the dtype of `spec`.

    None, the value for a skipped record, becomes a placeholder that fits the spec's shape.
    """
    if spec.dtype == tf.string:
        return value or b""
    if value is None:
        value = np.zeros([size or 0 for size in spec.shape])
    return np.asarray(value, spec.dtype.as_numpy_dtype)
