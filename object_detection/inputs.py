"""Builds data sets of (features, labels) batches in upstream's format, for custom loops.

The batches come from the same input pipeline that the trainer uses. The data set must be built in
eager mode, outside any `tf.function`. A `tf.function` can then iterate over the data set, or take
its iterator.

`features` is a dict with `image` (normalized for the model), `true_image_shape` and, in evaluation,
`original_image_spatial_shape`. `labels` is a dict with `num_groundtruth_boxes`,
`groundtruth_boxes` (normalized ymin, xmin, ymax, xmax), `groundtruth_classes` (one-hot) and
`groundtruth_weights`, plus `groundtruth_instance_masks` and `groundtruth_keypoints` if the model
uses them. Labels are padded to `max_number_of_boxes`, or further if an image has more boxes.
"""

import contextlib
import functools
import secrets
from collections.abc import Callable, Generator, Mapping
from typing import Any

import tensorflow as tf

from object_detection._src.assembly import feeding
from object_detection._src.assembly.inputs import JobInputs
from object_detection._src.assembly.job import Job
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.loader.batches import EvaluationBatches
from object_detection._src.loader.order import WHOLE, Shard
from object_detection._src.models.builders.detector_builder import Model, build_model
from object_detection._src.models.families import settle
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import Batch
from object_detection._src.structures.standard_fields import InputDataFields as Keys
from object_detection.protos.eval_pb2 import EvalConfig
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.protos.model_pb2 import DetectionModel
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.protos.train_pb2 import TrainConfig

__getattr__ = other_names(__name__, "Use train_input or eval_input, which return batched datasets.")
Pair = tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]


def train_input(
    train_config: TrainConfig,
    train_input_config: InputReader,
    model_config: DetectionModel,
    model: Any = None,
    params: Mapping[str, int] | None = None,
    input_context: tf.distribute.InputContext | None = None,
) -> tf.data.Dataset:
    """Returns a data set of augmented (features, labels) batches for training.

    The data set repeats forever, unless the reader sets `num_epochs`.

    Args:
        train_config: The config's `train_config` block, with the batch size and the augmentation.
        train_input_config: The config's `train_input_reader` block.
        model_config: The config's `model` block, which decides resizing and normalization.
        model: Has no effect.
        params: May hold a "batch_size" that overrides the config's batch size.
        input_context: Shards the data among the workers of a distribution strategy.
    """
    config = TrainEvalPipelineConfig(
        model=model_config, train_config=train_config, train_input_reader=train_input_config
    )
    settings = config.train_config  # A copy, so the caller's message is not modified.
    built_model, job_inputs = _open_inputs(config, trains=True)
    data = job_inputs.training
    assert data is not None
    batch_size = (params or {}).get("batch_size", settings.batch_size)
    settings.batch_size = batch_size
    seed = secrets.randbits(32)
    shard = WHOLE
    if input_context:
        seed = 0  # Workers must agree on the order, so that their shards do not overlap.
        shard = Shard(input_context.input_pipeline_id, input_context.num_input_pipelines)
        settings.batch_size = input_context.get_per_replica_batch_size(batch_size) * shard.total

    def pairs() -> Generator[Pair, None, None]:
        source = feeding.resolve_input(data, built_model, settings, seed=seed)
        with contextlib.closing(source.open_batches(first_batch=0, shard=shard)) as batches:
            for batch in batches:
                yield _to_features_and_labels(batch, built_model, train_input_config)

    steps = train_input_config.num_epochs * len(data.data.source) // settings.batch_size
    dataset = _dataset_from_generator(pairs, built_model)
    if train_input_config.num_epochs:
        return dataset.take(steps)
    return dataset


