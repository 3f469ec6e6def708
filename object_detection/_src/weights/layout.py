"""Maps a model's layers to their keys in TF1 and TF2 checkpoints.

The mapping keeps the checkpoint keys independent of how the model's Python classes are arranged. A
TF2 key is a path through the checkpoint's object graph: the attribute names that lead from the root
object to a variable. This module calls each such name an "edge".
"""

import enum
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tensorflow as tf

from slim.weights import own_variables

ESCAPED_SLASH = ".S"  # Stands for a slash within one edge of a TF2 path.

# The TF1 spelling of TF2 variable names. Any other variable has the same name in both.
_TF1_NAMES = {
    "kernel": "weights",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
    "bias": "biases",
}


class Part(enum.Enum):
    """A model's backbone, neck or heads. Fine-tuning chooses which of these parts to load."""

    BACKBONE = "backbone"
    NECK = "neck"
    HEADS = "heads"


@dataclass(frozen=True, eq=False)
class StoredLayer:
    """A layer that has weights, with the names that it has in TF1 and TF2 checkpoints."""

    layer: tf.Module
    part: Part
    paths: Sequence[str]  # TF2: every chain of edges that leads to it from the root `model`.
    tf1_scope: str  # TF1: the variable scope.
    imagenet_path: str | None = None  # The layer's path in a TF2 checkpoint of the backbone alone.
    # The column of the first class, if the variables' last axis has one column for each class.
    first_class: int | None = None
    # The layer's scope in a TF1 checkpoint of the backbone alone, if it differs from `tf1_scope`.
    tf1_imagenet_scope: str | None = None
    is_optional: bool = False  # Whether a checkpoint that lacks this layer still fits the model.
    # The pretrained weights that the layer starts from, if the fine-tune checkpoint lacks it.
    fallback_checkpoint: str = ""
    rate_factor: float | None = None  # Multiplies the learning rate, in place of its part's factor.

    @functools.cached_property
    def variables(self) -> dict[str, tf.Variable]:
        """The layer's variables, by their TF2 attribute names, such as "kernel"."""
        return own_variables(self.layer)

    def tf1_key(self, name: str) -> str:
        """Returns the key of the layer's variable `name` in a TF1 checkpoint of a detector."""
        return f"{self.tf1_scope}/{tf1_name(name)}"

    def tf1_imagenet_key(self, name: str) -> str:
        """Returns the key of the layer's variable `name` in a TF1 checkpoint of the backbone alone.

        Such a checkpoint comes from ImageNet classification. Its keys lack the detector's top-level
        variable scope, such as "FeatureExtractor/".
        """
        scope = self.tf1_imagenet_scope or self.tf1_scope
        return f"{scope}/{tf1_name(name)}".partition("/")[2]


def tf1_name(name: str) -> str:
    """Returns the TF1 name for a TF2 variable name, such as "weights" for "kernel"."""
    return _TF1_NAMES.get(name, name)


Layout = Sequence[StoredLayer]  # All of a model's layers that have weights.
# Returns the variable to save in a variable's place, such as its moving average, or None to skip.
Substitute = Callable[[tf.Variable], tf.Variable | None]


def edges_of(path: str) -> list[str]:
    """Splits a TF2 checkpoint path at "/" into attribute names.

    Within each name, ".S" is unescaped to "/".
    """
    return [edge.replace(ESCAPED_SLASH, "/") for edge in path.split("/")]


def object_tree(
    layout: Layout,
    substitute: Substitute = lambda variable: variable,
    new_module: Callable[[], tf.Module] = tf.Module,
) -> tf.Module:
    """Arranges a model's variables in a tree of `tf.Module`s that mirrors upstream's TF2 model.

    When `tf.train.Checkpoint` saves the tree, the variables get the same keys as in upstream's
    checkpoints.

    Args:
        layout: The layers whose variables the tree holds. It holds nothing else.
        substitute: Called with each variable. It returns the variable to put in the tree, such as
            the given variable's moving average, or None to leave the variable out.
        new_module: Creates an empty module. It is called for each node of the tree.
    """
    root = new_module()
    for stored in layout:
        node = new_module()
        for name, variable in stored.variables.items():
            value = substitute(variable)
            if value is not None:
                setattr(node, name, value)
        for path in stored.paths:
            *edges, last = edges_of(path)
            parent = root
            for edge in edges:
                if not hasattr(parent, edge):
                    setattr(parent, edge, new_module())
                parent = getattr(parent, edge)
            setattr(parent, last, node)
    return root
