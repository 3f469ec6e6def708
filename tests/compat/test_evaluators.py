"""The evaluators at upstream's import paths, on cases that are small enough to score on paper."""

import numpy as np
import pytest

from object_detection import UserError
from object_detection.metrics import coco_evaluation as coco
from object_detection.utils import object_detection_evaluation as pascal

CATEGORIES = [{"id": 1, "name": "ant"}, {"id": 2, "name": "bee"}]
LEFT = [0, 0, 40, 40]
RIGHT = [0, 50, 40, 90]
BELOW = [50, 0, 90, 40]
IN_RIGHT = [10, 60, 20, 70]


def truth(boxes, classes=None, **others):
    fields = {"boxes": boxes, "classes": classes or [1] * len(boxes), **others}
    return {f"groundtruth_{name}": np.array(value) for name, value in fields.items()}


def found(boxes, classes=None, **others):
    """Returns detections whose scores descend."""
    scores = np.linspace(0.9, 0.5, len(boxes))
    fields = {"boxes": boxes, "classes": classes or [1] * len(boxes), "scores": scores, **others}
    return {f"detection_{name}": np.array(value) for name, value in fields.items()}


def masks(*boxes):
    planes = np.zeros((len(boxes), 100, 100), np.uint8)
    for plane, (top, left, bottom, right) in zip(planes, boxes, strict=True):
        plane[top:bottom, left:right] = 1
    return planes


def evaluate(evaluator, *images):
    for image_id, (ground_truth, detections) in enumerate(images):
        if ground_truth is not None:
            evaluator.add_single_ground_truth_image_info(image_id, ground_truth)
        if detections is not None:
            evaluator.add_single_detected_image_info(image_id, detections)
    return evaluator.evaluate()


def mean_ap(evaluator, *images):
    """Returns the first metric, which is every evaluator's mAP."""
    return next(iter(evaluate(evaluator, *images).values()))


def test_detections_on_an_image_without_ground_truth_are_false_positives():
    evaluator = pascal.PascalDetectionEvaluator(CATEGORIES)
    images = (None, found([LEFT, RIGHT])), (truth([LEFT]), found([LEFT], scores=[0.1]))
    assert mean_ap(evaluator, *images) == pytest.approx(1 / 3)


def test_ground_truth_is_refused_after_its_detections_were_scored():
    evaluator = pascal.PascalDetectionEvaluator(CATEGORIES)
    evaluator.add_single_detected_image_info("late.jpg", found([LEFT]))
    with pytest.raises(UserError, match=r"late\.jpg"):
        evaluator.add_single_ground_truth_image_info("late.jpg", truth([LEFT]))


def test_padding_boxes_are_not_false_positives():
    image = truth([LEFT]), found([[0, 0, 0, 0], LEFT])
    assert mean_ap(pascal.PascalDetectionEvaluator(CATEGORIES), image) == 1


def test_nms_runs_before_matching():
    image = truth([LEFT, RIGHT]), found([LEFT, [0, 2, 40, 42], RIGHT])
    assert mean_ap(pascal.PascalDetectionEvaluator(CATEGORIES), image) == pytest.approx(5 / 6)
    assert mean_ap(pascal.PascalDetectionEvaluator(CATEGORIES, nms_iou_threshold=0.8), image) == 1


def test_plain_arrays_take_a_group_of_list():
    evaluation = pascal.ObjectDetectionEvaluation(1)
    evaluation.add_single_ground_truth_image_info("a", [LEFT, RIGHT], [0, 0], None, [False, True])
    evaluation.add_single_detected_image_info("a", [IN_RIGHT, LEFT], [0.9, 0.8], [0, 0])
    assert evaluation.num_gt_instances_per_class.tolist() == [1]
    assert evaluation.evaluate().mean_ap == 1


def test_a_difficult_group_of_box_is_not_a_true_positive():
    evaluation = pascal.ObjectDetectionEvaluation(1, group_of_weight=1)
    evaluation.add_single_ground_truth_image_info("a", [LEFT, RIGHT], [0, 0], [0, 1], [0, 1])
    evaluation.add_single_detected_image_info("a", [IN_RIGHT], [0.9], [0])
    assert evaluation.evaluate().mean_ap == 0


def test_merged_shards_score_as_one_evaluation():
    first = pascal.PascalDetectionEvaluator(CATEGORIES)
    second = pascal.PascalDetectionEvaluator(CATEGORIES)
    evaluate(first, (truth([LEFT]), found([LEFT])))
    evaluate(second, (None, None), (truth([LEFT, RIGHT]), found([BELOW, LEFT], scores=[0.7, 0.6])))
    state, image_ids = second.get_internal_state()
    first.merge_internal_state(image_ids, state)
    assert mean_ap(first) == pytest.approx((1 + 2 / 3) / 3)
    with pytest.raises(UserError, match="Image 1 "):
        first.merge_internal_state(image_ids, state)


