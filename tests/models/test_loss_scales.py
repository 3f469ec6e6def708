"""Training's and evaluation's losses can be compared."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from object_detection._src.engine import step
from object_detection._src.engine.control import StopRequests
from object_detection._src.engine.optimizer import GradientOptions, Optimizer
from object_detection._src.engine.state import TrainingState
from object_detection._src.loader.batches import Batching
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.ops.structures import AUXILIARY
from object_detection._src.optim.optimizers import Momentum
from object_detection._src.optim.schedules import Steps
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from slim.mode import INFERENCE, Mode
from tests.support import models, records

pytestmark = pytest.mark.usefixtures("small_backbones")


def model_and_batch(family, settings=""):
    config = TrainEvalPipelineConfig()
    text_format.Parse(models.config_for(models.FAMILIES[family][0]), config)
    text_format.Merge(settings, getattr(config.model, family))
    model = build_model(config.model, seed=0)
    objects = {  # The second image has none.
        "boxes": tf.constant([records.BOXES, [[0] * 4] * 2]),
        "classes": tf.constant([[1, 2], [0, 0]]),
        "weights": tf.constant([[1.0, 1.0], [0.0, 0.0]]),
    }
    images = tf.random.stateless_uniform([2, 64, 64, 3], [0, 0], maxval=255)
    return model, Batching(model.resizer, 2, 2, 1).collate(images, tf.fill([2, 2], 64), objects)


def evaluation_total(detector, batch):
    outputs = detector.predict(detector.normalize(batch.images), batch.true_sizes, INFERENCE)
    terms = detector.evaluation_losses(outputs, batch.labels).normalized()
    return float(step.with_total(terms, 0.0)[step.TOTAL_LOSS])


def test_detr_minimizes_every_layers_loss_and_reports_the_last_ones(monkeypatch):
    settings = "dropout_keep_probability: 1 feature_extractor { freeze_batchnorm: true }"
    model, batch = model_and_batch("detr", settings)
    detector, bias = model.detector, model.detector.class_head.bias
    evaluated, start = evaluation_total(detector, batch), bias.numpy()
    with tf.GradientTape() as tape:
        outputs = detector.predict(detector.normalize(batch.images), batch.true_sizes, Mode(True))
        every_term = sum(detector.loss(outputs, batch.labels).normalized().values())
    gradient = tape.gradient(every_term, bias)

    optimizer = Optimizer([bias], Momentum(0.0), Steps([1.0]), GradientOptions(0.0), None)
    state = TrainingState(model.layout, optimizer, seed=0)
    monkeypatch.setattr(step, "traced", lambda function, spec, **_: function)
    values = step.TrainingStep(detector, state, None, regularize=False)(batch, StopRequests())[0]
    assert values[step.TOTAL_LOSS] == pytest.approx(evaluated, rel=1e-4)
    assert values[f"{AUXILIARY}earlier_layers"] > 0
    np.testing.assert_allclose(start - bias, gradient, rtol=1e-3)


def test_d_fines_total_has_the_same_terms_in_training_and_evaluation():
    model, batch = model_and_batch("d_fine")
    detector, mode = model.detector, Mode(training=True, seed=tf.zeros([2], tf.int64))
    outputs = detector.predict(batch.images / 255, batch.true_sizes, mode, batch.labels)
    auxiliary = outputs.auxiliary._replace(noisy=None, denoised=())
    training, evaluation = (
        step.with_total(detector.loss(each, batch.labels).normalized(), 0.0)
        for each in (outputs, outputs._replace(auxiliary=auxiliary))
    )
    assert training[f"{AUXILIARY}denoising"] > 0
    assert training[step.TOTAL_LOSS] == evaluation[step.TOTAL_LOSS]
