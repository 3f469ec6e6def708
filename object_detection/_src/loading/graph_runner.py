"""Runs a model in TensorFlow, from a SavedModel or a frozen graph."""

import functools
import io
import os
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.inference.batches import run_in_groups
from object_detection._src.inference.execution import Execution
from object_detection._src.inference.runner import (
    DETAIL_KEYS,
    SERVING_KEYS,
    BatchRunner,
    from_serving,
)
from object_detection._src.loading.placement import Placement, choose_batch_size
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys

_USUAL_INPUT_PIXELS = 1024 * 1024  # For choosing a batch size: a graph does its own resizing.
_IMAGES = [None, None, None, 3]
# The shape and type of a serving graph's input, by the name of its input node.
INPUT_TYPES = {
    "image_tensor": (_IMAGES, tf.uint8),
    "float_image_tensor": (_IMAGES, tf.float32),
    "encoded_image_string_tensor": ([None], tf.string),
    "tf_example": ([None], tf.string),
}


class GraphRunner(BatchRunner):
    """Runs a SavedModel or a frozen graph, from TensorFlow 1 or 2 and with any input type."""

    def __init__(
        self, path: str, card: ModelCard, execution: Execution, findings: Findings
    ) -> None:
        self.card = card
        self._placement = Placement.of(execution.device)
        try:
            with self._placement.scope():
                if files.is_folder(path):
                    self._function = self._load_saved_model(path)
                else:
                    self._function = _load_frozen_graph(path)
        except (tf.errors.OpError, OSError, ValueError, KeyError, DecodeError) as error:
            detail = str(error).strip().split("\n")[0][:200]
            raise UserError(
                f"{path} is damaged or is not a detector ({detail}). Export the model again."
            ) from None
        outputs = self._function.structured_outputs
        if not set(SERVING_KEYS) <= outputs.keys():
            raise UserError(
                f"{path} has no output {Keys.detection_boxes}. If the graph was exported for "
                "TFLite, convert it and pass the .tflite file."
            )
        self.has_masks = Keys.detection_masks in outputs
        self._input = self._function.inputs[0]
        self._fixed_batch_size = None
        if self._input.shape.rank:
            self._fixed_batch_size = self._input.shape[0]
        self.batch_size = self._fixed_batch_size or choose_batch_size(
            _USUAL_INPUT_PIXELS, self._placement, execution
        )
        advice = "Predict with the run folder or checkpoint that the model was exported from."
        if execution.batch_size not in (None, self.batch_size):
            findings.warn(
                f"{flag('batch_size', execution.batch_size)} has no effect, because {path} has a "
                f"fixed batch size of {self.batch_size}. {advice}"
            )
        if execution.mixed_precision:
            findings.warn(
                f"{flag('mixed_precision', True)} has no effect, because {path} has a fixed "
                f"precision. {advice}"
            )

    def _load_saved_model(self, path: str) -> Any:
        """Loads a SavedModel, and returns its default serving signature."""
        with tempfile.TemporaryDirectory() as scratch:
            # TensorFlow would read these characters as a glob pattern, and may not support a remote
            # file system, so it gets a local copy.
            if set(path) & set("*?[") or files.scheme(path):
                path = _copy_of_saved_model(path, scratch)
            self._loaded = tf.saved_model.load(path)  # Keeps the function's variables alive.
        return self._loaded.signatures["serving_default"]

    def _detect_batch(self, images: Sequence[NDArray[np.uint8]]) -> list[Instances]:
        return run_in_groups(images, lambda image: image.shape, self._run_together)

    def _run_together(self, images: list[NDArray[np.uint8]]) -> list[Instances]:
        """Runs the graph on one batch of RGB images [H, W, 3] of the same size."""
        inputs = [self._as_input(image) for image in images]
        if self._fixed_batch_size:
            inputs += inputs[:1] * (self._fixed_batch_size - len(inputs))
        with self._placement.scope():
            # TensorFlow would convert a list of arrays pixel by pixel, which takes longer than the
            # model does. So each image is converted on its own.
            batch = tf.stack([tf.constant(each) for each in inputs])
            outputs = self._function(tf.cast(batch, self._input.dtype))
        return [from_serving(outputs, index) for index in range(len(images))]

    def _as_input(self, image: NDArray[np.uint8]) -> NDArray[np.uint8] | bytes:
        """Converts an RGB image [H, W, 3] to the graph's input: pixels, a PNG or a tf.Example."""
        if self._input.dtype != tf.string:
            size = self._input.shape[1:3]
            if not size.is_fully_defined():
                size = image.shape[:2]
            return np.asarray(Image.fromarray(image).resize((size[1], size[0])))
        file = io.BytesIO()
        Image.fromarray(image).save(file, "PNG", compress_level=1)
        if not _parses_examples(self._function):
            return file.getvalue()
        example = tf.train.Example()
        example.features.feature["image/encoded"].bytes_list.value.append(file.getvalue())
        return example.SerializeToString()


@functools.lru_cache(maxsize=1)
def _parses_examples(function: Any) -> bool:
    """Returns whether a graph's string input is a serialized tf.Example, not an encoded image."""
    graph_def = function.graph.as_graph_def()
    nodes = [*graph_def.node, *(node for f in graph_def.library.function for node in f.node_def)]
    return any(node.op.startswith("Parse") and "Example" in node.op for node in nodes)


def _copy_of_saved_model(folder: str, target: str) -> str:
    """Copies a SavedModel from `folder` to the local folder `target`, and returns `target`.

    Other files in `folder`, such as a run's checkpoints, are not copied.
    """
    files.copy(files.join(folder, "saved_model.pb"), os.path.join(target, "saved_model.pb"))
    for inner in ("variables", "assets"):
        os.mkdir(os.path.join(target, inner))
        for path in files.walk(files.join(folder, inner)):
            files.copy(path, os.path.join(target, inner, os.path.basename(path)))
    return target


def _load_frozen_graph(path: str) -> Any:
    """Loads a frozen GraphDef as a function from its image input to its detection outputs."""
    graph_def = tf.compat.v1.GraphDef.FromString(files.read(path))
    names = {node.name for node in graph_def.node}
    wrapped = tf.compat.v1.wrap_function(
        lambda: tf.graph_util.import_graph_def(graph_def, name=""), []
    )
    input_name = next((name for name in INPUT_TYPES if name in names), "image_tensor")
    outputs = {key: f"{key}:0" for key in (*SERVING_KEYS, *DETAIL_KEYS) if key in names}
    return wrapped.prune(f"{input_name}:0", outputs)
