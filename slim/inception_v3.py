"""The Inception v3 backbone (Szegedy et al. 2016).

Some layer names are inconsistent, because they must match those in the published checkpoint.
"""

from collections.abc import Sequence

from slim.backbone import StagedBackbone
from slim.branches import Branches, Rows, Step, average_pool, branches, row
from slim.layers import MaxPool
from slim.style import Style, Width

_POOL = MaxPool(padding="VALID")
_STEM: Rows = (
    [
        Step(32, 3, 3, "Conv2d_1a_3x3", 2, "VALID"),
        Step(32, 3, 3, "Conv2d_2a_3x3", 1, "VALID"),
        Step(64, 3, 3, "Conv2d_2b_3x3"),
    ],
    [_POOL, Step(80, name="Conv2d_3b_1x1"), Step(192, 3, 3, "Conv2d_4a_3x3", 1, "VALID")],
)


def _halving(channels: int, name: str) -> Step:
    """Describes a 3x3 convolution with a stride of 2, whose layer name ends in `name`."""
    return Step(channels, 3, 3, f"Conv2d_1a_{name}", 2, "VALID")


def _mixed_5(pooled: int, names: tuple[str, str] = ("", "")) -> Rows:
    """Returns the branches of the modules Mixed_5b to Mixed_5d.

    `pooled` is the pooling branch's channel count. `names` overrides the names of the 5x5 branch's
    two layers.
    """
    return [
        [Step(64)],
        [Step(48, name=names[0]), Step(64, 5, 5, names[1])],
        [Step(64), Step(96, 3, 3), Step(96, 3, 3)],
        [average_pool, Step(pooled)],
    ]


def _mixed_6(hidden: int) -> Rows:
    """Returns the branches of Mixed_6b to Mixed_6e, whose inner layers have `hidden` channels."""
    first = Step(hidden)
    across = Step(hidden, 1, 7)
    down = Step(hidden, 7, 1)
    return [
        [Step(192)],
        [first, across, Step(192, 7, 1)],
        [first, down, across, down, Step(192, 1, 7)],
        [average_pool, Step(192)],
    ]


_MIXED_7: Rows = [
    [Step(320)],
    [Step(384)],
    [Step(448), Step(384, 3, 3)],
    [average_pool, Step(192)],
]
# By module and branch number, the branches that end in a 1x3 and a 3x1 layer side by side. The two
# letters go into the names of those two layers.
_FORKS = {"7b": {1: "bb", 2: "cd"}, "7c": {1: "bc", 2: "cd"}}
_STAGES: Sequence[dict[str, Rows]] = (
    {
        "5b": _mixed_5(32),
        "5c": _mixed_5(64, ("Conv2d_0b_1x1", "Conv_1_0c_5x5")),
        "5d": _mixed_5(64),
    },
    {
        "6a": [[_halving(384, "1x1")], [Step(64), Step(96, 3, 3), _halving(96, "1x1")], [_POOL]],
        "6b": _mixed_6(128),
        "6c": _mixed_6(160),
        "6d": _mixed_6(160),
        "6e": _mixed_6(192),
    },
    {
        "7a": [
            [Step(192), _halving(320, "3x3")],
            [Step(192), Step(192, 1, 7), Step(192, 7, 1), _halving(192, "3x3")],
            [_POOL],
        ],
        "7b": _MIXED_7,
        "7c": _MIXED_7,
    },
)


class InceptionV3(StagedBackbone):
    """Inception v3 without its classifier. Input images must be at least 75x75 pixels."""

    def __init__(self, scope: str, inputs: int, style: Style, width: Width) -> None:
        super().__init__()
        for steps in _STEM:
            layers, inputs = row(scope, inputs, steps, style, width)
            self.add_stage(layers, inputs)
        layers = [_POOL]
        for stage in _STAGES:
            for name, rows in stage.items():
                forks = _FORKS.get(name, {})
                mixed = _mixed(f"{scope}/Mixed_{name}", inputs, rows, forks, style, width)
                layers.append(mixed)
                inputs = mixed.channels
            self.add_stage(layers, inputs)
            layers = []


def _mixed(
    scope: str, inputs: int, rows: Rows, forks: dict[int, str], style: Style, width: Width
) -> Branches:
    """Builds an Inception module in which some branches end in parallel 1x3 and 3x1 layers.

    The keys of `forks` are the indices of those branches. Each value is two letters for the two
    layers' names: "bc" gives "Conv2d_0b_1x3" and "Conv2d_0c_3x1".
    """
    mixed = branches(scope, inputs, rows, style, width)
    for number, letters in forks.items():
        branch_scope = f"{scope}/Branch_{number}"
        channels = width(384)
        across = Step(384, 1, 3, f"Conv2d_0{letters[0]}_1x3")
        down = Step(384, 3, 1, f"Conv2d_0{letters[1]}_3x1")
        parallel = [row(branch_scope, channels, [step], style, width)[0] for step in (across, down)]
        mixed.rows[number].append(Branches(branch_scope, parallel, 2 * channels))
        mixed.channels += channels
    return mixed
