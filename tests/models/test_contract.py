"""What holds for every feature extractor type. It runs eagerly, which spares the tracing."""

import re

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.engine import step
from object_detection._src.engine.control import StopRequests
from object_detection._src.engine.optimizer import GradientOptions, Optimizer
from object_detection._src.engine.state import TrainingState
from object_detection._src.loader.batches import Batching
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.families import feature_types
from object_detection._src.optim.optimizers import Momentum
from object_detection._src.optim.schedules import Steps
from object_detection._src.weights import selection
from object_detection._src.weights.layout import object_tree
from object_detection._src.weights.reader import Checkpoint
from slim.mode import INFERENCE, Mode
from tests.support import models, records


def case(name):
    """The deepest networks only repeat the others' layers, and take minutes together."""
    is_deep = re.search(
        "101|152|[-_]b[2-7]|detr_resnet[35]|inception_(resnet|v3)|hourglass_([235]|104)|_ppn|mobiledet_[dg]|v3_large$",
        name,
    )
    return pytest.param(name, marks=[pytest.mark.slow] if is_deep else [])


@pytest.mark.parametrize("name", [case(name) for name in feature_types()])
def test_trains_saves_and_reloads(name, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(models.config_for(name))
    model = build_model(read_pipeline(str(tmp_path / "config"), Findings()).config.model, seed=0)
    detector, layout = model.detector, model.layout
    variables = [variable for stored in layout for variable in stored.variables.values()]
    assert sorted(map(id, variables)) == sorted(map(id, detector.variables))
    assert len({variable.name for variable in variables}) == len(variables)

    side = model.resizer.output_size[0]
    batch = Batching(model.resizer, 2, 2, 1).collate(  # The second image has no objects.
        255 * tf.random.stateless_uniform([2, side, side, 3], [0, 0]),
        tf.fill([2, 2], side),
        {
            "boxes": tf.constant([records.BOXES, [[0] * 4] * 2]),
            "classes": tf.constant([[1, 2], [0, 0]]),
            "weights": tf.constant([[1.0, 1.0], [0.0, 0.0]]),
        },
    )

    def detect():
        outputs = detector.predict(detector.normalize(batch.images), batch.true_sizes, INFERENCE)
        return detector.postprocess(outputs)[:5]

    trained = selection.trainable_variables(layout)
    stem = trained[0].numpy()
    optimizer = Optimizer(trained, Momentum(0.9), Steps([0.01]), GradientOptions(10.0), None)
    state = TrainingState(layout, optimizer, seed=0)
    monkeypatch.setattr(step, "traced", lambda function, spec, **_: function)
    losses = step.TrainingStep(detector, state, None, regularize=False)(batch, StopRequests())[0]
    assert 0 < losses[step.TOTAL_LOSS] < np.inf
    assert state.is_finite() and not np.array_equal(trained[0], stem)

    found = detect()
    prefix = tf.train.Checkpoint(model=object_tree(layout)).write(str(tmp_path / "ckpt"))
    for variable in variables:
        variable.assign(tf.zeros_like(variable))
    assert Checkpoint(prefix).load(layout) == len(variables)
    assert np.any(found[1] > 0) and all(map(np.array_equal, detect(), found))
    for path in tmp_path.glob("ckpt.*"):
        path.unlink()


@pytest.mark.parametrize(
    "name",
    [
        "ssd_mobilenet_v1",
        "faster_rcnn_resnet18_timm",
        "resnet_v1_18_fpn",
        "anchor_free_resnet18_timm",
        "detr_resnet18_timm",
        "owl_vit_clip",
        "d_fine_hgnet_v2_b0",
    ],
)
def test_a_box_without_weight_teaches_no_class(name, tmp_path, small_backbones):
    (tmp_path / "config").write_text(models.config_for(name))
    model = build_model(read_pipeline(str(tmp_path / "config"), Findings()).config.model, seed=0)

    def loss(second_class, weight):
        batch = Batching(model.resizer, 2, 1, 1).collate(
            tf.random.stateless_uniform([1, 64, 64, 3], [0, 0]),
            tf.fill([1, 2], 64),
            {
                "boxes": tf.constant([records.BOXES]),
                "classes": tf.constant([[1, second_class]]),
                "weights": tf.constant([[1.0, weight]]),
            },
        )
        mode = Mode(training=True, step=tf.constant(0, tf.int64), seed=tf.zeros([2], tf.int64))
        outputs = model.detector.predict(batch.images, batch.true_sizes, mode, batch.labels)
        return float(sum(model.detector.loss(outputs, batch.labels).normalized().values()))

    assert loss(1, 0.0) == pytest.approx(loss(2, 0.0), rel=1e-6)
    assert loss(1, 1.0) != pytest.approx(loss(2, 1.0), rel=1e-6)
