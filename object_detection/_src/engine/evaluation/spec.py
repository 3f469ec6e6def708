"""Defines `EvaluationSpec`: the model, data sets and settings that the engine evaluates with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import tensorflow as tf

from object_detection._src.data.records.source import RecordSource
from object_detection._src.data.records.summary import Summary
from object_detection._src.evaluation.scores import Scoring
from object_detection._src.loader.batches import Batching
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.structures.masks import Size
from slim.mode import Mode


class FeatureCache(Protocol):
    """A cache of the frozen layers' outputs for one evaluation set, which is read in order."""

    image_spec: tf.TensorSpec  # Of a batch of resized images.
    spec: tf.TensorSpec  # Of a batch's features.
    storing_seconds: float  # The total time spent filling the cache.

    def rewind(self) -> None:
        """Starts a new pass over the evaluation set."""

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        """Returns the features of the next batch of resized RGB images [B, H, W, 3]."""


@dataclass(frozen=True, kw_only=True)
class EvaluationSet:
    """One data set to evaluate on.

    Attributes:
        name: The set's name in `metrics.jsonl`.
        events_name: The name of the set's TensorBoard subfolder. It is None if this is the first
            set and the config gives it no name.
        source: The images and their ground truth.
        summary: The statistics of those images, for the report.
        batching: How the images are batched. If None, the model runs on one image at a time, and no
            losses are computed. That is needed for tiled images, and for masks that do not fit in
            memory.
        scoring: How the detections are scored.
    """

    name: str
    events_name: str | None
    source: RecordSource
    summary: Summary
    batching: Batching | None
    scoring: Scoring


@dataclass(frozen=True, kw_only=True)
class TrainingSetup:
    """Information on how the evaluated model is trained, for display in the report."""

    is_in_this_job: bool  # False if this job only evaluates another job's checkpoints.
    batch_size: int
    is_pretrained: bool
    summary: Summary | None  # Of the training set, if this job has opened it.


@dataclass(frozen=True, kw_only=True)
class EvaluationSpec:
    """The model, the data and the settings of a run's evaluations.

    Attributes:
        sets: The evaluation sets, if any. The report and the main metric use the first set.
        model: The model, whose current weights are evaluated.
        mode: The mode and precision in which the model runs.
        tile_size: The side of the tiles in pixels, or 0 for whole images.
        input_size: The height and width of the model's input, or None if they vary.
        new_feature_cache: A function that creates an empty cache of the frozen layers' outputs for
            one evaluation set. It is None if the run does not train on such cached outputs.
        main_metric: The full name of the metric that selects the best checkpoint, such as
            "DetectionBoxes_Precision/mAP".
        lists_classes: Whether the console shows each class's AP.
        uses_averages: Whether the weights' moving averages are evaluated in place of the weights.
        interval_seconds: The default time between two evaluations during training.
        training: How the model is trained.
    """

    sets: tuple[EvaluationSet, ...]
    model: Model
    mode: Mode
    tile_size: int
    input_size: Size | None
    new_feature_cache: Callable[[], FeatureCache] | None
    main_metric: str
    lists_classes: bool
    uses_averages: bool
    interval_seconds: float
    training: TrainingSetup
