"""Reads TF1 and TF2 checkpoints, and loads their values into a model's layers."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
_READING_THREADS = 4
# TensorFlow's reader may raise any of these exceptions for the same damage.
_READ_ERRORS = (tf.errors.OpError, RuntimeError, ValueError, IndexError)


class DamagedCheckpointError(UserError):
    """Raised for a checkpoint whose files are missing, truncated or corrupt."""

    def __init__(self, prefix: str, cause: Exception) -> None:
        detail = str(getattr(cause, "message", cause)).split("\n")[0][:200]
        super().__init__(
            f"{prefix} is damaged or incomplete ({detail}). "
            "Copy or download the checkpoint again, with its .index file and all of its .data "
            "files."
        )


class Checkpoint:
    """An open TF1 or TF2 checkpoint.

    Attributes:
        prefix: The checkpoint's prefix.
        shapes: The shape of each value, by key.
        is_tf2: Whether the checkpoint is object-based, as TF2 writes it, and not name-based.
        is_detector: Whether the checkpoint holds a detector, and not a backbone alone.
    """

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
        """Returns the value that is stored under a key."""
        try:
            self._literal.fetch_data()
            return self._reader.get_tensor(key)
        except (OSError, *_READ_ERRORS) as error:
            raise self._failure(error) from None

    def verify(self) -> None:
        """Reads every value, so that a wrong checksum raises `DamagedCheckpointError`."""
        for key in self.shapes:
            self.read(key)

    def scalar(self, path: str) -> Any:
        """Returns the number stored at a TF2 path, such as "step", or None if there is none."""
        if not self.is_tf2:
            return None
        key = self._key_at(path)
        if key is None:
            return None
        return self.read(key).item()

    @property
    def step(self) -> int:
        """The training step at which the checkpoint was saved, or 0 if it holds none."""
        if "global_step" in self.shapes:
            return int(self.read("global_step"))
        return self.scalar("step") or 0

    def key(self, stored: StoredLayer, name: str, root: str = "model") -> str | None:
        """Returns the checkpoint key of a layer's variable, or None if the checkpoint lacks it.

        Args:
            stored: The layer.
            name: The variable's name within the layer, such as "kernel".
            root: "model" for the weights, "averages" for their moving averages, or the key prefix
                of an optimizer slot.
        """
        if not self.is_tf2:
            if self.is_detector:
                key = stored.tf1_key(name)
            else:
                key = stored.tf1_imagenet_key(name)
            if root == "averages":
                key += _TF1_AVERAGE_SUFFIX
            elif root != "model":
                return None
            return key if key in self.shapes else None
        paths = [f"{root}/{path}/{name}" for path in stored.paths]
        if not self.is_detector and root == "model" and stored.imagenet_path:
            paths = [f"{stored.imagenet_path}/{name}"]
        return next(filter(None, map(self._key_at, paths)), None)

    def mismatch(self, stored: StoredLayer) -> str | None:
        """Returns why a layer cannot be loaded from this checkpoint, or None if it can be."""
        for name, variable in stored.variables.items():
            key = self.key(stored, name)
            label = stored.tf1_key(name)
            if key is None and name == "gamma" and not self.is_detector:
                continue  # ImageNet's Inception was trained without a scale: its gamma is 1.
            if key is None and stored.is_optional:
                continue
            if key is None:
                return f"{label} is not in the checkpoint"
            if self.shapes[key] != tuple(variable.shape):
                found = list(self.shapes[key])
                wanted = list(variable.shape)
                return f"{label} has shape {found} in the checkpoint and {wanted} in the model"
        return None

    def values(self, layout: Layout, root: str = "model") -> list[tuple[tf.Variable, NDArray[Any]]]:
        """Returns (variable, saved value) for each model variable that the checkpoint has.

        `layout` lists the model's layers. `root` selects what is read: "model" for the weights,
        "averages" for their moving averages, or the key prefix of an optimizer slot.
        """
        return [
            (variable, np.asarray(self.read(key), np.float32))
            for variable, key in self._keys_of(layout, root)
        ]

    def load(self, layout: Layout, root: str = "model") -> int:
        """Loads saved values into the layers in `layout`, and returns how many variables were set.

        `root` selects what is loaded: "model" for the weights, or "averages" for their moving
        averages.

        All values are read before any is assigned, so a damaged checkpoint changes no variable.
        """
        pairs = list(self._keys_of(layout, root))
        tensors = self._read_tensors([key for _, key in pairs])
        for variable, key in pairs:
            variable.assign(tf.cast(tensors[key], tf.float32), read_value=False)
        return len(pairs)

    def _keys_of(self, layout: Layout, root: str) -> Iterator[tuple[tf.Variable, str]]:
        """Yields (variable, checkpoint key) for each model variable that the checkpoint has."""
        for stored in layout:
            for name, variable in stored.variables.items():
                key = self.key(stored, name, root)
                if key:
                    yield variable, key

    def _read_tensors(self, keys: list[str]) -> dict[str, tf.Tensor]:
        """Reads the checkpoint's values for `keys` on several threads, and returns them by key.

        The values are returned as tensors, so that they can be assigned to variables without a
        copy.
        """
        dtypes = self._reader.get_variable_to_dtype_map()

        def read_share(share: list[str]) -> Iterable[tuple[str, tf.Tensor]]:
            with tf.device("CPU:0"):
                tensors = tf.raw_ops.RestoreV2(
                    prefix=self._literal.path,
                    tensor_names=share,
                    shape_and_slices=[""] * len(share),
                    dtypes=[dtypes[key] for key in share],
                )
            return zip(share, tensors, strict=True)

        by_size = sorted(set(keys), key=lambda key: math.prod(self.shapes[key]))
        num_shares = min(len(by_size), _READING_THREADS)
        shares = [by_size[first::num_shares] for first in range(num_shares)]
        try:
            self._literal.fetch_data()
            with ThreadPoolExecutor(_READING_THREADS) as pool:
                return dict(itertools.chain.from_iterable(pool.map(read_share, shares)))
        except (OSError, *_READ_ERRORS) as error:
            raise self._failure(error) from None

    def _failure(self, cause: Exception) -> UserError:
        """Returns the exception to raise after reading the checkpoint has failed with `cause`.

        If the files could not be accessed, for example for lack of permission, the result is a
        plain `UserError`. Otherwise it is a `DamagedCheckpointError`. The difference matters
        because a run skips a damaged checkpoint, and resumes from an older one.
        """
        if isinstance(cause, OSError) and not isinstance(cause, FileNotFoundError):
            return UserError(f"{self.prefix} cannot be read: {cause.strerror}. Try again.")
        try:
            for path in files_of(self.prefix):
                files.read(path, 1)
        except PermissionError as error:
            return UserError(
                f"{error.filename} cannot be read: {error.strerror}. Change its permissions."
            )
        except OSError:
            pass
        return DamagedCheckpointError(self.prefix, cause)

    def _key_at(self, path: str) -> str | None:
        """Returns the checkpoint key of the variable at `path` in the TF2 object graph, or None."""
        if path + _VALUE_SUFFIX in self.shapes:
            return path + _VALUE_SUFFIX
        # A key spells only the shortest path to a variable, and that varies between versions. The
        # object graph has every path.
        node = self._nodes[0]
        for edge in edges_of(path):
            child = next((child for child in node.children if child.local_name == edge), None)
            if child is None:
                return None
            node = self._nodes[child.node_id]
        return next((a.checkpoint_key for a in node.attributes if a.name == "VARIABLE_VALUE"), None)

    @functools.cached_property
    def _nodes(self) -> Any:
        """The nodes of a TF2 checkpoint's object graph. The first node is the root."""
        return TrackableObjectGraph.FromString(self.read(_GRAPH_KEY)).nodes
