"""`register_backbone`: users' Keras models and `tf.Module`s in the preset models."""

import inspect
import random
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import object_detection
from object_detection import UserError, register_backbone
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.registered import registry
from slim.mode import INFERENCE, Mode
from tests.support import datasets
from tests.support.components import message
from tests.support.project import assert_same_bits

IMAGES = tf.constant(np.random.default_rng(0).uniform(0, 255, (2, 64, 64, 3)), tf.float32)


def keras_network(size=None, padding="same"):
    images = keras.Input((size, size, 3))
    x = keras.layers.Rescaling(1 / 255)(images)
    x = keras.layers.Conv2D(4, 4, 4)(x)
    x = keras.layers.BatchNormalization(momentum=0.999)(x)
    maps = [keras.layers.Dropout(0.3)(x)]
    for _ in range(3):
        maps.append(keras.layers.Conv2D(4, 3, 2, padding, activation="relu")(maps[-1]))
    return keras.Model(images, maps)


class Module(tf.Module):
    """Has a variable of its own, a Keras layer, and seeded noise."""

    def __init__(self, finish=dict):
        self.kernel = tf.Variable(tf.random.normal([8, 8, 3, 5], stddev=0.001))
        self.layers = [keras.layers.BatchNormalization(momentum=0.5)]
        self.finish = finish

    def __call__(self, images, training, seed):
        x = self.layers[0](tf.nn.conv2d(images, self.kernel, 8, "SAME"), training=training)
        if training:
            x += tf.random.stateless_normal(tf.shape(x), seed)
        return self.finish({f"P{3 + n}": x[:, :: 2**n, :: 2**n] for n in range(3)})


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "_REGISTERED", {})


def model_with(build, seed=0, extra=""):
    if build:
        register_backbone("mine", build)
    text = f"""anchor_free {{ num_classes: 1 {extra}
      image_resizer {{ fixed_shape_resizer {{ height: 64 width: 64 }} }}
      feature_extractor {{ type: "mine" num_filters: 8 }} }}"""
    return build_model(message("DetectionModel", text), seed)


def values_of(model):
    return {
        stored.paths[0]: variable.numpy()
        for stored in model.layout
        for variable in stored.variables.values()
    }


def training(seed):
    return Mode(training=True, seed=tf.constant([0, seed], tf.int64))


def test_a_networks_own_weights_are_the_start_and_training_leaves_its_layers_alone():
    pretrained = keras_network()
    pretrained.layers[2].trainable = False
    weights = pretrained.get_weights()
    backbone = model_with(lambda: pretrained).detector.backbone
    levels = backbone(backbone.normalize(IMAGES), INFERENCE)
    for level, expected in enumerate(pretrained(IMAGES), start=2):
        np.testing.assert_allclose(levels[level], expected, atol=1e-6)
    assert len(backbone.trainable_variables) == len(pretrained.trainable_weights) == 8
    backbone(IMAGES, training(0))
    np.testing.assert_equal(pretrained.get_weights(), weights)


