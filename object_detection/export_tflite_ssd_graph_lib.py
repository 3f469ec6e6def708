"""The SSD export function that upstream's `export_tflite_ssd_graph.py` script calls."""

import os

from object_detection._src.base.console import console
from object_detection._src.compat.copied_scripts import require_eager
from object_detection._src.compat.export.folders import export_tflite_tf1
from object_detection._src.compat.export.tflite_graphs import PostProcessing
from object_detection._src.config.pipeline import Pipeline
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
    """Exports an SSD checkpoint as `tflite_graph.pb` and its text form, for the TFLite converter.

    Args:
        pipeline_config: The model's config.
        trained_checkpoint_prefix: The checkpoint, such as "run/model.ckpt-5000".
        output_dir: The folder to write to.
        add_postprocessing_op: Whether to end the graph with TFLite's detection op, which decodes
            boxes and runs NMS. The next four arguments are options of that op.
        max_detections: The maximum number of boxes that the model returns.
        max_classes_per_detection: The maximum number of classes per box, in class-agnostic NMS.
        detections_per_class: The maximum number of boxes per class, in per-class NMS.
        use_regular_nms: Whether to run NMS per class, instead of the faster class-agnostic NMS.
        overwrite: Whether to replace any existing files. By default, only an earlier export is
            replaced.
    """
    require_eager("export_tflite_ssd_graph")
    source = os.fspath(trained_checkpoint_prefix)
    out = os.fspath(output_dir)
    options = PostProcessing(
        max_classes_per_detection=int(max_classes_per_detection),
        detections_per_class=int(detections_per_class),
        max_detections=int(max_detections),
        use_regular_nms=bool(use_regular_nms),
    )
    with console():
        pipeline = Pipeline(pipeline_config, "pipeline_config")
        postprocessing = options if add_postprocessing_op else None
        export_tflite_tf1(pipeline, source, out, postprocessing, overwrite=overwrite)
