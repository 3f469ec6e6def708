"""Trains a detector, with the flags of upstream's `legacy/train.py`."""

import sys

from object_detection._src.cli.scripts import legacy_train

if __name__ == "__main__":
    sys.exit(legacy_train())
