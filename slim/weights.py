"""Finds a network's layers, and draws and penalizes their kernels."""

import collections
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from slim.conv import Conv, Kernel

_Found = TypeVar("_Found")


def layers_of(root: object, *kinds: type[_Found]) -> list[_Found]:
    """Returns each object of some kinds once, in the order in which attributes were assigned.

    It looks into modules, lists, tuples and dicts, but not into what it has found.
    """
    found: dict[int, _Found] = {}

    def walk(value: object) -> None:
        if isinstance(value, kinds):
            found.setdefault(id(value), value)
            return
        for _, child in _children(value):
            walk(child)

    walk(root)
    return list(found.values())


def weighted_layers(root: object) -> list[tf.Module]:
    """Returns the modules that hold variables of their own, each ahead of those within it."""
    found: dict[int, tf.Module] = {}
    for module in layers_of(root, tf.Module):
        own = [module] if own_variables(module) else []
        within = weighted_layers([child for _, child in _children(module)])
        found |= {id(layer): layer for layer in own + within}
    return list(found.values())


def own_variables(module: tf.Module) -> dict[str, tf.Variable]:
    """Returns a module's variables by attribute, less its submodules'. `x[0]` is named "x_0"."""

    def walk(name: str, value: object) -> Iterator[tuple[str, tf.Variable]]:
        if isinstance(value, tf.Variable):
            yield name, value
        elif not isinstance(value, tf.Module):
            for key, child in _children(value):
                yield from walk(f"{name}_{key}", child)

    return dict(pair for name, child in _children(module) for pair in walk(name, child))


def _children(value: object) -> Iterable[tuple[Any, object]]:
    if isinstance(value, tf.Module):  # TensorFlow keeps its own books under "_self_".
        return [item for item in vars(value).items() if not item[0].startswith("_self_")]
    if isinstance(value, Mapping):
        return value.items()
    return enumerate(value) if isinstance(value, list | tuple) else ()


def kernels_of(module: tf.Module) -> list[Kernel]:
    return layers_of(module, Kernel)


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
