"""The SavedModel export function that upstream's `exporter_main_v2.py` script calls."""

import logging
import os

from object_detection._src.base.console import console
from object_detection._src.compat.export.folders import export_tf2
from object_detection._src.config.pipeline import Pipeline
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def export_inference_graph(
    input_type: str,
    pipeline_config: TrainEvalPipelineConfig,
    trained_checkpoint_dir: str,
    output_directory: str,
    use_side_inputs: bool = False,
    side_input_shapes: str = "",
    side_input_types: str = "",
    side_input_names: str = "",
    *,
    overwrite: bool = False,
) -> None:
    """Exports a trained model as `saved_model/`, `checkpoint/` and `pipeline.config`.

    Args:
        input_type: "image_tensor", "float_image_tensor", "encoded_image_string_tensor" or
            "tf_example".
        pipeline_config: The model's config.
        trained_checkpoint_dir: The folder of the checkpoint.
        output_directory: The folder to write to.
        use_side_inputs: Has no effect, like the `side_input_*` arguments, because no supported
            model takes inputs besides the image.
        overwrite: Whether to replace any existing files. By default, only an earlier export is
            replaced.

    Example:
        exporter_lib_v2.export_inference_graph("image_tensor", config, "runs/first", "exported")
    """
    source = os.fspath(trained_checkpoint_dir)
    out = os.fspath(output_directory)
    with console():
        if use_side_inputs or side_input_shapes or side_input_types or side_input_names:
            logging.getLogger(__name__).warning(
                "Side inputs have no effect: no supported model has side inputs."
            )
        pipeline = Pipeline(pipeline_config, "pipeline_config")
        export_tf2(pipeline, source, out, input_type, overwrite=overwrite)
