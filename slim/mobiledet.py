"""The MobileDet backbones (Xiong et al. 2021), with variants for CPU, DSP, EdgeTPU and GPU."""

import collections
from dataclasses import replace
from typing import Literal, NamedTuple

from slim.bottleneck import Bottleneck, BottleneckBackbone, SqueezeExcite
from slim.layers import Layer, block, depthwise_block
from slim.style import HE, Activation, NormStyle, Style

DEFAULT_STYLE = Style.plain(replace(HE, l2=4e-5), Activation.RELU_6, NormStyle(0.99, epsilon=0.01))


class _Unit(NamedTuple):
    """The settings of one MobileDet block. In `kind`, "IBN" means inverted bottleneck."""

    kind: Literal["IBN", "IBNNoExpansion", "FusedConv", "TuckerConv"]
    outputs: int
    # The hidden channel count, as a multiple of the input's. A Tucker unit has a second ratio, for
    # its second layer, which is a multiple of the output's channel count.
    ratios: tuple[float, ...]
    size: int = 3
    stride: int = 1
    has_shortcut: bool = True


def _ibn(outputs: int, expansion: int, size: int = 3) -> _Unit:
    return _Unit("IBN", outputs, (expansion,), size)


def _fused(outputs: int, expansion: int, size: int = 3) -> _Unit:
    return _Unit("FusedConv", outputs, (expansion,), size)


def _tucker(outputs: int, *ratios: float) -> _Unit:
    return _Unit("TuckerConv", outputs, ratios)


def _group(stride: int, first: _Unit, *others: _Unit) -> list[_Unit]:
    """Returns a list of consecutive bottleneck units: `first`, followed by `others`.

    The first unit gets the stride `stride`, and has no residual shortcut.
    """
    return [first._replace(stride=stride, has_shortcut=False), *others]


class _Network(NamedTuple):
    """The description of one MobileDet variant."""

    scope: str
    stem: int  # The stem's output channel count.
    to_level_4: list[_Unit]  # The units from the stem to level 4.
    to_level_5: list[_Unit]  # The units from level 4 to level 5.


NETWORKS = {
    "cpu": _Network(
        "MobileDetCPU",
        16,
        [
            *_group(1, _Unit("IBNNoExpansion", 8, ())),
            *_group(2, _ibn(16, 4)),
            *_group(2, _ibn(32, 8), *[_ibn(32, 4)] * 3),
            *_group(2, _ibn(72, 8, 5), _ibn(72, 8), _ibn(72, 4, 5), _ibn(72, 4)),
            *_group(1, *[_ibn(72, 8)] * 4),
        ],
        [
            *_group(2, _ibn(104, 8, 5), _ibn(104, 4, 5), _ibn(104, 4, 5), _ibn(104, 4)),
            *_group(1, _ibn(144, 8)),
        ],
    ),
    "dsp": _Network(
        "MobileDetDSP",
        32,
        [
            *_group(1, _Unit("IBNNoExpansion", 24, ())),
            *_group(2, _fused(32, 4), _fused(32, 4), _ibn(32, 4), _tucker(32, 0.25, 0.75)),
            *_group(2, _fused(64, 8), _ibn(64, 4), _fused(64, 4), _fused(64, 4)),
            *_group(2, _fused(120, 8), _ibn(120, 4), _ibn(120, 8), _ibn(120, 8)),
            *_group(1, _fused(144, 8), *[_ibn(144, 8)] * 3),
        ],
        [
            *_group(2, _ibn(160, 4), _ibn(160, 4), _fused(160, 4), _tucker(160, 0.75, 0.75)),
            *_group(1, _ibn(240, 8)),
        ],
    ),
    "edgetpu": _Network(
        "MobileDetEdgeTPU",
        32,
        [
            *_group(1, _tucker(16, 0.25, 0.75)),
            *_group(2, _fused(16, 8), _fused(16, 4), _fused(16, 8), _fused(16, 4)),
            *_group(2, _fused(40, 8, 5), *[_fused(40, 4)] * 3),
            *_group(2, _ibn(72, 8), _ibn(72, 8), _fused(72, 4), _fused(72, 4)),
            *_group(1, _ibn(96, 8, 5), _ibn(96, 8, 5), _ibn(96, 8), _ibn(96, 8)),
        ],
        [
            *_group(2, _ibn(120, 8, 5), _ibn(120, 8), _ibn(120, 4, 5), _ibn(120, 8)),
            *_group(1, _ibn(384, 8, 5)),
        ],
    ),
    "gpu": _Network(
        "MobileDetGPU",
        32,
        [
            *_group(1, _tucker(16, 0.25, 0.25)),
            *_group(2, _fused(32, 8), *[_tucker(32, 0.25, 0.25)] * 3),
            *_group(2, *[_fused(64, 8)] * 3, _fused(64, 4)),
            *_group(2, _fused(128, 8), *[_fused(128, 4)] * 3),
            *_group(1, *[_fused(128, 8)] * 4),
        ],
        [*_group(2, *[_fused(128, 4)] * 4), *_group(1, _ibn(384, 8))],
    ),
}


