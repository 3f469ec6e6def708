"""Ours beside `transformers` and timm. `tools/reference/transformers_outputs.py` ran those."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from numpy.testing import assert_allclose

from object_detection._src.base.findings import Findings
from object_detection._src.loading.named import open_named
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.d_fine.published import convert
from object_detection._src.models.downloads import fetch_checkpoint
from object_detection._src.models.parts.queries import to_corners
from object_detection._src.ops.structures import Labels
from object_detection._src.recipes.fitting import load_preset
from object_detection._src.weights.layout import Part
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.zoo.configs import PRETRAINED
from slim.mode import INFERENCE, Mode
from tests.support.hub import fetched
from tools.reference import generated

TOLERANCE = 1e-3
BINS = ("model.decoder.up", "model.decoder.reg_scale")  # Constants, which we do not train.


def stored(name):
    return np.load(Path(__file__).with_name("published") / f"{name}.npz")


def predict(detector, count, height, width, mode=INFERENCE):
    images = detector.normalize(tf.constant(255 * generated.images(count, height, width)))
    return detector.predict(images, tf.constant([[height, width]] * count), mode)


def assert_size_is_as_listed(name, model):
    count = sum(variable.shape.num_elements() for variable in model.detector.variables)
    assert count / 1e6 == pytest.approx(PRETRAINED[name].million_parameters, abs=0.06)


@pytest.mark.end_to_end
def test_detr_gives_transformers_outputs():
    fetched("detr-resnet-50")
    model, expected = open_named("detr-resnet-50", None, Findings()).model, stored("detr")
    outputs = predict(model.detector, 1, 330, 420)
    assert_allclose(outputs.center_boxes, expected["boxes"], 0, TOLERANCE)
    assert_allclose(outputs.logits, expected["logits"][..., [91, *range(1, 91)]], 0, TOLERANCE)
    scores = tf.nn.softmax(expected["logits"])[..., 1:91]
    assert_allclose(model.detector.all_candidates(outputs)[1], scores, 0, TOLERANCE)
    assert_size_is_as_listed("detr-resnet-50", model)


@pytest.mark.end_to_end
def test_owl_vit_gives_transformers_outputs():
    fetched("owlvit-base")
    model, expected = (
        open_named("owlvit-base", generated.WORDS, Findings()).model,
        stored("owl_vit"),
    )
    outputs = predict(model.detector, 1, 768, 768)
    assert_allclose(outputs.center_boxes, expected["boxes"], 0, TOLERANCE)
    assert_allclose(outputs.logits, expected["logits"], 0, TOLERANCE)
    assert_size_is_as_listed("owlvit-base", model)


def test_nano_has_timms_features_and_under_four_million_weights():
    config = load_preset("nano")
    checkpoint = Checkpoint(fetched(config.train_config.fine_tune_checkpoint))
    config.model.anchor_free.num_classes = 80
    model = build_model(config.model)
    layers = [layer for layer in model.layout if layer.part is Part.BACKBONE]
    assert (
        checkpoint.load(layers) == len(checkpoint.shapes) == len(model.detector.backbone.variables)
    )
    images = model.detector.normalize(tf.constant(255 * generated.images(1, 64, 96)))
    level_5 = model.detector.backbone(images, INFERENCE)[5]
    assert_allclose(level_5, stored("mobilenet_v3")["level_5"], 0, TOLERANCE)
    assert sum(variable.shape.num_elements() for variable in model.detector.variables) < 4e6


def d_fine_weights(expected):
    shapes, kept = (json.loads(expected[key].item()) for key in ("shapes", "kept"))
    weights = {key: generated.weight(key, shape) for key, shape in shapes.items()}
    return weights | {key: np.array(value, np.float32) for key, value in kept.items()}


@pytest.fixture
def d_fine(tmp_path, monkeypatch):
    """Returns a preset with generated weights, read from a file in the published layout."""
    monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(tmp_path))

    def d_fine(name):
        path = str(tmp_path / "model.safetensors")
        safetensors.numpy.save_file(d_fine_weights(stored(name)), path)
        config, checkpoint = load_preset(name).model, Checkpoint(fetch_checkpoint(path))
        config.d_fine.image_resizer.fixed_shape_resizer.height = 320
        model = build_model(config)
        assert checkpoint.load(model.layout) == len(checkpoint.shapes)
        assert len(model.detector.variables) == len(checkpoint.shapes)
        return model

    return d_fine


@pytest.mark.parametrize(
    "size",
    [
        "nano",
        "small",
        *(pytest.param(s, marks=pytest.mark.slow) for s in ("medium", "large", "xlarge")),
    ],
)
def test_d_fine_gives_transformers_outputs(size, d_fine):
    model, expected = d_fine(f"dfine-{size}"), stored(f"dfine-{size}")
    outputs = predict(model.detector, 1, 320, 320)
    ours = np.concatenate([outputs.center_boxes[0], outputs.logits[0, :, ::16]], axis=1)
    theirs = np.concatenate([expected["boxes"][0], expected["logits"][0]], axis=1)
    # Queries whose first scores nearly tie may come in either order.
    pairs = np.abs(theirs[:, np.newaxis] - ours).max(axis=2).argmin(axis=1)
    assert sorted(pairs) == list(range(300))
    assert_allclose(ours[pairs], theirs, 0, TOLERANCE)
    assert_size_is_as_listed(f"dfine-{size}", model)


def transformers_terms(detector, outputs, labels):
    """Its terms, from our functions. It pairs each layer's edges with the boxes of the one before,
    and leaves the boxes of the last but one and the edges of the last without a loss."""
    loss, (first, *layers) = detector.loss_function, outputs.auxiliary.refined
    branches = {
        "_aux_0": first._replace(edge_logits=layers[0].edge_logits),
        "_aux_1": layers[0]._replace(edge_logits=layers[1].edge_logits),
        "_aux_2": outputs.auxiliary.proposals,
        "": layers[2],
    }
    terms = {}
    for (tag, own), targets in zip(
        branches.items(), loss.targets(list(branches.values()), labels), strict=True
    ):
        terms[f"loss_vfl{tag}"] = loss.set_loss.class_loss(own.center_boxes, own.logits, targets)
        terms[f"loss_bbox{tag}"] = loss.set_loss.box_loss(own.center_boxes, targets)
        if tag in ("_aux_0", "_aux_1"):
            terms[f"loss_fgl{tag}"] = loss.edge_loss(own, first, targets, detector.refiner.bins)
            terms[f"loss_ddf{tag}"] = 3 * loss.distillation_loss(own, layers[-1], targets)
    return {tag: tf.reduce_sum(term) / 6 for tag, term in terms.items()}


def test_d_fine_has_transformers_losses_and_gradients(d_fine):
    detector, expected = d_fine("dfine-nano").detector, stored("dfine-nano")
    labels = Labels(
        boxes=to_corners(tf.constant(generated.CENTER_BOXES)),
        classes=tf.one_hot(generated.CLASSES, 80),
        weights=tf.ones([2, 3]),
        present=tf.ones([2, 3], bool),
    )
    with tf.GradientTape() as tape:
        outputs = predict(detector, 2, 320, 320, Mode(training=True))
        terms = transformers_terms(detector, outputs, labels)
        total = sum(terms.values())
    losses = json.loads(expected["losses"].item())
    for tag in [tag for tag in losses if "giou" in tag]:
        losses[tag.replace("giou", "bbox")] += losses.pop(tag)
    assert {tag: float(term) for tag, term in terms.items()} == pytest.approx(losses, rel=TOLERANCE)

    variables = {v.name.removesuffix(":0"): v for v in detector.trainable_variables}
    gradients = tape.gradient(total, variables, unconnected_gradients="zero")
    # Converting each weight's place in a list tells its name here.
    theirs, weights = json.loads(expected["gradients"].item()), d_fine_weights(expected)
    theirs = {key: value for key, value in theirs.items() if key not in BINS}
    keys = list(weights)
    names = convert({key: np.full_like(weights[key], place) for place, key in enumerate(keys)})
    compared = 0
    for name, values in names.items():
        key = (
            keys[int(values.flat[0])].replace("out_proj", "o_proj").replace(".fc1", ".mlp.layers.0")
        )
        key = key.replace(".fc2", ".mlp.layers.1").replace("encoder.encoder.", "encoder.aifi.")
        if key in theirs:
            sketch, norm = generated.sketch(gradients[name].numpy()), theirs[key][0]
            # A shift ahead of batch norm has no gradient, so both sides give rounding errors there.
            assert_allclose(sketch[0], norm, 0.01, TOLERANCE, err_msg=name)
            assert_allclose(sketch[1], theirs[key][1], 0.01, 0.05 * norm + 1e-3, err_msg=name)
            compared += 1
    assert compared == len(theirs)
