"""Runs a user's Keras 3 model or `tf.Module` on variables that training and checkpoints can use.

Keras layers run statelessly, on copies of their weights. So training never changes a layer that the
user's program holds, and dropout draws from the step's seed, which makes resuming exact.
"""

import contextlib
import inspect
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.models.registered.registry import BuildNetwork
from slim.mode import Mode

_SEED_SHAPE = (2,)


class ForeignNetwork:
    """A user's network, called with a `Mode` like one of ours.

    Attributes:
        variables: The network's weights, in an order that is the same in every process.
        example: The network's flattened outputs for a blank image.
    """

    def __init__(self, name: str, build: BuildNetwork, blank_image: tf.Tensor) -> None:
        """Builds the network, and calls it on `blank_image` [1, H, W, C] to create its weights."""
        self._name = name
        with _recording_variables() as created:
            self._network = build()
            _check_network(name, self._network, blank_image)
            self._keywords = _keywords_of(self._network)
            self.example = self._call(blank_image, Mode(training=False))
        own_variables = []
        if isinstance(self._network, tf.Module):
            own_variables = list(self._network.variables)
        if not set(map(id, own_variables)) <= set(map(id, created)):
            raise UserError(
                f"The function of the backbone {name!r} returns a tf.Module with variables that "
                "existed before the call, so every model would share them. Create the module "
                "inside the function."
            )
        layers = _keras_layers(self._network)
        weights = {id(weight): weight for layer in layers for weight in layer.weights}
        self._keras_weights = list(weights.values())
        self._copies = [
            tf.Variable(weight.numpy(), trainable=weight.trainable, name=f"{name}/{index}")
            for index, weight in enumerate(self._keras_weights)
        ]
        # Beside its weights, a layer's variables are the states of its seed generators.
        seeds = {
            id(variable): variable
            for layer in layers
            for variable in layer.variables
            if id(variable) not in weights and tuple(variable.shape) == _SEED_SHAPE
        }
        self._keras_seeds = list(seeds.values())
        self._momenta = _momenta(layers)
        self.variables: list[tf.Variable] = [*self._copies, *own_variables]

    def __call__(self, images: tf.Tensor, mode: Mode) -> list[tf.Tensor]:
        """Returns the flattened outputs, and in training updates batch norm's statistics."""
        if not (self._keras_weights or self._keras_seeds):
            return self._call(images, mode)
        values = [tf.convert_to_tensor(copy) for copy in self._copies]
        state = list(zip(self._keras_weights, values, strict=True))
        for index, variable in enumerate(self._keras_seeds):
            state.append((variable, tf.cast(self._seed(mode, index), variable.dtype)))
        with sys.modules["keras"].StatelessScope(state) as scope:
            before = [scope.get_current_value(weight) for weight in self._keras_weights]
            outputs = self._call(images, mode)
        if mode.training:
            for weight, copy, old in zip(self._keras_weights, self._copies, before, strict=True):
                new = scope.get_current_value(weight)
                if new is not old:
                    copy.assign(self._warmed_up(weight, old, new, mode), read_value=False)
        return outputs

    def _warmed_up(self, weight: Any, old: tf.Tensor, new: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns a weight's new value. A moving statistic warms up, as in our own batch norm.

        At Keras's usual momenta of 0.99 and 0.999, the statistics would lag far behind a short run,
        and the model would fail in inference although its loss is low.
        """
        momentum = self._momenta.get(id(weight))
        if momentum is None:
            return new
        _, batch_share = mode.averaging_shares(momentum)
        return old + (new - old) * (batch_share / (1 - momentum))

    def _call(self, images: tf.Tensor, mode: Mode) -> list[Any]:
        arguments = {}
        if "training" in self._keywords:
            arguments["training"] = mode.training
        if "seed" in self._keywords:
            arguments["seed"] = self._seed(mode, "call")
        outputs: list[Any] = tf.nest.flatten(self._network(images, **arguments))
        return outputs

    def _seed(self, mode: Mode, user: int | str) -> tf.Tensor:
        """Returns an int64 [2] seed for one user of random numbers. It is constant in inference."""
        if mode.training:
            return mode.seed_for(f"{self._name}/{user}")
        return tf.zeros(_SEED_SHAPE, tf.int64)


@contextlib.contextmanager
def seeded_initializers(seed: int) -> Iterator[None]:
    """Seeds the global generators that Keras's and TensorFlow's initializers use, for a while."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    tensorflow_seed, _ = tf.compat.v1.get_seed(None)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    tf.random.set_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        tf.random.set_seed(tensorflow_seed)


@contextlib.contextmanager
def _recording_variables() -> Iterator[list[tf.Variable]]:
    """Yields a list that collects the `tf.Variable`s that are created in the block."""
    created = []

    def record(create: Any, **options: Any) -> tf.Variable:
        created.append(create(**options))
        return created[-1]

    with tf.variable_creator_scope(record):
        yield created


def _is_keras(value: object) -> bool:
    keras = sys.modules.get("keras")
    return keras is not None and isinstance(value, keras.layers.Layer)


def _check_network(name: str, network: Any, image: tf.Tensor) -> None:
    """Raises `UserError` unless `network` is a TensorFlow network that takes such an image."""
    if not (_is_keras(network) or (isinstance(network, tf.Module) and callable(network))):
        raise UserError(
            f"The function of the backbone {name!r} returned {network!r:.80}. It must return a "
            "Keras 3 model, or a tf.Module that has a __call__ method."
        )
    if not _is_keras(network):
        return
    backend = sys.modules["keras"].backend.backend()
    if backend != "tensorflow":
        raise UserError(
            f"The backbone {name!r} uses Keras's {backend} backend. Set the environment variable "
            "KERAS_BACKEND to tensorflow before Keras is imported."
        )
    for declared in getattr(network, "inputs", None) or ():
        if not image.shape[1:].is_compatible_with(declared.shape[1:]):
            raise UserError(
                f"The backbone {name!r} takes images of shape {tuple(declared.shape[1:])}, but the "
                f"model's are {tuple(image.shape[1:])}. Build it on "
                f"keras.Input((None, None, {image.shape[3]})), or set the image size to match."
            )


def _keywords_of(network: Any) -> set[str]:
    """Returns the names of the keyword arguments that the network's call takes."""
    if _is_keras(network):
        return {"training"}  # Keras passes it on to the layers that need it.
    parameters = inspect.signature(network.__call__).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return {"training", *parameters}
    return set(parameters)


def _keras_layers(network: Any) -> list[Any]:
    """Returns all Keras layers in a network, parents first, in the order of their attributes.

    `tf.Module.variables` overlooks Keras 3 layers, and Keras lists only a model's direct children.
    """
    visited: dict[int, object] = {}

    def visit(value: object) -> None:
        children: Iterable[object] = ()
        if _is_keras(value) or isinstance(value, tf.Module):
            if id(value) in visited:
                return
            visited[id(value)] = value
            children = vars(value).values()
        elif isinstance(value, Mapping):
            children = value.values()
        elif isinstance(value, list | tuple):
            children = value
        for child in list(children):
            visit(child)

    visit(network)
    return list(filter(_is_keras, visited.values()))


def _momenta(layers: Iterable[Any]) -> dict[int, float]:
    """Returns the momentum of each of batch norm's moving statistics, by the variable's `id`."""
    momenta = {}
    for layer in layers:
        is_batch_norm = isinstance(layer, sys.modules["keras"].layers.BatchNormalization)
        if is_batch_norm and layer.built and layer.momentum < 1:
            momenta[id(layer.moving_mean)] = layer.momentum
            momenta[id(layer.moving_variance)] = layer.momentum
    return momenta
