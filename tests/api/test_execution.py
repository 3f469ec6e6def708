"""Batches, devices and precision, for models that run in TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import object_detection
from object_detection import UserError
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import uses_onednn
from object_detection._src.cli import verbs
from object_detection._src.inference.batches import in_batches, paired_with_results
from object_detection._src.inference.execution import Device, Execution
from object_detection._src.loading import placement
from object_detection._src.loading.checkpoint_model import CheckpointModel
from object_detection._src.loading.checkpoint_runner import CheckpointRunner
from object_detection._src.loading.placement import Placement, choose_batch_size, choose_dtype
from object_detection._src.loading.trained import Trained
from object_detection._src.models.builders.detector_builder import build_model
from tests.support import models

CPU = Placement("CPU:0", is_gpu=False)
GPU = Placement("GPU:0", is_gpu=True)


@pytest.fixture
def photos(demo):
    paths = sorted(demo.glob("pictures/*.png"))[:5]
    assert len(paths) == 5
    return paths


def assert_same(found, expected, tolerance=1e-4):
    assert found.classes.tolist() == expected.classes.tolist()
    assert_allclose(found.boxes, expected.boxes, atol=tolerance)
    assert_allclose(found.scores, expected.scores, atol=tolerance)


def test_lists_tiles_and_evaluations_run_in_batches_with_the_same_results(
    demo, photos, monkeypatch
):
    single = object_detection.load(demo, batch_size=1)
    expected = single.predict(photos, 0.3)
    expected_in_tiles = single.predict(photos[0], 0.3, tile=64)
    expected_metrics = single.evaluate()
    assert all(map(len, expected))

    sizes = []
    run = CheckpointRunner._run
    monkeypatch.setattr(
        CheckpointRunner, "_run", lambda self, batch: sizes.append(len(batch)) or run(self, batch)
    )
    batched = object_detection.load(demo, batch_size=3, device="cpu")
    for found, alone in zip(batched.predict(photos, 0.3), expected, strict=True):
        assert found.path == alone.path
        assert_same(found, alone)
    assert sizes == [3, 2]
    assert_same(batched.predict(photos[0], 0.3, tile=64), expected_in_tiles)
    assert sizes[2] == 3
    sizes.clear()
    assert batched.evaluate()["mAP"] == pytest.approx(expected_metrics["mAP"], abs=1e-3)
    assert sizes[0] == 3


def untrained(family, folder):
    name, override = models.FAMILIES[family]
    (folder / "config").write_text(models.config_for(name))
    pipeline = read_pipeline(str(folder / "config"), Findings(), override)
    model = build_model(pipeline.config.model, seed=0)
    return CheckpointModel.of(Trained("", 0, pipeline, model, ModelCard(pipeline, {})))


@pytest.mark.skipif(not uses_onednn(), reason="bfloat16 needs oneDNN")
@pytest.mark.parametrize("family", ["anchor_free", "detr", "owl_vit"])
def test_bfloat16_changes_the_scores_only_slightly(family, tmp_path, small_backbones):
    model = untrained(family, tmp_path)
    image = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    built = model.built().model
    expected = built.detector.postprocess(built.outputs_for(tf.constant(image))).of_image(0)
    found = CheckpointRunner(model, CPU, tf.bfloat16, batch_size=1)._detect(image)
    assert found.boxes.dtype == np.float32
    assert 0 < abs(found.scores[0] - expected.scores[0]) < 0.03


@pytest.mark.parametrize("family", models.FAMILIES)
def test_every_family_runs_a_batch_of_mixed_sizes(family, tmp_path, small_backbones):
    runner = CheckpointRunner(untrained(family, tmp_path), CPU, tf.float32, batch_size=3)
    model = runner.trained.model
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, (*size, 3), np.uint8) for size in [(64, 64), (48, 80), (64, 64)]]
    found = runner._detect_batch(images)
    for index in (1, 2):
        outputs = model.outputs_for(tf.constant(images[index]))
        expected = model.detector.postprocess(outputs).of_image(0)
        assert_allclose(found[index].scores[:3], expected.scores[:3], atol=1e-4)
        assert (found[index].box_masks is not None) == model.detector.has_masks


def test_a_saved_model_runs_batches_but_keeps_its_precision(demo, demo_file, photos, capsys):
    detector = object_detection.load(demo)
    path = demo_file("float32.saved_model")
    exported = object_detection.load(path, batch_size=2, mixed_precision=True)
    assert "mixed_precision" in capsys.readouterr().err
    assert exported._runner.batch_size == 2
    for found, alone in zip(
        exported.predict(photos, 0.3), detector.predict(photos, 0.3), strict=True
    ):
        assert_same(found, alone)


@pytest.mark.parametrize("device", ["gpu:7", "tensorrt", "cpu:1"])
def test_a_missing_device_is_named_with_the_choices(device, demo, photos, project):
    arguments = "predict", demo, photos[0], "--out=found", f"--device={device}"
    project.run(verbs.main, *arguments).ends(2, f"--device {device}", "cpu")


@pytest.mark.parametrize("given", [1, "1", "cuda:1", "/device:GPU:1", " GPU:1"])
def test_a_gpu_is_named_as_in_pytorch_or_tensorflow(given, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["first", "second"])
    assert Placement.of(Device.parse(given)) == Placement("GPU:1", is_gpu=True)
    assert Placement.of(None) == GPU
    assert Placement.of(Device.parse("cpu")) == CPU


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 0},
        {"batch_size": 2.5},
        {"batch_size": True},
        {"device": "0,1"},
        {"device": True},
        {"mixed_precision": "false"},
    ],
)
def test_a_wrong_value_is_named(options, demo):
    with pytest.raises(UserError, match=next(iter(options))):
        object_detection.load(demo, **options)


@pytest.mark.parametrize(
    ("where", "has_bfloat16", "gains", "asked", "dtype", "warns"),
    [
        (CPU, True, True, None, tf.bfloat16, False),
        (CPU, True, True, False, tf.float32, False),
        (CPU, True, False, None, tf.float32, False),
        (CPU, True, False, True, tf.bfloat16, False),
        (CPU, False, True, None, tf.float32, False),
        (CPU, False, True, True, tf.float32, True),
        (GPU, True, True, None, tf.float32, False),
        (GPU, False, False, True, tf.float16, False),
    ],
)
def test_precision_follows_the_device(where, has_bfloat16, gains, asked, dtype, warns, monkeypatch):
    monkeypatch.setattr(placement, "has_fast_bfloat16", lambda: has_bfloat16)
    findings = Findings()
    execution = Execution(mixed_precision=asked)
    assert choose_dtype(where, execution, findings, predicts_in_bfloat16=gains) == dtype
    assert bool(findings.warnings) == warns


def test_the_default_batch_shrinks_as_the_input_grows():
    areas = [320 * 320, 640 * 640, 1333 * 1333, 4000 * 4000, None]
    assert [choose_batch_size(area, GPU, Execution()) for area in areas] == [16, 8, 1, 1, 1]
    assert [choose_batch_size(area, CPU, Execution()) for area in areas] == [4, 1, 1, 1, 1]
    assert choose_batch_size(None, GPU, Execution(batch_size=5)) == 5


def test_the_items_before_an_error_keep_their_results():
    def items():
        yield from range(5)
        raise OSError("damaged")

    def squares(numbers):
        for batch in in_batches(numbers, 3):
            yield from (number**2 for number in batch)

    results = []
    with pytest.raises(OSError, match="damaged"):
        for pair in paired_with_results(items(), squares):
            results.append(pair)
    assert results == [(number, number**2) for number in range(5)]
