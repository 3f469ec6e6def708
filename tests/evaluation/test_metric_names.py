"""The short names are checked against what the evaluators really return."""

import numpy as np
import pytest

from object_detection._src.evaluation.analysis import analyse
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.evaluator_builder import (
    COCO,
    COCO_KEYPOINTS,
    COCO_MASKS,
    PASCAL,
    build_evaluators,
)
from object_detection._src.evaluation.metric_names import with_short_names
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMask
from object_detection.protos.eval_pb2 import EvalConfig


def cat(box_width, mask_width, keypoint_x):
    """One object that is 10 pixels high."""
    mask = np.zeros((10, 100), bool)
    mask[:, :mask_width] = True
    return Instances(
        boxes=np.array([[0.0, 0, 10, box_width]]),
        classes=np.array([1]),
        encoded_masks=[CroppedMask.from_array(mask).to_rle()],
        keypoints=np.array([[[5.0, keypoint_x]]]),
    )


# The box's IoU is 0.62, the mask's is 0.82, and the keypoint's OKS is 0.88.
IMAGE = ImageResult(cat(100, 100, 50), cat(62, 82, 53.2))


def metrics_of(*metrics_set):
    config = EvalConfig(metrics_set=metrics_set, keypoint_sigmas=[0.1])
    values = {}
    for evaluator in build_evaluators(config, {1: "cat/lynx"}):
        evaluator.add(0, *IMAGE)
        values |= evaluator.evaluate()
    return values


@pytest.mark.parametrize(
    ("metrics_set", "expected"),
    [
        (
            COCO,
            {"mAP": 0.3, "mAP50": 1, "mAP75": 0, "AP/cat/lynx": 0.3}
            | {"mAP_small": 0.3, "mAP_medium": -1, "mAP_large": -1},
        ),
        (COCO_MASKS, {"mask_mAP": 0.7, "mask_mAP50": 1, "mask_mAP75": 1, "mask_AP/cat/lynx": 0.7}),
        (
            COCO_KEYPOINTS,
            {"keypoint_mAP": 0.8, "keypoint_mAP50": 1, "keypoint_mAP75": 1}
            | {"keypoint_AP/cat/lynx": 0.8},
        ),
        (PASCAL, {"mAP50": 1, "AP50/cat/lynx": 1}),
    ],
)
def test_short_names_are_added_beside_the_long_ones(metrics_set, expected):
    values = metrics_of(metrics_set)
    assert with_short_names(values) == pytest.approx(values | expected)


def test_the_operating_point_has_short_names():
    found = IMAGE.detections
    truth = Instances(np.array([[0.0, 0, 10, 100], [50, 50, 60, 60]]), np.array([1, 1]))
    values = with_short_names(analyse({0: ImageResult(truth, found)}).best.as_metrics({}))
    short = [values[name] for name in ("best_threshold", "precision", "recall", "f1")]
    assert short == pytest.approx([1, 1, 0.5, 2 / 3])


def test_cocos_map50_has_priority_over_pascals():
    values = {"PascalBoxes_Precision/mAP@0.5IOU": 0.2, "DetectionBoxes_Precision/mAP@.50IOU": 0.3}
    assert with_short_names(values)["mAP50"] == 0.3
