"""Runs a user's Keras 3 model or `tf.Module`, and finds the variables to train and to save."""

import contextlib
import functools
import inspect
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.models.registered.keras_state import KerasState
from object_detection._src.models.registered.registry import BuildNetwork
from slim.mode import INFERENCE, Mode


class ForeignNetwork:
    """Wraps a user's network, so that it can be called in the same way as a built-in network.

    Attributes:
        variables: The network's weights, in an order that is the same in every process.
        example: The network's output tensors for a blank image, as a flat list.
    """

    def __init__(self, name: str, build: BuildNetwork, blank_image: tf.Tensor) -> None:
        """Builds the network, and calls it on `blank_image` [1, H, W, C] to create its weights."""
        self._name = name
        with _recording_variables() as created:
            self._network = build()
            _check_network(name, self._network, blank_image)
            self._keywords = _keywords_of(self._network)
            self.example = self._call(blank_image, INFERENCE)
        parts = _parts_of(self._network)
        layers = list(filter(_is_keras, parts))
        weights = list({id(each): each for layer in layers for each in layer.weights}.values())
        plain = [part for part in parts if isinstance(part, tf.Variable)]
        plain_ids = set(map(id, plain))
        if not plain_ids <= set(map(id, created)):
            raise UserError(
                f"The function that builds the backbone {name!r} returns variables that "
                "existed before the call, so every model would share them. Create or load the "
                "network inside the function."
            )
        # A `TFSMLayer`'s weights only wrap the plain variables that its SavedModel computes with.
        # If the layer is frozen, the SavedModel's files provide them again in each process.
        frozen_ids = {id(weight.value) for weight in weights if not weight.trainable}
        self.variables = [each for each in plain if not (each.trainable and id(each) in frozen_ids)]
        self._keras = None
        if layers:
            replaceable = [weight for weight in weights if id(weight.value) not in plain_ids]
            self._keras = KerasState(name, layers, replaceable)
            self.variables = self._keras.copies + self.variables
        self._check_variables_are_known([*self.variables, *plain], blank_image)

    def __call__(self, images: tf.Tensor, mode: Mode) -> list[tf.Tensor]:
        """Runs the user's network, and returns its output tensors as a flat list.

        In training, this also updates batch norm's moving statistics.
        """
        if self._keras is None:
            return self._call(images, mode)
        with self._keras.in_place(mode, functools.partial(self._seed, mode)):
            return self._call(images, mode)

    def _check_variables_are_known(self, known: Iterable[tf.Variable], image: tf.Tensor) -> None:
        """Raises `UserError` if a forward pass reads a trainable variable that is not in `known`.

        Such a variable could be neither trained nor saved. This happens in two cases:

        - The variable is not stored in any attribute of the network, so it was not found.
        - A Keras layer runs inside a `tf.function`. The traced graph then reads the layer's
          original weight, whereas training updates a copy of that weight (see `KerasState`).
        """
        with tf.GradientTape() as tape:
            self(image, INFERENCE)
        known_ids = set(map(id, known))
        for variable in tape.watched_variables():
            if id(variable) not in known_ids:
                raise UserError(
                    f"The variable {variable.name} of the backbone {self._name!r} can be neither "
                    "trained nor saved. Keep each layer and variable in an attribute of a Keras "
                    "layer or a tf.Module, and not in a Lambda or a plain object. Remove any "
                    "@tf.function around Keras layers: training compiles the network anyway."
                )

    def _call(self, images: tf.Tensor, mode: Mode) -> list[Any]:
        arguments = {}
        if "training" in self._keywords:
            arguments["training"] = mode.training
        if "seed" in self._keywords:
            arguments["seed"] = self._seed(mode, "call")
        outputs: list[Any] = tf.nest.flatten(self._network(images, **arguments))
        return outputs

    def _seed(self, mode: Mode, stream: int | str) -> tf.Tensor:
        """Returns this training step's seed, int64 [2], for one source of randomness.

        `stream` names the source, so that each source gets a different seed. In inference, the seed
        is all zeros.
        """
        if mode.training:
            return mode.seed_for(f"{self._name}/{stream}")
        return tf.zeros([2], tf.int64)


@contextlib.contextmanager
def seeded_initializers(seed: int) -> Iterator[None]:
    """Seeds Python's, NumPy's and TensorFlow's global generators within the `with` block.

    This makes a network's initial weights reproducible, because Keras's and TensorFlow's weight
    initializers draw from these generators.
    """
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
    """Raises `UserError` unless `network` runs on TensorFlow and accepts the shape of `image`."""
    if not (_is_keras(network) or (isinstance(network, tf.Module) and callable(network))):
        raise UserError(
            f"The function that builds the backbone {name!r} returned {network!r:.80}. It must "
            "return a Keras 3 model, or a tf.Module that has a __call__ method."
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


def _parts_of(network: Any) -> list[Any]:
    """Returns a network's Keras layers, modules and `tf.Variable`s, in the order of its attributes.

    The attributes are searched recursively here, because `tf.Module.variables` overlooks Keras 3
    layers, and Keras overlooks `tf.Variable`s.
    """
    parts: dict[int, object] = {}

    def visit(value: object) -> None:
        if id(value) in parts:
            return
        children: Iterable[object] = ()
        if isinstance(value, tf.Variable):
            parts[id(value)] = value
        elif _is_keras(value) or isinstance(value, tf.Module):
            parts[id(value)] = value
            children = vars(value).values()
        elif isinstance(value, Mapping):
            children = value.values()
        elif isinstance(value, list | tuple):
            children = value
        elif hasattr(value, "signatures"):  # A loaded SavedModel.
            owners = [value, *value.signatures.values()]
            children = [getattr(owner, "variables", ()) for owner in owners]
        for child in list(children):
            visit(child)

    visit(network)
    return list(parts.values())
