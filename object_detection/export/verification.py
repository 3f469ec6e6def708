"""Runs an export beside its checkpoint, so that a wrong one is never delivered."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection.core import boxes as box_ops
from object_detection.core.errors import RunError
from object_detection.core.graphs import traced
from object_detection.export.runners import CheckpointRunner, Runner
from object_detection.export.samples import Image
from object_detection.export.trained import Trained

# How far a typical one of the best detections may move, in score or as a fraction of the image.
_TOLERANCES = {None: 0.002, "float16": 0.03, "int8": 0.25}
_COMPARED = 5


def verify(
    trained: Trained, export: Runner, images: Sequence[Image], quantize: str | None
) -> float:
    """Returns the difference that it found.

    NMS chooses among near ties by the last bit. So each exported detection is looked for among
    the checkpoint's candidates before NMS, and the best scores are compared as well.
    """
    reference = traced(_candidates(trained), tf.TensorSpec([None, None, 3], tf.uint8))
    differences = []
    for image in images:
        found = export(image)
        boxes, scores, best = (x.numpy() for x in reference(tf.constant(image)))
        own = [abs(float(found.scores.max(initial=0) - best))]
        for box, score, label in list(zip(found.boxes, found.scores, found.classes, strict=True))[
            :_COMPARED
        ]:
            column = scores[:, min(label, scores.shape[1] - 1)]
            own.append(np.maximum(np.abs(boxes - box).max(axis=1), np.abs(column - score)).min())
        differences.append(max(own[0], float(np.median(own))))
    if not (difference := float(np.median(differences))) <= _TOLERANCES[quantize]:
        advice = "Try float16, or no quantization." if quantize else "Try another format."
        raise RunError(
            f"The export's detections differ from the checkpoint's by {difference:.3g}, and "
            f"{_TOLERANCES[quantize]} is allowed. Nothing was written. {advice}"
        )
    return difference


def _candidates(trained: Trained) -> Any:
    detector, runner = trained.model.detector, CheckpointRunner(trained)

    def candidates(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns boxes [A, 4] as fractions of the image, scores [A, C], and the best score."""
        outputs = runner.outputs(image)
        found = detector.postprocess(outputs)
        is_visible = box_ops.area(found.boxes) > 0
        best = tf.reduce_max(tf.where(is_visible, found.scores, 0.0))
        if not hasattr(detector, "candidates"):
            scores = tf.one_hot(found.classes[0], detector.num_classes) * found.scores[0, :, None]
            return found.boxes[0], scores, best
        boxes, scores = detector.candidates(outputs)
        window = box_ops.true_windows(outputs.true_sizes, outputs.image_size)
        return tf.clip_by_value(box_ops.relative_to(boxes[0], window), 0.0, 1.0), scores[0], best

    return candidates
