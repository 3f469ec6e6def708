from object_detection._src.reporting.verdict import describe_evaluation

MAP, MAP_AT_50 = "DetectionBoxes_Precision/mAP", "DetectionBoxes_Precision/mAP@.50IOU"


def test_a_class_without_boxes_is_named():
    text = describe_evaluation({MAP: 0.5, MAP_AT_50: 0.8}, {"cat": 3, "dog": 0}, per_class=False)
    assert "dog" in text and "cat" not in text


def test_a_metric_with_nothing_to_score_is_named():
    values = {MAP: 0.5, MAP_AT_50: 0.8, "Keypoints_Precision/mAP": -1}
    _, explanation = describe_evaluation(values, {"cat": 3}, per_class=False).split("\n")
    assert "keypoint mAP" in explanation


def test_the_recall_of_all_detections_replaces_that_of_the_best_100():
    values = {
        MAP_AT_50: 0.8,
        "DetectionBoxes_Recall/AR@100": 0.25,
        "DetectionBoxes_Recall/AR": 0.75,
    }
    text = describe_evaluation(values, {"cat": 400}, per_class=False)
    assert "AR 0.750" in text and "0.250" not in text
