"""A model's weights by their names in checkpoints, apart from how its classes are arranged."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tensorflow as tf

ESCAPED_SLASH = ".S"  # Within one edge of a path.

_TF1_NAMES = {
    "kernel": "weights",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
    "bias": "biases",
    "gamma": "gamma",
    "beta": "beta",
    "moving_mean": "moving_mean",
    "moving_variance": "moving_variance",
    "bifpn_combine_weights": "bifpn_combine_weights",
}


class Part(enum.Enum):
    BACKBONE = "backbone"
    NECK = "neck"
    HEADS = "heads"


@dataclass(frozen=True, eq=False)
class StoredLayer:
    layer: tf.Module
    part: Part
    paths: Sequence[str]  # TF2: every chain of edges that leads to it from the root `model`.
    tf1_scope: str
    imagenet_path: str | None = None  # In a TF2 checkpoint of the backbone alone.

    @property
    def variables(self) -> dict[str, tf.Variable]:
        """The layer's variables, by the last edge of their TF2 path."""
        values = {name: getattr(self.layer, name, None) for name in _TF1_NAMES}
        return {name: value for name, value in values.items() if isinstance(value, tf.Variable)}

    def tf1_key(self, name: str) -> str:
        return f"{self.tf1_scope}/{_TF1_NAMES[name]}"


Layout = Sequence[StoredLayer]
# Gives what to store in a variable's place, such as its average, or None for nothing.
Substitute = Callable[[tf.Variable], tf.Variable | None]


def edges_of(path: str) -> list[str]:
    return [edge.replace(ESCAPED_SLASH, "/") for edge in path.split("/")]


def object_tree(layout: Layout, substitute: Substitute = lambda variable: variable) -> tf.Module:
    """Returns bare modules with upstream's edge names, for `tf.train.Checkpoint` to follow."""
    root = tf.Module()
    for stored in layout:
        node = tf.Module()
        for name, variable in stored.variables.items():
            if (value := substitute(variable)) is not None:
                setattr(node, name, value)
        for path in stored.paths:
            *edges, last = edges_of(path)
            parent = root
            for edge in edges:
                if not hasattr(parent, edge):
                    setattr(parent, edge, tf.Module())
                parent = getattr(parent, edge)
            setattr(parent, last, node)
    return root
