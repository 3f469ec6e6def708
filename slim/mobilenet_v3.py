"""The MobileNet v3 Large backbone (Howard et al. 2019), compatible with timm's weights.

The network ends at its last inverted residual block.
"""

from dataclasses import replace
from typing import NamedTuple

import tensorflow as tf

from slim.backbone import BackboneSpec, StagedBackbone, Weights, standardized
from slim.bottleneck import Bottleneck, SqueezeExcite
from slim.layers import Layer, block, depthwise_block
from slim.style import HE, Activation, NormStyle, Style, Width
from slim.torch_weights import as_variables, renamed

_SCOPE = "mobilenetv3_large"


class _Unit(NamedTuple):
    """The kernel size and channel counts of one inverted residual unit, from the paper's table."""

    size: int
    hidden: int
    outputs: int
    squeezed: int = 0  # Channels within squeeze-and-excitation, or 0 for none.


# Each group's first stride, and its units.
_GROUPS = (
    (1, [_Unit(3, 16, 16)]),
    (2, [_Unit(3, 64, 24), _Unit(3, 72, 24)]),
    (2, [_Unit(5, 72, 40, 24), _Unit(5, 120, 40, 32), _Unit(5, 120, 40, 32)]),
    (2, [_Unit(3, 240, 80), _Unit(3, 200, 80), _Unit(3, 184, 80), _Unit(3, 184, 80)]),
    (1, [_Unit(3, 480, 112, 120), _Unit(3, 672, 112, 168)]),
    (2, [_Unit(5, 672, 160, 168), _Unit(5, 960, 160, 240), _Unit(5, 960, 160, 240)]),
)
_FIRST_HARD_SWISH_GROUP = 3


def _bottleneck(scope: str, inputs: int, unit: _Unit, stride: int, style: Style) -> Bottleneck:
    """Builds one inverted residual block of MobileNet v3.

    Its layers are a 1x1 expansion, a depthwise convolution, squeeze-and-excitation and a 1x1
    projection. The expansion is omitted if it would not change the channel count.
    Squeeze-and-excitation is omitted if `unit.squeezed` is 0.
    """
    hidden = unit.hidden
    layers: list[Layer] = []
    if hidden != inputs:
        layers.append(block(f"{scope}/expand", (inputs, hidden), 1, style))
    layers.append(depthwise_block(f"{scope}/depthwise", hidden, unit.size, style, stride))
    if unit.squeezed:
        relu = replace(style, activation=Activation.RELU)
        channels = (hidden, unit.squeezed)
        layers.append(SqueezeExcite(scope, ("squeeze", "excite"), channels, relu, 1 / 6))
    layers.append(block(f"{scope}/project", (hidden, unit.outputs), 1, style, linear=True))
    return Bottleneck(scope, layers, has_shortcut=stride == 1 and inputs == unit.outputs)


class MobileNetV3(StagedBackbone):
    """The MobileNet v3 Large backbone: inverted residuals, some with squeeze-and-excitation."""

    def __init__(self, prefix: str, inputs: int, style: Style, width: Width) -> None:
        super().__init__()
        scope = f"{prefix}/{_SCOPE}"
        channels = width(16)
        relu = replace(style, explicit_padding=True, activation=Activation.RELU)
        hard_swish = replace(relu, activation=Activation.HARD_SWISH)
        layers: list[Layer] = [block(f"{scope}/stem", (inputs, channels), 3, hard_swish, stride=2)]
        for group, (stride, units) in enumerate(_GROUPS):
            if stride > 1:
                self.add_stage(layers, channels)
                layers = []
            group_style = relu
            if group >= _FIRST_HARD_SWISH_GROUP:
                group_style = hard_swish
            for index, full in enumerate(units):
                unit = full._replace(hidden=width(full.hidden), outputs=width(full.outputs))
                layers.append(
                    _bottleneck(
                        f"{scope}/blocks/{group}/{index}",
                        channels,
                        unit,
                        stride=1 if index else stride,
                        style=group_style,
                    )
                )
                channels = unit.outputs
        self.add_stage(layers, channels)

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        if images.shape[-1] == 3:
            return standardized(images)
        return images


def _from_timm(weights: Weights) -> Weights | None:
    """Converts timm's MobileNet v3 Large weights to this package's names and axis order.

    Returns None if the weights belong to a different architecture.
    """
    last = weights.get("blocks.5.2.se.conv_reduce.weight")
    if last is None or last.shape[:2] != (240, 960):
        return None
    names = {
        r"^conv_stem": "stem",
        r"^bn1": "stem.BatchNorm",
        # The first unit does not expand.
        r"^blocks\.0\.0\.conv_pw": "blocks.0.0.conv_pwl",
        r"^blocks\.0\.0\.bn2": "blocks.0.0.bn3",
        r"^blocks\.0\.0\.bn1": "blocks.0.0.bn2",
        r"conv_pwl": "project",
        r"conv_pw": "expand",
        r"conv_dw": "depthwise",
        r"bn1": "expand.BatchNorm",
        r"bn2": "depthwise.BatchNorm",
        r"bn3": "project.BatchNorm",
        r"se\.conv_reduce": "squeeze",
        r"se\.conv_expand": "excite",
        r"^": f"{_SCOPE}.",
    }
    unused = ("blocks.6.", "conv_head.", "classifier.")
    used = {key: value for key, value in weights.items() if not key.startswith(unused)}
    return as_variables(renamed(used, names))


LARGE = BackboneSpec(
    build=MobileNetV3,
    style=Style.plain(HE, Activation.HARD_SWISH, NormStyle(0.997, epsilon=1e-5)),
    convert=_from_timm,
)