@pytest.mark.parametrize("build", [keras_network, Module])
def test_only_training_is_random_and_updates_batch_norm(build):
    backbone = model_with(build).detector.backbone
    before = backbone(IMAGES, INFERENCE)[3]
    np.testing.assert_array_equal(backbone(IMAGES, INFERENCE)[3], before)
    step = tf.function(lambda seed: backbone(IMAGES, Mode(True, seed=seed))[3], autograph=False)
    first, second, again = (step(tf.constant([0, seed], tf.int64)) for seed in (1, 2, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, second)
    assert not np.allclose(backbone(IMAGES, INFERENCE)[3], before)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_batch_norm_warms_up_unless_it_is_frozen(is_frozen):
    network = keras_network()
    network.layers[3].trainable = not is_frozen
    backbone = model_with(lambda: network).detector.backbone
    backbone(IMAGES, Mode(training=True, step=tf.constant(0, tf.int64)))
    features = backbone(IMAGES, INFERENCE)[2].numpy()
    if is_frozen:
        np.testing.assert_allclose(features, network(IMAGES)[0], atol=1e-6)
    else:
        assert features.mean(axis=(0, 1, 2)) == pytest.approx(0, abs=0.01)
        assert features.std(axis=(0, 1, 2)) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("build", [keras_network, Module])
def test_the_seed_decides_the_weights_and_keras_names_decide_no_key(build):
    state = random.getstate()
    tensorflow_seed = tf.compat.v1.get_seed(None)[0]
    first, again, other = (model_with(build, seed) for seed in (1, 1, 2))
    assert_same_bits(values_of(first), values_of(again))
    assert any(
        not np.array_equal(a, b)
        for a, b in zip(
            first.detector.backbone.variables, other.detector.backbone.variables, strict=True
        )
    )
    assert random.getstate() == state
    assert tf.compat.v1.get_seed(None)[0] == tensorflow_seed


def test_unseeded_randomness_gets_a_warning(caplog):
    def noisy(maps):
        return [tf.nn.dropout(x, 0.5) for x in maps.values()]

    backbone = model_with(lambda: Module(noisy)).detector.backbone
    tf.function(lambda x: backbone(x, training(0)), autograph=False).get_concrete_function(IMAGES)
    assert "'mine'" in caplog.text and "RandomUniform" in caplog.text


def reshaped(change):
    return lambda: Module(lambda maps: change(list(maps.values())))


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (reshaped(lambda maps: [tf.transpose(x, [0, 3, 1, 2]) for x in maps]), "channels.*first"),
        (reshaped(lambda maps: maps[:2]), r"\[8, 16\].*\[8, 16, 32\]"),
        (reshaped(lambda maps: [*maps, maps[0]]), r"\[8, 16, 32, 8\]"),
        (reshaped(lambda maps: tf.reduce_mean(maps[0], [1, 2])), r"\(1, 5\)"),
        (lambda: keras_network(padding="valid"), r"\(1, 7, 7, 4\)"),
        (lambda: keras_network(size=224), r"\(224, 224, 3\).*\(64, 64, 3\)"),
        (lambda: None, "None"),
    ],
)
def test_a_wrong_network_is_explained(build, named):
    with pytest.raises(UserError, match=f"'mine'.*{named}"):
        model_with(build)


def test_masks_need_a_stride_of_4():
    assert model_with(keras_network, extra="mask_head {}").detector.has_masks
    with pytest.raises(UserError, match=r"\[4, 8, 16, 32\]"):
        model_with(Module, extra="mask_head {}")


def test_a_module_that_models_would_share_is_refused():
    shared = Module()
    with pytest.raises(UserError, match=r"'mine'.*variables"):
        model_with(lambda: shared)
    with pytest.raises(UserError, match=r"'mine'.*function"):
        register_backbone("mine", shared)


@pytest.mark.parametrize("name", ["", "os.system", "a/b", "anchor_free_resnet18_timm", None])
def test_an_unusable_name_is_refused(name):
    with pytest.raises(UserError, match=repr(name)):
        register_backbone(name, keras_network)


def test_an_installed_package_provides_a_backbone_and_nothing_else_is_imported(
    tmp_path, monkeypatch
):
    for module in ("mine", "nets", "other_nets"):
        (tmp_path / f"{module}.py").write_text("import keras\n" + inspect.getsource(keras_network))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match=r"register_backbone\(\"mine\".*object_detection.backbones"):
        model_with(None)
    entry_points = "mine = nets:keras_network\nother = other_nets:keras_network"
    files = {
        "METADATA": "Name: nets\nVersion: 1",
        "entry_points.txt": f"[object_detection.backbones]\n{entry_points}",
    }
    datasets.write_tree(tmp_path / "site" / "nets-1.dist-info", files)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert model_with(None).name == "mine"
    assert {"mine", "nets", "other_nets"} & sys.modules.keys() == {"nets"}
    del sys.modules["nets"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"backbone": "mien"}, "'mine'"),
        ({"backbone": "mine", "model": "auto"}, "auto"),
        ({"backbone": "mine", "model": "detr-resnet-50"}, "nano"),
    ],
)
def test_a_backbone_that_cannot_be_used_is_refused_before_the_data_is_read(
    tmp_path, options, named
):
    register_backbone("mine", keras_network)
    with pytest.raises(UserError, match=named):
        object_detection.fit(tmp_path / "missing", tmp_path / "run", **options)


