"""Runs `object_detection.legacy.eval` under its original name, which old cloud jobs still use."""

import sys

from object_detection._src.cli.scripts import legacy_eval

if __name__ == "__main__":
    sys.exit(legacy_eval())
