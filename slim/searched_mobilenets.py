"""MobileNet v3 (Howard et al. 2019) and MobileNet EdgeTPU, as upstream's SSD models use them.

The last stage of MobileNet v3 has half as many channels here as in the image classifier.
"""

from dataclasses import replace
from typing import NamedTuple

from slim.bottleneck import Bottleneck, BottleneckBackbone, SqueezeExcite
from slim.layers import Layer, block, depthwise_block
from slim.style import Activation, Style, Width, rounded_width

# The hard sigmoid's slope. An exact 1/6 would measurably change the published weights' results.
_GATE_SLOPE = 0.16667


class _Unit(NamedTuple):
    """The description of one inverted residual unit."""

    outputs: int
    expansion: float
    size: int = 3
    stride: int = 1
    is_gated: bool = False  # Whether the unit has squeeze-and-excitation.
    is_fused: bool = False  # One full convolution replaces the expansion and the depthwise one.
    may_have_shortcut: bool = True


class _Network(NamedTuple):
    """The architecture of one MobileNet variant: its stem, its units and its final layer."""

    scope: str
    stem: int  # The stem's output channel count.
    units: list[_Unit]
    # The index of the first unit with hard swish, which the stem and the top then use too. With
    # None, every layer uses ReLU.
    first_hard_swish: int | None
    level_4: int  # The index of the unit whose expansion layer outputs level 4.
    top: int | None  # The channel count of the final 1x1 convolution, if there is one.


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
    """Builds a MobileNet v3 or MobileNet EdgeTPU backbone, for images with `inputs` channels.

    `name` is "v3_large", "v3_small" or "edgetpu". `width` applies the width multiplier to a channel
    count.
    """
    network = NETWORKS[name]
    relu = replace(style, activation=Activation.RELU)
    main_style = relu  # The style of the stem, the later units and the top.
    if network.first_hard_swish:
        main_style = replace(style, activation=Activation.HARD_SWISH)
    stem = block(f"{scope}/Conv", (inputs, width(network.stem)), 3, main_style, stride=2)
    channels = stem.channels
    units = []
    for index, unit in enumerate(network.units):
        unit_scope = f"{scope}/expanded_conv"
        if index:
            unit_scope += f"_{index}"
        unit_style = main_style
        if index < (network.first_hard_swish or 0):
            unit_style = relu
        units.append(_bottleneck(unit_scope, (channels, width(unit.outputs)), unit, unit_style))
        channels = width(unit.outputs)
    top = []
    if network.top:
        top.append(block(f"{scope}/Conv_1", (channels, width(network.top)), 1, main_style))
    return BottleneckBackbone(stem, units, top, tap=(network.level_4, True))


def _bottleneck(scope: str, channels: tuple[int, int], unit: _Unit, style: Style) -> Bottleneck:
    """Builds one inverted residual block. `channels` is (input channels, output channels)."""
    inputs, outputs = channels
    hidden = max(rounded_width(unit.expansion, 8)(inputs), inputs)
    layers: list[Layer] = []
    if hidden > inputs:
        if unit.is_fused:
            size = unit.size
            stride = unit.stride
        else:
            size = 1
            stride = 1
        layers.append(block(f"{scope}/expand", (inputs, hidden), size, style, stride=stride))
    if not unit.is_fused:
        layers.append(depthwise_block(f"{scope}/depthwise", hidden, unit.size, style, unit.stride))
    if unit.is_gated:
        gate_scope = f"{scope}/squeeze_excite"
        gate_channels = (hidden, rounded_width(0.25, 8)(hidden))
        relu = replace(style, activation=Activation.RELU)
        layers.append(
            SqueezeExcite(gate_scope, ("Conv", "Conv_1"), gate_channels, relu, _GATE_SLOPE)
        )
    layers.append(block(f"{scope}/project", (hidden, outputs), 1, style, linear=True))
    has_shortcut = unit.may_have_shortcut and unit.stride == 1 and inputs == outputs
    return Bottleneck(scope, layers, has_shortcut=has_shortcut)
