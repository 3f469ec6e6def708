"""MobileNet v3 (Howard et al. 2019) and MobileNet EdgeTPU, as upstream's SSDs have them.

v3's last stage is half as wide as the classifier's.
"""

from dataclasses import replace
from typing import NamedTuple

from slim.bottleneck import Bottleneck, BottleneckBackbone, SqueezeExcite
from slim.layers import Layer, block, depthwise_block
from slim.style import Activation, Style, Width, rounded_width

_GATE_SLOPE = 0.16667  # Not quite a sixth, and the published weights' results show it.


class _Unit(NamedTuple):
    outputs: int
    expansion: float
    size: int = 3
    stride: int = 1
    is_gated: bool = False  # With squeeze-and-excitation.
    is_fused: bool = False  # One full convolution expands and filters.
    may_have_shortcut: bool = True


class _Network(NamedTuple):
    scope: str
    stem: int
    units: list[_Unit]
    first_hard_swish: int | None  # The unit. The stem and the top have it too, if any does.
    level_4: int  # The unit whose expansion gives it.
    top: int | None


def _gated(outputs: int, expansion: float, size: int = 5, stride: int = 1) -> _Unit:
    return _Unit(outputs, expansion, size, stride, is_gated=True)


def _fused(outputs: int, expansion: float, stride: int = 1) -> _Unit:
    return _Unit(outputs, expansion, stride=stride, is_fused=True)


NETWORKS = {
    "v3_large": _Network(
        "MobilenetV3",
        16,
        [
            _Unit(16, 1),
            *(_Unit(24, 4, stride=2), _Unit(24, 3)),
            *(_gated(40, 3, stride=2), _gated(40, 3), _gated(40, 3)),
            *(_Unit(80, 6, stride=2), _Unit(80, 2.5), _Unit(80, 184 / 80), _Unit(80, 184 / 80)),
            *(_gated(112, 6, size=3), _gated(112, 6, size=3)),
            *(_gated(80, 6, stride=2), _gated(80, 6), _gated(80, 6)),
        ],
        first_hard_swish=6,
        level_4=12,
        top=480,
    ),
    "v3_small": _Network(
        "MobilenetV3",
        16,
        [
            _gated(16, 1, size=3, stride=2),
            *(_Unit(24, 72 / 16, stride=2), _Unit(24, 88 / 24)),
            *(_gated(40, 4, stride=2), _gated(40, 6), _gated(40, 6), _gated(48, 3), _gated(48, 3)),
            *(_gated(48, 6, stride=2), _gated(48, 6), _gated(48, 6)),
        ],
        first_hard_swish=3,
        level_4=8,
        top=288,
    ),
    "edgetpu": _Network(
        "MobilenetEdgeTPU",
        32,
        [
            _fused(16, 1),
            *(_fused(32, 8, stride=2), *[_fused(32, 4)] * 3),
            *(_fused(48, 8, stride=2), *[_fused(48, 4)] * 3),
            *(_Unit(96, 8, stride=2), *[_Unit(96, 4)] * 3),
            *(_Unit(96, 8, may_have_shortcut=False), *[_Unit(96, 4)] * 3),
            *(_Unit(160, 8, size=5, stride=2), *[_Unit(160, 4, size=5)] * 3),
            _Unit(192, 8),
        ],
        first_hard_swish=None,
        level_4=16,
        top=None,
    ),
}


def searched_mobilenet(
    name: str, scope: str, inputs: int, style: Style, width: Width
) -> BottleneckBackbone:
    """Builds one of `NETWORKS`."""
    network, relu = NETWORKS[name], replace(style, activation=Activation.RELU)
    late = replace(style, activation=Activation.HARD_SWISH) if network.first_hard_swish else relu
    stem = block(f"{scope}/Conv", (inputs, width(network.stem)), 3, late, stride=2)
    channels, units = stem.channels, []
    for index, unit in enumerate(network.units):
        own = f"{scope}/expanded_conv" + (f"_{index}" if index else "")
        unit_style = late if index >= (network.first_hard_swish or 0) else relu
        units.append(_bottleneck(own, (channels, width(unit.outputs)), unit, unit_style))
        channels = width(unit.outputs)
    top = [block(f"{scope}/Conv_1", (channels, width(network.top)), 1, late)] if network.top else []
    return BottleneckBackbone(stem, units, top, (network.level_4, True))


def _bottleneck(scope: str, channels: tuple[int, int], unit: _Unit, style: Style) -> Bottleneck:
    inputs, outputs = channels
    hidden = max(rounded_width(unit.expansion, 8)(inputs), inputs)
    layers: list[Layer] = []
    if hidden > inputs:
        size, stride = (unit.size, unit.stride) if unit.is_fused else (1, 1)
        layers.append(block(f"{scope}/expand", (inputs, hidden), size, style, stride=stride))
    if not unit.is_fused:
        layers.append(depthwise_block(f"{scope}/depthwise", hidden, unit.size, style, unit.stride))
    if unit.is_gated:
        own, ends = f"{scope}/squeeze_excite", (hidden, rounded_width(0.25, 8)(hidden))
        relu = replace(style, activation=Activation.RELU)
        layers.append(SqueezeExcite(own, ("Conv", "Conv_1"), ends, relu, _GATE_SLOPE))
    layers.append(block(f"{scope}/project", (hidden, outputs), 1, style, linear=True))
    has_shortcut = unit.may_have_shortcut and unit.stride == 1 and inputs == outputs
    return Bottleneck(scope, layers, has_shortcut=has_shortcut)
