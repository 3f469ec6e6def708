"""Converts PyTorch weights to the names and axis order of this package's variables."""

import re
from collections.abc import Mapping

from slim.backbone import Weights

_STATISTICS = {"running_mean": "moving_mean", "running_var": "moving_variance"}
_NO_WEIGHTS = re.compile(r"\.(num_batches_tracked|position_ids)$")


def renamed(weights: Weights, patterns: Mapping[str, str]) -> Weights:
    """Renames weights by applying each regular expression substitution, in order, to each key."""
    for pattern, replacement in patterns.items():
        weights = {re.sub(pattern, replacement, key): value for key, value in weights.items()}
    return weights


def under(weights: Weights, prefix: str) -> Weights:
    """Returns the weights whose keys start with `prefix`, with the prefix removed from the keys."""
    return {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}


def as_variables(weights: Weights) -> Weights:
    """Converts PyTorch's keys and axis order to those of this package's variables.

    The key "a.b.weight" becomes "a/b/kernel", "a/b/depthwise_kernel" or "a/b/gamma", depending on
    the weight's shape. An embedding table looks like a dense layer's kernel, so the caller must
    first rename its key to end in ".embeddings".
    """
    variables = {}
    for key, value in weights.items():
        if _NO_WEIGHTS.search(key):
            continue
        layer, _, leaf = key.rpartition(".")
        is_norm = f"{layer}.weight" in weights and weights[f"{layer}.weight"].ndim == 1
        if is_norm:
            leaf = ({"weight": "gamma", "bias": "beta"} | _STATISTICS).get(leaf, leaf)
        elif leaf == "weight" and value.ndim == 4 and value.shape[1] == 1 and value.shape[2] > 1:
            leaf = "depthwise_kernel"
            value = value.transpose(2, 3, 0, 1)
        elif leaf == "weight":  # PyTorch's order is outputs, inputs, height, width.
            leaf = "kernel"
            value = value.transpose(*range(2, value.ndim), 1, 0)
        variables[f"{layer.replace('.', '/')}/{leaf}"] = value
    return variables
