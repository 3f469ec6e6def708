"""An alias of the script `object_detection.legacy.eval`, at its older path."""

import sys

from object_detection._src.cli.scripts import legacy_eval

if __name__ == "__main__":
    sys.exit(legacy_eval())
