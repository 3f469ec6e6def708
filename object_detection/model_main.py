"""Trains and evaluates a detector, with the flags of upstream's TF1 script."""

import sys

from object_detection._src.cli.scripts import model_main

if __name__ == "__main__":
    sys.exit(model_main())
