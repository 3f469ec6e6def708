"""Masks and keypoints on the presets, from the data to the exports."""

import json

import numpy as np
import pytest
import tensorflow as tf

import object_detection
from benchmarks.generated_data import KEYPOINTS, write_figures
from object_detection._src.cli import verbs
from object_detection._src.ops.regions import box_samplers

# With padding, fractions of the image and of the input differ.
PADDED = """--config_override=model { anchor_free { image_resizer { keep_aspect_ratio_resizer {
  min_dimension: 64 max_dimension: 96 pad_to_max_dimension: true
} } } }"""


@pytest.fixture
def figures(project):
    """Stick figures, each with a triangle for its outline."""
    folder = write_figures(project.folder / "figures", (8, 3), side=96)
    for path in folder.glob("*/annotations.json"):
        content = json.loads(path.read_text())
        for item in content["annotations"]:
            x, y, width, height = item["bbox"]
            item["segmentation"] = [[x, y, x + width, y, x, y + height]]
        path.write_text(json.dumps(content))
    return folder


def test_the_tasks_are_pointed_to(figures, project):
    result = project.run(verbs.main, "prepare", figures, "--out=out")
    result.succeeds("add --task masks", "add --task keypoints")


@pytest.mark.parametrize(
    ("task", "tag", "fields"),
    [
        pytest.param(
            "masks", "DetectionMasks_Precision/mAP", ["masks"], marks=pytest.mark.end_to_end
        ),
        pytest.param(
            "keypoints",
            "Keypoints_Precision/mAP",
            ["keypoints", "keypoint_scores"],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_task_is_learnt_scored_and_exported(task, tag, fields, figures, project):
    project.fit(figures, f"--task={task}", "--num_steps=1").succeeds(f"{task[:-1]} mAP")
    flags = "--model_dir=run", "--num_steps=30", *[PADDED] * (task == "keypoints")
    project.run(verbs.main, "train", figures, *flags, "--task=boxes").refuses(f"with --task {task}")
    project.run(verbs.main, "train", figures, *flags).succeeds()
    losses = [line[f"Loss/{task[:-1]}_loss"] for line in project.metrics("train")]
    assert losses[-1] < losses[0]
    trained, image = object_detection.load(prefix := "run/ckpt-3"), figures / "val/val-0.jpg"
    expected, score = trained.predict(image, 0)[:3], trained.evaluate(figures)[tag]
    assert score == pytest.approx(project.metrics("eval")[-1][tag], abs=1e-3)
    for kind in ["onnx", "tflite"] + ["saved_model"] * (task == "keypoints"):
        exported = object_detection.load(trained.export(kind, kind))
        found = exported.predict(image, 0)[:3]
        for name in fields:
            ours, theirs = (np.asarray(getattr(x, name), float) for x in (found, expected))
            assert np.abs(ours - theirs).mean() < 1e-4, kind
        assert exported.evaluate("run")[tag] == pytest.approx(score, abs=0.01)
    path = trained.export("onnx", "int8.onnx", "int8", dynamic_batch=True)
    quantized = object_detection.load(path, batch_size=3)
    assert quantized.evaluate("run")[tag] == pytest.approx(score, abs=0.03)
    alone = quantized.predict(image, 0)
    _, in_batch = quantized.predict([figures / "val/val-1.jpg", image], 0)
    for name in fields:
        np.testing.assert_allclose(getattr(in_batch, name), getattr(alone, name), atol=1e-4)
    project.run(verbs.main, "export", prefix, "--format=onnx", "--no_nms", "--out=x").refuses(task)
    row = json.loads(found.to_json())[0]
    if task == "keypoints":
        assert tuple(found[0].keypoints) == KEYPOINTS and len(row["keypoints"]) == 21
        assert row["keypoints"][:2] == pytest.approx(found.keypoints[0, 0, ::-1] * 96, abs=0.01)
    else:
        assert found.masks.shape == (3, 96, 96) and row["segmentation"]["size"] == [96, 96]


@pytest.mark.slow
def test_a_mask_head_is_added_to_a_trained_detector(figures, project):
    project.fit(figures, "--num_steps=1", model_dir="first").succeeds()
    result = project.fit(figures, "--weights", "first", "--task=masks", "--num_steps=1")
    result.succeeds("neck loaded", "layers loaded", "mask mAP")
    project.run(verbs.main, "train", figures, "--model_dir=run", "--num_steps=2", PADDED).succeeds()
    project.run(verbs.main, "export", "run", "--format=tflite", "--out=x").refuses("masks", "pads")


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("train_input_reader { num_keypoints: 3 }", "the model has 7"),
        ("eval_config { keypoint_sigmas: 0.1 }", "sigmas for 7 keypoints"),
        ("eval_config { keypoint_edge { start: 0 end: 7 } }", "index from 0 to 6."),
        (
            "train_config { data_augmentation_options { "
            "random_vertical_flip { keypoint_flip_permutation: [0, 0] } } }",
            "0 to 6 once",
        ),
    ],
)
def test_settings_that_do_not_fit_the_keypoints_are_refused(override, words, figures, project):
    project.fit(figures, "--task=keypoints", override=override).refuses(words)


def test_a_box_is_sampled_from_edge_to_edge():
    down, across = box_samplers(tf.constant([0.25, 0.0, 0.75, 1.0]), (8, 4), (3, 5))
    # A map that holds the place of each cell's centre. Beyond the outer centres it stays level.
    assert (down @ (tf.range(8.0)[:, None] + 0.5) / 8).numpy().ravel().tolist() == [0.25, 0.5, 0.75]
    assert (across @ (tf.range(4.0)[:, None] + 0.5)).numpy().ravel().tolist() == [0.5, 1, 2, 3, 3.5]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["masks", "keypoints"])
def test_a_task_compiles_in_16_bits_and_exports_in_8(task, figures, project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("object_detection._src.assembly.acceleration.gpus", lambda: {"CPU:0": (8, 0)})
        result = project.fit(figures, f"--task={task}", "--num_steps=2", "--seed=0", "--mosaic")
    assert "XLA cannot" not in result.succeeds("in float16, compiled with XLA").err
    export = "export", "run", "--format=tflite", "--quantize=uint8", "--out=m.tflite"
    project.run(verbs.main, *export).succeeds(f"and then {task}")
