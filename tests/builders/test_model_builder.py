import numpy as np
import pytest
import tensorflow as tf

from object_detection import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.pipeline.batches import Batching
from object_detection.builders import model_builder
from slim.mode import Mode
from tests.support.project import TINY_CONFIG


def tiny(override=""):
    return read_pipeline(
        str(TINY_CONFIG), Findings(), f"model {{ ssd {{ {override} }} }}"
    ).config.model


@pytest.mark.parametrize("size", [(400, 600), (75, 33)])
def test_a_pyramid_works_at_any_input_size(size):
    config = tiny(
        "image_resizer {{ fixed_shape_resizer {{ height: {} width: {} }} }}".format(*size)
    )
    model = model_builder.build(config, is_training=False)
    outputs = model.predict(*model.preprocess(tf.zeros([1, 50, 50, 3])))
    assert len(outputs["anchors"]) == outputs["box_encodings"].shape[1]
    assert outputs["feature_maps"][0].shape[1:3] == [-(-side // 8) for side in size]


def test_ground_truth_of_the_wrong_shape_is_named():
    model = model_builder.build(tiny(), is_training=True)
    with pytest.raises(UserError, match=r"classes_list\[0\] must have shape \(3, 2\), not \(3,\)"):
        model.provide_groundtruth([np.zeros((3, 4))], [np.ones(3)])


def test_the_graph_does_not_grow_with_the_batch_or_the_classes():
    def count_nodes(batch_size, classes):
        mobile = 'feature_extractor { type: "ssd_mobilenet_v2_fpn" depth_multiplier: 1 }'
        model = build_model(
            tiny(f"num_classes: {classes} loss {{ hard_example_miner {{}} }} {mobile}")
        )
        spec = tf.nest.map_structure(
            lambda part: part and tf.TensorSpec([batch_size, *part.shape[1:]], part.dtype),
            Batching(model.resizer, classes, batch_size, 1).spec,
        )

        @tf.function(autograph=False)
        def everything(batch):
            mode = Mode(training=True, for_cpu=True, fuses_norms=True)
            outputs = model.detector.predict(batch.images, batch.true_sizes, mode)
            losses = model.detector.loss(outputs, batch.labels)
            return losses, model.detector.postprocess(outputs)

        graph = everything.get_concrete_function(spec).graph.as_graph_def()
        return len(graph.node) + sum(len(function.node_def) for function in graph.library.function)

    # Both are large enough that each convolution takes the same form.
    assert count_nodes(128, 360) == count_nodes(32, 90)


@pytest.mark.parametrize(("suffix", "has_shortcut"), [("", True), ("_keras", False)])
def test_a_unit_that_min_depth_widens_has_a_shortcut_in_tf1_only(suffix, has_shortcut):
    extractor = f'type: "ssd_mobilenet_v2_fpn{suffix}" depth_multiplier: 0.5 min_depth: 16'
    backbone = build_model(tiny(f"feature_extractor {{ {extractor} }}")).detector.backbone
    assert backbone.units[0].has_shortcut == has_shortcut
