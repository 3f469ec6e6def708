"""The module that Inception networks are made of, and a short way to write one down."""

import string
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from slim.layers import Layer, block, chain
from slim.mode import Mode
from slim.style import Style, Width


class Branches(tf.Module):
    """Parallel rows of layers, whose outputs are concatenated."""

    def __init__(self, scope: str, rows: Sequence[Sequence[Layer]], channels: int) -> None:
        super().__init__()
        self.scope, self.rows, self.channels = scope, list(map(list, rows)), channels

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        joined = tf.concat([chain(layers, x, mode) for layers in self.rows], axis=3)
        return mode.quantized(joined, self.scope, "concat_quant")


class Step(NamedTuple):
    """One convolution of a branch."""

    channels: int
    height: int = 1
    width: int = 1
    name: str = ""  # If it is not the usual one, which is such as Conv2d_0b_1x7.
    stride: int = 1
    padding: str = "SAME"


Rows = Sequence[Sequence[Step | Layer]]


def average_pool(x: tf.Tensor, mode: Mode) -> tf.Tensor:
    return tf.nn.avg_pool2d(x, 3, 1, "SAME")


def row(
    scope: str,
    inputs: int,
    steps: Sequence[Step | Layer],
    style: Style,
    width: Width = int,
    dilation: int = 1,
) -> tuple[list[Layer], int]:
    """Returns the layers and their output's channels. A step may be a layer without weights."""
    layers: list[Layer] = []
    for letter, step in zip(string.ascii_lowercase, steps, strict=False):
        if not isinstance(step, Step):
            layers.append(step)
            continue
        size, outputs = (step.height, step.width), width(step.channels)
        layers.append(
            block(
                f"{scope}/{step.name or f'Conv2d_0{letter}_{size[0]}x{size[1]}'}",
                (inputs, outputs),
                size,
                style,
                stride=step.stride,
                dilation=dilation if size != (1, 1) else 1,
                padding=step.padding,
            )
        )
        inputs = outputs
    return layers, inputs


def branches(
    scope: str, inputs: int, rows: Rows, style: Style, width: Width = int, dilation: int = 1
) -> Branches:
    made = [
        row(f"{scope}/Branch_{number}", inputs, steps, style, width, dilation)
        for number, steps in enumerate(rows)
    ]
    return Branches(scope, [layers for layers, _ in made], sum(count for _, count in made))
