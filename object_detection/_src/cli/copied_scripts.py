"""Finds the config within what a copy of upstream's `train.py` or `eval.py` hands over.

Those scripts bind the config's blocks to functions, which would build a TF1 graph.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection.protos.graph_rewriter_pb2 import GraphRewriter
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.protos.model_pb2 import DetectionModel
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def require_eager(command: str) -> None:
    if not tf.executing_eagerly():
        raise UserError(
            "This cannot run within a TF1 graph or session. Remove disable_eager_execution() and "
            f"disable_v2_behavior(), or in its place run: python -m object_detection.{command}"
        )


def pipeline_of(
    stage: str, config: Any, folder: str, *, inputs: Any, model: Any, graph_hook: Any
) -> Pipeline:
    """Takes "train" or "eval", with that stage's block, its folder, and the script's functions."""
    require_eager(command := f"legacy.{stage}")
    reader = _bound(inputs, InputReader, command)
    blocks = {
        "model": _bound(model, DetectionModel, command),
        f"{stage}_config": config,
        f"{stage}_input_reader": reader if stage == "train" else [reader],
        "graph_rewriter": graph_hook and _bound(graph_hook, GraphRewriter, command),
    }
    given = TrainEvalPipelineConfig(**blocks)
    # The script has copied its config there, and that file has the other blocks and line numbers.
    if files.exists(path := RunFolder(folder).config):
        copied = read_pipeline(path, Findings())
        if all(getattr(copied.config, name) == getattr(given, name) for name in blocks):
            return copied
    return Pipeline(given, "The script's config")


def _bound(function: Callable[..., Any], kind: type, command: str) -> Any:
    values: list[Any] = []
    if isinstance(function, functools.partial):
        values = [*function.args, *function.keywords.values()]
    elif inspect.isfunction(function):
        values = list(inspect.getclosurevars(function).nonlocals.values())
    if len(found := [value for value in values if isinstance(value, kind)]) != 1:
        raise UserError(
            f"The script's own {kind.__name__} code cannot be used: it is for a TF1 session. "
            f"Run: python -m object_detection.{command}"
        )
    return found[0]
