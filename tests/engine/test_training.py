"""Whole runs of the tiny model."""

import itertools
import json
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

from benchmarks.workloads import WORKLOADS
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.engine import stalls
from object_detection._src.loader.batches import TrainingBatches
from object_detection.builders import model_builder
from tests.support import records
from tests.support.fake_network import FakeStep
from tests.support.project import stored_values

MAP, LOSS = "DetectionBoxes_Precision/mAP", "Loss/total_loss"
STEM = "model/_feature_extractor/classification_backbone/layer_with_weights-0/kernel"


def event_values(folder):
    (path,) = folder.glob("events.*")
    events = map(
        tf.compat.v1.Event.FromString, tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    )
    return {(event.step, value.tag): value for event in events for value in event.summary.value}


def test_a_run_leaves_a_complete_folder(project):
    result = project.train().succeeds(
        "Step 1/3  loss", "s/step", "left", "Step 3/3", "5 images: mAP"
    )
    assert result.err == ""
    folder = project.model_dir
    assert (
        read_pipeline(str(folder / "pipeline.config"), Findings()).config.train_config.num_steps
        == 3
    )
    assert "dog" in (folder / "label_map.pbtxt").read_text()
    assert [line["step"] for line in project.metrics("train")] == [1, 3]
    (line,) = project.metrics("eval")
    assert (line["step"], line["name"], line["num_images"]) == (3, "0", 5)
    assert line[LOSS] > 0 and "DetectionBoxes_PerformanceByCategory/mAP/cat" in line

    last = project.metrics("train")[-1]
    assert event_values(folder / "train")[3, LOSS].simple_value == pytest.approx(last[LOSS])
    picture = event_values(folder / "eval")[3, "eval_side_by_side_1_0"].image.encoded_image_string
    assert tf.io.decode_png(picture).shape == (288, 768, 3)

    config = read_pipeline(str(project.config), Findings()).config
    model = model_builder.build(config.model, is_training=False)
    tf.train.Checkpoint(model=model).restore(tf.train.latest_checkpoint(folder)).expect_partial()
    stem = next(v for v in model.trainable_variables if "Conv2d_0/kernel" in v.name)
    assert np.array_equal(stem, project.stored()[STEM])


@pytest.mark.end_to_end
def test_a_short_run_with_the_zoos_slow_decays_already_scores(project):
    """The backbone's batch norm decays by 0.9997 here, and the averaged weights by 0.9999."""
    project.edit("data_augmentation_options { random_horizontal_flip {} }", "")
    project.edit("momentum_optimizer", "adam_optimizer")
    project.set("train_config { num_steps: 150 batch_size: 10 }")
    project.set("eval_config { use_moving_averages: true }")
    project.train("--seed=0").succeeds()
    assert project.metrics("eval")[-1]["DetectionBoxes_Precision/mAP@.50IOU"] > 0.9
    stored = project.stored()
    assert not np.array_equal(stored[STEM], stored[STEM.replace("model", "averages")])


def test_frozen_variables_stay_and_gradients_are_clipped(project, fake_evaluation):
    project.set(
        """train_config {
          num_steps: 1 freeze_variables: ".*Conv2d_0" gradient_clipping_by_norm: 0.5
        }"""
    )
    project.train("--eval_on_train_data").succeeds("matches 3 of", "Evaluation on 'training_data'")
    before, after = stored_values(project.model_dir / "ckpt-1"), project.stored()
    assert np.array_equal(before[STEM], after[STEM])
    trained = [key for key in before if key.startswith("model/") and "moving_" not in key]
    distance = np.sqrt(sum(np.square(after[key] - before[key]).sum() for key in trained))
    assert distance == pytest.approx(0.5 * 0.002, rel=1e-3)


def test_accumulation_makes_the_whole_batchs_update(project, fake_evaluation):
    project.edit("use_dropout: true", "")
    project.set("model { ssd { freeze_batchnorm: true } }")
    project.write("train", [records.example(n, records.BOXES[: n % 3]) for n in range(10)])
    for parts in (1, 2):
        project.train("--seed=3", f"--gradient_accumulation_steps={parts}", model_dir=f"in{parts}")
    whole, parts = project.stored("in1"), project.stored("in2")
    assert whole["step"] == 3
    for key in whole:
        np.testing.assert_allclose(parts[key], whole[key], rtol=1e-4, atol=1e-6, err_msg=key)
    losses = (project.metrics("train", name)[-1][LOSS] for name in ("in1", "in2"))
    assert next(losses) == pytest.approx(next(losses), rel=1e-5)


