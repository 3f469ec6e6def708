"""Inception v2, the batch-normalized Inception of Ioffe and Szegedy 2015."""

from collections.abc import Sequence

from slim.backbone import StagedBackbone
from slim.branches import Branches, Step, average_pool, branches
from slim.conv import Conv, Kind
from slim.layers import Block, Layer, MaxPool, block
from slim.style import HE, Activation, NormStyle, Style, Width

DEFAULT_STYLE = Style.plain(HE, Activation.RELU, NormStyle(0.9997))

# For each Inception module, the channel counts of its convolution branches (a 1x1 layer, then 3x3
# layers), and of its pooling branch. A module with None for the pooling branch has a stride of 2.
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


def _mixed(scope: str, name: str, inputs: int, style: Style, width: Width) -> Branches:
    """Builds the Inception module `Mixed_<name>` from its entry in `_UNITS`."""
    widths, pooled = _UNITS[name]
    rows: list[list[Step | Layer]] = [
        [Step(first), *(Step(channels, 3, 3) for channels in rest)] for first, *rest in widths
    ]
    if pooled is None:
        for steps, (*_, channels) in zip(rows, widths, strict=True):
            steps[-1] = Step(channels, 3, 3, "Conv2d_1a_3x3", stride=2)
        rows.append([MaxPool()])
    else:
        pool: Layer = average_pool
        if name == "5c":
            pool = MaxPool(stride=1)
        rows.append([pool, Step(pooled)])
    return branches(f"{scope}/Mixed_{name}", inputs, rows, style, width)


class InceptionV2(StagedBackbone):
    """Inception v2 without its classifier."""

    def __init__(
        self, scopes: tuple[str, str], inputs: int, style: Style, width: Width, level_4: str
    ) -> None:
        """Builds the network.

        Args:
            scopes: Two prefixes for variable names: one for the layers up to the level 4 feature
                map, and one for the layers after it.
            inputs: The image's channel count.
            style: The convolutions' initializers, regularizers, batch norm and activation.
            width: A function that applies the width multiplier to a channel count.
            level_4: The Inception module, such as "4e", whose output is the level 4 (stride 16)
                feature map.
        """
        super().__init__()
        scope, last_stage_scope = scopes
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
            if name > level_4:
                scope = last_stage_scope
            unit = _mixed(scope, name, channels, style, width)
            layers.append(unit)
            channels = unit.channels
            if name in ("3c", level_4, "5c"):
                self.add_stage(layers, channels)
                layers = []
