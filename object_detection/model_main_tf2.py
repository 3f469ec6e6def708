"""Trains and evaluates a detector, with the flags of upstream's TF2 script."""

import sys

from object_detection._src.cli.scripts import model_main_tf2

if __name__ == "__main__":
    sys.exit(model_main_tf2())
