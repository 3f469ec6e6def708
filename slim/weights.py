"""Finds a network's layers and variables, and initializes and regularizes its kernels."""

import collections
import contextlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from slim.conv import Conv, Kernel

_Found = TypeVar("_Found")


def layers_of(root: object, *kinds: type[_Found]) -> list[_Found]:
    """Returns every instance of `kinds` within `root`, once each, in attribute assignment order.

    The search descends into modules, lists, tuples and dicts, but not into a matching instance.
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
    """Returns the modules within `root` that directly hold variables, parents before children."""
    found: dict[int, tf.Module] = {}
    for module in layers_of(root, tf.Module):
        if own_variables(module):
            found[id(module)] = module
        for layer in weighted_layers([child for _, child in _children(module)]):
            found[id(layer)] = layer
    return list(found.values())


def own_variables(module: tf.Module) -> dict[str, tf.Variable]:
    """Returns a module's variables by attribute name, without those of its submodules.

    A variable in a list or dict is named with its index or key: `x[0]` becomes "x_0".
    """

    def walk(name: str, value: object) -> Iterator[tuple[str, tf.Variable]]:
        if isinstance(value, tf.Variable):
            yield name, value
        elif not isinstance(value, tf.Module):
            for key, child in _children(value):
                yield from walk(f"{name}_{key}", child)

    return dict(pair for name, child in _children(module) for pair in walk(name, child))


def _children(value: object) -> Iterable[tuple[Any, object]]:
    """Returns the (key, child) pairs of a module, mapping, list or tuple.

    A value of any other type has no children.
    """
    if isinstance(value, tf.Module):  # TensorFlow's internal attributes start with "_self_".
        return [item for item in vars(value).items() if not item[0].startswith("_self_")]
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    return ()


def kernels_of(module: tf.Module) -> list[Kernel]:
    return layers_of(module, Kernel)


def initialize(module: tf.Module, seed: int | None) -> None:
    """Randomly initializes every kernel, seeded by `seed` and the kernel's variable name.

    A kernel's values therefore do not depend on which other layers the module has.
    """
    entropy = np.random.SeedSequence(seed).entropy
    for kernel in kernels_of(module):
        name_hash = zlib.crc32(kernel.variable.name.encode())
        rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[name_hash]))
        values = kernel.style.initializer(rng, tuple(kernel.variable.shape))
        kernel.variable.assign(values.astype(np.float32))


def placeholder_kernels() -> contextlib.AbstractContextManager[object]:
    """Returns a context for building a network whose weights a checkpoint is about to replace.

    In the context, new kernels of the same shape share one buffer until they are assigned. This
    saves time, because filling a buffer for each kernel would take as long as reading the
    checkpoint.
    """
    buffers: dict[tuple[Any, ...], tf.Tensor] = {}

    def create(next_creator: Callable[..., tf.Variable], **settings: Any) -> tf.Variable:
        value = settings["initial_value"]
        if isinstance(value, tf.Tensor) and value.shape.rank > 1:
            settings["initial_value"] = buffers.setdefault((value.dtype, *value.shape), value)
        return next_creator(**settings)

    return tf.variable_creator_scope(create)


def penalties(module: tf.Module) -> list[tf.Tensor]:
    """Returns the L1 and L2 regularization losses of a module's kernels and biases, as scalars."""
    norms = collections.defaultdict(list)  # Grouped by factor, which keeps the graph small.
    for kernel in kernels_of(module):
        if kernel.style.l2:
            norms[kernel.style.l2].append(tf.nn.l2_loss(kernel.variable))
        if kernel.style.l1:
            norms[kernel.style.l1].append(tf.reduce_sum(tf.abs(kernel.variable)))
    for conv in layers_of(module, Conv):
        if conv.bias_l2 and conv.bias is not None:
            norms[conv.bias_l2].append(tf.nn.l2_loss(conv.bias))
    return [factor * tf.add_n(terms) for factor, terms in norms.items()]
