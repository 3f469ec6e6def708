"""CenterNet's necks: each brings the backbone's top level up to one map at a stride of 4."""

from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.models.necks import Neck, upsample_to
from slim.conv import Conv, Kind
from slim.layers import Block, block, chain
from slim.mode import Mode
from slim.style import Style

_SCOPE = "FeatureExtractor/neck"


class TopDown(Neck):
    """Adds each finer level to the enlarged map so far, and narrows the sum."""

    def __init__(
        self,
        level_channels: dict[int, int],
        widths: Sequence[int],
        style: Style,
        *,
        separable: bool,
        bilinear: bool,
    ) -> None:
        """`widths` holds the map's channels at levels 5, 4, 3 and 2."""
        super().__init__()
        self.channels, self.bilinear = [widths[-1]], bilinear
        self.top = Conv(
            f"{_SCOPE}/projection_5", (level_channels[5], widths[0]), 1, style, bias=0.0
        )
        self.steps: list[list[Conv | Block]] = []
        kind = Kind.SEPARABLE if separable else Kind.FULL
        for level, above, width in zip((4, 3, 2), widths, widths[1:], strict=False):
            ends = (level_channels[level], above)
            self.steps.append(
                [
                    Conv(f"{_SCOPE}/projection_{level}", ends, 1, style, bias=0.0),
                    block(f"{_SCOPE}/smoothing_{level}", (above, width), 3, style, kind=kind),
                ]
            )

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        x = self.top(levels[5], mode)
        for level, (project, smooth) in zip((4, 3, 2), self.steps, strict=True):
            lateral = project(levels[level], mode)
            x = smooth(lateral + upsample_to(x, lateral, bilinear=self.bilinear), mode)
        return [x]


class Deconvolutions(Neck):
    """Three transposed convolutions, as in Xiao et al. 2018."""

    def __init__(self, inputs: int, style: Style) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        for width in (256, 128, 64):
            name = f"{_SCOPE}/up_{width}"
            self.blocks += [
                block(f"{name}/conv", (inputs, width), 3, style),
                block(
                    f"{name}/transposed", (width, width), 3, style, kind=Kind.TRANSPOSED, stride=2
                ),
            ]
            inputs = width
        self.channels = [inputs]

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        return [chain(self.blocks, levels[5], mode)]
