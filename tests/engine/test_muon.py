import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from object_detection._src.optim.muon import Muon, orthogonalized
from object_detection._src.optim.optimizers import Adam
from object_detection.builders import optimizer_builder
from object_detection.protos.optimizer_pb2 import Optimizer
from tests.support import models
from tests.support.project import assert_same_bits

MUON = """train_config { optimizer { adam_optimizer {
  use_muon: true learning_rate { constant_learning_rate { learning_rate: 0.001 } } } } }"""


def first_update(rule, gradient, start=0.0):
    variable = tf.Variable(tf.fill(gradient.shape, start))
    slots = [tf.Variable(tf.zeros(gradient.shape)) for _ in rule.slots]
    rule.apply(variable, slots, tf.constant(gradient), tf.constant(0.1), tf.constant(0.0))
    return variable.numpy()


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("shape", [(20, 90), (90, 20)])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_singular_values_become_about_one_and_the_vectors_stay(shape, scale):
    left, _, right = np.linalg.svd(noise(*shape), full_matrices=False)
    matrix = left * np.geomspace(scale, scale / 10, 20, dtype=np.float32) @ right
    in_same_basis = left.T @ orthogonalized(tf.constant(matrix)).numpy() @ right.T
    values = np.diag(in_same_basis)
    assert values.min() > 0.65
    assert values.max() < 1.25
    np.testing.assert_allclose(in_same_basis, np.diag(values), atol=1e-3)


def test_a_kernel_moves_equally_in_a_strong_and_a_weak_direction():
    gradient = np.zeros([1, 1, 16, 16], np.float32)
    gradient[0, 0, 0, 0] = 10
    gradient[0, 0, 1, 1] = 1
    update = first_update(Muon(1e-8), gradient)[0, 0]
    assert update[1, 1] < 0
    assert 0.6 < update[1, 1] / update[0, 0] < 1.7


@pytest.mark.parametrize("shape", [(), (64,), (3, 3, 64, 1), (3, 3, 64, 4), (300, 300)])
def test_biases_and_very_narrow_or_wide_kernels_get_adam(shape):
    gradient = np.asarray(noise(*shape))
    assert np.array_equal(first_update(Muon(1e-8), gradient), first_update(Adam(1e-8), gradient))


def test_a_kernel_without_a_gradient_only_decays():
    updated = first_update(Muon(1e-8, weight_decay=0.5), np.zeros([16, 16], np.float32), start=1.0)
    np.testing.assert_allclose(updated, 0.95)


@pytest.fixture
def muon_project(project, fake_evaluation):
    project.config.write_text(models.config_for("anchor_free_resnet18_timm"))
    project.set(MUON)
    return project


def test_a_run_with_balanced_classes_resumes_to_the_same_bits(muon_project):
    muon_project.set("train_config { balance_classes: true num_steps: 5 }")
    muon_project.train("--seed=2", model_dir="alone").succeeds()
    muon_project.train("--seed=2", "--num_train_steps=2").succeeds()
    muon_project.train("--seed=2").succeeds()
    assert_same_bits(muon_project.stored(), muon_project.stored("alone"))


def test_adam_does_not_resume_from_muons_slots(muon_project):
    muon_project.train("--num_train_steps=1").succeeds()
    muon_project.edit("use_muon: true", "use_muon: false")
    muon_project.train("--num_train_steps=2").succeeds("reinitialized")
    assert muon_project.stored()["optimizer/updates"] == 1


def test_the_keras_builder_says_that_it_has_no_muon(caplog):
    text = "adam_optimizer { use_muon: true learning_rate { constant_learning_rate {} } }"
    optimizer, _ = optimizer_builder.build(text_format.Parse(text, Optimizer()))
    assert isinstance(optimizer, tf.keras.optimizers.Adam)
    assert "use_muon" in caplog.text
