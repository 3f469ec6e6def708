"""The passes that simplify and quantize an ONNX network, on a small network in ONNX Runtime."""

import collections
import copy

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

from object_detection._src.export.freezing import freeze
from object_detection._src.export.onnx_graphs import int8
from object_detection._src.export.onnx_graphs.conversion import to_onnx
from object_detection._src.export.onnx_graphs.editing import DENSE_OPS, Graph
from object_detection._src.export.onnx_graphs.float16 import in_float16
from object_detection._src.export.onnx_graphs.fusions import fuse
from object_detection._src.export.onnx_graphs.nms import nms_graph
from object_detection._src.export.onnx_graphs.rounding import MAX_LEVEL, rounded
from object_detection._src.export.onnx_graphs.smoothing import smooth
from object_detection._src.export.onnx_graphs.statistics import measure
from object_detection._src.inference.runner import from_serving
from object_detection._src.ops.nms import NonMaxSuppression
from slim.mode import Mode
from slim.transformer import LayerNorm

IMAGES = np.random.default_rng(0).uniform(-1, 1, (9, 1, 16, 16, 3)).astype(np.float32)
WIDTH = 16


def calibration():
    return IMAGES[1:]


def run(model, image=IMAGES[0]):
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"image": image})[0]


def op_counts(model):
    return collections.Counter(node.op_type for node in model.graph.node)


@pytest.fixture(scope="module")
def converted():
    """Two convolutions, a pre-norm and a post-norm dense layer, and a head.

    One channel of each layer norm is far larger than the others, as in a pretrained transformer.
    """
    rng = np.random.default_rng(1)

    def weights(*shape):
        return tf.constant(rng.normal(0, np.prod(shape[:-1]) ** -0.5, shape), tf.float32)

    norm = LayerNorm("norm", WIDTH)
    norm.gamma.assign(rng.uniform(0.5, 2, WIDTH))
    norm.beta.assign([200.0, *rng.normal(size=WIDTH - 1)])
    ignores_outlier = tf.constant([[0.001]] + [[1.0]] * (WIDTH - 1))

    def network(image):
        x = tf.nn.relu(tf.nn.conv2d(image, weights(3, 3, 3, 8), 2, "SAME"))
        x = x * (tf.nn.relu6(x + 3) * (1 / 6))
        x = tf.nn.conv2d(x, weights(3, 3, 8, WIDTH), 1, "SAME", dilations=2)
        x = tf.reshape(x, [-1, 64, WIDTH])
        rows = tf.reshape(norm(x, Mode(False)), [-1, WIDTH])
        rows = tf.nn.bias_add(
            rows @ (weights(WIDTH, WIDTH) * ignores_outlier), weights(1, WIDTH)[0]
        )
        x = norm(tf.reshape(rows, [-1, 64, WIDTH]), Mode(False))
        x = tf.nn.relu(x @ (weights(WIDTH, WIDTH) * ignores_outlier)) + x * ignores_outlier[:, 0]
        x = tf.nn.relu(x @ weights(WIDTH, WIDTH))
        return {"scores": tf.sigmoid(x @ weights(WIDTH, 3))}

    return to_onnx(freeze(network, tf.TensorSpec([None, 16, 16, 3], name="image")), ["image"])


@pytest.fixture
def model(converted):
    model = copy.deepcopy(converted)
    fuse(model)
    return model


def test_fusing_changes_the_ops_and_not_the_results(converted, model):
    assert op_counts(model)["LayerNormalization"] == 2
    assert op_counts(model)["HardSigmoid"] == 1
    np.testing.assert_allclose(run(model), run(converted), atol=1e-5)


def test_smoothing_changes_the_ranges_and_not_the_results(model):
    expected = run(model)
    graph = Graph(model.graph)
    layers = [node for node in graph.nodes if graph.is_layer(node) and node.op_type in DENSE_OPS]
    groups = measure(model, layers[:2], calibration)
    for group in groups:
        assert group.statistics.highest.max() > 100
        smooth(graph, group)
    measured_again = measure_after_tidying(model, graph, [layer.name for layer in layers[:2]])
    np.testing.assert_allclose(run(model), expected, atol=1e-4)
    for group, again in zip(groups, measured_again, strict=True):
        assert again.statistics.highest.max() < 5
        # The outlier's own products lose digits in float32.
        products = [each.statistics.products[1:, 1:] for each in (group, again)]
        np.testing.assert_allclose(*products, atol=0.01)


def measure_after_tidying(model, graph, names):
    graph.tidy()
    return measure(model, [node for node in graph.nodes if node.name in names], calibration)


def test_rounding_errors_cancel_on_correlated_inputs():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(20, 150))
    seen, unseen = (rng.normal(size=(2, 500, 20)) @ mixing).astype(np.float32)
    kernel = rng.normal(size=(150, 8)).astype(np.float32)
    scales = np.abs(kernel).max(axis=0) / MAX_LEVEL
    nearest = (kernel / scales).round() * scales
    ours = rounded(kernel, seen.T @ seen)
    assert np.std(unseen @ (ours - kernel)) < 0.5 * np.std(unseen @ (nearest - kernel))


def test_dead_inputs_and_outputs_are_rounded_to_the_nearest_level():
    kernel = np.array([[64.0, 0.0], [10.4, 0.0]], np.float32)
    assert rounded(kernel, np.zeros((2, 2), np.float32)).tolist() == [[64, 0], [10, 0]]


def test_int8_keeps_the_results_and_leaves_the_head_in_float32(model):
    expected = run(model)
    quantized = int8.in_int8(model, calibration)
    assert np.abs(run(quantized) - expected).mean() < 0.005
    assert op_counts(quantized)["MatMulInteger"] == 3
    assert op_counts(quantized)["MatMul"] == 1


