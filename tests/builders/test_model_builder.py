import numpy as np
import pytest
import tensorflow as tf

from object_detection import UserError
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.loader.batches import Batching
from object_detection._src.models.builders.detector_builder import build_model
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


def names(variables):
    return {variable.name for variable in variables}


def moved_statistics(model):
    """Runs the model once, and returns the names of the batch norm statistics that changed."""
    statistics = [variable for variable in model.weights if "moving_" in variable.name]
    before = [variable.numpy() for variable in statistics]
    model.predict(*model.preprocess(np.random.default_rng(0).uniform(0, 255, (2, 64, 64, 3))))
    return {v.name for v, old in zip(statistics, before, strict=True) if (v.numpy() != old).any()}


NORMALIZED_HEADS = """box_predictor { weight_shared_convolutional_box_predictor {
  num_layers_before_predictor: 1 depth: 8 conv_hyperparams { batch_norm {} } } }"""


@pytest.mark.parametrize("attribute", ["_feature_extractor", "feature_extractor"])
def test_a_frozen_feature_extractor_keeps_its_weights_and_statistics(attribute):
    model = model_builder.build(tiny(NORMALIZED_HEADS), is_training=True)
    everything = names(model.trainable_variables)
    heads = names(model._box_predictor.weights)
    getattr(model, attribute).trainable = False
    assert not model._feature_extractor.trainable
    assert names(model.trainable_variables) == everything & heads != everything
    assert moved_statistics(model) == {name for name in heads if "moving_" in name} != set()
    model.trainable = True
    assert names(model.trainable_weights) == everything
    assert moved_statistics(model) == names(model.non_trainable_weights)


def test_is_training_switches_batch_norm():
    model = model_builder.build(tiny(), is_training=True)
    model._is_training = False
    assert not moved_statistics(model)
    model._is_training = True
    assert moved_statistics(model)


def test_unfreezing_leaves_the_batch_norms_that_the_config_freezes():
    model = model_builder.build(tiny("freeze_batchnorm: true"), is_training=True)
    model.trainable = False
    assert model.trainable_variables == []
    model.trainable = True
    assert not moved_statistics(model)


def test_any_other_setting_of_upstream_is_refused():
    model = model_builder.build(tiny(), is_training=True)
    for owner, name, value in (
        (model, "_freeze_batchnorm", True),
        (model, "_non_max_suppression_fn", print),
        (model, "_box_predictor", tf.Module()),
        (model._feature_extractor, "_is_training", False),
    ):
        with pytest.raises(ValueError, match=name):
            setattr(owner, name, value)


def test_calling_the_model_detects_and_leaves_its_anchors():
    model = model_builder.build(tiny(), is_training=False)
    with pytest.raises(RuntimeError, match="predict"):
        model.anchors.get()
    images = np.random.default_rng(0).uniform(0, 255, (1, 40, 50, 3))
    found = model(images)
    assert model.anchors.num_boxes_static() == found["raw_detection_boxes"].shape[1]
    preprocessed, shapes = model.preprocess(images)
    predictions = model.predict(preprocessed, shapes)
    np.testing.assert_array_equal(model.anchors.get(), predictions["anchors"])
    expected = model.postprocess(predictions, shapes)
    np.testing.assert_array_equal(found["detection_boxes"], expected["detection_boxes"])


def test_the_ground_truth_can_be_read_back():
    model = model_builder.build(tiny(), is_training=True)
    boxes = [tf.constant([[0.1, 0.2, 0.5, 0.6]])]
    model.provide_groundtruth(boxes, [tf.constant([[0.0, 1.0]])])
    assert model.groundtruth_lists("boxes") is boxes
    assert not model.groundtruth_has_field("masks")
    with pytest.raises(RuntimeError, match="masks"):
        model.groundtruth_lists("masks")
