"""Exports a SavedModel for the TFLite converter, with the flags of upstream's TF2 script."""

import sys

from object_detection._src.cli.export_scripts import export_tflite_graph_tf2

if __name__ == "__main__":
    sys.exit(export_tflite_graph_tf2())
