"""CenterNet's necks, which upsample the backbone's coarsest feature map to a stride of 4."""

from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.models.parts.necks import Neck, upsample_to
from slim.conv import Conv, Kind
from slim.layers import Block, block, chain
from slim.mode import Mode
from slim.style import Style

_SCOPE = "FeatureExtractor/neck"


class TopDown(Neck):
    """An FPN-style top-down path from stride 32 to 4, which returns only the stride-4 map."""

    def __init__(
        self,
        level_channels: dict[int, int],
        widths: Sequence[int],
        style: Style,
        *,
        separable: bool,
        bilinear: bool,
    ) -> None:
        """Creates the lateral and smoothing convolutions.

        Args:
            level_channels: The channel count of each of the backbone's levels.
            widths: The channel count of the top-down path at levels 5, 4, 3 and 2.
            style: The hyperparameters of the convolutions.
            separable: Whether the 3x3 convolutions are depthwise separable.
            bilinear: Whether upsampling is bilinear, instead of nearest neighbour.
        """
        super().__init__()
        self.channels = [widths[-1]]
        self.bilinear = bilinear
        self.top = Conv(
            f"{_SCOPE}/projection_5", (level_channels[5], widths[0]), 1, style, bias=0.0
        )
        self.steps: list[list[Conv | Block]] = []
        kind = Kind.SEPARABLE if separable else Kind.FULL
        for level, above, width in zip((4, 3, 2), widths, widths[1:], strict=False):
            lateral_channels = (level_channels[level], above)
            projection = Conv(f"{_SCOPE}/projection_{level}", lateral_channels, 1, style, bias=0.0)
            smoothing = block(f"{_SCOPE}/smoothing_{level}", (above, width), 3, style, kind=kind)
            self.steps.append([projection, smoothing])

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        x = self.top(levels[5], mode)
        for level, (project, smooth) in zip((4, 3, 2), self.steps, strict=True):
            lateral = project(levels[level], mode)
            x = smooth(lateral + upsample_to(x, lateral, bilinear=self.bilinear), mode)
        return [x]


class Deconvolutions(Neck):
    """Upsamples from stride 32 to 4 with three transposed convolutions (Xiao et al. 2018)."""

    def __init__(self, inputs: int, style: Style) -> None:
        """Creates the layers. `inputs` is the channel count of the backbone's stride-32 map."""
        super().__init__()
        self.blocks: list[Block] = []
        for width in (256, 128, 64):
            name = f"{_SCOPE}/up_{width}"
            conv = block(f"{name}/conv", (inputs, width), 3, style)
            transposed = block(
                f"{name}/transposed", (width, width), 3, style, kind=Kind.TRANSPOSED, stride=2
            )
            self.blocks += [conv, transposed]
            inputs = width
        self.channels = [inputs]

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        return [chain(self.blocks, levels[5], mode)]
