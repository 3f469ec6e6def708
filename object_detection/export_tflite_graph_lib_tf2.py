"""The TFLite export function that upstream's `export_tflite_graph_tf2.py` script calls."""

import os

from object_detection._src.base.console import console
from object_detection._src.compat.export.folders import export_tflite_tf2
from object_detection._src.compat.export.tflite_graphs import PostProcessing
from object_detection._src.config.pipeline import Pipeline
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def export_tflite_model(
    pipeline_config: TrainEvalPipelineConfig,
    trained_checkpoint_dir: str,
    output_directory: str,
    max_detections: int,
    use_regular_nms: bool,
    include_keypoints: bool = False,
    label_map_path: str = "",
    *,
    overwrite: bool = False,
) -> None:
    """Exports a checkpoint as a `saved_model/` for `tf.lite.TFLiteConverter.from_saved_model`.

    Args:
        pipeline_config: The model's config.
        trained_checkpoint_dir: The folder of the checkpoint.
        output_directory: The folder to write to.
        max_detections: The maximum number of boxes that the model returns.
        use_regular_nms: Whether to run NMS per class, instead of the faster class-agnostic NMS.
        include_keypoints: Whether a CenterNet also outputs its keypoints and their scores.
        label_map_path: Overrides the config's `keypoint_label_map_path`.
        overwrite: Whether to replace any existing files. By default, only an earlier export is
            replaced.

    Example:
        export_tflite_graph_lib_tf2.export_tflite_model(config, "runs/first", "out", 10, False)
    """
    source = os.fspath(trained_checkpoint_dir)
    out = os.fspath(output_directory)
    options = PostProcessing(int(max_detections), bool(use_regular_nms))
    with console():
        pipeline = Pipeline(pipeline_config, "pipeline_config")
        export_tflite_tf2(
            pipeline,
            source,
            out,
            options,
            keypoints=include_keypoints,
            keypoint_label_map=os.fspath(label_map_path or ""),
            overwrite=overwrite,
        )
