"""The fast ways to train a block give what the textbook's convolution and batch norm give."""

import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from slim import layers, mobilenet, patches, winograd
from slim.conv import Kind
from slim.layers import block
from slim.mode import INFERENCE, Mode
from slim.style import Activation
from slim.transformer import Dense
from slim.weights import initialize

STYLE = mobilenet.DEFAULT_STYLE
BLOCKS = {
    "widening": {"channels": (4, 24), "size": 1},
    "narrowing": {"channels": (24, 4), "size": 1},
    "spatial": {"channels": (4, 8), "size": 3, "stride": 2},
    "depthwise": {"channels": (4, 4), "size": 3, "kind": Kind.DEPTHWISE},
    "separable": {"channels": (4, 8), "size": 3, "kind": Kind.SEPARABLE},
}


def make(name, style=STYLE):
    layer = block("block", style=style, **BLOCKS[name])
    initialize(layer, seed=0)
    rng = np.random.default_rng(0)
    for variable in (layer.norm.gamma, layer.norm.beta):
        variable.assign(rng.normal(0.5, 1, variable.shape))
    # Far from zero, where a careless variance loses its digits.
    return layer, tf.constant(
        rng.normal(5, 1, (3, 12, 10, BLOCKS[name]["channels"][0])), tf.float32
    )


def textbook(layer, x, statistics=None):
    z = layer.conv(x, INFERENCE)
    mean, variance = statistics or tf.nn.moments(z, [0, 1, 2])
    norm = layer.norm
    return tf.nn.relu6(tf.nn.batch_normalization(z, mean, variance, norm.beta, norm.gamma, 0.001))