def test_precision_at_recall_drops_the_points_beyond_its_bounds():
    evaluator = pascal.PrecisionAtRecallDetectionEvaluator(CATEGORIES, 0.5, 0.0, 0.6)
    metrics = evaluate(evaluator, (truth([LEFT, RIGHT]), found([BELOW, LEFT, RIGHT])))
    assert metrics["PrecisionAtRecallBoxes_Precision/mAP@0.5IOU@[0.0,0.6]Recall"] == 0.25


@pytest.mark.parametrize(("weight", "expected"), [(0, 1 / 2), (0.5, (0.5 + 1.5 / 2.5) / 1.5)])
def test_detections_in_a_group_of_box_count_once_with_its_weight(weight, expected):
    evaluator = pascal.OpenImagesDetectionEvaluator(CATEGORIES, group_of_weight=weight)
    image = truth([LEFT, RIGHT], group_of=[0, 1]), found([IN_RIGHT, IN_RIGHT, BELOW, LEFT])
    metrics = evaluate(evaluator, image)
    assert metrics["OpenImagesV2_Precision/mAP@0.5IOU"] == pytest.approx(expected)


@pytest.mark.parametrize(("verified", "expected"), [([2], 1), ([1], 0.5)])
def test_the_open_images_challenge_scores_only_verified_classes(verified, expected):
    without_ants = truth([], image_classes=verified), found([LEFT])
    with_ant = truth([LEFT]), found([LEFT], scores=[0.1])
    evaluator = pascal.OpenImagesDetectionChallengeEvaluator(CATEGORIES)
    assert mean_ap(evaluator, without_ants, with_ant) == expected


def test_an_object_without_a_mask_excuses_the_detection_on_its_box():
    evaluator = pascal.OpenImagesInstanceSegmentationChallengeEvaluator(CATEGORIES)
    ground_truth = truth([LEFT, RIGHT], instance_masks=masks(LEFT, [0, 0, 0, 0]))
    detections = found([RIGHT, BELOW, LEFT], masks=masks(RIGHT, BELOW, LEFT))
    assert mean_ap(evaluator, (ground_truth, detections)) == 0.5


def test_mask_detections_need_no_boxes():
    detections = found([BELOW, LEFT], masks=masks(BELOW, LEFT))
    del detections["detection_boxes"]
    image = truth([LEFT], instance_masks=masks(LEFT)), detections
    assert mean_ap(coco.CocoMaskEvaluator(CATEGORIES), image) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "kind", [coco.CocoMaskEvaluator, pascal.PascalInstanceSegmentationEvaluator]
)
def test_masks_of_another_size_are_refused(kind):
    image = truth([LEFT], instance_masks=masks(LEFT)), found([LEFT], masks=np.ones((1, 33, 33)))
    with pytest.raises(UserError, match=r"\[33, 33\].*\[100, 100\]"):
        evaluate(kind(CATEGORIES), image)


@pytest.mark.parametrize(
    ("sigmas", "visibility", "expected"),
    [
        (None, 2, 0.1),  # The OKS is (1 + exp(-4.5)) / 2 = 0.506, which passes one threshold.
        ({"head": 0.05, "sting": 0.15}, 2, 0.7),  # (1 + exp(-0.5)) / 2 = 0.803.
        (None, 0, 1.0),
    ],
)
def test_keypoints_are_scored_by_id_sigma_and_visibility(sigmas, visibility, expected):
    keypoints = [{"id": 2, "name": "sting"}, {"id": 0, "name": "head"}]
    evaluator = coco.CocoKeypointEvaluator(2, keypoints, "bee", sigmas)
    points = [[[5, 5], [9, 9], [20, 20]]]
    ground_truth = truth([LEFT], [2], keypoints=points, keypoint_visibilities=[[2, 2, visibility]])
    detections = found([LEFT], [2], keypoints=[[[5, 5], [90, 90], [20, 32]]])
    only_an_ant = truth([LEFT], keypoints=points), None
    metrics = evaluate(evaluator, (ground_truth, detections), only_an_ant)
    assert metrics["Keypoints_Precision/mAP ByCategory/bee"] == pytest.approx(expected)


def test_panoptic_quality_ignores_segments_in_a_crowd():
    ground_truth = truth([], [1, 1], instance_masks=masks(LEFT, RIGHT), is_crowd=[0, 1])
    segments = masks([0, 0, 30, 40], IN_RIGHT, BELOW)
    detections = {"detection_masks": segments, "detection_classes": [1, 1, 1]}
    evaluator = coco.CocoPanopticSegmentationEvaluator(CATEGORIES)
    assert evaluate(evaluator, (ground_truth, detections)) == pytest.approx(
        {
            "PanopticQuality@0.50IOU": 0.5,
            "SegmentationQuality@0.50IOU": 0.75,
            "RecognitionQuality@0.50IOU": 2 / 3,
            "NumValidClasses": 1,
            "NumTotalClasses": 2,
        }
    )
