"""CenterNet's keypoints and masks, from the records to the exports."""

import numpy as np
import pytest

import object_detection
from tests.support import fake_network, models, records

LABEL_MAP = """
item { id: 1 name: "cat" keypoints { id: 0 label: "nose" } keypoints { id: 2 label: "tail" } }
item { id: 2 name: "dog" keypoints { id: 1 label: "nose" } }"""
LOSS = """loss { localization_loss { l1_localization_loss {} }
  classification_loss { penalty_reduced_logistic_focal_loss { alpha: 2 beta: 4 } } }"""
KEYPOINTS = f"""model {{ center_net {{ keypoint_label_map_path: "labels.pbtxt"
  keypoint_estimation_task {{ task_name: "a" keypoint_class_name: "cat" {LOSS}
    per_keypoint_offset: true offset_peak_radius: 1 }}
  keypoint_estimation_task {{ task_name: "b" keypoint_class_name: "dog" {LOSS} }} }} }}
  train_input_reader {{ num_keypoints: 3 }} eval_input_reader {{ num_keypoints: 3 }}
  eval_config {{ parameterized_metric {{ coco_keypoint_metrics {{ class_label: "cat"
    keypoint_label_to_sigmas {{ key: "nose" value: 0.1 }}
    keypoint_label_to_sigmas {{ key: "tail" value: 0.1 }} }} }} }}"""
MASKS = """model { center_net { mask_estimation_task {
  mask_height: 16 mask_width: 16 classification_loss { weighted_sigmoid {} } } } }
  train_input_reader { load_instance_masks: true mask_type: PNG_MASKS }
  eval_input_reader { load_instance_masks: true mask_type: PNG_MASKS }
  eval_config { metrics_set: ["coco_detection_metrics", "coco_mask_metrics"] }"""
CAT = [[0.2, 0.3], [0.4, 0.5]]  # Its nose and tail: y, x.


@pytest.fixture
def pets(project):
    """One picture of a cat and a dog, over and over."""
    item = records.example(
        object_keypoint_y=[0.2, 0.0, 0.4, 0.0, 0.7, 0.0],
        object_keypoint_x=[0.3, 0.0, 0.5, 0.0, 0.6, 0.0],
        object_keypoint_visibility=[2, 0, 2, 0, 2, 0],
    )
    for split in ("train", "eval"):
        project.write(split, [records.with_masks(item) if split == "train" else item] * 2)
    project.labels.write_text(LABEL_MAP)
    project.config.write_text(models.config_for("hourglass_10"))
    project.edit("data_augmentation_options { random_horizontal_flip {} }", "")
    project.set(
        """model { center_net { feature_extractor { channel_stds: [255, 255, 255] }
          use_depthwise: true object_center_params { max_box_predictions: 10 } } }
        train_config { batch_size: 2 optimizer { adam_optimizer {
          learning_rate { constant_learning_rate { learning_rate: 0.003 } } } } }"""
    )
    (project.folder / "pets.jpg").write_bytes(records.encoded())
    return project


@pytest.mark.parametrize(
    "kinds",
    [
        pytest.param(["onnx"], marks=pytest.mark.end_to_end),
        pytest.param(["tflite", "saved_model"], marks=pytest.mark.slow),
    ],
)
def test_both_are_learnt_scored_and_exported(kinds, pets):
    pets.set(KEYPOINTS)
    pets.set(MASKS)
    pets.train("--num_train_steps=150").succeeds("Keypoint mAP of cat")
    last = pets.metrics("eval")[-1]
    assert last["Keypoints_Precision/mAP ByCategory/cat"] > 0.9
    assert last["DetectionMasks_Precision/mAP@.50IOU"] > 0.9
    pets.labels.unlink()  # The run needs no other file.
    trained = object_detection.load("run")
    for detector in (trained, *(object_detection.load(trained.export(x, x)) for x in kinds)):
        cat = detector.predict("pets.jpg", classes=["cat"])[:1]
        assert list(cat.keypoint_names) == ["cat/nose", "dog/nose", "tail"]
        np.testing.assert_allclose(cat.keypoints[0, ::2], CAT, atol=0.02)
        assert (cat.keypoint_scores[0] > 0.5).tolist() == [True, False, True]
        assert cat.masks[0].mean() == pytest.approx(np.pi / 4 * 0.4 * 0.4, rel=0.25)


def test_a_run_that_has_only_boxes_opens_and_resumes(pets, monkeypatch):
    """0.2.0 left these tasks out, so its checkpoints are those of a config without them."""
    with monkeypatch.context() as old_run:
        fake_network.install_step(old_run.setattr)
        fake_network.install_evaluation(old_run.setattr)
        pets.train().succeeds()
    expected = object_detection.load("run").predict("pets.jpg", 0)
    pets.set(KEYPOINTS)
    pets.set("model { center_net { mask_estimation_task {} deepmac_mask_estimation {} } }")
    (pets.model_dir / "pipeline.config").write_text(pets.config.read_text())
    found = object_detection.load("run").predict("pets.jpg", 0)
    assert np.array_equal(found.scores, expected.scores) and found.keypoints is None
    pets.train("--checkpoint_dir=run", "--eval_timeout=0").succeeds("Evaluation at step 3")
    pets.train("--num_train_steps=4").succeeds("has no heads", "Step 4/4")
    pets.check().refuses("DeepMAC")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('class_name: "dog"', 'class_name: "dogs"', "Did you mean 'dog'"),
        ('task_name: "b"', 'task_name: "a"', "'a' is used twice"),
        ('class_label: "cat"', 'class_label: "bird"', "with keypoints are cat, dog"),
        ('key: "tail"', 'key: "paw"', "for each of nose, tail"),
        ("num_keypoints: 3", "num_keypoints: 17", "the model has 3"),
        ("offset_peak_radius: 1", 'candidate_ranking_mode: "best"', "min_distance"),
    ],
)
def test_settings_that_do_not_fit_are_refused(old, new, words, pets):
    pets.check(KEYPOINTS.replace(old, new)).refuses(words)


def test_the_label_map_must_number_the_keypoints(pets):
    pets.check(KEYPOINTS.replace("labels.pbtxt", "none")).succeeds("predicts no keypoints")
    pets.labels.write_text(LABEL_MAP.replace("id: 2 label", "id: 1 label"))
    pets.check(KEYPOINTS).refuses("have the ids [0, 1, 1]")
