"""The trainer's batches as upstream's pairs of dicts, for users' own loops.

Features are `image`, normalized for the model, `true_image_shape` and, in evaluation,
`original_image_spatial_shape`. Labels are `num_groundtruth_boxes` and `groundtruth_boxes`,
`_classes` (one-hot) and `_weights`, with `_instance_masks` and `_keypoints` if the model has them.
They are padded to `max_number_of_boxes`, or further if an image has more.
"""

import contextlib
import functools
import secrets
from collections.abc import Callable, Generator, Mapping
from typing import Any

import tensorflow as tf

from object_detection._src.base.findings import Findings
from object_detection._src.base.standard_fields import InputDataFields as Keys
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.engine import feeding
from object_detection._src.engine.inputs import JobInputs
from object_detection._src.models.builders.detector_builder import Model, build_model
from object_detection._src.models.families import settle
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import Batch
from object_detection._src.pipeline.batches import EvaluationBatches
from object_detection._src.pipeline.order import WHOLE, Shard
from object_detection.protos.eval_pb2 import EvalConfig
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.protos.model_pb2 import DetectionModel
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.protos.train_pb2 import TrainConfig

__getattr__ = other_names(__name__, "Use train_input or eval_input, which make whole batches.")
Pair = tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]


def train_input(
    train_config: TrainConfig,
    train_input_config: InputReader,
    model_config: DetectionModel,
    model: Any = None,
    params: Mapping[str, int] | None = None,
    input_context: tf.distribute.InputContext | None = None,
) -> tf.data.Dataset:
    """Returns augmented batches, without end unless the reader has `num_epochs`.

    `params` may hold another "batch_size". `model` is not needed.
    """
    config = TrainEvalPipelineConfig(
        model=model_config, train_config=train_config, train_input_reader=train_input_config
    )
    own, built, opened = config.train_config, *_open(config, trains=True)
    data = opened.training
    assert data is not None
    own.batch_size = size = (params or {}).get("batch_size", own.batch_size)
    seed, shard = secrets.randbits(32), WHOLE
    if input_context:  # Workers must agree on the order, so that their shares do not overlap.
        seed, shard = 0, Shard(input_context.input_pipeline_id, input_context.num_input_pipelines)
        own.batch_size = input_context.get_per_replica_batch_size(size) * shard.total

    def pairs() -> Generator[Pair, None, None]:
        with contextlib.closing(
            feeding.image_batches(data, built, own, seed=seed, shard=shard)
        ) as batches:
            for batch in batches:
                yield _pair(batch, built, train_input_config)

    steps = train_input_config.num_epochs * len(data.data.source) // own.batch_size
    dataset = _dataset(pairs, built)
    return dataset.take(steps) if train_input_config.num_epochs else dataset


def eval_input(
    eval_config: EvalConfig,
    eval_input_config: InputReader,
    model_config: DetectionModel,
    model: Any = None,
    params: Mapping[str, int] | None = None,
    input_context: tf.distribute.InputContext | None = None,
) -> tf.data.Dataset:
    """Returns each record once, in order. The arguments are as `train_input`'s."""
    config = TrainEvalPipelineConfig(
        model=model_config, eval_config=eval_config, eval_input_reader=[eval_input_config]
    )
    built, opened = _open(config, trains=False)
    (data,), size = opened.evaluation, (params or {}).get("batch_size", eval_config.batch_size)
    source = data.data.source
    if input_context:
        source.numbers = source.numbers[
            input_context.input_pipeline_id :: input_context.num_input_pipelines
        ]

    def pairs() -> Generator[Pair, None, None]:
        for records, batch in EvaluationBatches(source, feeding.batching_for(data, built, size)):
            features, labels = _pair(batch, built, eval_input_config)
            sizes = tf.constant([record.image.shape[:2] for record in records])
            yield features | {Keys.original_image_spatial_shape: sizes}, labels

    return _dataset(pairs, built)


def create_train_input_fn(
    train_config: TrainConfig, train_input_config: InputReader, model_config: DetectionModel
) -> Callable[..., tf.data.Dataset]:
    """Returns `train_input` as a function of `params`."""
    return functools.partial(train_input, train_config, train_input_config, model_config, None)


def create_eval_input_fn(
    eval_config: EvalConfig, eval_input_config: InputReader, model_config: DetectionModel
) -> Callable[..., tf.data.Dataset]:
    """Returns `eval_input` as a function of `params`."""
    return functools.partial(eval_input, eval_config, eval_input_config, model_config, None)


def _open(config: TrainEvalPipelineConfig, *, trains: bool) -> tuple[Model, JobInputs]:
    pipeline, findings = Pipeline(config, "The config"), Findings()
    settle(pipeline, None, findings)
    model = build_model(config.model)
    opened = JobInputs(Job(pipeline, trains=trains, evaluates=not trains), findings, model.detector)
    opened.open()
    findings.report()
    return model, opened


def _pair(batch: Batch, model: Model, reader: InputReader) -> Pair:
    labels, channels = batch.labels, model.resizer.channels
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


def _dataset(pairs: Callable[[], Generator[Pair, None, None]], model: Model) -> tf.data.Dataset:
    """The first batch shows which tensors there are."""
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
