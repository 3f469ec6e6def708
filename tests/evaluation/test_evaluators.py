import functools
import json

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval
import pytest

from object_detection import UserError
from object_detection._src.evaluation import coco_evaluation
from object_detection._src.evaluation.coco_evaluation import (
    CocoDetectionEvaluator,
    CocoMaskEvaluator,
)
from object_detection._src.evaluation.keypoint_evaluation import CocoKeypointEvaluator
from object_detection._src.evaluation.pascal_evaluation import PascalDetectionEvaluator
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMask
from tests.support.components import each_case

CATEGORIES = {1: {"id": 1, "name": "cat"}, 2: {"id": 2, "name": "dog"}}
TRUTH = {"groundtruth_boxes": [[0, 0, 50, 50]], "groundtruth_classes": [1]}
FOUND = {"detection_boxes": [[0, 0, 50, 50]], "detection_classes": [1], "detection_scores": [0.9]}


@pytest.fixture(params=["preferred", "pycocotools"])
def backend(request, monkeypatch):
    if request.param == "pycocotools":
        monkeypatch.setattr(coco_evaluation, "COCO", pycocotools.coco.COCO)
        monkeypatch.setattr(coco_evaluation, "COCOeval", pycocotools.cocoeval.COCOeval)


@each_case("evaluator")
def test_gives_upstreams_metrics(case, backend):
    given = case.inputs
    categories = [{"id": i, "name": str(name)} for i, name in enumerate(given["category_names"], 1)]
    evaluator = CocoDetectionEvaluator(categories)
    if "pascal" in case.name:
        evaluator = PascalDetectionEvaluator(categories, weighted="weighted" in case.name)
    for image in range(given["num_images"]):
        truth, found = (
            {key: given[key][given[f"{kind}_image"] == image] for key in given if kind in key}
            for kind in ("groundtruth", "detection")
        )
        evaluator.add_single_ground_truth_image_info(image, truth)
        evaluator.add_single_detected_image_info(image, found)
    metrics = evaluator.evaluate()
    assert sorted(metrics) == sorted(case.outputs["metric_names"])
    case.expect(metric_values=[metrics[name] for name in case.outputs["metric_names"]])


def test_the_coco_pair_gives_its_stated_metrics(shared, backend):
    folder = shared / "corpus" / "annotations" / "coco_eval"
    truths = json.loads((folder / "sampled_gts_bbox_area.json").read_text())
    results = json.loads((folder / "instances_val2014_fakebbox100_results.json").read_text())

    def columns(rows, image, kind):
        own = [row for row in rows if row["image_id"] == image["id"]]
        return {
            f"{kind}_boxes": [[y, x, y + h, x + w] for x, y, w, h in (row["bbox"] for row in own)],
            f"{kind}_classes": [row["category_id"] for row in own],
            f"{kind}_scores": [row.get("score") for row in own],
        }

    evaluator = CocoDetectionEvaluator(truths["categories"])
    for image in sorted(truths["images"], key=lambda image: image["id"]):
        truth = columns(truths["annotations"], image, "groundtruth")
        evaluator.add_single_ground_truth_image_info(image["id"], truth)
        evaluator.add_single_detected_image_info(image["id"], columns(results, image, "detection"))
    precisions = [0.503647, 0.696973, 0.571667, 0.593252, 0.557991, 0.489363]
    recalls = [0.386813, 0.593680, 0.595353, 0.654764, 0.603130, 0.553744]
    assert list(evaluator.evaluate().values()) == pytest.approx(precisions + recalls, abs=1e-6)


def test_categories_may_be_dict_values_and_are_scored_one_by_one(backend):
    evaluator = CocoDetectionEvaluator(CATEGORIES.values(), include_metrics_per_category=True)
    assert evaluator._categories == list(CATEGORIES.values())
    evaluator.add_single_ground_truth_image_info("a", TRUTH)
    evaluator.add_single_detected_image_info("a", FOUND)
    metrics = evaluator.evaluate()
    assert metrics["DetectionBoxes_PerformanceByCategory/mAP/cat"] == pytest.approx(1)
    assert metrics["DetectionBoxes_PerformanceByCategory/mAP/dog"] == -1


def squares(count):
    """Objects in a row, each with a box, a mask and two keypoints."""
    boxes = np.array([[0, 10 * n, 8, 10 * n + 8] for n in range(count)], float)
    masks = [CroppedMask(np.ones((8, 8), bool), 0, 10 * n, (8, 10 * count)) for n in range(count)]
    return Instances(
        boxes=boxes,
        classes=np.ones(count, int),
        encoded_masks=[mask.to_rle() for mask in masks],
        keypoints=boxes.reshape(-1, 2, 2),
    )


