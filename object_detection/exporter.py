"""What a copy of upstream's `export_inference_graph.py` calls."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.cli.copied_scripts import require_eager
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.export.upstream_folders import export_tf1
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

__getattr__ = other_names(__name__, "Use export_inference_graph, which writes every file.")


def export_inference_graph(
    input_type: str,
    pipeline_config: TrainEvalPipelineConfig,
    trained_checkpoint_prefix: str,
    output_directory: str,
    input_shape: Sequence[int | None] | None = None,
    output_collection_name: str = "inference_op",
    additional_output_tensor_names: Sequence[str] | None = None,
    write_inference_graph: bool = False,
    use_side_inputs: bool = False,
    side_input_shapes: Any = None,
    side_input_names: Any = None,
    side_input_types: Any = None,
    *,
    overwrite: bool = False,
) -> None:
    """Writes a frozen graph, a SavedModel of it, a checkpoint and the config.

    `input_shape` has four sizes, and None for each that is free. Collections, further outputs and
    side inputs have no effect. `overwrite` replaces any file that is in the way.

    Example:
        exporter.export_inference_graph("image_tensor", config, "run/model.ckpt-5000", "exported")
    """
    require_eager("export_inference_graph")
    source, out = map(os.fspath, (trained_checkpoint_prefix, output_directory))
    shape = list(input_shape) if input_shape else None
    if shape and (shape[3:] != [3] or not input_type.endswith("image_tensor")):
        raise UserError(f"input_shape is {shape}. It is for image_tensor, as in [1, 300, 300, 3].")
    with console():
        if use_side_inputs or additional_output_tensor_names:
            logging.getLogger(__name__).warning("Side inputs and further outputs have no effect.")
        pipeline = Pipeline(pipeline_config, "pipeline_config")
        export_tf1(
            pipeline,
            source,
            out,
            input_type,
            shape,
            with_text=write_inference_graph,
            overwrite=overwrite,
        )


def parse_side_inputs(
    side_input_shapes_string: str, side_input_names_string: str, side_input_types_string: str
) -> tuple[list[list[int | None]], list[str], list[tf.DType]]:
    """Parses flags such as "1,-1/1", "features,size" and "float,int"."""
    types = {"float": tf.float32, "int": tf.int32, "string": tf.string}
    if not (side_input_shapes_string and side_input_names_string and side_input_types_string):
        raise UserError("Side inputs need their shapes, names and types. No model here has any.")
    return (
        [
            [None if size == "-1" else int(size) for size in shape.split(",")]
            for shape in side_input_shapes_string.split("/")
        ],
        side_input_names_string.split(","),
        [types[name] for name in side_input_types_string.split(",")],
    )