def eval_input(
    eval_config: EvalConfig,
    eval_input_config: InputReader,
    model_config: DetectionModel,
    model: Any = None,
    params: Mapping[str, int] | None = None,
    input_context: tf.distribute.InputContext | None = None,
) -> tf.data.Dataset:
    """Returns a data set of (features, labels) batches that covers each record once, in order.

    `eval_config` and `eval_input_config` are the config's `eval_config` and `eval_input_reader`
    blocks. The other arguments are as in `train_input`.
    """
    config = TrainEvalPipelineConfig(
        model=model_config, eval_config=eval_config, eval_input_reader=[eval_input_config]
    )
    built_model, job_inputs = _open_inputs(config, trains=False)
    (data,) = job_inputs.evaluation
    batch_size = (params or {}).get("batch_size", eval_config.batch_size)
    source = data.data.source
    if input_context:
        source.numbers = source.numbers[
            input_context.input_pipeline_id :: input_context.num_input_pipelines
        ]

    def pairs() -> Generator[Pair, None, None]:
        batching = feeding.batching_for(data, built_model, batch_size)
        for records, batch in EvaluationBatches(source, batching):
            features, labels = _to_features_and_labels(batch, built_model, eval_input_config)
            sizes = tf.constant([record.image.shape[:2] for record in records])
            yield features | {Keys.original_image_spatial_shape: sizes}, labels

    return _dataset_from_generator(pairs, built_model)


def create_train_input_fn(
    train_config: TrainConfig, train_input_config: InputReader, model_config: DetectionModel
) -> Callable[..., tf.data.Dataset]:
    """Returns a function that takes optional `params`, and calls `train_input` with the configs."""
    return functools.partial(train_input, train_config, train_input_config, model_config, None)


def create_eval_input_fn(
    eval_config: EvalConfig, eval_input_config: InputReader, model_config: DetectionModel
) -> Callable[..., tf.data.Dataset]:
    """Returns a function that takes optional `params`, and calls `eval_input` with the configs."""
    return functools.partial(eval_input, eval_config, eval_input_config, model_config, None)


def _open_inputs(config: TrainEvalPipelineConfig, *, trains: bool) -> tuple[Model, JobInputs]:
    """Builds the config's model and opens its data: training data if `trains`, else eval data."""
    if not tf.executing_eagerly():
        raise UserError(
            "train_input and eval_input cannot be called inside a tf.function or a TF1 graph. Call "
            "them eagerly, and pass the dataset or its iterator to your tf.function. In a TF1 "
            "graph, use builders.dataset_builder.build."
        )
    pipeline = Pipeline(config, "The config")
    findings = Findings()
    settle(pipeline, None, findings)
    model = build_model(config.model)
    job = Job(pipeline, trains=trains, evaluates=not trains)
    job_inputs = JobInputs(job, findings, model.detector)
    job_inputs.open()
    findings.report()
    return model, job_inputs


def _to_features_and_labels(batch: Batch, model: Model, reader: InputReader) -> Pair:
    """Converts a `Batch` to upstream's features dict and labels dict."""
    labels = batch.labels
    channels = model.resizer.channels
    used = tf.shape(labels.present)[1] - 1  # The last row is always padding.
    rows = tf.maximum(used, reader.max_number_of_boxes)
    labels = labels.padded(rows - used).map(lambda values: values[:, :rows])
    features = {
        Keys.image: model.detector.normalize(batch.images),
        Keys.true_image_shape: tf.pad(batch.true_sizes, [[0, 0], [0, 1]], constant_values=channels),
    }
    by_key = {
        # An ignored crowd is not `present`, but counts here, as a box of weight 0.
        Keys.num_groundtruth_boxes: tf.math.count_nonzero(
            box_ops.area(labels.boxes), 1, dtype=tf.int32
        ),
        Keys.groundtruth_boxes: labels.boxes,
        Keys.groundtruth_classes: labels.classes,
        Keys.groundtruth_weights: labels.weights,
        Keys.groundtruth_instance_masks: labels.masks,
        Keys.groundtruth_keypoints: labels.keypoints,
    }
    return features, {key: values for key, values in by_key.items() if values is not None}


def _dataset_from_generator(
    pairs: Callable[[], Generator[Pair, None, None]], model: Model
) -> tf.data.Dataset:
    """Wraps the generator function `pairs` in a `tf.data.Dataset`.

    The dtypes and ranks of the data set's elements are taken from the generator's first batch.
    """
    first = pairs()
    specs = tf.nest.map_structure(
        lambda x: tf.TensorSpec([None] * x.shape.rank, x.dtype), next(first)
    )
    first.close()
    features, labels = specs
    size = model.resizer.output_size or (None, None)
    features[Keys.image] = tf.TensorSpec([None, *size, model.resizer.channels])
    labels[Keys.groundtruth_boxes] = tf.TensorSpec([None, None, 4])
    labels[Keys.groundtruth_classes] = tf.TensorSpec([None, None, model.detector.num_classes])
    return tf.data.Dataset.from_generator(pairs, output_signature=specs)
