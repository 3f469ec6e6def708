"""Inception v2, the batch-normalized Inception of Ioffe and Szegedy 2015."""

from collections.abc import Sequence

import tensorflow as tf

from slim.backbone import StagedBackbone
from slim.conv import Conv, Kind
from slim.layers import Block, Layer, MaxPool, block, chain
from slim.mode import Mode
from slim.style import HE, Activation, NormStyle, Style, Width

DEFAULT_STYLE = Style.plain(HE, Activation.RELU, NormStyle(0.9997))

# Each branch's channels, of a 1x1 layer and the 3x3 layers after it, then the pooling branch's.
# A unit with None there halves the map.
_UNITS: dict[str, tuple[Sequence[Sequence[int]], int | None]] = {
    "3b": ([[64], [64, 64], [64, 96, 96]], 32),
    "3c": ([[64], [64, 96], [64, 96, 96]], 64),
    "4a": ([[128, 160], [64, 96, 96]], None),
    "4b": ([[224], [64, 96], [96, 128, 128]], 128),
    "4c": ([[192], [96, 128], [96, 128, 128]], 128),
    "4d": ([[160], [128, 160], [128, 160, 160]], 96),
    "4e": ([[96], [128, 192], [160, 192, 192]], 96),
    "5a": ([[128, 192], [192, 256, 256]], None),
    "5b": ([[352], [192, 320], [160, 224, 224]], 128),
    "5c": ([[352], [192, 320], [192, 224, 224]], 128),
}


class Mixed(tf.Module):
    """An Inception module: parallel branches, concatenated."""

    def __init__(self, scope: str, name: str, inputs: int, style: Style, width: Width) -> None:
        super().__init__()
        branches, pooled = _UNITS[name]
        self.branches: list[list[Layer]] = []
        for number, widths in enumerate(branches):
            layers: list[Layer] = []
            channels = inputs
            for index, outputs in enumerate(map(width, widths)):
                size, halves = 3 if index else 1, pooled is None and index == len(widths) - 1
                step = "1a" if halves else "0" + "abc"[index]
                own = f"{scope}/Mixed_{name}/Branch_{number}/Conv2d_{step}_{size}x{size}"
                layers.append(block(own, (channels, outputs), size, style, stride=1 + halves))
                channels = outputs
            self.branches.append(layers)
        self.channels = sum(width(widths[-1]) for widths in branches)
        self.channels += inputs if pooled is None else width(pooled)
        if pooled is None:
            self.branches.append([MaxPool()])
            return
        own = f"{scope}/Mixed_{name}/Branch_3/Conv2d_0b_1x1"
        pool = MaxPool(stride=1) if name == "5c" else _average
        self.branches.append([pool, block(own, (inputs, width(pooled)), 1, style)])

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        return tf.concat([chain(branch, x, mode) for branch in self.branches], axis=3)


def _average(x: tf.Tensor, mode: Mode) -> tf.Tensor:
    return tf.nn.avg_pool2d(x, 3, 1, "SAME")


class InceptionV2(StagedBackbone):
    """Inception v2 without its classifier."""

    def __init__(
        self, scopes: tuple[str, str], inputs: int, style: Style, width: Width, level_4: str
    ) -> None:
        """The second scope is the last stage's. `level_4` names the unit that gives that level."""
        super().__init__()
        scope = scopes[0]
        stem = Conv(
            f"{scope}/Conv2d_1a_7x7",
            (inputs, width(64)),
            7,
            style,
            kind=Kind.SEPARABLE,
            stride=2,
            multiplier=max(min(width(64) // 3, 8), 1),
        )
        self.add_stage([Block(stem, style)], width(64))
        squeeze = block(f"{scope}/Conv2d_2b_1x1", (width(64), width(64)), 1, style)
        widen = block(f"{scope}/Conv2d_2c_3x3", (width(64), width(192)), 3, style)
        self.add_stage([MaxPool(), squeeze, widen], width(192))
        layers: list[Layer] = [MaxPool()]
        channels = width(192)
        for name in _UNITS:
            unit = Mixed(scopes[name > level_4], name, channels, style, width)
            layers, channels = [*layers, unit], unit.channels
            if name in ("3c", level_4, "5c"):
                self.add_stage(layers, channels)
                layers = []
