"""Finds a network's layers, and draws and penalizes their kernels."""

import collections
import zlib
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import tensorflow as tf

from slim.conv import Conv, Kernel

_Layer = TypeVar("_Layer", bound=tf.Module)


def layers_of(module: tf.Module | list[tf.Module], *kinds: type[_Layer]) -> list[_Layer]:
    """Returns each layer of some kinds once, in the order in which attributes were assigned."""

    def walk(value: object) -> Iterator[_Layer]:
        if isinstance(value, kinds):
            yield value
        elif isinstance(value, tf.Module):
            yield from walk(list(vars(value).values()))
        elif isinstance(value, list):
            for item in value:
                yield from walk(item)

    return list({id(layer): layer for layer in walk(module)}.values())


def kernels_of(module: tf.Module) -> list[Kernel]:
    return [kernel for conv in layers_of(module, Conv) for kernel in conv.kernels]


def initialize(module: tf.Module, seed: int | None) -> None:
    """Draws every kernel. Each depends on the seed and its own name only."""
    entropy = np.random.SeedSequence(seed).entropy
    for kernel in kernels_of(module):
        name = zlib.crc32(kernel.variable.name.encode())
        rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[name]))
        values = kernel.style.initializer(rng, tuple(kernel.variable.shape))
        kernel.variable.assign(values.astype(np.float32))


def penalties(module: tf.Module) -> list[tf.Tensor]:
    """Returns the regularization terms, as scalars."""
    norms = collections.defaultdict(list)  # By their factor, which keeps the graph small.
    for kernel in kernels_of(module):
        if kernel.style.l2:
            norms[kernel.style.l2].append(tf.nn.l2_loss(kernel.variable))
        if kernel.style.l1:
            norms[kernel.style.l1].append(tf.reduce_sum(tf.abs(kernel.variable)))
    for conv in layers_of(module, Conv):
        if conv.bias_l2 and conv.bias is not None:
            norms[conv.bias_l2].append(tf.nn.l2_loss(conv.bias))
    return [factor * tf.add_n(terms) for factor, terms in norms.items()]
