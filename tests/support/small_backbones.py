"""Cuts the backbones of the test configs down to one block of each kind.

Building, tracing and saving a network take time in proportion to its number of layers. Tests that
are not about a backbone use the fixture `small_backbones`. Stored weights, such as the demo's, do
not fit these networks, and neither do the checkpoints of a trainer in another process.
"""

from dataclasses import replace

from slim import hgnet, resnet
from slim.backbone import StagedBackbone
from slim.factory import BACKBONES
from slim.mobilenet import MobileNetV1

MAX_CHANNELS = 96
RESNET_18 = BACKBONES["resnet18"]
HGNET_B0 = hgnet.SIZES[0]._replace(hidden=(16, 16, 32, 32), outputs=(32, 48, 64, 96), layers=1)


def _add_first_block(backbone, layers, channels):
    """Adds a MobileNet stage's first depthwise and pointwise layers. The stem stays whole."""
    if backbone.stages:
        layers = layers[:2]
        channels = layers[-1].conv.channels
    StagedBackbone.add_stage(backbone, layers, channels)


def _narrow_resnet(prefix, inputs, style, width):
    return RESNET_18.build(prefix, inputs, style, lambda count: min(width(count), MAX_CHANNELS))


def install(monkeypatch):
    monkeypatch.setattr(MobileNetV1, "add_stage", _add_first_block)
    monkeypatch.setitem(resnet.UNITS, 18, (1, 1, 1, 1))
    monkeypatch.setitem(BACKBONES, "resnet18", replace(RESNET_18, build=_narrow_resnet))
    monkeypatch.setitem(hgnet.SIZES, 0, HGNET_B0)
