"""A script that exports a frozen graph. It takes the flags of upstream's script of this name."""

import sys

from object_detection._src.cli.export_scripts import export_inference_graph

if __name__ == "__main__":
    sys.exit(export_inference_graph())
