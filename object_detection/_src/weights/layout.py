"""A model's weights by their names in checkpoints, apart from how its classes are arranged."""

import enum
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tensorflow as tf

from slim.weights import own_variables

ESCAPED_SLASH = ".S"  # Within one edge of a path.

# Any other variable has one name in both generations.
_TF1_NAMES = {
    "kernel": "weights",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
    "bias": "biases",
}


class Part(enum.Enum):
    """The parts of a model that fine-tuning loads or leaves fresh."""

    BACKBONE = "backbone"
    NECK = "neck"
    HEADS = "heads"


@dataclass(frozen=True, eq=False)
class StoredLayer:
    """A layer with weights, and its names in checkpoints of both generations."""

    layer: tf.Module
    part: Part
    paths: Sequence[str]  # TF2: every chain of edges that leads to it from the root `model`.
    tf1_scope: str
    imagenet_path: str | None = None  # In a TF2 checkpoint of the backbone alone.
    # If the last axis of its variables has one column for each class: the first class's.
    first_class: int | None = None
    tf1_imagenet_scope: str | None = (
        None  # In a TF1 checkpoint of the backbone alone, if it differs.
    )
    is_optional: bool = False  # A checkpoint without it still fits.

    @functools.cached_property
    def variables(self) -> dict[str, tf.Variable]:
        """The layer's variables, by the last edge of their TF2 path."""
        return own_variables(self.layer)

    def tf1_key(self, name: str) -> str:
        return f"{self.tf1_scope}/{tf1_name(name)}"

    def tf1_imagenet_key(self, name: str) -> str:
        """That checkpoint lacks the detector's outermost scope."""
        return f"{self.tf1_imagenet_scope or self.tf1_scope}/{tf1_name(name)}".partition("/")[2]


def tf1_name(name: str) -> str:
    """Returns the last part of a variable's name as TF1 spells it."""
    return _TF1_NAMES.get(name, name)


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
