import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from object_detection.metrics import coco_tools

CATEGORIES = [{"id": 1, "name": "ant", "num_keypoints": 2}, {"id": 4, "name": "bee"}]
BOXES = np.array([[10, 20, 40, 70], [50, 50, 60, 90]], float)


def test_exported_arrays_are_scored_overall_and_by_class():
    dataset = coco_tools.ExportGroundtruthToCOCO(["a"], [BOXES], [[1, 4]], CATEGORIES)
    results = coco_tools.ExportDetectionsToCOCO(["a"], [BOXES], [[0.9, 0.3]], [[1, 1]], CATEGORIES)
    ground_truth = coco_tools.COCOWrapper(dataset)
    evaluator = coco_tools.COCOEvalWrapper(ground_truth, ground_truth.LoadAnnotations(results))
    overall, by_class = evaluator.ComputeMetrics(include_metrics_per_category=True)
    assert overall["Precision/mAP"] == pytest.approx(0.5)
    assert by_class == pytest.approx(
        {"PerformanceByCategory/mAP/ant": 1, "PerformanceByCategory/mAP/bee": 0}
    )


def test_ground_truth_becomes_annotations_of_the_known_classes():
    annotations = coco_tools.ExportSingleImageGroundtruthToCoco(
        7, 30, {1}, BOXES, [1, 9], BOXES.reshape(2, 2, 2), [[1, 0], [2, 2]]
    )
    assert annotations == [
        {
            "id": 30,
            "image_id": 7,
            "category_id": 1,
            "bbox": [20, 10, 50, 30],
            "area": 1500,
            "iscrowd": 0,
            "keypoints": [20, 10, 1, 70, 40, 0],
            "num_keypoints": 1,
        }
    ]


def test_a_file_has_rounded_numbers_and_unchanged_names(tmp_path):
    path = tmp_path / "results.json"
    name = 'v1.234567 "2.5".jpg'
    coco_tools.ExportDetectionsToCOCO([name], [BOXES], [[2 / 3, 1e-7]], [[1, 4]], CATEGORIES, path)
    rows = json.loads(path.read_text())
    assert [(row["image_id"], row["score"]) for row in rows] == [(name, 0.6667), (name, 0)]


def test_segments_decode_to_their_masks():
    mask = np.tri(5, 7, dtype=np.uint8)
    masks = mask.reshape(1, 5, 7, 1)
    (row,) = coco_tools.ExportSegmentsToCOCO([1], [masks], [[0.5]], [[4]], CATEGORIES)
    np.testing.assert_array_equal(coco_mask.decode(row["segmentation"]), mask)


def test_keypoint_results_keep_their_x_y_order():
    points = BOXES.reshape(2, 2, 2)
    (row,) = coco_tools.ExportKeypointsToCOCO([1], [points], [[0.5, 0.4]], [[1, 4]], CATEGORIES)
    assert row["keypoints"] == [10, 20, 1, 40, 70, 1]


def test_a_detection_on_an_unknown_image_is_refused():
    dataset = coco_tools.ExportGroundtruthToCOCO([12], [BOXES], [[1, 4]], CATEGORIES)
    results = coco_tools.ExportDetectionsToCOCO(["12"], [BOXES], [[1, 1]], [[1, 4]], CATEGORIES)
    with pytest.raises(ValueError, match="'12'"):
        coco_tools.COCOWrapper(dataset).LoadAnnotations(results)
