"""Exports a frozen graph, with the flags of upstream's TF1 script."""

import sys

from object_detection._src.cli.export_scripts import export_inference_graph

if __name__ == "__main__":
    sys.exit(export_inference_graph())
