"""Reads a checkpoint of either generation through a layout."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.weights.layout import Layout, StoredLayer, edges_of
from object_detection._src.weights.literal import LiteralPrefix
from object_detection._src.weights.locate import files_of

_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
_TF1_AVERAGE_SUFFIX = "/ExponentialMovingAverage"
# TensorFlow's reader turns the same faults into any of these.
_READ_ERRORS = (tf.errors.OpError, RuntimeError, ValueError, IndexError)


class DamagedCheckpointError(UserError):
    """A checkpoint whose files are missing, cut short or corrupt."""

    def __init__(self, prefix: str, cause: Exception) -> None:
        detail = str(getattr(cause, "message", cause)).split("\n")[0][:200]
        super().__init__(
            f"{prefix} is damaged or incomplete ({detail}). "
            "A checkpoint is its .index file and all of its .data files."
        )


class Checkpoint:
    """An open TF1 or TF2 checkpoint."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        try:
            self._literal = LiteralPrefix(prefix)  # The reader opens data files as it needs them.
            self._reader = tf.compat.v1.train.NewCheckpointReader(self._literal.path)
            shapes = self._reader.get_variable_to_shape_map()
        except (OSError, *_READ_ERRORS) as error:
            raise self._failure(error) from None
        self.shapes: dict[str, tuple[int, ...]] = {key: tuple(s) for key, s in shapes.items()}
        self.is_tf2 = _GRAPH_KEY in self.shapes
        self.is_detector = any(
            key.startswith("model/") or "FeatureExtractor/" in key for key in self.shapes
        )

    def read(self, key: str) -> NDArray[Any]:
        try:
            self._literal.fetch_data()
            return self._reader.get_tensor(key)
        except (OSError, *_READ_ERRORS) as error:
            raise self._failure(error) from None

    def verify(self) -> None:
        """Reads every value, which compares it with its checksum."""
        for key in self.shapes:
            self.read(key)

    def scalar(self, path: str) -> Any:
        """Returns a Python number, or None."""
        key = self._key_at(path) if self.is_tf2 else None
        return None if key is None else self.read(key).item()

    @property
    def step(self) -> int:
        if "global_step" in self.shapes:
            return int(self.read("global_step"))
        return self.scalar("step") or 0

    def key(self, stored: StoredLayer, name: str, root: str = "model") -> str | None:
        """Returns where one of a layer's variables is. Other roots hold averages and slots."""
        if not self.is_tf2:
            key = stored.tf1_key(name) if self.is_detector else stored.tf1_imagenet_key(name)
            key = {"model": key, "averages": key + _TF1_AVERAGE_SUFFIX}.get(root, "")
            return key if key in self.shapes else None
        paths = [f"{root}/{path}/{name}" for path in stored.paths]
        if not self.is_detector and root == "model" and stored.imagenet_path:
            paths = [f"{stored.imagenet_path}/{name}"]
        return next(filter(None, map(self._key_at, paths)), None)

    def mismatch(self, stored: StoredLayer) -> str | None:
        """Says why a layer cannot be loaded, if it cannot."""
        for name, variable in stored.variables.items():
            key, label = self.key(stored, name), stored.tf1_key(name)
            if key is None and name == "gamma" and not self.is_detector:
                continue  # ImageNet's Inception was trained without it, which is a gamma of 1.
            if key is None and stored.is_optional:
                continue
            if key is None:
                return f"{label} is not in the checkpoint"
            if self.shapes[key] != tuple(variable.shape):
                found, wanted = list(self.shapes[key]), list(variable.shape)
                return f"{label} is {found} in the checkpoint and {wanted} in the model"
        return None

    def values(self, layout: Layout, root: str = "model") -> list[tuple[tf.Variable, NDArray[Any]]]:
        """Returns each of the model's variables that has a value under a root, with that value."""
        return [
            (variable, np.asarray(self.read(key), np.float32))
            for stored in layout
            for name, variable in stored.variables.items()
            if (key := self.key(stored, name, root))
        ]

    def load(self, layout: Layout, root: str = "model") -> int:
        """Sets the model's variables, all of them or none, and returns how many there were."""
        values = self.values(layout, root)
        for variable, value in values:
            variable.assign(value)
        return len(values)

    def _failure(self, cause: Exception) -> UserError:
        """A checkpoint that may not be read is not damaged, so no run may fall back past it."""
        if isinstance(cause, OSError) and not isinstance(cause, FileNotFoundError):
            return UserError(f"{self.prefix} cannot be read: {cause.strerror}. Try again.")
        try:
            for path in files_of(self.prefix):
                files.read(path, 1)
        except PermissionError as error:
            return UserError(f"{error.filename} cannot be read: {error.strerror}. Allow it.")
        except OSError:
            pass
        return DamagedCheckpointError(self.prefix, cause)

    def _key_at(self, path: str) -> str | None:
        if path + _VALUE_SUFFIX in self.shapes:
            return path + _VALUE_SUFFIX
        # A key spells only the shortest path to a variable, and that varies between versions.
        node = self._nodes[0]
        for edge in edges_of(path):
            child = next((child for child in node.children if child.local_name == edge), None)
            if child is None:
                return None
            node = self._nodes[child.node_id]
        return next((a.checkpoint_key for a in node.attributes if a.name == "VARIABLE_VALUE"), None)

    @functools.cached_property
    def _nodes(self) -> Any:
        return TrackableObjectGraph.FromString(self.read(_GRAPH_KEY)).nodes
