"""A new backbone and a new family, each added through its table alone."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.models import families
from object_detection._src.models.builders.backbone_builder import build_backbone, default_style
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.models.builders.feature_types import feature_type, timm_backbone_types
from object_detection._src.models.family import Family
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.models.parts.keras_layouts import backbone_layers, numbered
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import Losses
from object_detection._src.weights.layout import Part
from slim.backbone import Backbone, BackboneSpec
from slim.conv import Conv, Kernel
from slim.factory import BACKBONES
from slim.mode import INFERENCE
from slim.style import GLOROT, Activation, Style
from tests.support import models

STYLE = Style.plain(GLOROT, Activation.RELU, None)


class Attention(tf.Module):
    """Holds variables of its own and layers, in a list and a dict."""

    def __init__(self, scope, channels, style):
        self.scope = scope
        self.gains = [tf.Variable(tf.zeros([1, channels]), name=f"{scope}/gains_0")]
        self.drawn = Kernel(self.gains[0], style.kernel)
        self.maps = {
            name: Conv(f"{scope}/{name}", (channels, channels), 1, style) for name in "qkv"
        }

    def __call__(self, x, mode):
        shape = tf.shape(x)
        q, k, v = (
            tf.reshape(self.maps[name](x, mode), [shape[0], -1, x.shape[3]]) for name in "qkv"
        )
        mixed = tf.nn.softmax(tf.matmul(q, k, transpose_b=True)) @ v
        return x + tf.ensure_shape(tf.reshape(mixed * self.gains[0], shape), x.shape)


class TinyTransformer(Backbone):
    def __init__(self, prefix, inputs, style, width):
        super().__init__()
        self.stages, channels = {}, width(8)
        for level, stride in ((2, 4), (3, 2), (4, 2), (5, 2)):
            scope = f"{prefix}/tiny/level_{level}"
            embed = Conv(f"{scope}/embed", (inputs, channels), stride, style, stride=stride)
            self.stages[str(level)] = (embed, Attention(f"{scope}/attention", channels, style))
            self.channels[level] = inputs = channels

    def __call__(self, x, mode):
        levels = {}
        for level, (embed, attend) in self.stages.items():
            levels[int(level)] = x = attend(embed(x, mode), mode)
        return levels


def from_hub(weights):
    if "level_2.embed.kernel" not in weights:
        return None
    return {"tiny/" + key.replace(".", "/"): value for key, value in weights.items()}


class CellOutputs(NamedTuple):
    image_size: tf.Tensor
    true_sizes: tf.Tensor
    cells: tf.Tensor


class CellNetwork(OneStageNetwork):
    """Each of the coarsest cells predicts the first object."""

    raw_outputs = ("cells",)

    def __init__(self, backbone, num_classes):
        super().__init__()
        self.backbone, self.num_classes, self.max_detections = backbone, num_classes, 4
        self.head = Conv("head", (backbone.channels[5], 4 + num_classes), 1, STYLE, bias=0.0)
        self.nms = NonMaxSuppression(0.01, 0.5, 4, 4)

    def predict(self, images, true_sizes, mode, labels=None):
        cells = self.head(self.backbone(images, mode)[5], mode)
        cells = tf.reshape(cells, [tf.shape(images)[0], -1, self.head.channels])
        return CellOutputs(tf.shape(images)[1:3], true_sizes, cells)

    def candidates(self, outputs):
        values = tf.sigmoid(outputs.cells)
        return values[..., :4] / 2 + [0, 0, 0.5, 0.5], values[..., 4:]

    def loss(self, outputs, labels):
        boxes, scores = self.candidates(outputs)
        errors = tf.concat([boxes - labels.boxes[:, :1], scores - labels.classes[:, :1]], 2)
        losses = tf.reduce_mean(errors**2, [1, 2])
        return Losses({"Loss/cell_loss": losses}, tf.ones_like(losses))

    def postprocess(self, outputs):
        boxes, scores = self.candidates(outputs)
        return self.nms(boxes[:, :, tf.newaxis], scores)


class CellFamily(Family):
    name = "anchor_free"  # It borrows this block, having no proto of its own.

    def feature_types(self):
        return dict(timm_backbone_types(self.name, "cells_{}"))

    def build(self, block, channels):
        kind = feature_type(block.feature_extractor.type, self.feature_types().items())
        backbone = build_backbone(
            kind, "FeatureExtractor", channels=channels, style=default_style(kind)
        )
        network = CellNetwork(backbone, block.num_classes)
        return network, [
            *backbone_layers(backbone, (backbone, "backbone")),
            *numbered(network.head, Part.HEADS, "head"),
        ]


@pytest.fixture(autouse=True)
def backbone_row(monkeypatch):
    monkeypatch.setitem(BACKBONES, "tiny", BackboneSpec(TinyTransformer, STYLE, from_hub))


@pytest.mark.parametrize(
    "name",
    ["ssd_tiny_fpn_timm", "faster_rcnn_tiny_fpn_timm", "tiny_fpn_timm", "anchor_free_tiny_timm"],
)
def test_every_family_takes_a_new_backbone(name, tmp_path):
    (tmp_path / "config").write_text(models.config_for(name))
    model = build_model(read_pipeline(str(tmp_path / "config"), Findings()).config.model, seed=0)
    stored = [variable for layer in model.layout for variable in layer.variables.values()]
    assert sorted(map(id, stored)) == sorted(map(id, model.detector.variables))
    assert all(np.any(variable) for variable in model.detector.backbone.variables)
    outputs = model.detector.predict(tf.ones([1, 64, 64, 3]), tf.constant([[64, 64]]), INFERENCE)
    assert np.any(model.detector.postprocess(outputs).scores)


def test_a_new_family_trains_from_hub_weights_and_exports(project, monkeypatch):
    monkeypatch.setattr(families, "FAMILIES", [*families.FAMILIES[:3], CellFamily()])
    monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(project.folder / "cache"))
    rng = np.random.default_rng(0)
    weights = {
        v.name.removeprefix("X/tiny/").removesuffix(":0").replace("/", "."): rng.normal(
            0, 0.1, v.shape
        )
        for v in TinyTransformer("X", 3, STYLE, int).variables
    }
    safetensors.numpy.save_file(weights, "tiny.safetensors")
    project.config.write_text(models.config_for("cells_tiny"))
    project.set('train_config { fine_tune_checkpoint: "tiny.safetensors" }')
    project.train("--num_train_steps=2").succeeds("backbone loaded")
    assert "Loss/cell_loss" in Path("run/metrics.jsonl").read_text()

    detector, image = object_detection.load("run"), rng.integers(0, 255, (64, 64, 3), np.uint8)
    expected = detector.predict(image, min_score=0)
    for kind in ("saved_model", "tflite"):
        found = object_detection.load(detector.export(kind, kind)).predict(image, min_score=0)
        assert len(found) > 0
        np.testing.assert_allclose(found.scores, expected.scores, atol=2e-3)
