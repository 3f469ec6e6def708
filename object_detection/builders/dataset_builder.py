"""Upstream's data set of string-keyed dicts, for users' own training and evaluation loops."""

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
    """Returns a dict per image, passed through the function. A batch is padded with zeros."""
    reader = input_reader_config
    if not isinstance(reader, InputReader):
        raise UserError(f"input_reader_config must be an InputReader, not {type(reader).__name__}.")
    for mistake in mistakes_in(reader):
        raise mistake
    patterns = reader.tf_record_input_reader.input_path
    data = build_records(reader, [paths.expand(pattern) for pattern in patterns], _parser(reader))
    _try_first_records(data.source)
    specs = _SPECS | _MASK_SPECS if reader.load_instance_masks else _SPECS
    # Workers must agree on the order, so that their shares do not overlap.
    order = data.order(0 if input_context else secrets.randbits(32))

    def load(position: int) -> list[Any]:
        record = data.source.load(order[int(position)])
        values = {} if record is None else _values(record)
        return [record is not None] + [_array(values.get(key), spec) for key, spec in specs.items()]

    def read(position: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
        types = [spec.dtype for spec in specs.values()]
        usable, *values = tf.numpy_function(load, [position], [tf.bool, *types])
        return tf.reshape(usable, []), {
            key: tf.ensure_shape(value, spec.shape)
            for (key, spec), value in zip(specs.items(), values, strict=True)
        }

    dataset = tf.data.Dataset.range(len(data.source) * reader.num_epochs or tf.int64.max)
    if input_context is not None:
        dataset = dataset.shard(input_context.num_input_pipelines, input_context.input_pipeline_id)
        batch_size = batch_size and input_context.get_per_replica_batch_size(batch_size)
    dataset = dataset.map(tf.autograph.experimental.do_not_convert(read), tf.data.AUTOTUNE)
    dataset = dataset.filter(_is_usable).map(_tensors)
    if transform_input_data_fn is not None:
        dataset = dataset.map(transform_input_data_fn, tf.data.AUTOTUNE)
    if batch_size:
        dataset = dataset.padded_batch(batch_size, drop_remainder=reader.drop_remainder)
    return dataset.prefetch(2)


def _try_first_records(source: RecordSource) -> None:
    """Raises a mistake that all records share as itself, which tf.data would wrap."""
    for number in source.numbers:
        record = source.load(number)
        if record is not None:
            return


def _is_usable(usable: tf.Tensor, tensors: Tensors) -> tf.Tensor:
    return usable


def _tensors(usable: tf.Tensor, tensors: Tensors) -> Tensors:
    return tensors


def _parser(reader: InputReader) -> ExampleParser:
    ids = read_label_map(reader.label_map_path).ids_by_text() if reader.label_map_path else {}
    return ExampleParser(ids, mask_type=mask_type_of(reader))


def _values(record: DecodedRecord) -> dict[str, Any]:
    example, instances = record.example, record.instances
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


def _array(value: Any, spec: tf.TensorSpec) -> Any:
    """Converts a value. None stands for that of a skipped record, which only needs to fit."""
    if spec.dtype == tf.string:
        return value or b""
    if value is None:
        value = np.zeros([size or 0 for size in spec.shape])
    return np.asarray(value, spec.dtype.as_numpy_dtype)
