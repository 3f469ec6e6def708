"""What a copy of upstream's `export_tflite_ssd_graph.py` calls."""

import os

from object_detection._src.base.console import console
from object_detection._src.cli.copied_scripts import require_eager
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.export.tflite_graphs import PostProcessing
from object_detection._src.export.upstream_folders import export_tflite_tf1
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def export_tflite_graph(
    pipeline_config: TrainEvalPipelineConfig,
    trained_checkpoint_prefix: str,
    output_dir: str,
    add_postprocessing_op: bool,
    max_detections: int,
    max_classes_per_detection: int,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
    *,
    overwrite: bool = False,
) -> None:
    """Writes `tflite_graph.pb` and its text, as the script of that name does with these flags."""
    require_eager("export_tflite_ssd_graph")
    source, out = map(os.fspath, (trained_checkpoint_prefix, output_dir))
    limits = int(max_classes_per_detection), int(detections_per_class)
    options = PostProcessing(int(max_detections), bool(use_regular_nms), *limits)
    with console():
        pipeline = Pipeline(pipeline_config, "pipeline_config")
        given = options if add_postprocessing_op else None
        export_tflite_tf1(pipeline, source, out, given, overwrite=overwrite)
