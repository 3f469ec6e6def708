"""Inception v2, the batch-normalized Inception of Ioffe and Szegedy 2015."""

from collections.abc import Sequence

from slim.backbone import StagedBackbone
from slim.branches import Branches, Step, average_pool, branches
from slim.conv import Conv, Kind
from slim.layers import Block, Layer, MaxPool, block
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


def _mixed(scope: str, name: str, inputs: int, style: Style, width: Width) -> Branches:
    widths, pooled = _UNITS[name]
    rows: list[list[Step | Layer]] = [
        [Step(first), *(Step(channels, 3, 3) for channels in rest)] for first, *rest in widths
    ]
    if pooled is None:
        for steps, (*_, channels) in zip(rows, widths, strict=True):
            steps[-1] = Step(channels, 3, 3, "Conv2d_1a_3x3", stride=2)
        rows.append([MaxPool()])
    else:
        rows.append([MaxPool(stride=1) if name == "5c" else average_pool, Step(pooled)])
    return branches(f"{scope}/Mixed_{name}", inputs, rows, style, width)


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
            unit = _mixed(scopes[name > level_4], name, channels, style, width)
            layers, channels = [*layers, unit], unit.channels
            if name in ("3c", level_4, "5c"):
                self.add_stage(layers, channels)
                layers = []
