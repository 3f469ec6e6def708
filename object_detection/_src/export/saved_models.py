"""Writes a detector as a SavedModel, a frozen graph or a checkpoint, for TensorFlow 1 or 2."""

import contextlib
import errno
import os
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from object_detection._src.artifacts.card_files import CARD
from object_detection._src.base import files
from object_detection._src.base.outputs import tensorflow_folders
from object_detection._src.export.freezing import Frozen
from object_detection._src.export.graph_edits import (
    serialized_for_opencv,
    without_default_attributes,
    without_weights,
)
from object_detection._src.loading.file_formats import FROZEN_GRAPH
from object_detection._src.loading.trained import Trained
from object_detection._src.weights.layout import object_tree

_WRITE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.EACCES)


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    """Converts TensorFlow's errors for a failed write, such as to a full disk, to `OSError`."""
    try:
        yield
    except tf.errors.OpError as error:
        for code in _WRITE_FAILURES:
            if os.strerror(code) in error.message:
                raise OSError(code, os.strerror(code)) from None
        raise


def write_saved_model(trained: Trained, frozen: Frozen, folder: str) -> None:
    """Writes a frozen serving graph to `folder` as a TF2 SavedModel.

    The model's config and class names (`trained.card`) are stored with it.
    """
    spec = tf.TensorSpec.from_spec(frozen.inputs[0], "input_tensor")
    module = tf.Module()
    frozen, module.weights = without_weights(frozen)
    call = tf.function(
        lambda input_tensor: frozen(input_tensor, *(x.read_value() for x in module.weights)),
        [spec],
        autograph=False,
    )
    module.__call__ = call
    save(module, call, folder)
    write_card(trained, folder)


@_as_os_errors()
def save(
    module: tf.Module, function: tf.types.experimental.PolymorphicFunction, folder: str
) -> None:
    """Saves a module as a SavedModel, with `function` as its default serving signature."""
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with tensorflow_folders.writable(folder) as writable:
        tf.saved_model.save(module, writable, function, options)


@_as_os_errors()
def write_tf2_checkpoint(trained: Trained, folder: str) -> None:
    """Writes the model's weights to `folder` as `ckpt-0`, with upstream's TF2 checkpoint keys."""
    checkpoint = tf.train.Checkpoint(model=object_tree(trained.model.layout))
    checkpoint.save_counter.assign(1)  # Upstream's exporter asserts that this is restored.
    with tensorflow_folders.writable(folder) as writable:
        checkpoint.write(f"{writable}/ckpt-0")
    _write_state(folder, "ckpt-0")


@_as_os_errors()
def write_tf1_files(trained: Trained, frozen: Frozen, folder: str) -> None:
    """Writes a TF1 export: a frozen graph, a SavedModel, and a name-based TF1 checkpoint."""
    v1 = tf.compat.v1
    weights = {"global_step": np.array(trained.step, np.int64)}
    for stored in trained.model.layout:
        weights |= {stored.tf1_key(name): v.numpy() for name, v in stored.variables.items()}
    content = serialized_for_opencv(without_default_attributes(frozen.graph_def))
    files.write(os.path.join(folder, FROZEN_GRAPH), content)
    with (
        tensorflow_folders.writable(folder) as writable,
        tf.Graph().as_default() as graph,
        v1.Session() as session,
    ):
        tf.graph_util.import_graph_def(frozen.graph_def, name="")
        signature = v1.saved_model.predict_signature_def(
            {"inputs": graph.get_tensor_by_name(f"{frozen.inputs[0].name}:0")},
            {name: graph.get_tensor_by_name(f"{name}:0") for name in frozen.outputs},
        )
        builder = v1.saved_model.Builder(os.path.join(writable, "saved_model"))
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, strip_default_attrs=True
        )
        builder.save()
        placeholders = {
            key: v1.placeholder(value.dtype, value.shape) for key, value in weights.items()
        }
        variables = {key: v1.Variable(value, name=key) for key, value in placeholders.items()}
        session.run(
            v1.global_variables_initializer(),
            {placeholders[key]: weights[key] for key in placeholders},
        )
        v1.train.Saver(variables).save(
            session, f"{writable}/model.ckpt", write_state=False, strip_default_attrs=True
        )
    _write_state(folder, "model.ckpt")
    write_card(trained, os.path.join(folder, "saved_model"))


def _write_state(folder: str, name: str) -> None:
    """Writes the `checkpoint` state file, which names the folder's latest checkpoint."""
    text = f'model_checkpoint_path: "{name}"\nall_model_checkpoint_paths: "{name}"\n'
    files.write(os.path.join(folder, "checkpoint"), text)


def write_card(trained: Trained, folder: str) -> None:
    """Writes the model's config and class names (`trained.card`) into a SavedModel's folder."""
    files.make_folder(os.path.dirname(os.path.join(folder, CARD)))
    files.write(os.path.join(folder, CARD), trained.card.to_json())
