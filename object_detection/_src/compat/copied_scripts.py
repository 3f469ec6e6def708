"""Supports users' own copies of the original Object Detection API's `train.py` and `eval.py`.

Those scripts do not pass us the whole config. They pass functions, such as `functools.partial`
objects, that hold parts of the config and would build a TF1 graph. This module extracts the config
from those functions, without calling them.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection.protos.graph_rewriter_pb2 import GraphRewriter
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.protos.model_pb2 import DetectionModel
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def require_eager(command: str) -> None:
    """Raises `UserError` in TF1 graph mode. `command` is the module to suggest running instead."""
    if not tf.executing_eagerly():
        raise UserError(
            "Training and evaluation cannot run inside a TF1 graph or session. Remove the script's "
            "calls of disable_eager_execution() and disable_v2_behavior(), or run this command "
            f"with the script's flags: python -m object_detection.{command}"
        )


def pipeline_of(
    stage: str, config: Any, folder: str, *, inputs: Any, model: Any, graph_hook: Any
) -> Pipeline:
    """Rebuilds a pipeline config from the arguments that a user's train.py or eval.py passes.

    Args:
        stage: "train" or "eval".
        config: The `train_config` or `eval_config` block.
        folder: The script's output folder. The script may have copied its config file there. If
            that file agrees with the other arguments, the config is read from the file instead of
            being rebuilt.
        inputs: The script's input function, a partial or closure that holds an `InputReader`
            config.
        model: The script's model function, which likewise holds a `DetectionModel` config.
        graph_hook: The script's function that holds a `GraphRewriter` config, or None.
    """
    command = f"legacy.{stage}"
    require_eager(command)
    reader = _bound_message(inputs, InputReader, command)
    blocks = {
        "model": _bound_message(model, DetectionModel, command),
        f"{stage}_config": config,
        f"{stage}_input_reader": reader if stage == "train" else [reader],
        "graph_rewriter": graph_hook and _bound_message(graph_hook, GraphRewriter, command),
    }
    given = TrainEvalPipelineConfig(**blocks)
    # The script has copied its config there, and that file has the other blocks and line numbers.
    path = RunFolder(folder).config
    if files.exists(path):
        copied = read_pipeline(path, Findings())
        if all(getattr(copied.config, name) == getattr(given, name) for name in blocks):
            return copied
    return Pipeline(given, "The script's config")


def _bound_message(function: Callable[..., Any], kind: type, command: str) -> Any:
    """Returns the config message of type `kind` that a `functools.partial` or a closure holds.

    Raises:
        UserError: If `function` holds no such message, or several. The error suggests running the
            module `command`.
    """
    values: list[Any] = []
    if isinstance(function, functools.partial):
        values = [*function.args, *function.keywords.values()]
    elif inspect.isfunction(function):
        values = list(inspect.getclosurevars(function).nonlocals.values())
    found = [value for value in values if isinstance(value, kind)]
    if len(found) != 1:
        raise UserError(
            f"The script passes the custom function {function!r}, which needs a TF1 session and "
            f"cannot run. Only a function with one {kind.__name__} config bound to it is "
            "supported, such as the functools.partial in upstream's script. Run this command with "
            f"the script's flags: python -m object_detection.{command}"
        )
    return found[0]
