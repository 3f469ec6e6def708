"""Builds an `EvaluationSpec`, the input of the evaluation loop, from a config's settings."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence

from object_detection._src.assembly.feeding import batching_for
from object_detection._src.assembly.inputs import CheckedInput
from object_detection._src.assembly.scoring import resolve_scoring
from object_detection._src.config.model_block import fixed_input_size
from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.engine.evaluation.spec import (
    EvaluationSet,
    EvaluationSpec,
    TrainingSetup,
)
from object_detection._src.engine.stored_features.evaluation import EvaluationFeatures
from object_detection._src.evaluation.evaluator_builder import main_metric
from object_detection._src.evaluation.scores import Scoring, as_filename
from object_detection._src.models.builders.detector_builder import Model
from object_detection.protos.eval_pb2 import EvalConfig
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from slim.mode import Mode

# With their copies and as floats, this many mask pixels take about 1 GiB.
_MASK_PIXELS_PER_BATCH = 2**27
# However small the input is, the loss needs the memory of this many pixels for each object.
_MIN_MASK_PIXELS = 2**17
_DEFAULT_SET_NAME = "0"  # Of the first evaluation set, unless the config names it.


def resolve_evaluation(
    config: TrainEvalPipelineConfig,
    *,
    model: Model,
    acceleration: Acceleration,
    class_names: Mapping[int, str],
    sets: Sequence[CheckedInput],
    training: CheckedInput | None,
    trains: bool,
) -> EvaluationSpec:
    """Returns everything that is needed to evaluate a model and to write its report.

    Args:
        config: The run's config, which has been checked.
        model: The built model.
        acceleration: The run's precision.
        class_names: The class names by id.
        sets: The opened evaluation sets. There may be none.
        training: The opened training set, or None in a job that only evaluates.
        trains: Whether this job trains the model.
    """
    evaluation_sets: list[EvaluationSet] = []
    if sets:  # Otherwise `eval_config` is unused, and has not been checked.
        scoring = resolve_scoring(config, class_names)
        evaluation_sets = [
            _evaluation_set(each, config.eval_config, model, scoring) for each in sets
        ]
    new_feature_cache = None
    if trains and config.train_config.stored_views:
        new_feature_cache = functools.partial(EvaluationFeatures, model, acceleration)
    return EvaluationSpec(
        sets=tuple(evaluation_sets),
        model=model,
        mode=Mode(training=False, dtype=acceleration.evaluation_dtype),
        tile_size=config.eval_config.tile_size,
        input_size=fixed_input_size(config),
        new_feature_cache=new_feature_cache,
        main_metric=main_metric(config.eval_config),
        lists_classes=config.eval_config.include_metrics_per_category,
        uses_averages=config.eval_config.use_moving_averages,
        interval_seconds=config.eval_config.eval_interval_secs,
        training=TrainingSetup(
            is_in_this_job=trains,
            batch_size=config.train_config.batch_size,
            is_pretrained=bool(config.train_config.fine_tune_checkpoint),
            summary=training.summary if training else None,
        ),
    )


def _evaluation_set(
    data_set: CheckedInput, config: EvalConfig, model: Model, scoring: Scoring
) -> EvaluationSet:
    """Returns the settings for evaluating on one data set, as an `EvaluationSet`.

    They say how its images are batched, and how its output files and TensorBoard folder are named.
    """
    batching = None
    batch_size = _batch_size(data_set, config, model)
    if batch_size and not config.tile_size:
        batching = batching_for(data_set, model, batch_size)
    events_name = None
    if data_set.name != _DEFAULT_SET_NAME:
        events_name = as_filename(data_set.name)
        scoring = dataclasses.replace(scoring, file_suffix=f"-{events_name}")
    return EvaluationSet(
        name=data_set.name,
        events_name=events_name,
        source=data_set.data.source,
        summary=data_set.summary,
        batching=batching,
        scoring=scoring,
    )


def _batch_size(data_set: CheckedInput, config: EvalConfig, model: Model) -> int:
    """Returns an evaluation set's batch size, reduced if its masks need too much memory.

    Masks can be large because the loss needs each object's mask at the model's input size. The
    result is 0 if the masks of even one image do not fit.
    """
    if "masks" not in data_set.data.source.parser.annotations:
        return config.batch_size
    size = model.resizer.largest_size
    if size:
        input_pixels = math.prod(size)
    else:
        input_pixels = data_set.summary.most_pixels
    pixels_per_mask = max(input_pixels, _MIN_MASK_PIXELS)
    masks_per_image = max(data_set.summary.most_objects, 1)
    fitting = _MASK_PIXELS_PER_BATCH // (pixels_per_mask * masks_per_image)
    return min(config.batch_size, fitting)
