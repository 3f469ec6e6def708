import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.findings import Findings
from object_detection._src.evaluation.coco_evaluation import MAP, MAP_AT_50
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.owl_vit import crop_refiner
from object_detection._src.models.parts.queries import to_center_boxes
from object_detection._src.models.parts.set_loss import SetLoss
from object_detection._src.ops.structures import Labels
from object_detection._src.reporting.history import evaluations
from slim.mode import INFERENCE
from tests.support import datasets, models
from tests.support.hub import fetched

STEPS = 20


def labels(boxes, classes, weights):
    return Labels(
        boxes=tf.constant([boxes], tf.float32),
        classes=tf.one_hot([classes], 2),
        weights=tf.constant([weights], tf.float32),
        present=tf.constant([classes]) >= 0,
    )


def test_a_crop_is_the_resized_part_of_its_own_image():
    pixels = tf.random.stateless_uniform([2, 20, 40, 3], [0, 0], 0, 255)
    boxes = tf.constant([[[0.1, 0.2, 0.9, 0.6]], [[0.2, 0.5, 0.6, 0.9]]])
    expected = [tf.image.resize(x, [4, 4]) for x in (pixels[0, 2:18, 8:24], pixels[1, 4:12, 20:36])]
    np.testing.assert_allclose(crop_refiner._crops(pixels, boxes, 4), expected, atol=0.01)


def test_rare_classes_are_drawn_more_often_and_weightless_objects_never():
    objects = labels([[0, 0, 1, 1]] * 7, [0, 0, 0, 0, 1, -1, -1], [0, 1, 1, 1, 1, 0, 0])
    rows = crop_refiner._draw_objects(objects, 5000, tf.constant([0, 1], tf.int64))
    shares = np.bincount(rows[0], minlength=7) / 5000
    assert shares == pytest.approx([0, 0.2, 0.2, 0.2, 0.4, 0, 0], abs=0.02)


def test_an_object_takes_its_near_queries_and_always_its_best():
    queries = [[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.45], [0, 0, 0.5, 0.4], [0.6, 0.6, 0.7, 0.7]]
    objects = labels([[0, 0, 0.5, 0.5], [0.6, 0.6, 1, 1], [0] * 4], [0, 1, -1], [1, 1, 0])
    loss = SetLoss(1, 5, 2, queries_per_object=2)
    matches = loss.match(to_center_boxes(tf.constant([queries])), tf.zeros([1, 4, 2]), objects)
    assert matches.numpy().tolist() == [[0, 0, -1, 1]]


def test_the_refiner_decides_the_class_and_its_duplicates_are_demoted(tmp_path):
    (tmp_path / "config").write_text(models.config_for("owl_vit_clip"))
    override = models.REFINED.replace("max_crops: 4", "max_crops: 1")
    config = read_pipeline(str(tmp_path / "config"), Findings(), override).config
    refiner = build_model(config.model, seed=0).detector.refiner
    refiner.classifier.bias.assign([0.0, 20.0])
    boxes = tf.constant([[[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.45], [0.5, 0.5, 1, 1]]])
    scores = np.array([[[0.8, 0.1], [0.7, 0.1], [0.4, 0.1]]], np.float32)
    logits = tf.constant(np.log(scores / (1 - scores)))
    boxes, logits = refiner.refine_queries(tf.zeros([1, 64, 64, 3]), boxes, logits, INFERENCE)
    refined, best, duplicate, other = tf.sigmoid(logits[0]).numpy()
    assert refined == pytest.approx([0, 1 - 0.2 * 0.9], abs=1e-3)
    assert best.max() < 0.1 and duplicate.max() < 0.1
    assert other == pytest.approx(scores[0, 2])
    np.testing.assert_allclose(boxes[0, 0], [0, 0, 0.5, 0.5], atol=1e-3)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A short run of the default model, on pictures of shapes."""
    fetched("owlvit-base")
    fetched("hf://timm/resnet18.a1_in1k")
    folder = tmp_path_factory.mktemp("default")
    datasets.shapes_as_csv(folder / "photos", 20)
    object_detection.fit(
        folder / "photos",
        folder / "run",
        num_steps=STEPS,
        image_size=320,
        seed=0,
        # Without evaluations by the clock, whose steps would depend on the machine's load.
        config_override="train_config { stored_views: 1 } eval_config { eval_interval_secs: 9999 }",
    )
    return folder / "run"


@pytest.fixture(scope="module")
def checkpoint_map(run):
    return object_detection.load(run).evaluate()[MAP]


@pytest.mark.end_to_end
@pytest.mark.xdist_group("default_model")
def test_the_default_model_learns_and_is_scored_from_its_start(run, checkpoint_map):
    scores = evaluations(RunFolder(str(run)))
    assert list(scores) == [0, STEPS]
    assert scores[STEPS][MAP_AT_50] > 0.8 and scores[STEPS][MAP] > scores[0][MAP]
    # Training evaluates stored features, and in bfloat16 where the processor has that.
    assert checkpoint_map == pytest.approx(scores[STEPS][MAP], abs=0.03)


@pytest.mark.xdist_group("default_model")
@pytest.mark.parametrize(
    ("kind", "quantize"),
    [
        pytest.param("saved_model", None, marks=pytest.mark.end_to_end),
        pytest.param("onnx", None, marks=pytest.mark.end_to_end),
        pytest.param("tflite", None, marks=pytest.mark.end_to_end),
        pytest.param("tflite", "float16", marks=pytest.mark.slow),
        pytest.param("tflite", "int8", marks=pytest.mark.slow),
    ],
)
def test_the_default_model_exports_as_one_file(run, checkpoint_map, tmp_path, kind, quantize):
    flags = [f"--format={kind}", f"--out={tmp_path / kind}"]
    if quantize:
        flags.append(f"--quantize={quantize}")
    # A converter keeps several GB until its process ends.
    subprocess.run([sys.executable, "-m", "object_detection", "export", run, *flags], check=True)
    exported = object_detection.load(next((tmp_path / kind).glob(f"*.{kind}"), tmp_path / kind))
    assert exported.evaluate(run)[MAP] == pytest.approx(checkpoint_map, abs=0.03)


def test_a_small_refined_model_exports(project, fake_evaluation, small_backbones):
    project.config.write_text(models.config_for("owl_vit_clip"))
    project.set(models.REFINED + "train_config { num_steps: 1 }")
    project.train().succeeds()
    detector = object_detection.load("run")
    image = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    expected = detector.predict(image, 0)
    assert len(expected) > 4
    for kind, quantize, tolerance in (("onnx", None, 1e-4), ("tflite", "float16", 1e-2)):
        path = detector.export(kind, f"model.{kind}", quantize)
        found = object_detection.load(path).predict(image, 0)
        np.testing.assert_allclose(found.scores[:4], expected.scores[:4], atol=tolerance)
    path = detector.export("onnx", "int8.onnx", "int8", dynamic_batch=True)
    _, found = object_detection.load(path, batch_size=2).predict([image[::-1], image], 0)
    np.testing.assert_allclose(found.scores[:4], expected.scores[:4], atol=0.05)
    with pytest.raises(object_detection.UserError, match="model='nano'"):
        detector.export("tflite", "bytes.tflite", "uint8")