def mobiledet(
    processor: str, scope: str, inputs: int, style: Style, multiplier: float
) -> BottleneckBackbone:
    """Builds the MobileDet backbone for a processor.

    The CPU variant uses hard swish, and squeeze-and-excitation in every unit. The others use ReLU6.

    Args:
        processor: "cpu", "dsp", "edgetpu" or "gpu".
        scope: The prefix of the variables' names.
        inputs: The image's channel count.
        style: The convolutions' initializers, regularizers and batch norm. Its activation is
            replaced by the variant's.
        multiplier: The width multiplier, which scales the channel counts.
    """
    network = NETWORKS[processor]
    is_gated = processor == "cpu"
    if is_gated:
        style = replace(style, activation=Activation.HARD_SWISH)
    else:
        style = replace(style, activation=Activation.RELU_6)
    stem = block(f"{scope}/Conv", (inputs, _scaled(network.stem, multiplier)), 3, style, stride=2)
    channels = stem.channels
    units = []
    counts = collections.Counter[str]()
    for unit in network.to_level_4 + network.to_level_5:
        unit_scope = f"{scope}/{_numbered(unit.kind, counts[unit.kind])}"
        unit = unit._replace(outputs=_scaled(unit.outputs, multiplier))
        layers = _layers(unit_scope, channels, unit, style, is_gated)
        units.append(Bottleneck(unit_scope, layers, has_shortcut=unit.has_shortcut))
        channels = unit.outputs
        counts[unit.kind] += 1
    return BottleneckBackbone(stem, units, top=[], tap=(len(network.to_level_4) - 1, False))


def _layers(scope: str, inputs: int, unit: _Unit, style: Style, is_gated: bool) -> list[Layer]:
    """Builds one unit's layers. With `is_gated`, they include squeeze-and-excitation."""
    names = (f"{scope}/{_numbered('Conv', index)}" for index in range(3))
    layers: list[Layer] = []
    hidden = inputs
    if unit.ratios:
        hidden = int(inputs * unit.ratios[0])
    if unit.kind == "TuckerConv":
        narrow = _scaled(inputs, unit.ratios[0])
        hidden = _scaled(unit.outputs, unit.ratios[1])
        layers.append(block(next(names), (inputs, narrow), 1, style))
        layers.append(block(next(names), (narrow, hidden), unit.size, style))
    elif unit.kind == "FusedConv":
        layers.append(block(next(names), (inputs, hidden), unit.size, style, stride=unit.stride))
    else:
        if unit.kind == "IBN":
            layers.append(block(next(names), (inputs, hidden), 1, style))
        depthwise = f"{scope}/SeparableConv2d"
        layers.append(depthwise_block(depthwise, hidden, unit.size, style, unit.stride))
    if is_gated:
        channels = hidden, _scaled(hidden, 0.25)
        layers.append(SqueezeExcite(f"{scope}/SqueezeExcite", ("Conv", "Conv_1"), channels, style))
    return [*layers, block(next(names), (hidden, unit.outputs), 1, style, linear=True)]


def _scaled(channels: int, multiplier: float) -> int:
    """Multiplies a channel count, and rounds the result to the nearest positive multiple of 8."""
    return max(int(channels * multiplier / 8 + 0.5), 1) * 8


def _numbered(name: str, index: int) -> str:
    """Returns the scope name that TF1 gives a repeated layer: "Conv", "Conv_1", "Conv_2"..."""
    if index == 0:
        return name
    return f"{name}_{index}"