@pytest.mark.parametrize(
    ("kind", "prefix", "limit"),
    [
        (CocoDetectionEvaluator, "DetectionBoxes", 100),
        (CocoMaskEvaluator, "DetectionMasks", 100),
        (functools.partial(CocoKeypointEvaluator, sigmas=[0.1, 0.1]), "Keypoints", 20),
    ],
)
def test_a_dense_image_is_scored_whole_if_the_limit_is_lifted(kind, prefix, limit, backend):
    objects = squares(limit * 5 // 4)
    usual, lifted = (kind([CATEGORIES[1]], lifts_detection_limit=lifts) for lifts in (False, True))
    for evaluator in (usual, lifted):
        evaluator.add(1, objects, objects)
    usual, lifted = usual.evaluate(), lifted.evaluate()
    assert usual[f"{prefix}_Precision/mAP"] == pytest.approx(81 / 101)
    assert lifted[f"{prefix}_Precision/mAP"] == pytest.approx(1)
    assert lifted[f"{prefix}_Recall/AR@{limit}"] == pytest.approx(0.8)
    assert {tag: lifted[tag] for tag in lifted.keys() - usual.keys()} == {f"{prefix}_Recall/AR": 1}


@pytest.mark.parametrize("kind", [CocoDetectionEvaluator, CocoMaskEvaluator])
def test_splitting_dense_images_changes_no_metric(kind, monkeypatch):
    rng = np.random.default_rng(0)

    def triangles(boxes, **fields):
        masks = [
            CroppedMask(np.tri(bottom - top, right - left, dtype=bool), top, left, (400, 400))
            for top, left, bottom, right in boxes.tolist()
        ]
        return Instances(boxes * 1.0, encoded_masks=[mask.to_rle() for mask in masks], **fields)

    evaluator = kind(
        CATEGORIES.values(), include_metrics_per_category=True, lifts_detection_limit=True
    )
    for image_id in range(2):
        corners, classes = rng.integers(5, 330, (150, 2)), rng.integers(1, 3, 150)
        boxes = np.hstack([corners, corners + rng.integers(10, 60, (150, 2))])
        truth = triangles(boxes, classes=classes, is_crowd=rng.random(150) < 0.1)
        rows = rng.integers(0, 150, 300)
        moved = boxes[rows] + rng.integers(-4, 5, (300, 4))
        tied_scores = rng.random(300).round(1)
        evaluator.add(image_id, truth, triangles(moved, classes=classes[rows], scores=tied_scores))
    assert len(evaluator._split_dense_images(evaluator._images())) >= 4
    split = evaluator.evaluate()
    monkeypatch.setattr(evaluator, "_split_dense_images", lambda images: images)
    assert split == pytest.approx(evaluator.evaluate(), abs=1e-12)


def test_sparse_images_keep_cocos_limit():
    found = squares(101).select(slice(None, None, -1))  # Only the last is on the object.
    evaluator = CocoDetectionEvaluator([CATEGORIES[1]], lifts_detection_limit=True)
    evaluator.add(1, squares(1), found)
    assert evaluator.evaluate()["DetectionBoxes_Precision/mAP"] == 0


def test_no_detections_score_zero(backend):
    evaluator = CocoDetectionEvaluator(CATEGORIES.values())
    evaluator.add_single_ground_truth_image_info("a", TRUTH)
    assert evaluator.evaluate()[coco_evaluation.MAP] == 0


def test_arrays_of_the_wrong_shape_are_named():
    evaluator = CocoDetectionEvaluator(CATEGORIES.values())
    with pytest.raises(UserError, match=r"groundtruth_classes must have shape \[1\].*not \[1, 2\]"):
        evaluator.add_single_ground_truth_image_info(
            "a", TRUTH | {"groundtruth_classes": np.eye(1, 2)}
        )


def test_masks_are_scored_by_their_overlap_not_their_boxes(backend):
    truth = np.zeros((1, 60, 70), np.uint8)
    truth[0, :50, :50] = 1
    found = truth * (np.arange(70) < 31)  # An IoU of 0.62 passes three of the ten thresholds.
    evaluator = CocoMaskEvaluator(CATEGORIES.values())
    evaluator.add_single_ground_truth_image_info("a", TRUTH | {"groundtruth_instance_masks": truth})
    evaluator.add_single_detected_image_info("a", FOUND | {"detection_masks": found})
    assert evaluator.evaluate()["DetectionMasks_Precision/mAP"] == pytest.approx(0.3)
