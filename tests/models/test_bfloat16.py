"""Each family trains and predicts in bfloat16 on a CPU, by TensorFlow's own registry of kernels.

The graphs are not run, because bfloat16 is very slow on a processor without instructions for it.
"""

import pytest
import tensorflow as tf

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.loader.batches import Batching
from object_detection._src.models.builders.detector_builder import build_model
from slim.mode import Mode
from tests.support import models
from tests.support.kernels import devices_of


@pytest.mark.parametrize(
    ("name", "override"),
    [
        ("ssd_resnet18_v1_fpn_timm", ""),
        ("faster_rcnn_resnet18_timm", models.MASKS),
        ("faster_rcnn_resnet18_fpn_timm", ""),
        ("resnet_v1_18_fpn", ""),
        ("anchor_free_resnet18_timm", ""),
    ],
)
def test_every_op_in_bfloat16_has_a_kernel(name, override, tmp_path, small_backbones):
    (tmp_path / "config").write_text(models.config_for(name))
    config = read_pipeline(str(tmp_path / "config"), Findings(), override).config
    model = build_model(config.model, seed=0)
    detector = model.detector
    spec = Batching(model.resizer, 2, 2, 1, ("masks",)).spec

    def train_and_predict(batch):
        images = tf.ensure_shape(batch.images, [2, 64, 64, 3])
        training = Mode(training=True, dtype=tf.bfloat16, for_cpu=True)
        with tf.GradientTape() as tape:
            outputs = detector.predict(images, batch.true_sizes, training, batch.labels)
            loss = sum(detector.loss(outputs, batch.labels).terms.values())
        inference = Mode(training=False, dtype=tf.bfloat16, for_cpu=True)
        found = detector.postprocess(detector.predict(images, batch.true_sizes, inference))
        return found, tape.gradient(loss, detector.trainable_variables)

    function = tf.function(train_and_predict, autograph=False).get_concrete_function(spec)
    ops = function.graph.get_operations()
    in_bfloat16 = [op for op in ops if any(x.dtype == tf.bfloat16 for x in op.inputs)]
    assert in_bfloat16
    lacking = {op.type for op in in_bfloat16 if not {"CPU", "DEFAULT"} & devices_of(op.node_def)}
    assert lacking == set()
    assert function.structured_outputs[0].boxes.dtype == tf.float32
