"""What the export scripts call, and so users' copies of them."""

from object_detection._src.cli.export_scripts import (
    export_inference_graph,
    export_tflite_graph_tf2,
    export_tflite_ssd_graph,
    exporter_main_v2,
)

__all__ = [
    "export_inference_graph",
    "export_tflite_graph_tf2",
    "export_tflite_ssd_graph",
    "exporter_main_v2",
]