def test_a_simulated_gpu_runs_out_of_memory(project, monkeypatch, fake_network):
    def exhaust(*arguments):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(FakeStep, "__call__", exhaust)
    project.train().ends(1, "ran out of memory. Set batch_size to 2", "accumulation_steps=2")


def test_mixed_shapes_train_and_evaluate(project):
    project.set(
        """model { ssd { image_resizer {
          keep_aspect_ratio_resizer { min_dimension: 48 max_dimension: 96 } } } }
        eval_config { batch_size: 2 }"""
    )
    mixed = [
        records.example(n, size=size) for n, size in enumerate([(30, 90), (90, 30), (50, 50)] * 2)
    ]
    project.write("train", mixed)
    project.write("eval", mixed)
    project.train().succeeds("Step 3/3", "6 images: mAP")


def test_less_data_than_a_batch_and_images_without_objects(project):
    project.write("train", [records.example(), records.example(1, [])])
    project.write("eval", [records.example()])
    project.set("eval_config { batch_size: 8 }")
    project.train().succeeds("each batch repeats", "Step 3/3", "1 image: mAP")


def test_metrics_do_not_depend_on_the_evaluation_batch(project):
    project.set("eval_config { include_metrics_per_category: true }")
    project.train("--eval_every_n=2").succeeds("Evaluation at step 2", "cat: AP")
    for size in (2, 64):
        override = f"--config_override=eval_config {{ batch_size: {size} }}"
        project.train(f"--checkpoint_dir={project.model_dir}", override).succeeds()
    first, *others = (
        {tag: value for tag, value in line.items() if "/" in tag}
        for line in project.metrics("eval")[1:]
    )
    assert first[MAP] > 0
    assert others == [pytest.approx(first, rel=1e-4)] * 2


def test_each_record_counts_once_and_low_figures_are_explained(project):
    project.write(
        "eval", [records.example(n, records.BOXES[:1], source_id=["7"]) for n in range(5)]
    )
    project.set('eval_config { export_path: "out/found.json" } train_config { num_steps: 1 }')
    project.train("--seed=0").succeeds(
        "5 images: mAP", "large -1 (no such boxes)", "5 boxes", "dog: no boxes", "is very low"
    )
    found = json.loads((project.folder / "out" / "found.json").read_text())
    assert len({row["image_id"] for row in found}) == 5


def test_slow_input_is_named_and_a_stall_is_not_silent(project, monkeypatch, fake_network):
    fetch, calls = TrainingBatches.__next__, itertools.count()

    def slow(self):
        time.sleep(0.6 if next(calls) == 0 else 0.05)
        return fetch(self)

    monkeypatch.setattr(TrainingBatches, "__next__", slow)
    monkeypatch.setattr(stalls, "PATIENCE_SECONDS", 0.2)
    result = project.train("--num_train_steps=21")
    result.succeeds("Still waiting for a batch of input", "Input is the bottleneck")


def test_a_frozen_windows_console_is_simulated_and_does_not_stall_training(
    project, monkeypatch, fake_network
):
    from object_detection._src.base import console
    from object_detection._src.weights.store import CheckpointStore

    finished, save, waits = threading.Event(), CheckpointStore.save, []

    def note_last_save(self):
        prefix = save(self)
        if prefix.endswith("ckpt-2"):
            finished.set()
        return prefix

    monkeypatch.setattr(CheckpointStore, "save", note_last_save)
    monkeypatch.setattr(console, "_write", lambda *_: waits.append(finished.wait(120)))
    project.train().succeeds()
    assert waits and all(waits)


@pytest.mark.slow
def test_the_raccoon_config_trains_at_batch_24_and_evaluates_all_40_images(project, shared):
    project.config = WORKLOADS["W1"].write_config(shared, project.folder, 1)
    project.train("--num_train_steps=2").succeeds(
        "2 steps at batch size 24", "Step 2/2", "40 images: mAP"
    )
    assert project.metrics("eval")[0]["num_images"] == 40


def test_profile_writes_a_trace_and_progress_names_the_inputs_share(project, fake_evaluation):
    project.train("--profile", "--num_train_steps=4").succeeds("run: xprof", "input wait ")
    (trace,) = (project.model_dir / "profile").rglob("*.xplane.pb")
    assert b"ResourceApplyMomentum" in trace.read_bytes()
