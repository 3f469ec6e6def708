"""Exports a frozen graph for the TFLite converter, with the flags of upstream's TF1 script."""

import sys

from object_detection._src.cli.export_scripts import export_tflite_ssd_graph

if __name__ == "__main__":
    sys.exit(export_tflite_ssd_graph())
