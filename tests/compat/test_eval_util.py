import numpy as np
import pytest
import tensorflow as tf

from object_detection import eval_util
from object_detection.protos.eval_pb2 import EvalConfig

CATEGORIES = [{"id": 1, "name": "ant", "keypoints": {"head": 1}}, {"id": 2, "name": "bee"}]
BOX = [0, 0, 40, 40]


def evaluators(**settings):
    config = EvalConfig(**settings)
    options = eval_util.evaluator_options_from_eval_config(config)
    return eval_util.get_evaluators(config, CATEGORIES, options)


def image(key, label, score, **others):
    """Returns a result dict with one object of class `label`, and one ant detected on it."""
    truth = {"key": key, "groundtruth_boxes": [BOX], "groundtruth_classes": [label]}
    found = {"detection_boxes": [BOX], "detection_classes": [1], "detection_scores": [score]}
    return truth | found | others


@pytest.mark.parametrize(
    "name", ["coco_detection_metrics", "precision_at_recall_detection_metrics"]
)
@pytest.mark.parametrize(("skips", "expected"), [(False, 0.25), (True, 0.5)])
def test_predictions_of_unlabelled_classes_can_be_skipped(name, skips, expected):
    (evaluator,) = evaluators(metrics_set=[name], skip_predictions_for_unlabeled_class=skips)
    evaluator.add_eval_dict(image("a", 1, 0.3, groundtruth_labeled_classes=[0, 1, 1]))
    evaluator.add_eval_dict(image("b", 2, 0.8, groundtruth_labeled_classes=[0, 0, 1]))
    assert next(iter(evaluator.evaluate().values())) == pytest.approx(expected)


def test_a_parameterized_metric_scores_its_class_keypoints():
    block = {"class_label": "ant", "keypoint_label_to_sigmas": {"head": 0.15}}
    _, evaluator = evaluators(parameterized_metric=[{"coco_keypoint_metrics": block}])
    points = {
        "groundtruth_keypoints": [[[0, 0], [20, 20]]],
        "detection_keypoints": [[[99, 99], [20, 32]]],  # The head's OKS is exp(-0.5) = 0.607.
    }
    evaluator.add_eval_dict(image("a", 1, 0.9, **points))
    assert evaluator.evaluate()["Keypoints_Precision/mAP ByCategory/ant"] == pytest.approx(0.3)


def test_keypoint_metrics_of_a_class_without_keypoints_are_skipped_with_a_warning(caplog):
    metric = {"coco_keypoint_metrics": {"class_label": "bee"}}
    assert len(evaluators(parameterized_metric=[metric])) == 1
    assert "'bee'" in caplog.text


def test_settings_that_need_evaluator_options_get_a_warning(caplog):
    eval_util.get_evaluators(EvalConfig(recall_upper_bound=0.5), CATEGORIES)
    assert "recall_upper_bound" in caplog.text
    assert "super_categories" not in caplog.text


def test_metrics_set_names_the_open_images_metrics():
    (evaluator,) = evaluators(metrics_set=["oid_challenge_detection_metrics"])
    evaluator.add_eval_dict(image("a", 1, 0.3))
    evaluator.add_eval_dict(image("b", 2, 0.8))  # No ant is verified here, so none counts.
    assert evaluator.evaluate()["OpenImagesDetectionChallenge_Precision/mAP@0.5IOU"] == 0.5


def test_an_unknown_metrics_set_is_a_value_error():
    with pytest.raises(ValueError, match="lvis_mask_metrics"):
        evaluators(metrics_set=["lvis_mask_metrics"])


@pytest.fixture(scope="module")
def batch():
    """Two 8x8 inputs, each with an object in its top left quarter. The second is half padding."""
    masks = np.zeros((2, 2, 8, 8), np.uint8)
    masks[0, 0, :4, :4] = 1
    masks[1, 0, :2, :4] = 1
    whole = [0, 0, 1, 1]
    ground_truth = {
        "groundtruth_boxes": tf.constant([[[0, 0, 0.5, 0.5], whole], [[0, 0, 0.25, 0.5], whole]]),
        "groundtruth_classes": tf.ones([2, 2], tf.int64),
        "groundtruth_instance_masks": tf.constant(masks),
        "num_groundtruth_boxes": tf.constant([1, 1]),
    }
    detections = {
        "detection_boxes": tf.constant([[[0, 0, 0.5, 0.5], [0.6, 0.6, 1, 1]]] * 2),
        "detection_scores": tf.constant([[0.5, 0.9]] * 2),
        "detection_classes": tf.zeros([2, 2]),
        "detection_masks": tf.ones([2, 2, 3, 3]),
        "num_detections": tf.ones(2),
    }
    return eval_util.result_dict_for_batched_example(
        tf.zeros([2, 8, 8, 3]),
        tf.constant(["a", "b"]),
        detections,
        ground_truth,
        scale_to_absolute=True,
        original_image_spatial_shapes=tf.constant([[16, 16], [12, 24]]),
        true_image_shapes=tf.constant([[8, 8, 3], [4, 8, 3]]),
    )


def test_a_batch_is_scaled_to_its_original_images(batch):
    for name in ("groundtruth_boxes", "detection_boxes"):
        assert batch[name].numpy()[:, 0].tolist() == [[0, 0, 8, 8], [0, 0, 6, 12]]
    for name in ("groundtruth_instance_masks", "detection_masks"):
        assert batch[name].shape == (2, 2, 16, 24)
        assert batch[name].numpy()[:, 0].sum(axis=(1, 2)).tolist() == [64, 72]


@pytest.mark.parametrize(
    "name", ["coco_detection_metrics", "coco_mask_metrics", "pascal_voc_detection_metrics"]
)
def test_a_batch_is_scored_without_its_padding_rows(batch, name):
    (evaluator,) = evaluators(metrics_set=[name])
    evaluator.add_eval_dict(batch)
    assert next(iter(evaluator.evaluate().values())) == pytest.approx(1)


def test_an_image_that_is_not_annotated_is_left_out():
    (evaluator,) = evaluators()
    evaluator.add_eval_dict(image("a", 1, 0.3))
    evaluator.add_eval_dict(image("b", 2, 0.8, is_annotated=False))
    assert evaluator.evaluate()["DetectionBoxes_Precision/mAP"] == pytest.approx(1)


def test_a_single_example_keeps_its_key_and_takes_numpy_boxes():
    boxes = np.array([[0.25, 0.25, 0.5, 1.0]])
    detections = {
        "detection_boxes": tf.constant([boxes], tf.float32),
        "detection_scores": tf.ones([1, 1]),
        "detection_classes": tf.zeros([1, 1]),
        "num_detections": tf.ones([1]),
    }
    truth = {"groundtruth_boxes": boxes, "groundtruth_classes": np.array([1])}
    result = eval_util.result_dict_for_single_example(
        tf.zeros([1, 8, 16, 3], tf.uint8), "a.jpg", detections, truth, scale_to_absolute=True
    )
    assert {result["key"]} == {"a.jpg"}
    assert result["groundtruth_boxes"].numpy().tolist() == [[2, 4, 4, 16]]


def test_an_option_that_no_chosen_metric_takes_gets_a_warning(caplog):
    config = EvalConfig(
        metrics_set=["coco_panoptic_metrics"],
        include_metrics_per_category=True,
        skip_predictions_for_unlabeled_class=True,
    )
    options = eval_util.evaluator_options_from_eval_config(config)
    assert options == {"coco_panoptic_metrics": {"include_metrics_per_category": True}}
    assert "skip_predictions_for_unlabeled_class" in caplog.text
    assert "include_metrics_per_category" not in caplog.text
