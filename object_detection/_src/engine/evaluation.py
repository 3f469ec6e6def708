"""Evaluates a model on its data sets: metrics, losses and pictures, in one pass over each."""

import functools
import logging
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import counted
from object_detection._src.engine.feeding import batching_for
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.run_report import write_report
from object_detection._src.engine.scores import Scores, as_filename, sides_at_input
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.step import regularization_loss, with_total
from object_detection._src.engine.stored_features import EvaluationFeatures
from object_detection._src.evaluation.evaluator_builder import main_metric
from object_detection._src.inference.runner import ImageDetections
from object_detection._src.inference.tiles import by_tiles
from object_detection._src.models.network import SplitNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.graphs import traced
from object_detection._src.ops.structures import (
    AnyBatch,
    Batch,
    DetectionBatch,
    Losses,
    StoredBatch,
)
from object_detection._src.pipeline.batches import EvaluationBatches
from object_detection._src.reporting.history import read_metrics
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.reporting.verdict import describe_evaluation
from slim.mode import Mode

logger = logging.getLogger(__name__)

_MASK_PIXELS_PER_BATCH = 2**27  # With their copies and as floats, they take about 1 GiB.
_LEAST_MASK_PIXELS = 2**17  # However small the input, the loss takes this much for an object.


class Evaluation:
    """Scores the model's current weights on each evaluation set, and writes metrics and report."""

    def __init__(
        self,
        plan: Plan,
        log: MetricsLog,
        watchdog: Watchdog,
        *,
        writes_report: bool = True,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._plan = plan
        self._log = log
        self._watchdog = watchdog
        self._is_cancelled = is_cancelled
        self._mode = Mode(training=False, dtype=plan.acceleration.evaluation_dtype)
        stored_views = plan.job.pipeline.config.train_config.stored_views
        self._stores_features = plan.job.trains and stored_views > 0
        self._features: dict[int, EvaluationFeatures] = {}  # By the evaluation set's index.
        self._config = plan.job.pipeline.config.eval_config
        self._prepared = functools.cache(self._prepare)
        self._tile_detector = functools.cache(self._trace_for_tiles)
        self.training_pictures: list[bytes] = []  # JPEGs of augmented images, for the report.
        self._writes_report = writes_report

    def __call__(self, step: int) -> float | None:
        """Returns the main metric, which is the first set's first, unless there is none."""
        results = [self._evaluate(index, step) for index in range(len(self._plan.evaluation))]
        if not results or results[0] is None:
            return None
        scores, values = results[0]
        if self._writes_report and (step or not self._plan.job.trains):
            earlier = [x for x in self._lines(step) if x["step"] < step or x["split"] == "train"]
            lines = [*earlier, {"step": step, "split": "eval", **values}]
            try:
                write_report(self._log.run, self._plan, scores, lines, self.training_pictures)
            except OSError as error:
                logger.warning("The report cannot be written: %s", error)
        score = values[main_metric(self._config)]
        return score if score >= 0 else None  # It is -1 or NaN with nothing to score.

    @property
    def storing_seconds(self) -> float:
        """The time that has gone into frozen features, which later evaluations reuse."""
        return sum(features.storing_seconds for features in self._features.values())

    def history(self, step: int) -> dict[int, float]:
        """Returns the main metric at each evaluation up to a step, earlier processes' included."""
        tag, lines = main_metric(self._config), self._lines(step) if self._plan.evaluation else []
        scored = (line for line in lines if line.get(tag) is not None and line[tag] >= 0)
        return {line["step"]: line[tag] for line in scored}

    def _lines(self, step: int) -> list[dict[str, Any]]:
        name = self._plan.evaluation[0].name
        return [
            line
            for line in read_metrics(self._log.run)
            if line["step"] <= step and line.get("name", name) == name
        ]

    def _stored_features(self, index: int) -> EvaluationFeatures | None:
        """Returns an evaluation set's frozen features, if the run stores those of training too."""
        if self._stores_features and index not in self._features:
            self._features[index] = EvaluationFeatures(self._plan)
        return self._features.get(index)

    def _prepare(self, index: int) -> tuple[EvaluationBatches, Callable[[Batch], Any]]:
        """Returns an evaluation set's batches, and the function that scores one batch."""
        data_set = self._plan.evaluation[index]
        batching = batching_for(data_set, self._plan.model, self._batch_size(index))
        batches = EvaluationBatches(data_set.data.source, batching)
        features = self._stored_features(index)
        if features is None:
            return batches, traced(self._detect, batching.spec)
        spec = batching.spec
        detect = traced(self._detect, StoredBatch(*spec, features=features.spec))
        return batches, lambda batch: detect(StoredBatch(*batch, features=features(batch.images)))

    def _batch_size(self, index: int) -> int:
        """Returns how many of a data set's images fit in a batch, which is 0 if even one does not.

        The loss takes every object's mask at the model's input size.
        """
        data_set = self._plan.evaluation[index]
        if "masks" not in data_set.data.source.parser.annotations:
            return self._config.batch_size
        size = self._plan.model.resizer.largest_size
        pixels = max(math.prod(size) if size else data_set.summary.most_pixels, _LEAST_MASK_PIXELS)
        fitting = _MASK_PIXELS_PER_BATCH // (pixels * max(data_set.summary.most_objects, 1))
        return min(self._config.batch_size, fitting)

    def _outputs(self, images: tf.Tensor, true_sizes: tf.Tensor, features: tf.Tensor | None) -> Any:
        """Runs the network on resized images. With their frozen `features`, it runs the rest."""
        detector = self._plan.model.detector
        if features is None:
            return detector.predict(detector.normalize(images), true_sizes, self._mode)
        assert isinstance(detector, SplitNetwork)
        return detector.predict_from(features, images, true_sizes, self._mode)

    def _detect(self, batch: AnyBatch) -> tuple[DetectionBatch, Losses, Any]:
        """Returns a batch's detections and losses, and each object's side and best anchor IoU."""
        detector = self._plan.model.detector
        features = batch.features if isinstance(batch, StoredBatch) else None
        outputs = self._outputs(batch.images, batch.true_sizes, features)
        losses = detector.evaluation_losses(outputs, batch.labels)
        anchors = detector.anchor_boxes(outputs)
        overlaps = None
        if anchors is not None:
            overlaps = tf.reduce_max(box_ops.iou(batch.labels.boxes[:, :, tf.newaxis], anchors), 2)
        pixels = tf.cast(tf.reduce_prod(tf.shape(batch.images)[1:3]), tf.float32)
        sides = tf.sqrt(box_ops.area(batch.labels.boxes) * pixels)
        return detector.postprocess(outputs), losses, (sides, overlaps)

    def _trace_for_tiles(self, index: int) -> Callable[[Any], ImageDetections]:
        """Returns a function that detects in one tile, or whole image, of an evaluation set."""
        model = self._plan.model
        features = self._stored_features(index)

        def resize(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            resized, true_size, _ = model.resizer(image)
            return resized[tf.newaxis], true_size[tf.newaxis]

        def detect(inputs: tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]) -> DetectionBatch:
            return model.detector.postprocess(self._outputs(*inputs))

        image_spec = tf.TensorSpec([None, None, 3], tf.uint8)
        if features is None:
            in_image = traced(lambda image: detect((*resize(image), None)), image_spec)
        else:
            traced_resize = traced(resize, image_spec)
            size_spec = tf.TensorSpec([None, 2], tf.int32)
            in_features = traced(detect, (features.image_spec, size_spec, features.spec))

            def in_image(image: tf.Tensor) -> DetectionBatch:
                resized, true_size = traced_resize(image)
                return in_features((resized, true_size, features(resized)))

        return lambda tile: _detections(_row_of(in_image(tf.constant(tile)), 0)).tidied()

    def _evaluate(self, index: int, step: int) -> tuple[Scores, dict[str, float]] | None:
        data_set = self._plan.evaluation[index]
        scores = Scores(self._plan.job.pipeline.config, self._plan.class_names, data_set.name)
        counter = Counter("Evaluating", len(data_set.data.source))
        if index in self._features:
            self._features[index].rewind()
        if self._config.tile_size or not self._batch_size(index):
            counts = self._without_loss(index, scores)
        else:
            counts = self._in_batches(index, scores)
        while not self._is_cancelled():
            with self._watchdog.waiting_for("an evaluation batch", "Is the storage slow?"):
                count = next(counts, None)
            if count is None:
                return scores, self._report(data_set.name, scores, step)
            counter.advance(count)
        return None

    def _in_batches(self, index: int, scores: Scores) -> Iterator[int]:
        """Adds a data set's images to `scores`, and yields their number after each batch."""
        batches, detect = self._prepared(index)
        for records, batch in batches:
            results = detect(batch)
            for row, record in enumerate(records):
                found, losses, (sides, overlaps) = _row_of(results, row)
                scores.add(record, _detections(found), losses.terms, losses.normalizer)
                count = len(record.instances.boxes)
                scores.box_sides += sides[:count].tolist()
                scores.anchor_overlaps += [] if overlaps is None else overlaps[:count].tolist()
            yield len(records)

    def _without_loss(self, index: int, scores: Scores) -> Iterator[int]:
        """As `_in_batches`, but one image at a time, and by tiles if the config has them."""
        source = self._plan.evaluation[index].data.source
        for record in filter(None, map(source.load, source.numbers)):
            found = by_tiles(self._tile_detector(index), record.image, self._config.tile_size)
            scores.add(record, found)
            scores.box_sides += sides_at_input(record, self._plan.job.pipeline.config)
            yield 1

    def _report(self, name: str, scores: Scores, step: int) -> dict[str, float]:
        penalty = float(regularization_loss(self._plan.model.detector))
        losses = scores.mean_losses()
        values = scores.metrics() | (with_total(losses, penalty) if losses else {})
        self._log.write(
            step,
            values,
            pictures=scores.pictures,
            split="eval",
            events_name=None if name == "0" else as_filename(name),
            name=name,
            num_images=len(scores),
        )
        text = describe_evaluation(
            values, scores.boxes_by_name(), per_class=self._config.include_metrics_per_category
        )
        subject = "" if name == "0" else f" on {name!r}"
        logger.info(
            "Evaluation%s at step %d, %s: %s", subject, step, counted(len(scores), "image"), text
        )
        scores.export_detections()
        return values


def _detections(row: DetectionBatch) -> ImageDetections:
    """Takes one image's row of a batch, as arrays."""
    return ImageDetections(row.boxes, row.scores, row.classes, *row[5:]).select(slice(row.counts))


def _row_of(results: Any, row: int) -> Any:
    return tf.nest.map_structure(lambda x: None if x is None else np.asarray(x)[row], results)
