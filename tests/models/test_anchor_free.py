import re

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.models.anchor_free.loss import TaskAlignedLoss
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.anchors import Grid, GridAnchors
from object_detection._src.ops.box_coder import EdgeCoder
from object_detection._src.ops.structures import Labels
from object_detection._src.optim.optimizers import Adam
from tests.support import models
from tests.support.project import stored_values

ANCHORS = GridAnchors([Grid([(32, 32)], (8, 8), (4, 4))], True)([(8, 8)], (64, 64))


def test_a_tiny_object_gets_cells_and_padding_gets_none():
    boxes = tf.constant([[[0.5, 0.5, 1, 1], [0.12, 0.12, 0.13, 0.13], [0, 0, 1, 1]]])
    labels = Labels(boxes, tf.ones([1, 3, 1]), tf.ones([1, 3]), tf.constant([[True, True, False]]))
    loss = TaskAlignedLoss(EdgeCoder(), 4, 1.0, 1.0)
    rows, quality, _ = loss.assign(ANCHORS[None], tf.fill([1, 64, 1], 0.1), ANCHORS, labels)
    assert np.bincount(rows[quality > 0], minlength=3).tolist() == [4, 4, 0]
    assert np.flatnonzero((rows == 0) & (quality > 0)).tolist() == [45, 46, 53, 54]
    assert np.max(quality) == pytest.approx(np.max(box_ops.iou(boxes[0, 0], ANCHORS)))


def test_generalized_iou():
    values = box_ops.generalized_iou([[0.0, 0, 1, 1]] * 2, [[0.0, 0, 1, 2], [0, 2, 1, 3]])
    assert values.numpy() == pytest.approx([1 / 2, -1 / 3])


def test_weight_decay_shrinks_kernels_only():
    for shape, expected in (([1, 1], 0.95), ([1], 1.0)):
        variable, *slots = (tf.Variable(tf.fill(shape, value)) for value in (1.0, 0.0, 0.0))
        Adam(1e-8, 0.5).apply(variable, slots, tf.zeros(shape), tf.constant(0.1), tf.constant(0.0))
        assert variable.numpy().item() == pytest.approx(expected)


def test_frozen_stages_and_the_backbones_rate(project, fake_evaluation, small_backbones):
    project.config.write_text(models.config_for("anchor_free_resnet18_timm"))
    project.set(
        """model { anchor_free { feature_extractor { frozen_stages: 1 } } }
        train_config { optimizer { backbone_rate_factor: 0.1 adam_optimizer {
          learning_rate { constant_learning_rate { learning_rate: 0.01 } } } }
          data_augmentation_options [{ random_mosaic { probability: 1 } }, { random_zoom {} }] }"""
    )
    project.train("--num_train_steps=1").succeeds()
    before, after = stored_values("run/ckpt-1"), project.stored()

    def moved(part):
        keys = [key for key in after if key.startswith("model/") and re.search(part, key)]
        return max(np.abs(after[key] - before[key]).max() for key in keys)

    assert moved("weights-[01]/") == 0
    assert moved("backbone.*kernel") == pytest.approx(0.001, rel=0.01)
    assert moved("_box_predictor.*kernel") == pytest.approx(0.01, rel=0.01)
