"""The frozen graph export functions that upstream's `export_inference_graph.py` script calls."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.compat.copied_scripts import require_eager
from object_detection._src.compat.export.folders import export_tf1
from object_detection._src.config.pipeline import Pipeline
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
    """Exports a checkpoint as a frozen graph, a SavedModel, a checkpoint and a config file.

    `output_collection_name`, `additional_output_tensor_names` and the side input arguments have no
    effect.

    Args:
        input_type: The kind of input that the graph takes, such as "image_tensor".
        pipeline_config: The model's config.
        trained_checkpoint_prefix: The checkpoint to export.
        output_directory: The folder to write to.
        input_shape: [batch, height, width, 3] for an image input, with None for a dynamic size.
        write_inference_graph: Whether to also write the graph as text, to `inference_graph.pbtxt`.
        overwrite: Whether to replace any existing files. By default, only an earlier export is
            replaced.

    Example:
        exporter.export_inference_graph("image_tensor", config, "run/model.ckpt-5000", "exported")
    """
    require_eager("export_inference_graph")
    source = os.fspath(trained_checkpoint_prefix)
    out = os.fspath(output_directory)
    shape = list(input_shape) if input_shape else None
    if shape and (shape[3:] != [3] or not input_type.endswith("image_tensor")):
        raise UserError(
            f"input_shape is {shape}. It must look like [1, 300, 300, 3], and applies only to the "
            "input type image_tensor."
        )
    with console():
        if use_side_inputs or additional_output_tensor_names:
            logging.getLogger(__name__).warning(
                "use_side_inputs and additional_output_tensor_names have no effect."
            )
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
    """Parses the flags that describe side inputs (a model's inputs besides the image).

    Returns three lists: the shapes, the names and the dtypes.

    Args:
        side_input_shapes_string: Shapes separated by "/", as in "1,-1/1". A size of -1 is dynamic.
        side_input_names_string: Names separated by commas, as in "features,size".
        side_input_types_string: "float", "int" or "string" for each input, separated by commas.
    """
    types = {"float": tf.float32, "int": tf.int32, "string": tf.string}
    if not (side_input_shapes_string and side_input_names_string and side_input_types_string):
        raise UserError(
            "Side inputs need shapes, names and types. No supported model has side inputs, so "
            "remove use_side_inputs."
        )
    shapes = [
        [None if size == "-1" else int(size) for size in shape.split(",")]
        for shape in side_input_shapes_string.split("/")
    ]
    names = side_input_names_string.split(",")
    dtypes = [types[name] for name in side_input_types_string.split(",")]
    return shapes, names, dtypes