@pytest.mark.end_to_end
def test_a_run_starts_another_and_its_exports_need_no_registration(project):
    register_backbone("mine", Module)
    datasets.shapes_as_csv(project.folder / "photos", 12)
    options = {"image_size": 64, "num_steps": 2}
    first = object_detection.fit("photos", "run", backbone="mine", **options)
    object_detection.fit("photos", "second", weights="run", learning_rate=1e-9, **options)
    key = "model/_feature_extractor/classification_backbone/registered_mine/layer_with_weights-0"
    kernels = [project.stored(run)[f"{key}/value"] for run in ("run", "second")]
    np.testing.assert_allclose(*kernels, atol=1e-6)
    register_backbone("other", Module)
    with pytest.raises(UserError, match=r"mine.*other"):
        object_detection.fit("photos", "run", backbone="other")

    image = IMAGES[0].numpy().astype(np.uint8)
    expected = first.predict(image, min_score=0).scores[:3]
    paths = [first.export(kind, f"model.{kind}") for kind in ("onnx", "tflite", "saved_model")]
    registry._REGISTERED.clear()
    for path in paths:
        found = object_detection.load(path).predict(image, min_score=0)
        np.testing.assert_allclose(found.scores[:3], expected, rtol=1e-3)
    with pytest.raises(UserError, match=r'register_backbone\("mine"'):
        object_detection.load("run")


def pyramid_of(x):
    return [x[:, :: 2**n, :: 2**n] for n in range(3)]


class Compiled(tf.Module):
    def __init__(self):
        self.layers = {3: keras.layers.Conv2D(4, 8, 8, name="hidden")}

    @tf.function(autograph=False)
    def __call__(self, images):
        return pyramid_of(self.layers[3](images))


class WithTensorFlowVariable(keras.Model):
    def __init__(self):
        super().__init__()
        self.kernel = tf.Variable(tf.random.normal([8, 8, 3, 4]))

    def call(self, images):
        return pyramid_of(tf.nn.conv2d(images, self.kernel, 8, "SAME"))


def around_a_saved_model():
    inner = keras.Sequential([keras.Input((None, None, 3)), keras.layers.Conv2D(4, 8, 8)])
    inner.export("saved", verbose=False)
    images = keras.Input((64, 64, 3))
    return keras.Model(images, pyramid_of(keras.layers.TFSMLayer("saved")(images)))


@pytest.mark.parametrize("build", [WithTensorFlowVariable, around_a_saved_model])
def test_the_backbones_variables_are_those_that_the_network_computes_with(
    build, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    backbone = model_with(build).detector.backbone
    with tf.GradientTape() as tape:
        features = backbone(IMAGES, training(0))[3][0, 0, 0]
    assert np.any(tape.gradient(features, backbone.trainable_variables[0]))
    for variable in backbone.trainable_variables:
        variable.assign(tf.zeros_like(variable))
    assert not np.any(backbone(IMAGES[:1], INFERENCE)[3])


def test_a_frozen_saved_model_is_not_trained(tmp_path, monkeypatch):
    def build():
        network = around_a_saved_model()
        network.trainable = False
        return network

    monkeypatch.chdir(tmp_path)
    assert not model_with(build).detector.backbone.trainable_variables


def with_a_layer_in_a_lambda():
    hidden = keras.layers.Conv2D(4, 8, 8, name="hidden")
    images = keras.Input((64, 64, 3))
    hidden.build(images.shape)
    features = keras.layers.Lambda(lambda x: hidden(x))(images)
    return keras.Model(images, pyramid_of(features))


@pytest.mark.parametrize("build", [Compiled, with_a_layer_in_a_lambda])
def test_weights_that_would_be_neither_trained_nor_saved_are_refused(build):
    with pytest.raises(UserError, match=r"hidden/kernel.*'mine'"):
        model_with(build)


def test_keras_random_ops_without_a_generator_follow_the_steps_seed():
    class Noise(keras.layers.Layer):  # Stochastic depth in Keras's ConvNeXt draws in this way.
        def call(self, images, training=False):
            x = images[:, ::8, ::8]
            if training:
                x += keras.random.uniform(keras.ops.shape(x))
            return pyramid_of(x)

    backbone = model_with(Noise).detector.backbone
    step = tf.function(lambda seed: backbone(IMAGES, Mode(True, seed=seed))[3], autograph=False)
    first, second, again = (step(tf.constant([0, seed], tf.int64)) for seed in (1, 2, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, second)
