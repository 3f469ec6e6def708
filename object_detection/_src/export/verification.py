"""Runs an export beside its checkpoint, so that a wrong one is never delivered."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from object_detection._src.base.errors import RunError
from object_detection._src.export import comparison
from object_detection._src.export.comparison import Floats, Reference
from object_detection._src.export.runners import first_row
from object_detection._src.export.samples import Image
from object_detection._src.export.trained import Trained
from object_detection._src.inference.runner import ImageDetections, Runner
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.models.queries import QueryNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.graphs import traced
from object_detection._src.ops.structures import DetectionBatch

logger = logging.getLogger(__name__)


class Tolerance(NamedTuple):
    """How far an export's detections may be from the checkpoint's."""

    score: float
    box: float  # As a fraction of the image.
    outlier: float  # For the few detections that a tie, or 8 bits, may move further.


_8_BITS = ("int8", "uint8")
_TOLERANCES = {
    None: Tolerance(score=0.002, box=0.002, outlier=0.1),
    "float16": Tolerance(score=0.03, box=0.03, outlier=0.1),
    "int8": Tolerance(score=0.25, box=0.1, outlier=0.5),
    "uint8": Tolerance(score=0.25, box=0.1, outlier=0.5),
}
_OUTLIER_SHARE = 0.25
_CONFIDENT = 0.3  # The usual `min_score`: nobody sees what scores less.
_OVERLAP_SLACK = 0.02  # TFLite's NMS works on shifted boxes, which are rounded more coarsely.


class Difference(NamedTuple):
    """One measure of disagreement, and its limit."""

    fault: str
    value: float
    allowed: float


def verify(
    trained: Trained, export: Runner, images: Sequence[Image], quantize: str | None
) -> float | None:
    """Raises unless the two agree on every image.

    Returns the largest difference in a score, a box's edge, a mask's pixel or a keypoint, or None
    if neither detected anything.
    """
    detector, reference_of = trained.model.detector, _references(trained)
    # A tie among proposals, or within soft NMS, changes the boxes or scores themselves.
    has_ties = not isinstance(detector, OneStageNetwork) or detector.nms.soft_sigma > 0
    is_exact = not has_ties and quantize not in _8_BITS
    largest: list[float] = []
    for number, image in enumerate(images, start=1):
        with _full_precision():
            found, reference = export(image), reference_of(image)
        for fault, value, allowed in _differences(found, reference, quantize, is_exact=is_exact):
            if not value <= allowed:  # NaN fails too.
                advice = "Try float16, or no quantization." if quantize else "Try another format."
                raise RunError(
                    f"The export's detections differ from the checkpoint's. On trial image "
                    f"{number}, {fault} by {value:.3g}, and {allowed:g} is allowed. "
                    f"Nothing was written. {advice}"
                )
        if len(found.scores) or len(reference.found.scores):
            moved = comparison.invented(found, reference, box_weight=1)
            largest += [*moved, *comparison.missed(found, reference)]
            largest.append(comparison.mask_difference(found, reference))
            largest.append(comparison.keypoint_difference(found, reference))
    if not largest:
        logger.warning(
            "Neither the export nor the checkpoint detects anything in the trial images, so the "
            "export is not proven. Try it with `predict` or `evaluate`."
        )
    return float(max(largest)) if largest else None


def _differences(
    found: ImageDetections, reference: Reference, quantize: str | None, *, is_exact: bool
) -> Iterator[Difference]:
    tolerance = _TOLERANCES[quantize]
    invented = comparison.invented(found, reference, box_weight=tolerance.score / tolerance.box)
    sides = (
        ("a detection is off", invented, found.scores),
        (
            "a detection is missing or weaker",
            comparison.missed(found, reference),
            reference.found.scores,
        ),
    )
    for fault, values, scores in sides:
        if is_exact:
            yield Difference(fault, values.max(initial=0), tolerance.score)
            continue
        confident = values[scores[: len(values)] >= _CONFIDENT]
        yield Difference(fault, confident.max(initial=0), tolerance.outlier)
        # Apart as well, or many faint detections would outvote the few that matter.
        for group in (confident, values):
            yield Difference(fault, _without_outliers(group), tolerance.score)
    overlap = comparison.unsuppressed(found, reference)
    yield Difference("two boxes overlap beyond NMS's threshold", overlap, _OVERLAP_SLACK)
    yield Difference("a mask is off", comparison.mask_difference(found, reference), tolerance.score)
    moved = comparison.keypoint_difference(found, reference)
    yield Difference("a keypoint is off", moved, tolerance.score)


def _without_outliers(values: Floats) -> float:
    """Returns the largest value once the largest quarter, and at least one, is set aside."""
    outliers = max(int(_OUTLIER_SHARE * len(values)), 1)
    return float(np.sort(values)[:-outliers].max(initial=0))


def _references(trained: Trained) -> Callable[[Image], Reference]:
    detector = trained.model.detector

    def detect(image: tf.Tensor) -> tuple[DetectionBatch, tf.Tensor, tf.Tensor]:
        outputs = trained.model.outputs_for(image)
        found = detector.postprocess(outputs)
        if not isinstance(detector, OneStageNetwork):
            return found, tf.zeros([0, 4]), tf.zeros([0, detector.num_classes])
        boxes, scores = detector.all_candidates(outputs)
        window = box_ops.true_windows(outputs.true_sizes, outputs.image_size)
        return found, tf.clip_by_value(box_ops.relative_to(boxes[0], window), 0.0, 1.0), scores[0]

    function = traced(detect, tf.TensorSpec([None, None, 3], tf.uint8))

    def reference_of(image: Image) -> Reference:
        batch, boxes, scores = function(tf.constant(image))
        found = first_row(batch).tidied()
        by_class = np.zeros((len(found.scores), detector.num_classes), np.float32)
        by_class[np.arange(len(by_class)), found.classes] = found.scores
        boxes, scores = np.concatenate([boxes, found.boxes]), np.concatenate([scores, by_class])
        return Reference(found, boxes, scores, detector.nms, isinstance(detector, QueryNetwork))

    return reference_of


@contextlib.contextmanager
def _full_precision() -> Iterator[None]:
    """Recent GPUs multiply float32 with 10 bits by default, which alone can pass the tolerance."""
    settings = tf.config.experimental
    was_enabled = settings.tensor_float_32_execution_enabled()
    settings.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        settings.enable_tensor_float_32_execution(was_enabled)
