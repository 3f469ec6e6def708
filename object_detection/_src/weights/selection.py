"""Selects a model's variables by patterns over their names."""

import re
from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.weights.layout import Layout


def trainable_variables(layout: Layout) -> list[tf.Variable]:
    return [v for stored in layout for v in stored.variables.values() if v.trainable]


def matching(layout: Layout, patterns: Sequence[str]) -> list[tf.Variable]:
    """Returns the trainable variables whose TF1 or TF2 name matches any of the patterns.

    As in upstream's configs, a pattern is a regular expression that must match at the start of the
    name. Empty patterns are ignored.
    """
    return [
        variable
        for stored in layout
        for name, variable in stored.variables.items()
        if variable.trainable
        and any(
            re.match(pattern, spelling)
            for pattern in filter(None, patterns)
            for spelling in (stored.tf1_key(name), variable.name.removesuffix(":0"))
        )
    ]


def to_train(layout: Layout, only: Sequence[str], frozen: Sequence[str]) -> list[tf.Variable]:
    """Returns the variables to train: those that match `only`, except those that match `frozen`.

    Both are lists of regular expressions, matched at the start of a variable's TF1 or TF2 name. If
    `only` has no pattern, all trainable variables are included.
    """
    if any(only):
        included = matching(layout, only)
    else:
        included = trainable_variables(layout)
    excluded = {id(variable) for variable in matching(layout, frozen)}
    return [variable for variable in included if id(variable) not in excluded]
