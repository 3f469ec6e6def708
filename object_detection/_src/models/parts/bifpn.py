"""BiFPN, the neck of EfficientDet (Tan et al. 2020): repeated top-down and bottom-up fusion."""

from collections.abc import Sequence
from typing import Literal

import tensorflow as tf

from object_detection._src.models.parts.necks import Neck, upsample_to
from slim.conv import Kind
from slim.layers import Block, MaxPool, block
from slim.mode import Mode
from slim.style import Style

Combination = Literal["fast_attention", "attention", "sum"]


class WeightedFusion(tf.Module):
    """Sums feature maps of one shape, with learnt weights if the method is "fast_attention"."""

    def __init__(self, scope: str, count: int, method: Combination) -> None:
        """Creates a learnable weight for each of `count` input maps, unless `method` is "sum"."""
        super().__init__()
        self.scope = scope
        self.method = method
        if method != "sum":
            name = f"{scope}/bifpn_combine_weights"
            self.bifpn_combine_weights = tf.Variable(tf.ones([count, 1]), name=name)

    def __call__(self, maps: Sequence[tf.Tensor]) -> tf.Tensor:
        if self.method != "fast_attention":
            # Upstream's "attention" gives every map a weight of 1, so it is a plain sum too.
            return tf.add_n(maps)
        weights = tf.nn.relu(self.bifpn_combine_weights[:, 0])
        normalized = tf.cast(weights / (tf.reduce_sum(weights) + 1e-4), maps[0].dtype)
        weighted_maps = [weight * x for weight, x in zip(tf.unstack(normalized), maps, strict=True)]
        return tf.add_n(weighted_maps)


class Node(tf.Module):
    """The layers of one BiFPN node, which computes a new feature map from earlier feature maps."""

    def __init__(self, level: int, sources: Sequence[int]) -> None:
        """Creates a node without layers. `BiFpn` adds the layers.

        Args:
            level: The pyramid level of the node's output.
            sources: The indices of the node's inputs, in a list of the backbone's feature maps
                followed by the outputs of earlier nodes. Each input is at `level` or an adjacent
                level.
        """
        super().__init__()
        self.level = level
        self.sources = tuple(sources)
        # For each source: a 1x1 projection if the source is a backbone map, and otherwise None.
        self.projections: list[Block | None] = []
        self.mix: WeightedFusion | None = None
        self.smoothing: Block | None = None


class BiFpn(Neck):
    """A bidirectional feature pyramid network, stored as a list of nodes in execution order."""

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
        """Creates the nodes and their layers.

        Args:
            scope: The prefix of the variables' names.
            level_channels: The channel count of each backbone level that is used, finest first.
            max_level: The coarsest output level. Levels that are coarser than the backbone's last
                level are made by max pooling.
            channels: The channel count of every output feature map.
            sweeps: The number of BiFPN layers, each a top-down pass and a bottom-up pass.
            method: How a node fuses its inputs.
            style: The hyperparameters of the convolutions.
        """
        super().__init__()
        self.levels = tuple(level_channels)
        self.activation = style.activation
        self.nodes: list[Node] = []
        # The index of the most recent feature map at each level.
        newest = {level: index for index, level in enumerate(self.levels)}

        def add_node(level: int, *sources: int) -> None:
            name = f"{scope}/node_{len(self.nodes):02}"
            node = Node(level, sources)
            for source in sources:
                projection = None
                if source < len(self.levels):
                    source_level = self.levels[source]
                    projection = block(
                        f"{name}/pre_sample_{source_level}",
                        (level_channels[source_level], channels),
                        1,
                        style,
                        linear=True,
                    )
                node.projections.append(projection)
            if len(sources) > 1:
                node.mix = WeightedFusion(f"{name}/combine", len(sources), method)
                node.smoothing = block(
                    f"{name}/post_combine",
                    (channels, channels),
                    3,
                    style,
                    kind=Kind.SEPARABLE,
                    linear=True,
                )
            newest[level] = len(self.levels) + len(self.nodes)
            self.nodes.append(node)

        for level in range(self.levels[-1] + 1, max_level + 1):
            add_node(level, newest[level - 1])
        for _ in range(sweeps):
            sweep_inputs = dict(newest)
            for level in range(max_level - 1, self.levels[0] - 1, -1):
                add_node(level, sweep_inputs[level], newest[level + 1])
            for level in range(self.levels[0] + 1, max_level):
                add_node(level, sweep_inputs[level], newest[level], newest[level - 1])
            add_node(max_level, sweep_inputs[max_level], newest[max_level - 1])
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
                if level < node.level:
                    x = MaxPool()(x, mode)
                elif level > node.level:
                    x = upsample_to(x, inputs[0])
                inputs.append(x)
            if node.mix is not None and node.smoothing is not None:
                x = node.smoothing(self.activation(node.mix(inputs)), mode)
            maps.append((node.level, x))
        return [maps[index][1] for index in self._outputs]
