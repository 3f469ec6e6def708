"""Compares an export's detections with its checkpoint's, so that a wrong export is never kept."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from object_detection._src.base.errors import RunError
from object_detection._src.export import comparison
from object_detection._src.export.comparison import Floats, Reference
from object_detection._src.export.samples import Image
from object_detection._src.inference.runner import Runner, tidied
from object_detection._src.loading.trained import Trained
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.models.parts.queries import QueryNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.graphs import traced
from object_detection._src.ops.structures import DetectionBatch
from object_detection._src.structures.class_ids import columns_of_ids
from object_detection._src.structures.instances import Instances

logger = logging.getLogger(__name__)


class Tolerance(NamedTuple):
    """The largest allowed differences between an export's detections and the checkpoint's."""

    score: float
    box: float  # As a fraction of the image.
    outlier: float  # For the few detections that a tie or 8-bit quantization changes more.


_8_BITS = ("int8", "uint8")
_TOLERANCES = {
    None: Tolerance(score=0.002, box=0.002, outlier=0.1),
    "float16": Tolerance(score=0.03, box=0.03, outlier=0.1),
    "int8": Tolerance(score=0.25, box=0.1, outlier=0.5),
    "uint8": Tolerance(score=0.25, box=0.1, outlier=0.5),
}
_OUTLIER_FRACTION = 0.25
_CONFIDENT_SCORE = 0.3  # The default `min_score`. Users do not see detections that score lower.
_EMPTY_QUERY_SHARE = 0.01  # Of an image's best score. A query that scores less has found nothing.
_OVERLAP_SLACK = 0.02  # TFLite's NMS works on shifted boxes, which are rounded more coarsely.


class Difference(NamedTuple):
    """One measured difference between an export and its checkpoint, with its allowed maximum."""

    fault: str  # What is wrong if the value is too large, in the words of the error message.
    value: float
    allowed: float


class Agreement(NamedTuple):
    """How far an export's top detections are from its checkpoint's, over all the test images."""

    largest: float  # The largest difference in a score, box edge, mask probability or keypoint.
    median: float  # The median of the detections' differences in score or box edge.


def verify(
    trained: Trained, export: Runner, images: Sequence[Image], quantize: str | None
) -> Agreement | None:
    """Checks that an export's detections agree with the checkpoint's on every image.

    Args:
        trained: The model that was exported.
        export: Runs the export.
        images: The RGB images [H, W, 3] to compare on.
        quantize: The export's quantization, which sets the tolerance.

    Returns:
        The measured differences, or None if neither model detected anything.

    Raises:
        RunError: If a difference exceeds its tolerance.
    """
    detector = trained.model.detector
    reference_of = _references(trained)
    # A tie among proposals, or within soft NMS, changes the boxes or scores themselves.
    has_proposals = not isinstance(detector, OneStageNetwork) or detector.has_proposals
    has_ties = has_proposals or detector.nms.soft_sigma > 0
    is_exact = not has_ties and quantize not in _8_BITS
    differences: list[float] = []
    distances: list[float] = []
    for number, image in enumerate(images, start=1):
        with _full_precision():
            found = export(image)
            reference = reference_of(image)
        for fault, value, allowed in _differences(found, reference, quantize, is_exact=is_exact):
            if not value <= allowed:  # NaN fails too.
                advice = "Try float16, or no quantization." if quantize else "Try another format."
                raise RunError(
                    "The export's detections differ from the checkpoint's. On test image "
                    f"{number}, {fault} by {value:.3g}, and the tolerance is {allowed:g}. Nothing "
                    f"was written. {advice}"
                )
        if len(found.scores) or len(reference.found.scores):
            distances.extend(comparison.invented(found, reference, box_weight=1))
            differences.extend(comparison.missed(found, reference))
            differences.append(comparison.mask_difference(found, reference))
            differences.append(comparison.keypoint_difference(found, reference))
    if not differences:
        logger.warning(
            "The export could not be verified: neither the export nor the checkpoint detects "
            "anything in the test images. Check the export with `predict` or `evaluate`."
        )
        return None
    return Agreement(
        float(max(differences + distances)), float(np.median(distances or differences))
    )


def _differences(
    found: Instances, reference: Reference, quantize: str | None, *, is_exact: bool
) -> Iterator[Difference]:
    """Yields the differences between an export's and its checkpoint's detections in one image.

    Each `Difference` holds one measurement, such as the largest score error, and its tolerance.

    With `is_exact`, every compared detection must be within the tolerance. Otherwise up to a
    quarter of the detections may exceed it, but a detection that scores at least 0.3 must still be
    within a looser limit, `Tolerance.outlier`.
    """
    tolerance = _TOLERANCES[quantize]
    distances = comparison.invented(found, reference, box_weight=tolerance.score / tolerance.box)
    if quantize in _8_BITS and reference.has_one_class_per_box:
        distances = _without_boxes_of_empty_queries(distances, found, reference)
    shortfalls = comparison.missed(found, reference)
    directions = (
        ("a detection differs", distances, found.scores),
        ("a detection is missing or its score is lower", shortfalls, reference.found.scores),
    )
    for fault, values, scores in directions:
        if is_exact:
            yield Difference(fault, values.max(initial=0), tolerance.score)
            continue
        confident = values[scores[: len(values)] >= _CONFIDENT_SCORE]
        yield Difference(fault, confident.max(initial=0), tolerance.outlier)
        # Confident detections are also checked alone. Among many low-scoring detections, they could
        # all pass as outliers.
        for group in (confident, values):
            yield Difference(fault, _max_without_outliers(group), tolerance.score)
    overlap = comparison.unsuppressed(found, reference)
    yield Difference("the IoU of two boxes exceeds the NMS threshold", overlap, _OVERLAP_SLACK)
    yield Difference(
        "a mask differs", comparison.mask_difference(found, reference), tolerance.score
    )
    keypoint_difference = comparison.keypoint_difference(found, reference)
    yield Difference("a keypoint differs", keypoint_difference, tolerance.score)


def _without_boxes_of_empty_queries(
    distances: Floats, found: Instances, reference: Reference
) -> Floats:
    """Returns `distances`, with the values capped for DETR queries that found no object.

    `distances` holds how far each of the export's detections is from the checkpoint's boxes. A
    detection that scores far below the checkpoint's best detection counts as a query without an
    object. DETR's loss never trains such a query's box, so 8-bit rounding can move the box
    anywhere. Its distance is therefore capped at its (low) score.
    """
    scores = found.scores[: len(distances)]
    is_empty = scores < _EMPTY_QUERY_SHARE * reference.found.scores.max(initial=0)
    return np.where(is_empty, np.minimum(distances, scores), distances)


def _max_without_outliers(values: Floats) -> float:
    """Returns the maximum of `values`, ignoring the largest 25% of them.

    At least one value is always ignored.
    """
    outliers = max(int(_OUTLIER_FRACTION * len(values)), 1)
    return float(np.sort(values)[:-outliers].max(initial=0))


def _references(trained: Trained) -> Callable[[Image], Reference]:
    """Returns a function that computes the checkpoint's results for an RGB image.

    The results are a `Reference`: the detections and the pre-NMS boxes that an export is compared
    with.
    """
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
        found = tidied(batch.of_image(0))
        by_class = np.zeros((len(found.scores), detector.num_classes), np.float32)
        by_class[np.arange(len(by_class)), columns_of_ids(found.classes)] = found.scores
        boxes = np.concatenate([boxes, found.boxes])
        scores = np.concatenate([scores, by_class])
        return Reference(found, boxes, scores, detector.nms, isinstance(detector, QueryNetwork))

    return reference_of


@contextlib.contextmanager
def _full_precision() -> Iterator[None]:
    """Turns off TensorFloat-32 within the block.

    This is needed because recent GPUs otherwise multiply float32 with a 10-bit mantissa, and that
    error alone can make a correct export fail verification.
    """
    settings = tf.config.experimental
    was_enabled = settings.tensor_float_32_execution_enabled()
    settings.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        settings.enable_tensor_float_32_execution(was_enabled)
