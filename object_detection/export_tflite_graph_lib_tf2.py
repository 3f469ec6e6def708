"""What a copy of upstream's `export_tflite_graph_tf2.py` calls."""

import logging
import os

from object_detection._src.base.console import console
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.export.tflite_graphs import PostProcessing
from object_detection._src.export.upstream_folders import export_tflite_tf2
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def export_tflite_model(
    pipeline_config: TrainEvalPipelineConfig,
    trained_checkpoint_dir: str,
    output_directory: str,
    max_detections: int,
    use_regular_nms: bool,
    include_keypoints: bool = False,
    label_map_path: str = "",
) -> None:
    """Writes `saved_model/`, for `tf.lite.TFLiteConverter.from_saved_model`."""
    source, out = map(os.fspath, (trained_checkpoint_dir, output_directory))
    options = PostProcessing(int(max_detections), bool(use_regular_nms))
    with console():
        if include_keypoints or label_map_path:
            logging.getLogger(__name__).warning("Keypoints are not supported, and are left out.")
        export_tflite_tf2(Pipeline(pipeline_config, "pipeline_config"), source, out, options)
