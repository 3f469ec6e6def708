"""Evaluates a model on a job's evaluation sets, computing metrics, losses and visualizations."""

import functools
import logging
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import counted
from object_detection._src.engine.evaluation.run_report import write_report
from object_detection._src.engine.evaluation.scores import Scores, as_filename, sides_at_input
from object_detection._src.engine.feeding import batching_for
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.step import regularization_loss, with_total
from object_detection._src.engine.stored_features import EvaluationFeatures
from object_detection._src.evaluation.evaluator_builder import main_metric
from object_detection._src.inference.runner import ImageDetections
from object_detection._src.inference.tiles import by_tiles
from object_detection._src.loader.batches import EvaluationBatches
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
from object_detection._src.reporting.history import read_metrics
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.reporting.verdict import describe_evaluation
from slim.mode import Mode

logger = logging.getLogger(__name__)

# With their copies and as floats, this many mask pixels take about 1 GiB.
_MASK_PIXELS_PER_BATCH = 2**27
# However small the input is, the loss needs the memory of this many pixels for each object.
_MIN_MASK_PIXELS = 2**17


class Evaluation:
    """Evaluates the model's current weights on each evaluation set, and writes the results."""

    def __init__(
        self,
        plan: Plan,
        log: MetricsLog,
        watchdog: Watchdog,
        *,
        writes_report: bool = True,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        """Sets up the evaluation. The model is traced only when it is first evaluated.

        Args:
            plan: The model and its evaluation sets.
            log: Receives the metrics and the visualizations.
            watchdog: Warns if a batch takes unusually long.
            writes_report: Whether each evaluation also rewrites the run's HTML report.
            is_cancelled: Polled before each batch. If it returns True, the evaluation is abandoned.
        """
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
        """Evaluates on every evaluation set, and returns the first set's main metric, such as mAP.

        The results are logged under the training step `step`. Returns None if there is no
        evaluation set, if the first set has no ground truth to score against, or if the evaluation
        was cancelled.
        """
        results = [self._evaluate(index, step) for index in range(len(self._plan.evaluation))]
        if not results or results[0] is None:
            return None
        scores, values = results[0]
        if self._writes_report and (step or not self._plan.job.trains):
            earlier = [
                line
                for line in self._logged_metrics(step)
                if line["step"] < step or line["split"] == "train"
            ]
            lines = [*earlier, {"step": step, "split": "eval", **values}]
            try:
                write_report(self._log.run, self._plan, scores, lines, self.training_pictures)
            except OSError as error:
                logger.warning("The report cannot be written: %s", error)
        score = values[main_metric(self._config)]
        if score >= 0:
            return score
        return None  # The metric is -1 or NaN when there is nothing to score.

    @property
    def storing_seconds(self) -> float:
        """The total seconds spent caching the frozen layers' outputs for later evaluations."""
        return sum(features.storing_seconds for features in self._features.values())

    def history(self, step: int) -> dict[int, float]:
        """Returns the main metric, such as mAP, of each logged evaluation up to `step`, by step."""
        tag = main_metric(self._config)
        if not self._plan.evaluation:
            return {}
        lines = self._logged_metrics(step)
        scored = (line for line in lines if line.get(tag) is not None and line[tag] >= 0)
        return {line["step"]: line[tag] for line in scored}

    def _logged_metrics(self, step: int) -> list[dict[str, Any]]:
        """Returns the entries of `metrics.jsonl` up to `step`.

        Only the entries for training and for the first evaluation set are included.
        """
        name = self._plan.evaluation[0].name
        return [
            line
            for line in read_metrics(self._log.run)
            if line["step"] <= step and line.get("name", name) == name
        ]

    def _stored_features(self, index: int) -> EvaluationFeatures | None:
        """Returns the cache of the frozen layers' outputs for evaluation set number `index`.

        Returns None unless the run trains with such a cache, which `train_config.stored_views`
        turns on.
        """
        if self._stores_features and index not in self._features:
            self._features[index] = EvaluationFeatures(self._plan)
        return self._features.get(index)

    def _prepare(self, index: int) -> tuple[EvaluationBatches, Callable[[Batch], Any]]:
        """Returns an evaluation set's batches, and a function that runs the model on a batch.

        The function is `_detect`, traced into a TensorFlow graph.
        """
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
        """Returns an evaluation set's batch size, reduced if its masks need too much memory.

        The loss needs every object's mask at the model's input size. The result is 0 if the masks
        of even one image do not fit.
        """
        data_set = self._plan.evaluation[index]
        if "masks" not in data_set.data.source.parser.annotations:
            return self._config.batch_size
        size = self._plan.model.resizer.largest_size
        if size:
            input_pixels = math.prod(size)
        else:
            input_pixels = data_set.summary.most_pixels
        pixels_per_mask = max(input_pixels, _MIN_MASK_PIXELS)
        masks_per_image = max(data_set.summary.most_objects, 1)
        fitting = _MASK_PIXELS_PER_BATCH // (pixels_per_mask * masks_per_image)
        return min(self._config.batch_size, fitting)

    def _outputs(self, images: tf.Tensor, true_sizes: tf.Tensor, features: tf.Tensor | None) -> Any:
        """Returns the network's raw outputs for resized RGB images [B, H, W, 3].

        `features` are the cached outputs of the frozen layers for these images. If they are given,
        only the layers after the frozen layers run.
        """
        detector = self._plan.model.detector
        if features is None:
            return detector.predict(detector.normalize(images), true_sizes, self._mode)
        assert isinstance(detector, SplitNetwork)
        return detector.predict_from(features, images, true_sizes, self._mode)

    def _detect(self, batch: AnyBatch) -> tuple[DetectionBatch, Losses, Any]:
        """Runs the model on a batch, and returns its detections, losses and object statistics.

        The statistics are a pair of [B, N] tensors: the square root of each ground-truth box's
        area, in input pixels, and each box's best IoU with any anchor (None for a model without
        anchors).
        """
        detector = self._plan.model.detector
        features = None
        if isinstance(batch, StoredBatch):
            features = batch.features
        outputs = self._outputs(batch.images, batch.true_sizes, features)
        losses = detector.evaluation_losses(outputs, batch.labels)
        anchors = detector.anchor_boxes(outputs)
        overlaps = None
        if anchors is not None:
            ious = box_ops.iou(batch.labels.boxes[:, :, tf.newaxis], anchors)
            overlaps = tf.reduce_max(ious, 2)
        pixels = tf.cast(tf.reduce_prod(tf.shape(batch.images)[1:3]), tf.float32)
        sides = tf.sqrt(box_ops.area(batch.labels.boxes) * pixels)
        return detector.postprocess(outputs), losses, (sides, overlaps)

    def _trace_for_tiles(self, index: int) -> Callable[[Any], ImageDetections]:
        """Returns a function that detects objects in one uint8 RGB tile or image [H, W, 3]."""
        model = self._plan.model
        features = self._stored_features(index)

        def resize(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            resized, true_size, _ = model.resizer(image)
            return resized[tf.newaxis], true_size[tf.newaxis]

        def detect(inputs: tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]) -> DetectionBatch:
            return model.detector.postprocess(self._outputs(*inputs))

        image_spec = tf.TensorSpec([None, None, 3], tf.uint8)
        if features is None:
            detect_in_image = traced(lambda image: detect((*resize(image), None)), image_spec)
        else:
            traced_resize = traced(resize, image_spec)
            size_spec = tf.TensorSpec([None, 2], tf.int32)
            detect_in_features = traced(detect, (features.image_spec, size_spec, features.spec))

            def detect_in_image(image: tf.Tensor) -> DetectionBatch:
                resized, true_size = traced_resize(image)
                return detect_in_features((resized, true_size, features(resized)))

        def detect_in_tile(tile: Any) -> ImageDetections:
            batch = detect_in_image(tf.constant(tile))
            return _image_detections(_row_of(batch, 0)).tidied()

        return detect_in_tile

    def _evaluate(self, index: int, step: int) -> tuple[Scores, dict[str, float]] | None:
        """Evaluates the model on evaluation set number `index`, and logs the results.

        Returns the per-image results (`Scores`) and the logged metrics by name, or None if the
        evaluation was cancelled.
        """
        data_set = self._plan.evaluation[index]
        scores = Scores(self._plan.job.pipeline.config, self._plan.class_names, data_set.name)
        counter = Counter("Evaluating", len(data_set.data.source))
        if index in self._features:
            self._features[index].rewind()
        if self._config.tile_size or not self._batch_size(index):
            counts = self._score_without_loss(index, scores)
        else:
            counts = self._score_in_batches(index, scores)
        while not self._is_cancelled():
            with self._watchdog.waiting_for("an evaluation batch", "Is the storage slow?"):
                count = next(counts, None)
            if count is None:
                return scores, self._report(data_set.name, scores, step)
            counter.advance(count)
        return None

    def _score_in_batches(self, index: int, scores: Scores) -> Iterator[int]:
        """Runs the model on an evaluation set, and adds the detections and losses to `scores`.

        Yields the number of images after each batch, so that the caller can show progress.
        """
        batches, detect = self._prepared(index)
        for records, batch in batches:
            results = detect(batch)
            for row, record in enumerate(records):
                found, losses, (sides, overlaps) = _row_of(results, row)
                scores.add(record, _image_detections(found), losses.terms, losses.normalizer)
                count = len(record.instances.boxes)
                scores.box_sides += sides[:count].tolist()
                if overlaps is not None:
                    scores.anchor_overlaps += overlaps[:count].tolist()
            yield len(records)

    def _score_without_loss(self, index: int, scores: Scores) -> Iterator[int]:
        """Runs the model on an evaluation set image by image, and adds detections to `scores`.

        Yields 1 after each image, so that the caller can show progress. No loss is computed. If the
        config has a `tile_size`, each image is processed in tiles.
        """
        source = self._plan.evaluation[index].data.source
        for record in filter(None, map(source.load, source.numbers)):
            found = by_tiles(self._tile_detector(index), record.image, self._config.tile_size)
            scores.add(record, found)
            scores.box_sides += sides_at_input(record, self._plan.job.pipeline.config)
            yield 1

    def _report(self, name: str, scores: Scores, step: int) -> dict[str, float]:
        """Logs an evaluation set's metrics and losses, and returns them by name.

        The detections are also written as JSON, if the config has an `export_path`.
        """
        penalty = float(regularization_loss(self._plan.model.detector))
        losses = scores.mean_losses()
        values = scores.metrics()
        if losses:
            values = values | with_total(losses, penalty)
        events_name = None
        subject = ""
        if name != "0":  # "0" is the default name of the first evaluation set.
            events_name = as_filename(name)
            subject = f" on {name!r}"
        self._log.write(
            step,
            values,
            pictures=scores.pictures,
            split="eval",
            events_name=events_name,
            name=name,
            num_images=len(scores),
        )
        text = describe_evaluation(
            values, scores.boxes_by_name(), per_class=self._config.include_metrics_per_category
        )
        logger.info(
            "Evaluation%s at step %d, %s: %s", subject, step, counted(len(scores), "image"), text
        )
        scores.export_detections()
        return values


def _image_detections(row: DetectionBatch) -> ImageDetections:
    """Converts one image's row of a `DetectionBatch` to `ImageDetections`, without the padding."""
    padded = ImageDetections(
        boxes=row.boxes,
        scores=row.scores,
        classes=row.classes,
        masks=row.masks,
        keypoints=row.keypoints,
        keypoint_scores=row.keypoint_scores,
    )
    return padded.select(slice(row.counts))


def _row_of(results: Any, row: int) -> Any:
    """Returns one row of every tensor in a nest of batched tensors, as NumPy arrays."""
    return tf.nest.map_structure(lambda x: None if x is None else np.asarray(x)[row], results)
