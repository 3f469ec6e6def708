"""Exports a SavedModel, with the flags of upstream's TF2 script."""

import sys

from object_detection._src.cli.export_scripts import exporter_main_v2

if __name__ == "__main__":
    sys.exit(exporter_main_v2())