@pytest.mark.parametrize("name", BLOCKS)
def test_training_gives_the_same_values_and_gradients(name):
    layer, x = make(name)
    assert layer._widens(x) == (name == "widening")
    results = []
    for forward in (lambda: layer(x, Mode(training=True)), lambda: textbook(layer, x)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = forward()
            loss = tf.reduce_sum(y * tf.random.stateless_normal(y.shape, [0, 0]))
        results.append([y, *tape.gradient(loss, [x, *layer.trainable_variables])])
    for ours, expected in zip(*results, strict=True):
        assert_allclose(ours, expected, atol=2e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", BLOCKS)
def test_running_statistics_are_usable_after_one_step(name):
    layer, x = make(name)
    layer(x, Mode(training=True, step=tf.constant(0)))
    z = layer.conv(x, INFERENCE).numpy()
    statistics = z.mean(axis=(0, 1, 2)), z.var(axis=(0, 1, 2), ddof=1)
    assert_allclose(layer.norm.moving_variance.numpy(), statistics[1], rtol=1e-4)
    assert_allclose(layer(x, INFERENCE), textbook(layer, x, statistics), atol=1e-3)


def test_late_in_a_run_the_configs_decay_holds():
    layer, x = make("spatial")
    layer(x, Mode(training=True, step=tf.constant(10**6)))
    mean = layer.conv(x, INFERENCE).numpy().mean(axis=(0, 1, 2))
    assert_allclose(layer.norm.moving_mean.numpy(), 0.0003 * mean, rtol=1e-3)


def test_frozen_batch_norm_neither_uses_nor_keeps_the_batchs_statistics():
    frozen = dataclasses.replace(STYLE, norm=dataclasses.replace(STYLE.norm, frozen=True))
    layer, x = make("widening", frozen)
    assert_allclose(layer(x, Mode(training=True)), textbook(layer, x, (0.0, 1.0)), atol=1e-4)
    assert not layer.norm.moving_mean.numpy().any()


@pytest.mark.parametrize(
    ("size", "stride", "explicit", "activation"),
    [(3, 1, False, "RELU_6"), (3, 2, False, "SWISH"), (3, 2, True, "NONE"), (1, 2, False, "RELU")],
)
def test_the_forms_for_a_cpu_have_the_plain_values_and_gradients(
    size, stride, explicit, activation, monkeypatch
):
    monkeypatch.setattr(layers, "_WORTH_COMPILING", 1)
    style = dataclasses.replace(STYLE, activation=Activation[activation], explicit_padding=explicit)
    x = 3 + tf.random.stateless_normal([2, 6, 7, 4], [0, 0])

    def results(for_cpu):
        layer = block("layer", (4, 5), size, style, stride=stride)
        initialize(layer, seed=0)
        layer.norm.gamma.assign([4, -1, 0.5, 0, 2])
        layer.norm.beta.assign([1, 0, -0.2, 0.3, 3])
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, Mode(True, tf.constant(0), for_cpu=for_cpu, fuses_norms=for_cpu))
        by_y = tf.random.stateless_normal(y.shape, [0, 1])
        return y, *tape.gradient(y, [x, *layer.trainable_variables], by_y), *layer.variables

    for ours, plain in zip(results(True), results(False), strict=True):
        assert_allclose(ours, plain, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("window", "stride", "padding"),
    [
        ((3, 3), 1, "SAME"),
        ((3, 3), 2, "SAME"),
        ((3, 3), 2, "VALID"),
        ((1, 1), 2, "SAME"),
        ((1, 7), 1, "SAME"),
    ],
)
def test_the_form_for_bfloat16_has_the_plain_values_and_gradients(window, stride, padding):
    x = tf.random.stateless_normal([2, 6, 7, 4], [0, 0])
    kernel = tf.random.stateless_normal([*window, 4, 5], [0, 1])

    def results(convolve):
        with tf.GradientTape() as tape:
            tape.watch([x, kernel])
            y = convolve(x, kernel, stride, padding)
        return y, *tape.gradient(y, [x, kernel], tf.random.stateless_normal(y.shape, [0, 2]))

    ours = results(patches.convolve_with_matmul_gradient)
    for actual, expected in zip(ours, results(tf.nn.conv2d), strict=True):
        assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("bias", [None, 0.5])
def test_a_dense_layer_predicts_its_plain_values_in_bfloat16(bias):
    layer = Dense("layer", (6, 5), bias=bias)
    initialize(layer, seed=0)
    x = tf.random.stateless_normal([2, 3, 6], [0, 0])
    y = layer(x, Mode(training=False, dtype=tf.bfloat16, for_cpu=True))
    assert_allclose(tf.cast(y, tf.float32), layer(x, INFERENCE), atol=0.03)


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize("size", [(4, 4), (7, 9), (13, 6)])
def test_winograds_form_has_the_plain_values_and_gradients(size, is_known):
    x = 3 + tf.random.stateless_normal([2, *size, 5], [0, 0])
    kernel = tf.random.stateless_normal([3, 3, 5, 6], [0, 1])
    by_y = tf.random.stateless_normal([2, *size, 6], [0, 2])

    def results(convolve):
        def run(x):
            with tf.GradientTape() as tape:
                tape.watch([x, kernel])
                y = convolve(x, kernel)
            return y, *tape.gradient(y, [x, kernel], by_y)

        shape = x.shape if is_known else [None, None, None, 5]
        return tf.function(run, [tf.TensorSpec(shape)], autograph=False)(x)

    plain = results(lambda x, kernel: tf.nn.conv2d(x, kernel, 1, "SAME"))
    for ours, expected in zip(results(winograd.convolve), plain, strict=True):
        assert_allclose(ours, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("shape", "outputs", "is_used"),
    [((2, 16, 16, 96), 96, True), ((2, 16, 16, 96), 4, False), ((64, 2, 2, 96), 96, False)],
)
def test_a_wide_layer_takes_winograds_form_on_a_cpu(shape, outputs, is_used):
    layer = block("layer", (shape[3], outputs), 3, STYLE)
    function = tf.function(lambda x: layer(x, Mode(True, for_cpu=True)), autograph=False)
    library = function.get_concrete_function(tf.TensorSpec(shape)).graph.as_graph_def().library
    ops = {node.op for each in library.function for node in each.node_def}
    assert ("BatchMatMulV2" in ops) == is_used


def test_layers_of_any_size_share_the_graphs_of_winograds_form():
    def functions(channels):
        def run(x):
            with tf.GradientTape() as tape:
                tape.watch(y := x)
                for inputs, outputs in itertools.pairwise(channels):
                    y = winograd.convolve(y, tf.ones([3, 3, inputs, outputs]))
            return tape.gradient(y, x)

        spec = tf.TensorSpec([1, None, None, channels[0]])
        graph = tf.function(run, autograph=False).get_concrete_function(spec).graph
        assert len(graph.get_operations()) < 30 * len(channels)
        return {each.signature.name for each in graph.as_graph_def().library.function}

    assert functions([2, 3]) == functions([4, 5, 6, 7])
