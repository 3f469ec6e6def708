"""The Inception module of parallel branches, and a compact notation for defining one."""

import string
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from slim.layers import Layer, block, chain
from slim.mode import Mode
from slim.style import Style, Width


class Branches(tf.Module):
    """An Inception module: parallel branches whose outputs are concatenated along the channels.

    Each entry of `rows` is one branch's layers. `channels` is the channel count of the output.
    """

    def __init__(self, scope: str, rows: Sequence[Sequence[Layer]], channels: int) -> None:
        super().__init__()
        self.scope = scope
        self.rows = [list(layers) for layers in rows]
        self.channels = channels

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        joined = tf.concat([chain(layers, x, mode) for layers in self.rows], axis=3)
        return mode.quantized(joined, self.scope, "concat_quant")


class Step(NamedTuple):
    """The description of one convolution in a branch: its output channels and kernel size."""

    channels: int
    height: int = 1
    width: int = 1
    name: str = ""  # By default, the name follows from position and size, as in Conv2d_0b_1x7.
    stride: int = 1
    padding: str = "SAME"


Rows = Sequence[Sequence[Step | Layer]]  # The steps of each branch of a module.


def average_pool(x: tf.Tensor, mode: Mode) -> tf.Tensor:
    """Applies 3x3 average pooling with a stride of 1."""
    return tf.nn.avg_pool2d(x, 3, 1, "SAME")


def row(
    scope: str,
    inputs: int,
    steps: Sequence[Step | Layer],
    style: Style,
    width: Width = int,
    dilation: int = 1,
) -> tuple[list[Layer], int]:
    """Builds one branch of an Inception module. Returns its layers and output channel count.

    Args:
        scope: The prefix of the variables' names.
        inputs: The input's channel count.
        steps: The convolutions to build. A layer without weights, such as pooling, is used as is.
        style: The initializers, regularizers, batch norm and activation of the convolutions.
        width: A function that scales each convolution's output channel count.
        dilation: The dilation rate of every convolution that is larger than 1x1.
    """
    layers: list[Layer] = []
    for letter, step in zip(string.ascii_lowercase, steps, strict=False):
        if not isinstance(step, Step):
            layers.append(step)
            continue
        size = (step.height, step.width)
        outputs = width(step.channels)
        name = step.name or f"Conv2d_0{letter}_{step.height}x{step.width}"
        layers.append(
            block(
                f"{scope}/{name}",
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
    """Builds an Inception module. Each entry of `rows` lists the layers of one branch.

    The other arguments are passed to the function `row`, which builds a single branch.
    """
    built = [
        row(f"{scope}/Branch_{number}", inputs, steps, style, width, dilation)
        for number, steps in enumerate(rows)
    ]
    return Branches(scope, [layers for layers, _ in built], sum(count for _, count in built))
