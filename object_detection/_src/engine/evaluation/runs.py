"""Evaluates a model on a run's evaluation sets, and logs the metrics, pictures and report."""

import itertools
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from object_detection._src.base.wording import counted
from object_detection._src.engine.callbacks.interface import EvaluationResult
from object_detection._src.engine.evaluation.predictor import Predictor
from object_detection._src.engine.evaluation.run_report import write_report
from object_detection._src.engine.evaluation.spec import EvaluationSet, EvaluationSpec
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.step import regularization_loss, with_total
from object_detection._src.evaluation.metric_names import with_short_names
from object_detection._src.evaluation.predictions import Prediction
from object_detection._src.evaluation.scores import Scores, score
from object_detection._src.reporting.history import read_metrics
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.reporting.verdict import describe_evaluation

logger = logging.getLogger(__name__)


class _CancelledError(Exception):
    """Raised inside an evaluation to abandon it when the run is cancelled."""


class Evaluation:
    """Evaluates the model's current weights on each evaluation set, and writes the results."""

    def __init__(
        self,
        spec: EvaluationSpec,
        log: MetricsLog,
        watchdog: Watchdog,
        *,
        settings: Callable[[], Mapping[str, str]],
        writes_report: bool = True,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        """Sets up the evaluation. The model is traced only when it is first evaluated.

        Args:
            spec: The model and its evaluation sets.
            log: Receives the metrics and the visualizations.
            watchdog: Warns if a batch takes unusually long.
            settings: Returns the run's main settings by name, for the report. A time budget changes
                some of them during training.
            writes_report: Whether each evaluation also rewrites the run's HTML report.
            is_cancelled: Polled before each batch. If it returns True, the evaluation is abandoned.
        """
        self._spec = spec
        self._log = log
        self._watchdog = watchdog
        self._settings = settings
        self._writes_report = writes_report
        self._is_cancelled = is_cancelled
        self._predictors = [Predictor(spec, data_set) for data_set in spec.sets]
        self.training_pictures: list[bytes] = []  # JPEGs of augmented images, for the report.

    def __call__(self, step: int) -> EvaluationResult | None:
        """Evaluates on every evaluation set, and logs the results under the training step `step`.

        Returns the first set's results, or None if there is no evaluation set or its evaluation was
        cancelled.
        """
        results = []
        for data_set, predictor in zip(self._spec.sets, self._predictors, strict=True):
            predictions = self._watched(predictor.predictions(), data_set)
            try:
                scores = score(predictions, data_set.scoring, len(data_set.source))
            except _CancelledError:
                break
            results.append((scores, self._log_results(data_set, scores, step)))
        if not results:
            return None
        scores, values = results[0]
        is_before_training = step == 0 and self._spec.training.is_in_this_job
        if self._writes_report and not is_before_training:
            self._write_report(scores, values, step)
        main_value = values[self._spec.main_metric]
        has_score = main_value >= 0  # The metric is -1 or NaN when there is nothing to score.
        return EvaluationResult(
            step=step, metrics=with_short_names(values), score=main_value if has_score else None
        )

    @property
    def storing_seconds(self) -> float:
        """The total seconds spent caching the frozen layers' outputs for later evaluations."""
        return sum(predictor.storing_seconds for predictor in self._predictors)

    def history(self, step: int) -> dict[int, float]:
        """Returns the main metric, such as mAP, of each logged evaluation up to `step`, by step."""
        if not self._spec.sets:
            return {}
        tag = self._spec.main_metric
        lines = self._logged_metrics(step)
        scored = (line for line in lines if line.get(tag) is not None and line[tag] >= 0)
        return {line["step"]: line[tag] for line in scored}

    def _watched(
        self, predictions: Iterator[Prediction], data_set: EvaluationSet
    ) -> Iterator[Prediction]:
        """Yields the predictions unchanged, and logs a warning if a batch takes unusually long.

        Raises:
            _CancelledError: If the evaluation is cancelled before a batch.
        """
        batch_size = 1
        if data_set.batching is not None:
            batch_size = data_set.batching.batch_size
        while not self._is_cancelled():
            with self._watchdog.waiting_for("an evaluation batch", "Is the storage slow?"):
                batch = list(itertools.islice(predictions, batch_size))
            if not batch:
                return
            yield from batch
        raise _CancelledError

    def _logged_metrics(self, step: int) -> list[dict[str, Any]]:
        """Returns the entries of `metrics.jsonl` up to `step`.

        Only the entries for training and for the first evaluation set are included.
        """
        name = self._spec.sets[0].name
        return [
            line
            for line in read_metrics(self._log.run)
            if line["step"] <= step and line.get("name", name) == name
        ]

    def _log_results(self, data_set: EvaluationSet, scores: Scores, step: int) -> dict[str, float]:
        """Logs an evaluation set's metrics and losses, and returns them by name.

        The names are the long ones, such as "DetectionBoxes_Precision/mAP". The detections are also
        written as JSON if `data_set.scoring` has an `export_path`.
        """
        values = scores.metrics()
        losses = scores.mean_losses()
        if losses:
            penalty = float(regularization_loss(self._spec.model.detector))
            values |= with_total(losses, penalty)
        self._log.write(
            step,
            values,
            pictures=scores.pictures,
            split="eval",
            events_name=data_set.events_name,
            name=data_set.name,
            num_images=len(scores),
        )
        subject = ""
        if data_set.events_name is not None:
            subject = f" on {data_set.name!r}"
        text = describe_evaluation(
            values, scores.boxes_by_name(), per_class=self._spec.lists_classes
        )
        logger.info(
            "Evaluation%s at step %d, %s: %s", subject, step, counted(len(scores), "image"), text
        )
        scores.export()
        return values

    def _write_report(self, scores: Scores, values: Mapping[str, float], step: int) -> None:
        """Rewrites the HTML report from the first evaluation set's results, or warns on failure."""
        earlier = [
            line
            for line in self._logged_metrics(step)
            if line["step"] < step or line["split"] == "train"
        ]
        try:
            write_report(
                self._log.run,
                self._spec,
                scores,
                [*earlier, {"step": step, "split": "eval", **values}],
                settings=self._settings(),
                training_pictures=self.training_pictures,
            )
        except OSError as error:
            logger.warning(
                "The report cannot be written: %s. Check the run folder's permissions and free "
                "space.",
                error,
            )