def test_int8_leaves_a_patch_embedding_in_float32():
    rng = np.random.default_rng(0)
    kernels = [rng.normal(size=shape).astype(np.float32) for shape in [(48, 8), (8, 9), (9, 3)]]

    def network(image):
        x = tf.reshape(tf.nn.space_to_depth(image / 2 - 1, 4), [-1, 48])
        for kernel in kernels:
            x = tf.tanh(x @ kernel)
        return {"scores": x}

    frozen = freeze(network, tf.TensorSpec([None, 16, 16, 3], name="image"))
    stored = int8.in_int8(to_onnx(frozen, ["image"]), calibration).graph.initializer
    types = {tuple(x.dims): x.data_type for x in stored}
    assert types[48, 8] == onnx.TensorProto.FLOAT
    assert types[8, 9] == onnx.TensorProto.INT8


def test_one_outlier_does_not_set_a_feature_maps_range():
    identity = np.eye(3, dtype=np.float32).reshape(1, 1, 3, 3)

    def network(image):
        for factor in (2, 3, 4):
            image = tf.nn.relu(tf.nn.conv2d(image, factor * identity[..., ::-1], 1, "SAME"))
        return {"scores": image}

    images = np.random.default_rng(0).uniform(0, 1, (16, 1, 180, 180, 3)).astype(np.float32)
    images[0, 0, 0, 0] = 10
    frozen = freeze(network, tf.TensorSpec([None, 180, 180, 3], name="image"))
    graph = Graph(int8.in_int8(to_onnx(frozen, ["image"]), lambda: images).graph)
    *_, last = (node for node in graph.nodes if node.op_type == "QuantizeLinear")
    highest = 255 * graph.constant(last.input[1])
    assert 6 < highest < 0.9 * 60  # The usual values reach 6 there, and the outlier 60.


def test_the_bias_of_a_dead_channel_stays_far_from_overflowing():
    kernel = np.random.default_rng(0).normal(size=(3, 3, 3, 2)).astype(np.float32)
    kernel[..., 1] *= 1e-9

    def network(image):
        x = tf.nn.bias_add(tf.nn.conv2d(image, kernel, 1, "SAME"), [0.0, 3.0])
        return {
            "scores": tf.nn.conv2d(tf.nn.relu(x), tf.reshape(tf.eye(2), [1, 1, 2, 2]), 2, "SAME")
        }

    frozen = freeze(network, tf.TensorSpec([None, 16, 16, 3], name="image"))
    quantized = int8.in_int8(to_onnx(frozen, ["image"]), calibration)
    stored = map(onnx.numpy_helper.to_array, quantized.graph.initializer)
    assert max(np.abs(x).max() for x in stored if x.dtype == np.int32) < 2**30
    np.testing.assert_allclose(run(quantized)[..., 1], 3, atol=0.05)


def test_the_quantizer_stores_exactly_the_rounded_weights(model, monkeypatch):
    levels = []

    def recorded(kernel, products):
        result = rounded(kernel, products)
        levels.append((result / np.abs(result).max(axis=0) * MAX_LEVEL).round())
        return result

    monkeypatch.setattr(int8, "rounded", recorded)
    stored = map(onnx.numpy_helper.to_array, int8.in_int8(model, calibration).graph.initializer)
    kernels = [x for x in stored if x.dtype == np.int8 and x.ndim > 1]
    matrices = [x.reshape(len(x), -1).T if x.ndim == 4 else x for x in kernels]
    assert len(levels) == len(matrices) == 5
    for expected in levels:
        assert any(np.array_equal(matrix, expected) for matrix in matrices)


def test_float16_keeps_the_results_and_leaves_the_head_in_float32(model):
    expected = run(model)
    halved = in_float16(model)
    np.testing.assert_allclose(run(halved), expected, atol=0.005)
    kernels = [x for x in halved.graph.initializer if len(x.dims) > 1 and min(x.dims) > 1]
    in_float32 = [x.dims for x in kernels if x.data_type == onnx.TensorProto.FLOAT]
    assert in_float32 == [[WIDTH, 3]]


def test_nms_treats_each_image_of_a_batch_alone():
    left, near_left, right = [0.1, 0.1, 0.4, 0.4], [0.12, 0.1, 0.42, 0.4], [0.6, 0.6, 0.9, 1.2]
    boxes = np.array([[left, near_left, right], [left] * 3, [right, left, near_left]], np.float32)
    scores = np.zeros((3, 3, 2), np.float32)  # The second image has no detections.
    scores[0] = [[0.5, 0.0], [0.75, 0.25], [0.0, 0.5]]
    scores[2] = [[0.25, 0.0], [0.0, 0.5], [0.0, 0.25]]
    graph = nms_graph(NonMaxSuppression(0.1, 0.5, 8, 8), "batch")
    opset = onnx.helper.make_opsetid("", 17)
    model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    values = session.run(None, {"boxes": boxes, "scores": scores})
    outputs = dict(zip([output.name for output in graph.output], values, strict=True))
    first, _, third = (from_serving(outputs, index) for index in range(3))
    assert outputs["num_detections"].tolist() == [3, 0, 2]
    assert first.scores.tolist() == [0.75, 0.5, 0.25]
    assert first.classes.tolist() == [1, 2, 2]
    np.testing.assert_allclose(first.boxes, [near_left, [0.6, 0.6, 0.9, 1], near_left])
    np.testing.assert_allclose(third.boxes, [left, [0.6, 0.6, 0.9, 1]])
    assert not any(values[1].any() for values in outputs.values())
