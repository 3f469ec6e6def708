"""PyTorch's weights under the names, and in the axis order, of these layers' variables."""

import re
from collections.abc import Mapping

from slim.backbone import Weights

_STATISTICS = {"running_mean": "moving_mean", "running_var": "moving_variance"}
_NO_WEIGHTS = re.compile(r"\.(num_batches_tracked|position_ids)$")


def renamed(weights: Weights, patterns: Mapping[str, str]) -> Weights:
    """Applies each substitution in turn to every key."""
    for pattern, replacement in patterns.items():
        weights = {re.sub(pattern, replacement, key): value for key, value in weights.items()}
    return weights


def under(weights: Weights, prefix: str) -> Weights:
    """Returns the weights whose keys start with `prefix`, less that."""
    return {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}


def as_variables(weights: Weights) -> Weights:
    """Turns "a.b.weight" into "a/b/kernel", "a/b/gamma" and so on, by the kind of its layer.

    An embedding looks like a dense layer, so rename its key to end in ".embeddings" first.
    """
    variables = {}
    for key, value in weights.items():
        if _NO_WEIGHTS.search(key):
            continue
        layer, _, leaf = key.rpartition(".")
        is_norm = f"{layer}.weight" in weights and weights[f"{layer}.weight"].ndim == 1
        if is_norm:
            leaf = ({"weight": "gamma", "bias": "beta"} | _STATISTICS).get(leaf, leaf)
        elif leaf == "weight" and value.ndim == 4 and value.shape[1] == 1 < value.shape[2]:
            leaf, value = "depthwise_kernel", value.transpose(2, 3, 0, 1)
        elif leaf == "weight":  # PyTorch's order is outputs, inputs, height, width.
            leaf, value = "kernel", value.transpose(*range(2, value.ndim), 1, 0)
        variables[f"{layer.replace('.', '/')}/{leaf}"] = value
    return variables
