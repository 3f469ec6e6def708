"""Evaluates a model on its data sets: metrics, losses and pictures, in one pass over each."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection.core.structures import Batch, DetectionBatch
from object_detection.inputs.batches import EvaluationBatches
from object_detection.preflight.job import CheckedData, Plan
from object_detection.reporting.metrics_log import MetricsLog
from object_detection.reporting.progress import Counter
from object_detection.reporting.verdict import describe_evaluation
from object_detection.training.graphs import traced
from object_detection.training.scores import Scores, as_filename
from object_detection.training.stalls import StallWatch
from object_detection.training.step import regularization_loss, with_total
from slim.mode import INFERENCE

logger = logging.getLogger(__name__)


class Evaluation:
    def __init__(
        self, plan: Plan, log: MetricsLog, watch: StallWatch, cancelled: Callable[[], bool] = bool
    ) -> None:
        self._plan, self._log, self._watch, self._cancelled = plan, log, watch, cancelled
        self._config = plan.job.pipeline.config.eval_config
        self._prepared = functools.cache(self._prepare)

    def __call__(self, step: int) -> None:
        for index, checked in enumerate(self._plan.evaluation):
            self._evaluate(checked, *self._prepared(index), step)

    def _prepare(self, index: int) -> tuple[EvaluationBatches, Callable[[Batch], Any]]:
        checked = self._plan.evaluation[index]
        batching = checked.batching(self._plan.model, self._config.batch_size)
        batches = EvaluationBatches(checked.data.source, batching)
        return batches, traced(self._detect, batching.spec)

    def _detect(self, batch: Batch) -> tuple[DetectionBatch, dict[str, tf.Tensor]]:
        detector = self._plan.model.detector
        outputs = detector.predict(detector.normalize(batch.images), batch.true_sizes, INFERENCE)
        losses = detector.loss(outputs, batch.labels)
        # Normalized per image, so that their mean does not depend on the batch size.
        terms = {
            tag: term / tf.maximum(losses.normalizer, 1.0) for tag, term in losses.terms.items()
        }
        return detector.postprocess(outputs), terms

    def _evaluate(
        self,
        checked: CheckedData,
        batches: EvaluationBatches,
        detect: Callable[[Batch], Any],
        step: int,
    ) -> None:
        scores = Scores(self._config, self._plan.class_names, checked.name)
        counter, remaining = Counter("Evaluating", len(checked.data.source)), iter(batches)
        while not self._cancelled():
            with self._watch.waiting_for("an evaluation batch", "Is the storage slow?"):
                pictures, batch = next(remaining, ([], None))
                results = batch and detect(batch)
            if results is None:
                self._report(checked.name, scores, step)
                return
            for row, picture in enumerate(pictures):
                scores.add(picture, *_row_of(results, row))
                counter.advance()

    def _report(self, name: str, scores: Scores, step: int) -> None:
        penalty = float(regularization_loss(self._plan.model.detector))
        values = scores.metrics() | with_total(scores.mean_losses(), penalty)
        folder = "eval" if name == "0" else f"eval/{as_filename(name)}"
        self._log.write(
            step,
            folder,
            values,
            pictures=scores.pictures,
            split="eval",
            name=name,
            num_images=len(scores),
        )
        verdict = describe_evaluation(
            values, scores.boxes_by_name(), per_class=self._config.include_metrics_per_category
        )
        subject = "" if name == "0" else f" on {name!r}"
        logger.info("Evaluation%s at step %d, %d images: %s", subject, step, len(scores), verdict)
        scores.export_detections()


def _row_of(results: Any, row: int) -> Any:
    return tf.nest.map_structure(lambda x: None if x is None else np.asarray(x)[row], results)
