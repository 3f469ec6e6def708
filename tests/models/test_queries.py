"""What DETR, OWL-ViT and D-FINE must do as families."""

import numpy as np
import pytest
import tensorflow as tf

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.config.label_map import read_label_map
from object_detection._src.models.d_fine.denoising import noisy_queries
from object_detection._src.models.d_fine.edges import EdgeBins
from object_detection._src.models.detr.family import DetrFamily
from object_detection._src.models.detr.model import DetrNetwork
from object_detection._src.models.parts.queries import QueryOutputs, to_corners
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import Labels
from slim.mode import Mode
from tests.support import models
from tests.support.project import assert_same_bits

DETR, OWL_VIT, D_FINE = "detr_resnet18_timm", "owl_vit_clip", "d_fine_hgnet_v2_b0"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.slow
@pytest.mark.parametrize("name", [DETR, OWL_VIT, D_FINE])
def test_it_exports_to_every_format(name, project):
    project.config.write_text(models.config_for(name))
    project.train("--num_train_steps=2", "--seed=0").succeeds()
    detector = object_detection.load("run")
    image = np.random.default_rng(0).integers(0, 255, (50, 70, 3), np.uint8)
    expected = detector.predict(image, min_score=0)
    for kind in ("saved_model", "tflite", "onnx"):
        found = object_detection.load(detector.export(kind, kind)).predict(image, min_score=0)
        assert len(found) >= 2
        np.testing.assert_allclose(found.scores[:2], expected.scores[:2], atol=1e-4)
    for quantize, tolerance in (("float16", 0.01), ("int8", 0.05)):
        path = detector.export("onnx", f"{quantize}.onnx", quantize, dynamic_batch=True)
        _, found = object_detection.load(path, batch_size=2).predict([image[::-1], image], 0)
        np.testing.assert_allclose(found.scores[:2], expected.scores[:2], atol=tolerance)


@pytest.mark.parametrize("name", [slow(DETR), slow(D_FINE)])
def test_it_resumes_to_the_same_bits_with_its_random_draws(name, project):
    project.config.write_text(models.config_for(name))
    flags = "--seed=2", "--gradient_accumulation_steps=2"
    project.train(*flags, "--num_train_steps=3", model_dir="alone").succeeds()
    project.train(*flags, "--num_train_steps=1").succeeds()
    project.train(*flags, "--num_train_steps=3").succeeds()
    assert_same_bits(project.stored(), project.stored("alone"))


def test_fine_tuning_keeps_each_class_by_its_name(project, fake_network, small_backbones):
    project.config.write_text(models.config_for(DETR))
    project.train("--num_train_steps=1").succeeds()
    before = project.stored()["model/class_labels_classifier/kernel"]
    first, second = read_label_map(str(project.labels)).names().values()
    project.labels.write_text(
        f"item {{ id: 1 name: 'new' }} item {{ id: 2 name: '{second}' }}"
        f"item {{ id: 3 name: '{first}' display_name: '{first.upper()}' }}"
    )
    spec = spec_of(
        project,
        """model { detr { num_classes: 3 } }
        train_config { fine_tune_checkpoint: "run/ckpt-2" fine_tune_checkpoint_type: "full" }""",
    )
    kernel = spec.model.detector.class_head.kernel
    fresh = kernel.numpy()
    spec.training.fine_tuning.apply()
    assert "heads loaded, 2 of 3 classes kept by name" in spec.training.fine_tuning.summary
    assert np.array_equal(kernel.numpy()[:, [0, 3, 2]], before)
    assert np.array_equal(kernel[:, 1], fresh[:, 1])


def spec_of(project, override):
    pipeline = read_pipeline(str(project.config), Findings(), override)
    return assemble(Job(pipeline, evaluates=False), Findings())


@pytest.mark.parametrize(
    ("name", "override", "status", "phrase"),
    [
        (DETR, "detr { num_queries: 1 }", 0, "at most 1 per image"),
        (DETR, "detr { num_heads: 3 }", 2, "multiple of 4 and of num_heads"),
        (OWL_VIT, "owl_vit { feature_extractor { patch_size: 24 } }", 2, "multiples of 24"),
        (D_FINE, "d_fine { image_resizer { identity_resizer {} } }", 2, "fixed input size"),
    ],
)
def test_limits_are_named_before_training(name, override, status, phrase, project, small_backbones):
    project.config.write_text(models.config_for(name))
    project.check(f"model {{ {override} }}").ends(status, phrase)


def test_edges_decode_to_the_box_that_they_encode():
    rng, bins = np.random.default_rng(0), EdgeBins("bins")
    first = rng.uniform(0.2, 0.6, (2, 50, 4)).astype(np.float32)
    wanted = first + rng.uniform(-0.08, 0.08, first.shape).astype(np.float32)
    logits = tf.reshape(tf.math.log(bins.encode(wanted, first) + 1e-20), [2, 50, -1])
    np.testing.assert_allclose(bins.decode(logits, first), wanted, atol=1e-5)


def test_noisy_queries_hold_whole_groups_that_cannot_see_each_other():
    present = np.arange(12) < np.array([[3], [0], [12]])
    boxes = tf.constant([0.4, 0.4, 0.6, 0.6]) * present[..., np.newaxis]
    labels = Labels(boxes, tf.one_hot(present - 1, 2), present.astype(np.float32), present)
    noisy = noisy_queries(labels, 10, Mode(training=True, seed=tf.zeros([2], tf.int64)))
    assert noisy.matches[:, :10].numpy().tolist() == [[0, 1, 2] * 3 + [-1], [-1] * 10, [*range(10)]]
    assert np.all(noisy.matches[:, 10:] == -1)
    np.testing.assert_allclose(np.sum(noisy.weights, axis=1), [6, 0, 20], rtol=1e-6)
    iou = box_ops.iou(to_corners(noisy.center_boxes[2]), boxes[2, 0])
    assert np.mean(iou[:10]) > 0.3 > np.mean(iou[10:])
    visible = noisy.visible(2).numpy()[0, 0]
    assert np.flatnonzero(visible[4]).tolist() == [3, 4, 5, 13, 14, 15, 20, 21]
    assert np.flatnonzero(visible[20]).tolist() == [20, 21]


@pytest.mark.slow
def test_a_detr_of_any_input_size_is_given_one_for_a_device(project, monkeypatch):
    monkeypatch.setattr(DetrFamily, "export_size", (64, 96))
    project.config.write_text(models.config_for(DETR))
    resizer = "keep_aspect_ratio_resizer { min_dimension: 64 max_dimension: 128 }"
    project.set(f"model {{ detr {{ image_resizer {{ {resizer} }} }} }}")
    project.train("--num_train_steps=1").succeeds()
    flags = "--format=onnx", "--out=model.onnx"
    project.run(verbs.main, "export", "run", *flags).succeeds("[1, 64, 96, 3]", "stretched")


def test_a_query_gives_its_best_class_alone():
    network = DetrNetwork.__new__(DetrNetwork)
    object.__setattr__(network, "num_classes", 3)
    logits = tf.constant([[[1.0, 2.0, 0.5], [0.0, 0.0, -1.0]]])
    _, scores = network.candidates(QueryOutputs(None, None, tf.ones([1, 2, 4]), logits))
    np.testing.assert_allclose(scores[0], [[0, tf.sigmoid(2.0), 0], [0.5, 0, 0]])
