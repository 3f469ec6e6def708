"""An alias of the script `object_detection.legacy.train`, at its older path."""

import sys

from object_detection._src.cli.scripts import legacy_train

if __name__ == "__main__":
    sys.exit(legacy_train())
