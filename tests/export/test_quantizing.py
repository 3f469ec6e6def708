"""The steps that ready a network for 8 bits keep its function, and lessen the error."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from object_detection._src.export.freezing import freeze
from object_detection._src.export.one_stage import OneStage
from object_detection._src.export.quantizing import graphs
from object_detection._src.export.quantizing.equalization import equalized
from object_detection._src.export.quantizing.rounding import with_corrected_biases, with_ranges
from object_detection._src.models.builders.detector_builder import build_model
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from tests.support import models

RNG = np.random.default_rng(0)
IMAGES = list(RNG.uniform(-1, 1, (3, 1, 64, 64, 3)).astype(np.float32))


def outputs(frozen, images=IMAGES):
    names = [f"{name}:0" for name in frozen.outputs]
    seen = graphs.measured(graphs.imported(frozen), names, lambda: images)
    return np.concatenate([np.ravel(x) for each in seen for x in each])


def stage_of(name, replacing=("", "")):
    text = models.config_for(name).replace(*replacing)
    return OneStage(
        build_model(text_format.Parse(text, TrainEvalPipelineConfig()).model, seed=0), ""
    )


@pytest.mark.parametrize(
    "name",
    ["anchor_free_resnet18_timm", "anchor_free_mobilenetv3_large_timm", "d_fine_hgnet_v2_b0"],
)
def test_equalizing_changes_weights_and_no_output(name):
    stage = stage_of(name)
    frozen = freeze(stage.network, stage.image)
    even = equalized(frozen, lambda: IMAGES[:1])
    assert sum(node.name.endswith("/equalized") for node in even.graph_def.node) > 20
    np.testing.assert_allclose(outputs(even), outputs(frozen), rtol=1e-3, atol=1e-4)


def two_layers(first, second, activation=tf.nn.relu):
    def network(image):
        for kernel, finish in ((first, activation), (second, tf.identity)):
            bias = tf.zeros(kernel.shape[3])
            image = finish(tf.nn.bias_add(tf.nn.conv2d(image, kernel, 1, "VALID"), bias))
        return {"logits": image}

    return freeze(network, tf.TensorSpec(IMAGES[0].shape, name="image"))


def kernels():
    return (RNG.normal(size=(1, 1, *shape)).astype(np.float32) for shape in ((3, 8), (8, 8)))


@pytest.mark.parametrize("activation", [tf.nn.relu, lambda x: x * tf.nn.relu6(x + 3.0) * (1 / 6)])
def test_equalizing_keeps_a_faint_channel_from_vanishing(activation):
    (first, second), sizes = kernels(), np.array([100, *[1] * 7], np.float32)
    frozen = two_layers(first * sizes, second / sizes[:, np.newaxis], activation)
    errors = [
        np.std(outputs(with_ranges(each, lambda: IMAGES, [])) - outputs(frozen))
        for each in (frozen, equalized(frozen, lambda: IMAGES))
    ]
    assert errors[1] < errors[0] / 2


def test_a_corrected_bias_takes_back_the_shift_of_a_rounded_kernel():
    first, second = kernels()
    frozen, bright = two_layers(first, second, tf.identity), [IMAGES[0] / 10 + 0.8]
    corrected = graphs.imported(with_corrected_biases(frozen, lambda: bright))
    steps = np.abs(first).max(axis=2) / 127
    error = (bright[0] @ (np.rint(first / steps) * steps - first)[0, 0]).mean(axis=(0, 1, 2))
    bias = graphs.weights_of(corrected.get_operation_by_name("BiasAdd"))
    assert np.abs(error).max() > 1e-3
    np.testing.assert_allclose(bias, -error, atol=1e-5)


def test_the_backgrounds_logits_take_no_part_of_the_range():
    first, second = kernels()
    frozen = two_layers(
        first,
        second * np.array([1, *[0] * 7], np.float32) - 30 * (np.arange(8) > 0).astype(np.float32),
    )
    exact, rounded = outputs(frozen), outputs(with_ranges(frozen, lambda: IMAGES, ["logits"]))
    assert exact.min() < -100 and rounded.min() == pytest.approx(-7, abs=0.05)
    assert rounded.max() == pytest.approx(exact.max(), abs=0.3)


@pytest.mark.parametrize(
    ("name", "converter", "names"),
    [
        ("ssd_mobilenet_v1_fpn", "SIGMOID", ["logits"]),
        ("ssd_mobilenet_v1_fpn", "SOFTMAX", []),
        ("mobilenet_v2_fpn", "", ["centers"]),
    ],
)
def test_only_a_sigmoids_logits_may_be_cut_off(name, converter, names):
    assert stage_of(name, ("SIGMOID", converter or "SIGMOID")).sigmoid_outputs() == names
