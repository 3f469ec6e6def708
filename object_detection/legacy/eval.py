"""Evaluates checkpoints, with the flags of upstream's `legacy/eval.py`."""

import sys

from object_detection._src.cli.scripts import legacy_eval

if __name__ == "__main__":
    sys.exit(legacy_eval())
