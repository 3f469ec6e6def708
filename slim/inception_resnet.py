"""The Inception-ResNet v2 backbone (Szegedy et al. 2017).

Its layers use SAME padding, so that the feature maps stay spatially aligned with each other. Only
the last stage can be set to use VALID padding.
"""

import tensorflow as tf

from slim.backbone import StagedBackbone
from slim.branches import Branches, Rows, Step, average_pool, branches, row
from slim.conv import Conv
from slim.layers import Layer, MaxPool
from slim.mode import Mode
from slim.style import HE, Activation, NormStyle, Style

DEFAULT_STYLE = Style.plain(HE, Activation.RELU, NormStyle(0.9997, scale=False))

_SINGLE_CONV = "Conv2d_1x1"  # The name of a 1x1 convolution that is not part of a longer branch.
_STEM: Rows = (
    [
        Step(32, 3, 3, "Conv2d_1a_3x3", stride=2),
        Step(32, 3, 3, "Conv2d_2a_3x3"),
        Step(64, 3, 3, "Conv2d_2b_3x3"),
    ],
    [MaxPool(), Step(80, name="Conv2d_3b_1x1"), Step(192, 3, 3, "Conv2d_4a_3x3")],
)
_MIXED_5B: Rows = (
    [Step(96, name=_SINGLE_CONV)],
    [Step(48), Step(64, 5, 5)],
    [Step(64), Step(96, 3, 3), Step(96, 3, 3)],
    [average_pool, Step(64)],
)
_BLOCK_35: Rows = (
    [Step(32, name=_SINGLE_CONV)],
    [Step(32), Step(32, 3, 3)],
    [Step(32), Step(48, 3, 3), Step(64, 3, 3)],
)
_BLOCK_17: Rows = ([Step(192, name=_SINGLE_CONV)], [Step(128), Step(160, 1, 7), Step(192, 7, 1)])
_BLOCK_8: Rows = ([Step(192, name=_SINGLE_CONV)], [Step(192), Step(224, 1, 3), Step(256, 3, 1)])


class ScaledResidual(tf.Module):
    """An Inception-ResNet block, which adds an Inception module's scaled output to its input."""

    def __init__(self, mixed: Branches, channels: int, share: float, style: Style) -> None:
        """Creates the 1x1 convolution that projects the Inception module's output to `channels`.

        Args:
            mixed: The Inception module.
            channels: The channel count of the block's input and output.
            share: The factor on the residual branch. Only the network's last block has a factor of
                1, and that block has no activation.
            style: The convolution's initializer and regularizer.
        """
        super().__init__()
        self.mixed = mixed
        self.share = share
        self.widen = Conv(
            f"{mixed.scope}/{_SINGLE_CONV}", (mixed.channels, channels), 1, style, bias=0.0
        )

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        y = self.widen(self.mixed(x, mode), mode)
        if self.share == 1:
            return x + y
        return tf.nn.relu(x + self.share * y)


class InceptionResNetV2(StagedBackbone):
    """Inception-ResNet v2 without its classifier.

    Faster R-CNN runs the network's last stage on each region proposal, not on the whole image.
    """

    def __init__(
        self, scopes: tuple[str, str], inputs: int, style: Style, stride: int, region_padding: str
    ) -> None:
        """Builds the network.

        Args:
            scopes: Two prefixes for variable names: one for the layers up to the level 4 feature
                map, and one for the layers after it.
            inputs: The image's channel count.
            style: The convolutions' initializers, regularizers, batch norm and activation.
            stride: Level 4's stride in pixels: 16, or 8 with dilated convolutions.
            region_padding: The padding of the last stage's strided layers, "SAME" or "VALID".
        """
        super().__init__()
        first, second = scopes

        def residuals(
            stem: str, count: int, channels: int, rows: Rows, share: float, dilation: int = 1
        ) -> list[Layer]:
            """Builds `count` residual blocks, in the scopes `<stem>_1`, `<stem>_2` and so on."""
            return [
                ScaledResidual(
                    branches(f"{stem}_{n}", channels, rows, style, dilation=dilation),
                    channels,
                    share,
                    style,
                )
                for n in range(1, count + 1)
            ]

        for steps in _STEM:
            layers, inputs = row(first, inputs, steps, style)
            self.add_stage(layers, inputs)
        layers = [MaxPool(), branches(f"{first}/Mixed_5b", inputs, _MIXED_5B, style)]
        self.add_stage(layers + residuals(f"{first}/Repeat/block35", 10, 320, _BLOCK_35, 0.17), 320)
        layers = [branches(f"{first}/Mixed_6a", 320, _mixed_6a(stride // 8), style)]
        layers += residuals(f"{first}/Repeat_1/block17", 20, 1088, _BLOCK_17, 0.1, 16 // stride)
        self.add_stage(layers, 1088)
        layers = [branches(f"{second}/Mixed_7a", 1088, _mixed_7a(region_padding), style)]
        layers += residuals(f"{second}/Repeat/block8", 9, 2080, _BLOCK_8, 0.2)
        layers.append(
            ScaledResidual(branches(f"{second}/Block8", 2080, _BLOCK_8, style), 2080, 1, style)
        )
        layers += row(second, 2080, [Step(1536, name="Conv2d_7b_1x1")], style)[0]
        self.add_stage(layers, 1536)


def _mixed_6a(stride: int) -> Rows:
    """Returns the branches of Mixed_6a, the module that downsamples to feature level 4."""
    last = Step(384, 3, 3, "Conv2d_1a_3x3", stride)
    return [last], [Step(256), Step(256, 3, 3), last], [MaxPool(stride=stride)]


def _mixed_7a(padding: str) -> Rows:
    """Returns the branches of Mixed_7a, the reduction module at the start of the last stage."""

    def halving(channels: int) -> Step:
        return Step(channels, 3, 3, "Conv2d_1a_3x3", 2, padding)

    return (
        [Step(256), halving(384)],
        [Step(256), halving(288)],
        [Step(256), Step(288, 3, 3), halving(320)],
        [MaxPool(padding=padding)],
    )
