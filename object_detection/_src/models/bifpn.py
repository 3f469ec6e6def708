"""EfficientDet's neck (Tan et al. 2020): a pyramid that is swept down and up, several times."""

from collections.abc import Sequence
from typing import Literal

import tensorflow as tf

from object_detection._src.models.necks import Neck, upsample_to
from slim.conv import Kind
from slim.layers import Block, MaxPool, block
from slim.mode import Mode
from slim.style import Style

Combination = Literal["fast_attention", "attention", "sum"]


class WeightedFusion(tf.Module):
    """A weighted sum of maps."""

    def __init__(self, scope: str, count: int, method: Combination) -> None:
        super().__init__()
        self.scope, self.method = scope, method
        if method != "sum":
            name = f"{scope}/bifpn_combine_weights"
            self.bifpn_combine_weights = tf.Variable(tf.ones([count, 1]), name=name)

    def __call__(self, maps: Sequence[tf.Tensor]) -> tf.Tensor:
        if self.method != "fast_attention":  # Upstream's "attention" gives every map a share of 1.
            return tf.add_n(maps)
        weights = tf.nn.relu(self.bifpn_combine_weights[:, 0])
        shares = tf.cast(weights / (tf.reduce_sum(weights) + 1e-4), maps[0].dtype)
        return tf.add_n([share * x for share, x in zip(tf.unstack(shares), maps, strict=True)])


class Node(tf.Module):
    """Makes a new map for one level, from earlier maps of that level and of a neighbour."""

    def __init__(self, level: int, sources: Sequence[int]) -> None:
        """`sources` index the maps so far."""
        super().__init__()
        self.level, self.sources = level, tuple(sources)
        self.projections: list[Block | None] = []  # For each source that is the backbone's.
        self.mix: WeightedFusion | None = None
        self.smoothing: Block | None = None


class BiFpn(Neck):
    """A bidirectional feature pyramid, as a list of nodes in the order in which they run."""

    def __init__(
        self,
        scope: str,
        level_channels: dict[int, int],
        max_level: int,
        channels: int,
        sweeps: int,
        method: Combination,
        style: Style,
    ) -> None:
        super().__init__()
        self.levels, self.activation = tuple(level_channels), style.activation
        self.nodes: list[Node] = []
        newest = {level: index for index, level in enumerate(self.levels)}

        def add(level: int, *sources: int) -> None:
            name, node = f"{scope}/node_{len(self.nodes):02}", Node(level, sources)
            for source in sources:
                node.projections.append(None)
                if source < len(self.levels):
                    own = f"{name}/pre_sample_{self.levels[source]}"
                    ends = (level_channels[self.levels[source]], channels)
                    node.projections[-1] = block(own, ends, 1, style, linear=True)
            if len(sources) > 1:
                node.mix = WeightedFusion(f"{name}/combine", len(sources), method)
                node.smoothing = block(
                    f"{name}/post_combine",
                    (channels,) * 2,
                    3,
                    style,
                    kind=Kind.SEPARABLE,
                    linear=True,
                )
            newest[level] = len(self.levels) + len(self.nodes)
            self.nodes.append(node)

        for level in range(self.levels[-1] + 1, max_level + 1):
            add(level, newest[level - 1])
        for _ in range(sweeps):
            before = dict(newest)
            for level in range(max_level - 1, self.levels[0] - 1, -1):
                add(level, before[level], newest[level + 1])
            for level in range(self.levels[0] + 1, max_level):
                add(level, before[level], newest[level], newest[level - 1])
            add(max_level, before[max_level], newest[max_level - 1])
        self._outputs = tuple(newest.values())
        self.channels = [channels] * len(newest)

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        maps = [(level, levels[level]) for level in self.levels]
        for node in self.nodes:
            inputs: list[tf.Tensor] = []
            for source, project in zip(node.sources, node.projections, strict=True):
                level, x = maps[source]
                if project is not None:
                    x = project(x, mode)
                if level != node.level:
                    x = MaxPool()(x, mode) if level < node.level else upsample_to(x, inputs[0])
                inputs.append(x)
            if node.mix is not None and node.smoothing is not None:
                x = node.smoothing(self.activation(node.mix(inputs)), mode)
            maps.append((node.level, x))
        return [maps[index][1] for index in self._outputs]
