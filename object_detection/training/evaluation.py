"""Evaluates a model on its data sets: metrics, losses and pictures, in one pass over each."""

import collections
import functools
import logging
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection.builders.evaluator_builder import build_evaluators
from object_detection.core import files
from object_detection.core.structures import Batch, DetectionBatch
from object_detection.inputs.batches import Batching, EvaluationBatches
from object_detection.inputs.source import Picture
from object_detection.metrics.coco_evaluation import CocoDetectionEvaluator
from object_detection.metrics.evaluator import Found, Truth
from object_detection.preflight.job import CheckedData, Plan
from object_detection.reporting.drawing import Mark, side_by_side
from object_detection.reporting.metrics_log import MetricsLog
from object_detection.reporting.progress import Counter
from object_detection.reporting.verdict import describe_evaluation
from object_detection.training.graphs import traced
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
        model = plan.model
        self._batches = {
            checked.name: functools.cache(functools.partial(self._make_batches, checked))
            for checked in plan.evaluation
        }
        spec = Batching(model.resizer, model.detector.num_classes, 1, 1).spec
        self._detect = functools.cache(lambda: traced(self._detect_eagerly, spec))

    def __call__(self, step: int) -> None:
        for checked in self._plan.evaluation:
            self._evaluate(checked, step)

    def _make_batches(self, checked: CheckedData) -> EvaluationBatches:
        model = self._plan.model
        batching = Batching(
            model.resizer, model.detector.num_classes, self._config.batch_size, checked.workers
        )
        return EvaluationBatches(checked.data.source, batching)

    def _detect_eagerly(self, batch: Batch) -> tuple[DetectionBatch, dict[str, tf.Tensor]]:
        detector = self._plan.model.detector
        outputs = detector.predict(detector.backbone.normalize(batch.images), INFERENCE)
        losses = detector.loss(outputs, batch.labels)
        # Normalized per image, so that their mean does not depend on the batch size.
        terms = {
            tag: term / tf.maximum(losses.normalizer, 1.0) for tag, term in losses.terms.items()
        }
        return detector.postprocess(outputs, batch.true_sizes), terms

    def _evaluate(self, checked: CheckedData, step: int) -> None:
        config, names = self._config, self._plan.class_names
        evaluators = build_evaluators(config, names)
        counter = Counter("Evaluating", len(checked.data.source))
        loss_sums: dict[str, float] = collections.defaultdict(float)
        boxes_by_class: collections.Counter[int] = collections.Counter()
        image_ids: dict[Any, None] = {}
        drawn: dict[str, bytes] = {}
        batches = iter(self._batches[checked.name]())
        while not self._cancelled():
            with self._watch.waiting_for("an evaluation batch", "Is the storage slow?"):
                pictures, batch = next(batches, ([], None))
                if batch is None:
                    break
                detections, terms = tf.nest.map_structure(np.asarray, self._detect()(batch))
            for tag, term in terms.items():
                loss_sums[tag] += float(term.sum(dtype=np.float64))
            for row, picture in enumerate(pictures):
                count = detections.counts[row]
                found = Found(
                    detections.boxes[row, :count],
                    detections.classes[row, :count] + 1,
                    detections.scores[row, :count].copy(),
                )
                if len(drawn) < config.num_visualizations:
                    drawn[f"eval_side_by_side_{len(drawn)}_0"] = self._draw(
                        picture, found, len(drawn), checked.name
                    )
                image_id = _image_id(picture, image_ids)
                image_ids[image_id] = None
                for evaluator in evaluators:
                    evaluator.add(image_id, *_in_pixels(picture, found))
                boxes_by_class.update(picture.example.objects.classes.tolist())
                counter.advance()
        else:
            return
        values = {
            tag: value for evaluator in evaluators for tag, value in evaluator.evaluate().items()
        }
        means = {tag: total / len(image_ids) for tag, total in loss_sums.items()}
        values |= with_total(means, float(regularization_loss(self._plan.model.detector)))
        folder = "eval" if checked.name == "0" else f"eval/{_as_filename(checked.name)}"
        self._log.write(
            step,
            folder,
            values,
            pictures=drawn,
            split="eval",
            name=checked.name,
            num_images=len(image_ids),
        )
        subject = "" if checked.name == "0" else f" on {checked.name!r}"
        counts = {name: boxes_by_class[id_] for id_, name in names.items()}
        verdict = describe_evaluation(values, counts, per_class=config.include_metrics_per_category)
        logger.info(
            "Evaluation%s at step %d, %d images: %s", subject, step, len(image_ids), verdict
        )
        for evaluator in evaluators:
            if config.export_path and isinstance(evaluator, CocoDetectionEvaluator):
                stem, extension = os.path.splitext(config.export_path)
                evaluator.dump_detections_to_json_file(
                    _writable(stem + _suffix(checked.name) + extension)
                )

    def _draw(self, picture: Picture, found: Found, index: int, set_name: str) -> bytes:
        """Returns a PNG with the detections on the left and the truth on the right."""
        config, objects = self._config, picture.example.objects

        def mark(box: Any, class_id: int, score: float | None = None) -> Mark:
            name = "" if config.skip_labels else self._plan.class_names.get(class_id, "N/A")
            percent = "" if config.skip_scores or score is None else f"{score:.0%}"
            return Mark(box, class_id, f"{name} {percent}".strip())

        confident = [
            mark(*row) for row in zip(*found, strict=True) if row[2] > config.min_score_threshold
        ]
        png = side_by_side(
            picture.image,
            confident[: config.max_num_boxes_to_visualize or None],
            map(mark, objects.boxes, objects.classes),
        )
        if config.visualization_export_dir:
            own_id = (
                picture.example.source_id if config.keep_image_id_for_visualization_export else ""
            )
            name = f"export-{_as_filename(own_id) or f'image-{index}'}{_suffix(set_name)}.png"
            files.write(_writable(files.join(config.visualization_export_dir, name)), png)
        return png


def _image_id(picture: Picture, taken: dict[Any, None]) -> Any:
    """Returns the record's own id, for exported results, unless it has none or shares it."""
    own = picture.example.source_id or picture.example.filename
    image_id = int(own) if own.isdecimal() and len(own) < 19 else own
    return image_id if own and image_id not in taken else f"{own}#{len(taken)}"


def _in_pixels(picture: Picture, found: Found) -> tuple[Truth, Found]:
    scale = np.array(picture.image.shape[:2] * 2, np.float32)
    objects = picture.example.objects
    truth = Truth(
        objects.boxes * scale, objects.classes, objects.areas, objects.is_crowd, objects.difficult
    )
    return truth, found._replace(boxes=found.boxes * scale)


def _as_filename(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)[:100]


def _suffix(set_name: str) -> str:
    return "" if set_name == "0" else f"-{_as_filename(set_name)}"


def _writable(path: str) -> str:
    files.make_folder(os.path.dirname(path) or ".")
    return path
